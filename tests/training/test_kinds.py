"""Every kind, trained with its defaults and judged on another take."""

import functools

import numpy as np
import pytest

import rtfilter
from benchmarks.model_scenes import distorted, hummed, stepped
from rtfilter import Chain, RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.stages import stage_class
from rtfilter.training import KINDS, Cancelled, train
from tests.training.examples import example

NONLINEAR = ("gmdh", "mlp", "narx", "rbf", "fuzzy")


def quickly(kind, epochs=4):
    return {"epochs": epochs} if "epochs" in KINDS[kind].parameters() else {}


def score(stage, take):
    return snr_db(take.clean, rtfilter.clean(take.noisy, take.rate, stage, take.reference))


@functools.cache
def on_steps(kind):
    return train(kind, *stepped(20, 1))


@pytest.mark.parametrize("kind", KINDS)
class TestOnStepsUnderATone:
    def test_defaults_reach_15_db_on_another_take(self, kind):
        training = on_steps(kind)
        assert abs(training.before.snr_db) < 3
        assert min(training.after.snr_db, training.baseline.snr_db, score(training.stage, stepped(20, 2))) > 15
        assert training.after.correlation > 0.98 > training.before.correlation

    def test_the_loss_is_in_the_signals_units(self, kind):
        training = on_steps(kind)
        assert [step.step for step in training.history] == list(range(1, len(training.history) + 1))
        assert 1 / 4 < min(step.validation for step in training.history) / training.after.mse < 4

    def test_stays_bounded_on_input_ten_times_louder(self, kind):
        chain, loud = Chain([on_steps(kind).stage], 2000), 10 * stepped(5, 2).noisy
        assert np.abs(chain.process(loud)).max() < 3 * np.abs(loud).max()
        assert chain.resets == 0

    @pytest.mark.parametrize("rate", [1500, 44100])
    def test_rates_pitfall_another_rate_is_resampled(self, kind, rate):
        assert score(on_steps(kind).stage, stepped(5, 2, rate)) > 15

    def test_a_saved_preset_gives_the_same_output(self, kind, tmp_path):
        assert rtfilter.load_preset(on_steps(kind).save(tmp_path / "mine")).stages == (on_steps(kind).stage,)


@pytest.mark.parametrize("kind", NONLINEAR)
def test_beats_wiener_by_10_db_on_a_distorting_path(kind):
    training, other = train(kind, *distorted(1.5, 1), **quickly(kind, 30)), distorted(2, 2)
    assert score(training.stage, other) > score(training.baseline_stage, other) + 10
    assert training.stage.needs_reference


@pytest.mark.parametrize("kind", ["wiener", "gmdh"])
def test_finds_the_long_lags_that_hum_needs_at_48_khz(kind):
    assert score(train(kind, *hummed(6, 1)).stage, hummed(6, 2)) > 9


@pytest.mark.parametrize("kind", KINDS)
def test_converter_counts_work_alike_through_clean_and_chain(kind):
    def in_counts(take):
        return [np.round(2048 + 4000 * part).astype(np.int16) for part in take[:2]]

    stage, (noisy, clean) = (
        train(kind, *in_counts(stepped(8, 1)), 2000, **quickly(kind)).stage,
        in_counts(stepped(8, 2)),
    )
    whole, chain = rtfilter.clean(noisy, 2000, stage), Chain([stage], 2000)
    assert snr_db(clean - 2048, whole - 2048) > 15
    np.testing.assert_allclose(chain.process(noisy)[chain.latency :], whole[: len(whole) - chain.latency], atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_seed_gives_the_same_model(kind):
    first, again, other = (train(kind, *distorted(0.2, 1), seed=seed, **quickly(kind, 1)).stage for seed in (1, 1, 2))
    assert first == again
    assert (first == other) == (kind in ("wiener", "gmdh"))  # these draw nothing from a short pair


@pytest.mark.parametrize("kind", KINDS)
def test_can_be_cancelled_after_any_step(kind):
    steps = []
    with pytest.raises(Cancelled):
        train(kind, *stepped(1, 1), progress=steps.append, cancelled=lambda: bool(steps), **quickly(kind))
    assert len(steps) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_numerics_pitfall_the_shortest_pair_of_two_valued_signals_trains(kind):
    clean, reference = np.random.default_rng(0).choice([-1.0, 1.0], (2, 200))
    assert train(kind, clean + reference / 2, clean, 250, reference, **quickly(kind)).after.snr_db > 15


@pytest.mark.parametrize("kind", KINDS)
def test_a_stage_without_weights_says_how_to_get_them(kind):
    with pytest.raises(RtfilterError, match=f"rtfilter train {kind}"):
        Chain([stage_class(kind)()], 8000)


def test_a_missing_reference_is_named():
    with pytest.raises(RtfilterError, match="needs a reference"):
        rtfilter.clean(np.ones(100), 8000, example("gmdh"))
    with pytest.raises(RtfilterError, match="no reference"):
        train("wiener", *stepped(1, 1), inputs="both")


def test_each_of_several_references_is_used_and_required():
    clean, *references = (signals.noise(1, 8000, seed=seed) for seed in range(3))
    noisy, references = clean + references[0] - np.roll(references[1], 3), np.column_stack(references)
    training = train("gmdh", noisy, clean, 8000, references)
    assert training.after.snr_db > 40
    assert {"r1[n]", "r2[n-3]"} <= set(training.inputs)
    with pytest.raises(RtfilterError, match="reads 2 reference channels"):
        rtfilter.clean(noisy, 8000, training.stage, references[:, 0])


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("perceptron", {}, "the kinds are gmdh"),
        ("mlp", {"layers": 3}, "no parameter 'layers'"),
        ("gmdh", {"taps": 300}, "up to 256"),
        ("gmdh", {"taps": 3, "lags": (1, 2)}, "one or the other"),
        ("wiener", {"lags": (0, 1500)}, "longest lag is 1500"),
        ("autoencoder", {"frame": 500}, "too short for frames of 500"),
    ],
)
def test_impossible_options_are_refused_with_the_cause(kind, options, message):
    with pytest.raises(RtfilterError, match=message):
        train(kind, *stepped(1, 1), **options)


def test_a_model_that_cannot_help_says_so():
    clean, noise, unrelated = (signals.noise(1, 8000, seed=seed) for seed in range(3))
    training = train("gmdh", clean + noise, clean, 8000, unrelated)
    assert abs(training.after.snr_db - training.before.snr_db) < 0.2
    assert "hardly helps" in training.notes[-1]
