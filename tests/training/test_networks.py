"""The options of the perceptrons, the RBF network, the fuzzy filter and the autoencoder."""

import numpy as np
import pytest
from scipy.signal import lfilter

import rtfilter
from benchmarks.model_scenes import distorted, stepped
from rtfilter.lab import signals
from rtfilter.training import KINDS, train
from rtfilter.training.clustering import k_means, neighbour_widths, self_organising_map
from rtfilter.training.descent import FeedForward
from rtfilter.training.fuzzy import Rules
from rtfilter.training.job import Rows
from rtfilter.training.narx import Recurrent


def draw(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def assert_gradient_is_the_slope(model, rows, error, count=None):
    gradient, slopes = model.gradient(rows).copy()[:count], []
    for index in range(len(gradient)):
        ends = []
        for step in 0.004, -0.008:
            model.parameters[index] += step
            ends.append(error(rows))
        model.parameters[index] += 0.004
        slopes.append((ends[0] - ends[1]) / 0.008 / 2)
    np.testing.assert_allclose(gradient, slopes, atol=0.01 * np.abs(slopes).max())


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_back_propagation_matches_finite_differences(activation):
    network = FeedForward([3, 4, 3, 2], np.random.default_rng(0), activation)
    assert_gradient_is_the_slope(network, Rows(draw(20, 3), draw(20, 2)), network.error)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_back_propagation_through_the_loop_matches_finite_differences(activation):
    network = Recurrent(2, KINDS["narx"](hidden=3, activation=activation), np.random.default_rng(0))
    network.weights[0][2:] = 0.3 * draw(2, 3)

    def closed_loop_error(rows):
        past, misses = rows.inputs[:, 0, 2:], []
        for frame in range(6):
            past = np.hstack([network(np.hstack([rows.inputs[:, frame, :2], past])), past[:, :1]])
            misses.append(past[:, 0] - rows.target[:, frame])
        return np.mean(np.square(misses, dtype=float))

    assert_gradient_is_the_slope(network, Rows(draw(5, 6, 4), draw(5, 6)), closed_loop_error)


def test_the_fuzzy_premises_gradient_matches_finite_differences():
    rules = Rules(draw(4, 2).astype(float))
    rules.consequents[:] = draw(4, 3)
    assert_gradient_is_the_slope(rules, Rows(draw(50, 2), draw(50)), rules.error, count=16)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mlp", {"activation": "logistic", "epochs": 60}),
        ("mlp", {"optimiser": "delta-bar-delta", "epochs": 20}),
        ("mlp", {"optimiser": "adam", "epochs": 20, "shortcut": False}),
        ("narx", {"activation": "logistic", "optimiser": "adam", "epochs": 20}),
        ("rbf", {"centres": "random", "units": 30}),
        ("rbf", {"centres": "som", "units": 30}),
        ("rbf", {"solver": "lms", "units": 30}),
        ("rbf", {"grow": True, "units": 30}),
        ("rbf", {"focus": False, "shortcut": False, "taps": 4, "units": 200}),
        ("fuzzy", {"focus": False, "taps": 4, "epochs": 10}),
    ],
    ids=str,
)
def test_every_option_learns_the_distortion(kind, options):
    training = train(kind, *distorted(1, 1), **options)
    assert training.after.snr_db > training.baseline.snr_db + 5
    assert (training.map is not None) == (options.get("centres") == "som")


def test_a_wild_learning_rate_leaves_the_model_no_worse_than_its_shortcut():
    training = train("mlp", *distorted(1, 1), learning_rate=10, epochs=5)
    assert training.after.snr_db > training.baseline.snr_db - 0.5


def test_feedback_follows_a_path_whose_memory_outlasts_the_taps():
    clean, reference = np.random.default_rng(0).standard_normal((2, 8000))
    noisy = clean + lfilter([1], [1, -0.8], np.tanh(2 * reference))
    mlp, narx = (
        train(kind, noisy, clean, 8000, reference, taps=2, shortcut=False, epochs=40).after for kind in ("mlp", "narx")
    )
    assert narx.snr_db > mlp.snr_db + 10


def test_pruning_removes_units_and_growing_adds_them():
    clean, reference, hiss = np.random.default_rng(0).standard_normal((3, 4000))
    pair = clean + np.tanh(2 * reference) + 0.1 * hiss, clean, 8000, reference
    full, pruned, grown = (
        train("rbf", *pair, taps=1, units=n, **o) for n, o in [(60, {}), (60, {"prune": True}), (24, {"grow": True})]
    )
    assert len(pruned.stage.weights["centres"]) < 20
    assert 6 < len(grown.stage.weights["centres"]) <= 24
    assert min(pruned.after.snr_db, grown.after.snr_db) > full.after.snr_db - 0.5


def test_k_means_finds_clusters_and_widths_come_from_the_two_nearest():
    truth = np.array([[0.0, 0], [3, 0], [0, 4], [20, 20]])
    found = k_means(np.repeat(truth, 100, axis=0) + 0.05 * draw(400, 2), 4, np.random.default_rng(0))
    assert np.linalg.norm(found[:, None] - truth, axis=2).min(axis=0).max() < 0.05
    assert neighbour_widths(truth)[0] == pytest.approx(np.sqrt((9 + 16) / 2))


def test_the_map_orders_itself():
    random = np.random.default_rng(0)
    som = self_organising_map(random.uniform(size=(1000, 1)), (1, 10), random, epochs=20)
    assert som.history.shape == (21, 1, 10, 1)
    before, after = (abs(np.sign(np.diff(som.history[epoch].ravel())).sum()) for epoch in (0, -1))
    assert before < after == 9
    assert som.errors[-1] < 1.5 / 1200  # that of ten even steps


@pytest.mark.parametrize("variant", ["plain", "denoising", "stacked"])
def test_the_textbook_autoencoder_cleans_frames_in_place(variant):
    clean = signals.tone(4, 2000, 110) + signals.tone(4, 2000, 370)
    noisy = signals.mix(clean, signals.noise(4, 2000), 0)
    training = train(
        "autoencoder", noisy, clean, 2000, variant=variant, frame=50, hidden=(24, 12), shortcut=False, epochs=8
    )
    assert training.after.snr_db > 10
    assert rtfilter.Chain([training.stage], 2000).latency == 49
    assert [training.stage.weights[f"weights_{k}"].shape for k in range(4)] == [(50, 24), (24, 12), (12, 24), (24, 50)]


def test_pretraining_gives_the_stack_a_head_start():
    options = {"frame": 32, "hidden": (24, 16, 12), "shortcut": False, "epochs": 1}
    noisy, clean, rate, _ = stepped(4, 1)
    bare, stacked = (
        train("autoencoder", clean + 0.1 * (noisy - clean), clean, rate, variant=v, **options)
        for v in ("denoising", "stacked")
    )
    assert stacked.history[0].validation < bare.history[0].validation
