"""Each demo's claim, on data that its filter did not learn from, and with seeds other than the default."""

import numpy as np
import pytest

from rtfilter import RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.catalogue import DEMOS
from rtfilter.lab.recording import Recording

SEEDS = pytest.mark.parametrize("seed", [11, 12])


def run(name, **controls):
    result = DEMOS[name](**controls).run()
    return {what: figure.value for what, figure in result.figures.items()}, result


def curve(result, label):
    return next(series for panel in result.panels for series in panel.series if series.label == label)


@SEEDS
def test_adaline_reaches_the_least_squares_plane(seed):
    figures, result = run("adaline", seed=seed)
    assert figures["Held-out MSE of LMS"] < 1.1 * figures["Held-out MSE of least squares"]
    assert figures["Held-out MSE of least squares"] < 0.3 * figures["Held-out MSE at the start"]
    path = curve(result, "path of LMS")
    assert (path.x[0], path.y[0]) == (0, 0)
    assert (path.x[-1], path.y[-1]) == pytest.approx((1.0, -0.4), abs=0.1)  # the surface's own slopes


@pytest.mark.parametrize("colour, least_share, most_share", [(0, 0.85, 1.1), (0.6, 0.4, 0.9)])
def test_system_id_recovers_the_system_as_theory_says(colour, least_share, most_share):
    figures, _ = run("system-id", seed=11, colour=colour, runs=40)
    for name in "LMS", "NLMS", "RLS":
        assert figures[f"{name}, match on new input"] > 30
        assert figures[f"{name}, gap to theory"] < 1.5
    assert least_share < figures["LMS step that diverged"] / figures["LMS step limit in theory"] < most_share
    assert figures["LMS step limit in theory"] < 2 / 16


def test_system_id_shows_a_step_that_is_too_large_diverging():
    figures, result = run("system-id", lms_step=0.3, runs=3)
    assert curve(result, "LMS").y[-100:].min() > 20
    assert figures["NLMS, match on new input"] > 30


@pytest.mark.parametrize("series, lead_db", [("mackey-glass", 3), ("cycles", 5), ("tones", 15)])
def test_prediction_beats_repeating_the_last_value(series, lead_db):
    figures, _ = run("prediction", seed=11, series=series)
    assert figures["Held-out prediction gain of NLMS"] > figures["Gain of repeating the last value"] + lead_db


@SEEDS
@pytest.mark.parametrize("algorithm", ["nlms", "rls"])
def test_pilot_is_heard_where_plain_subtraction_fails(seed, algorithm):
    figures, _ = run("pilot", seed=seed, algorithm=algorithm)
    assert figures["Held-out SNR after plain subtraction"] < 0
    assert figures["Held-out SNR after"] > figures["Held-out SNR before"] + 20


def test_pilot_with_a_large_step_is_jostled_by_the_voice():
    small, large = (run("pilot", seed=11, mu=mu)[0]["SNR in the last 3 s of learning"] for mu in (0.02, 0.5))
    assert large < small - 6


def test_pilot_loses_the_voice_when_it_leaks_into_the_reference():
    assert run("pilot", leak=1)[0]["Held-out SNR after"] < 6


@SEEDS
@pytest.mark.parametrize("mains", ["50", "60"])
def test_ecg_hum_is_removed_by_all_three_and_best_by_the_tracker(seed, mains):
    figures, _ = run("ecg-hum", seed=seed, mains=mains)
    fixed = figures["SNR, notch"], figures["SNR, two-weight LMS"]
    assert min(fixed) > 15
    assert figures["SNR, tracker"] > max(fixed) + 5


def test_ecg_hum_harmonics_yield_only_to_the_tracker():
    figures, _ = run("ecg-hum", seed=11, harmonics=3)
    assert figures["SNR, tracker"] > 25 > 10 > max(figures["SNR, notch"], figures["SNR, two-weight LMS"])


def test_ecg_hum_finds_60_hz_in_a_recording_in_converter_counts():
    counts = 2048 + 500 * signals.mix(signals.ecg(12, 360), signals.hum(12, 360, 60), 0)
    figures, _ = run("ecg-hum", recording=Recording(counts[:, None], 360))
    assert figures["60 Hz lowered, tracker"] > 25


@pytest.mark.parametrize("seed, mother, baby", [(11, 78, 140), (12, 60, 120), (13, 100, 175)])
def test_fetal_ecg_makes_the_baby_dominate_and_finds_both_rates(seed, mother, baby):
    figures, _ = run("fetal-ecg", seed=seed, mother=mother, baby=baby)
    assert figures["Mother's heart rate"] == pytest.approx(mother, rel=0.02)
    assert figures["Baby's heart rate"] == pytest.approx(baby, rel=0.02)
    assert figures["Baby's beats over the mother's, before"] < -3
    assert figures["Baby's beats over the mother's, after"] > 6


