import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import rtfilter
from rtfilter import PCA, Chain, RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db

RATE = 2000
CLEAN = signals.tone(10, RATE, 130, level=0.1) + signals.tone(10, RATE, 470)
NOISY = signals.mix(CLEAN, signals.noise(10, RATE), 3)
COMPONENTS = np.linalg.svd(sliding_window_view(CLEAN[:2000], 32)[:, ::-1], full_matrices=False)[2][:4]


@pytest.mark.parametrize("rule", ["oja", "sanger"])
def test_converges_to_an_orthonormal_basis_of_the_signal_subspace(rule):
    chain = Chain([PCA(rule=rule)], RATE)
    chain.process(NOISY)
    basis = chain.weights()[0]
    np.testing.assert_allclose(basis @ basis.T, np.eye(4), atol=0.05)
    assert np.linalg.svd(basis @ COMPONENTS.T)[1].min() > 0.97
    sorted_by_power = np.linalg.svd(basis[:2] @ COMPONENTS[:2].T)[1].min() > 0.97
    assert sorted_by_power == (rule == "sanger")


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (4000, 2048)])
def test_removes_the_noise_outside_it_at_any_level(scale, offset):
    whole = (rtfilter.clean(scale * NOISY + offset, RATE, PCA()) - offset) / scale
    streamed = (Chain([PCA()], RATE).process(scale * NOISY + offset) - offset) / scale
    assert snr_db(CLEAN[:RATE], whole[:RATE]) > 11
    assert snr_db(CLEAN[-RATE - 31 : -31], streamed[-RATE:]) > 11


def test_freezing_stops_the_learning():
    chain = Chain([PCA(freeze=True)], RATE)
    start = chain.weights()
    chain.process(NOISY)
    np.testing.assert_array_equal(chain.weights(), start)


def test_more_components_than_taps_are_refused():
    with pytest.raises(RtfilterError, match="components is 5"):
        PCA(taps=4, components=5)
