import numpy as np

from rtfilter.engine.jit import compiled
from rtfilter.engine.simd import LANES, load, store
from rtfilter.engine.vector_math import exp, log, sigmoid, tanh


def _apply(x, results):
    for i in range(0, x.size, LANES):
        store(results[0], i, exp(load(x, i)))
        store(results[1], i, log(load(x, i)))
        store(results[2], i, sigmoid(load(x, i)))
        store(results[3], i, tanh(load(x, i)))


def evaluate(x):
    x, results = np.asarray(x, np.float32), np.empty((4, len(x)), np.float32)
    compiled(_apply)(x, results)
    return x.astype(float), dict(zip(["exp", "log", "sigmoid", "tanh"], results, strict=True))


def test_exp_sigmoid_and_tanh_meet_their_stated_errors():
    x, got = evaluate(np.linspace(-86, 86, 4096 * LANES))
    assert (abs(got["exp"] / np.exp(x) - 1) < 1e-7 * (3 + abs(x))).all()
    np.testing.assert_allclose(got["sigmoid"], 1 / (1 + np.exp(-x)), rtol=1e-5)
    np.testing.assert_allclose(got["tanh"], np.tanh(x), rtol=0, atol=3e-7)


def test_log_meets_its_stated_error_over_the_whole_range():
    x, got = evaluate(np.r_[np.geomspace(1e-37, 3e38, 1024 * LANES), np.linspace(0.5, 2, 1024 * LANES)])
    np.testing.assert_allclose(got["log"], np.log(x), rtol=4e-7, atol=1e-9)


def test_extreme_input_gives_finite_results_at_the_right_limits():
    _, got = evaluate(np.resize([-np.inf, -1e30, 0, 1e30, np.inf, np.nan], LANES))
    assert all(np.isfinite(values).all() for values in got.values())
    np.testing.assert_allclose(got["tanh"][:5], [-1, -1, 0, 1, 1], atol=1e-7)
    np.testing.assert_allclose(got["sigmoid"][:5], [0, 0, 0.5, 1, 1], atol=1e-7)