def test_fetal_ecg_takes_the_leads_that_it_is_told():
    mother, baby = signals.ecg(8, 500, 70), signals.ecg(8, 500, 150, seed=1)
    leads = np.column_stack([mother, signals.noise(8, 500), 0.1 * baby - mother + 40])
    figures, _ = run("fetal-ecg", recording=Recording(leads, 500), abdominal=3, chest=(1,))
    assert figures["Baby's heart rate"] == pytest.approx(150, rel=0.02)


@pytest.mark.parametrize(
    "leads, controls, cause",
    [
        (signals.ecg(8, 250)[:, None], {}, "one lead"),
        (np.ones((500, 2)), {}, "lasts 2 s"),
        (np.ones((2000, 2)), {}, "lead 1 is flat"),
        (np.full((2000, 2), np.nan), {}, "missing samples"),
        (np.ones((2000, 2)), {"abdominal": 3}, "no lead 3"),
        (np.ones((2000, 2)), {"chest": (1, 2)}, "without the abdominal one"),
    ],
)
def test_fetal_ecg_refuses_unfit_recordings_with_the_cause(leads, controls, cause):
    with pytest.raises(RtfilterError, match=cause):
        run("fetal-ecg", recording=Recording(leads, 250), **controls)


@SEEDS
def test_gmdh_sine_cleans_another_take_with_ten_inputs(seed):
    figures, result = run("gmdh-sine", seed=seed)
    assert figures["Held-out SNR after"] > 15
    drawn = {label: np.isfinite(curve(result, label).at()[0]).sum() for label in ("input", "kept", "pruned")}
    assert (drawn["input"], drawn["kept"]) == (10, figures["Neurons kept"])
    assert drawn["kept"] + drawn["pruned"] == 10 * figures["Layers"]


@SEEDS
def test_gmdh_car_removes_speech_too_and_the_speech_stage_does_better(seed):
    figures, _ = run("gmdh-car", seed=seed)
    assert figures["Held-out SNR before"] == pytest.approx(5)
    assert figures["Voice removed, GMDH"] > max(10, figures["Voice removed, speech stage"])
    assert figures["Held-out SNR, speech stage"] > figures["Held-out SNR, GMDH"] + 3


@SEEDS
def test_equaliser_flattens_the_line(seed):
    figures, _ = run("equaliser", seed=seed)
    assert figures["Spread of the line's gain"] == pytest.approx(30, abs=1)
    assert figures["Spread with the network"] < 2
    assert figures["Held-out SNR after"] > 25


def test_nonlinear_models_each_beat_wiener_by_10_db():
    figures, _ = run("nonlinear", seed=11)
    assert figures["Held-out SNR, wiener"] > figures["Held-out SNR before"] + 3  # a baseline that works
    for kind in "gmdh", "mlp", "narx", "rbf", "fuzzy":
        assert figures[f"Held-out SNR, {kind}"] >= figures["Held-out SNR, wiener"] + 10, kind


def test_autoencoder_cleans_unseen_phases_only_if_it_was_taught_many():
    figures, _ = run("autoencoder", seed=11)
    assert figures["Taught one signal, on the classic signal"] > figures["SNR before"] + 8
    assert figures["Taught random phases, on unseen phases"] > figures["SNR before"] + 8
    assert figures["Taught one signal, on unseen phases"] < 0


@SEEDS
@pytest.mark.parametrize("rule", ["oja", "sanger"])
def test_pca_finds_the_subspace_and_removes_the_noise_outside_it(seed, rule):
    figures, _ = run("pca", seed=seed, rule=rule)
    assert figures["Angle at the start"] > 45 > 15 > figures["Angle at the end"]
    assert figures["Held-out SNR after"] > figures["Held-out SNR before"] + 8  # 4 of 32 dimensions: 9 dB


@SEEDS
def test_hopfield_energy_falls_all_the_way_to_the_wiener_weights(seed):
    figures, result = run("hopfield", seed=seed)
    assert (np.diff(curve(result, "energy").y) < 0).all()
    assert figures["Largest difference from a Wiener weight"] < 0.02
    assert figures["Held-out SNR with the network's weights"] > 25


def test_hopfield_with_leaky_amplifiers_stops_short():
    assert run("hopfield", gain=2)[0]["Largest difference from a Wiener weight"] > 0.1


@SEEDS
def test_som_orders_itself_and_serves_as_rbf_centres(seed):
    figures, _ = run("som", seed=seed)
    assert figures["Disorder at the start"] > 60 > 10 > figures["Disorder at the end"]
    assert figures["Held-out SNR, RBF"] > figures["Held-out SNR, Wiener"] + 10


def test_a_demo_is_repeatable_and_stops_when_its_progress_raises():
    assert run("gmdh-sine", seed=5)[0] == run("gmdh-sine", seed=5)[0]

    def cancel(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        DEMOS["nonlinear"]().run(cancel)
