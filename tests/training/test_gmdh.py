import numpy as np
import pytest
import soxr

import rtfilter
from benchmarks.model_scenes import distorted, hummed
from rtfilter import Chain, RtfilterError
from rtfilter.lab.metrics import snr_db
from rtfilter.training import train
from rtfilter.training.hum_presets import train_hum
from rtfilter.training.quadratics import PairFitter, Pool
from tests.training.examples import example


def fitted(formula):
    pools = []
    for u, v, noise in np.random.default_rng(0).standard_normal((2, 3, 5001)):
        pools.append(Pool(np.column_stack([u, v]), formula(u, v) + 0.01 * noise, 0))
    return PairFitter(support=0.01).fit_all(*pools, 2)[1][0, 0]


def test_a_neuron_recovers_its_six_coefficients():
    found = fitted(lambda u, v: 1 + 2 * u - 3 * v + 0.4 * u * v - 0.5 * u * u + 0.6 * v * v)
    np.testing.assert_allclose(found, [1, 2, -3, 0.4, -0.5, 0.6], atol=1e-3)


def test_terms_that_held_out_data_does_not_support_are_dropped():
    found = fitted(lambda u, v: 2 * u - v + 0.5 * u * v)
    assert list(found != 0) == [False, True, True, True, False, False]


def test_finds_a_product_of_distant_lags_that_no_linear_filter_sees():
    clean, reference = np.random.default_rng(0).standard_normal((2, 20000))
    training = train("gmdh", clean + np.roll(reference, 40) * np.roll(reference, 47), clean, 8000, reference)
    neuron = training.layers[0].neurons[0]
    assert {training.inputs[neuron.left], training.inputs[neuron.right]} == {"r[n-40]", "r[n-47]"}
    assert training.baseline.snr_db < 1 < 40 < training.after.snr_db
    assert len(training.history) < 8


def test_the_report_shows_the_pruned_network_that_the_stage_runs():
    training = train("gmdh", *distorted(1, 1), taps=4, keep=5, helpers=0)
    neurons = {neuron.node: neuron for layer in training.layers for neuron in layer.neurons}
    reached, waiting = set(), [training.layers[-1].neurons[0].node]
    while waiting:
        if (node := waiting.pop()) in neurons and node not in reached:
            reached.add(node)
            waiting += [neurons[node].left, neurons[node].right]
    assert reached == {node for node, neuron in neurons.items() if neuron.used} != set(neurons)
    assert len(training.stage.weights["links"]) == len(reached)
    assert all(len(layer.neurons) <= 5 for layer in training.layers)
    assert training.layers[-1].validation < training.layers[0].validation
    assert training.layers[-1].validation == pytest.approx(training.after.mse, rel=0.3)


def test_a_link_to_a_later_node_is_refused():
    stage = example("gmdh")
    with pytest.raises(RtfilterError, match="earlier nodes"):
        stage.replace(weights={**stage.weights, "links": stage.weights["links"][::-1]})


@pytest.mark.parametrize("hz", [50, 60])
@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_the_hum_presets_give_10_db_with_no_delay(hz, rate):
    noisy, clean = (soxr.resample(part, 16000, rate) for part in hummed(5, 1000 + hz, 16000, hz + 0.03)[:2])
    chain = Chain(f"gmdh-hum{hz}", rate)
    assert chain.latency == 0
    assert snr_db(clean[rate:], chain.process(noisy)[rate:]) > 10


def test_the_hum_presets_work_at_any_level_and_keep_an_offset():
    noisy = hummed(2, 1, 6000).noisy
    plain, in_counts = (rtfilter.clean(x, 6000, "gmdh-hum50")[6000:] for x in (noisy, 2000 + 30000 * noisy))
    np.testing.assert_allclose((in_counts - 2000) / 30000, plain, atol=1e-4)


def test_the_recipe_for_the_hum_presets_learns_from_generated_signals(monkeypatch):
    monkeypatch.setattr("rtfilter.training.hum_presets.DENSE_PERIODS", 1)
    noisy, clean, rate, _ = hummed(4, 1, 6000, 60)
    assert snr_db(clean[rate:], rtfilter.clean(noisy, rate, train_hum(60, count=8, layers=8))[rate:]) > 7
