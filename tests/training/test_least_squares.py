import numpy as np
import pytest

from benchmarks.model_scenes import distorted
from rtfilter import Chain
from rtfilter.lab import signals
from rtfilter.training import put_right, train
from rtfilter.training.dataset import TEST, TRAINING, Dataset
from rtfilter.training.least_squares import DelayEquations, Equations, every_pairing


@pytest.mark.parametrize(("count", "spacing"), [(1, 1), (7, 1), (5, 3)])
def test_the_fast_equations_equal_those_of_the_columns(count, spacing):
    data = Dataset(put_right(*distorted(0.5, 1)), (count - 1) * spacing)
    frames = np.flatnonzero(data.roles == TRAINING)
    slow = Equations.of(data.delayed(every_pairing([0, 1], np.arange(count) * spacing), frames), data.target[frames])
    for fast_part, slow_part in zip(DelayEquations(data, [0, 1], TRAINING)(count, spacing), slow, strict=True):
        np.testing.assert_allclose(fast_part, slow_part, atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"taps": 200}, {"lags": range(160)}], ids=["chosen", "taps", "lags"])
def test_wiener_recovers_a_room(options):
    room, reference = signals.room_response(0.02, 8000), signals.noise(2, 8000, level=0.3)
    clean = signals.speech(2, 8000)
    stage = train("wiener", clean + signals.through(reference, room), clean, 8000, reference, **options).stage
    weights = Chain([stage], 8000).weights()
    np.testing.assert_allclose(weights, np.pad(room, (0, 1000))[: len(weights)], atol=1e-3)
    assert 140 < len(weights) < 250


def test_the_frames_that_are_scored_have_no_part_in_training():
    noisy, clean, rate, reference = distorted(1, 1)
    scored = Dataset(put_right(noisy, clean, rate, reference), 3).roles == TEST
    honest, spoiled = (train("gmdh", noisy, y, rate, reference, taps=4, align=False) for y in (clean, clean * ~scored))
    assert honest.stage == spoiled.stage
    assert spoiled.after != honest.after
