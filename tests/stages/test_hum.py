import functools

import numpy as np
import pytest
from scipy import signal

import rtfilter
from rtfilter.engine.jit import compiled
from rtfilter.errors import RtfilterError
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.stages.hum_comb import Comb, window_samples

RATE, SECONDS = 16000, 8
TIMES = signals.times(SECONDS, RATE)


@functools.cache
def speech(seed=0, rate=RATE):
    """Over a faint room tone, as every recording has."""
    x = signals.speech(SECONDS, rate, seed=seed)
    return signals.mix(x, signals.noise(SECONDS, rate, slope=1, seed=seed), 40).astype(np.float32)


def hum(hz=50.03, rate=RATE, **details):
    return signals.hum(SECONDS, rate, hz, **details)


def live(x, rate=RATE, preset="hum"):
    chain = rtfilter.Chain(preset, rate)
    output = chain.process(x)
    assert chain.resets == 0
    return output


def whole(x, rate=RATE, preset="hum"):
    return rtfilter.clean(x, rate, preset)


def score(clean, output, start_s, end_s=SECONDS, rate=RATE):
    """The level of the whole clean signal over that of the error in a stretch."""
    return 20 * np.log10(signals.rms(clean) / signals.rms((output - clean)[int(start_s * rate) : int(end_s * rate)]))


def note(hz, vibrato=0.0, decay_s=np.inf):
    phase = 2 * np.pi * np.cumsum(hz * (1 + vibrato * np.sin(2 * np.pi * 5.5 * TIMES))) / RATE
    partials = sum(np.cos(k * phase + k * k) / k for k in range(1, 8)) * np.exp(-TIMES / decay_s)
    return (0.1 * partials + signals.noise(SECONDS, RATE, level=1e-4)).astype(np.float32)


@pytest.mark.parametrize("rate", [1000, 44100, 192000])
def test_comb_measures_and_rebuilds_known_harmonics(rate):
    frequency, count = 2 * np.pi * 50.37 / rate, min(160, rate // 120)
    phasors = np.random.default_rng(0).standard_normal((count, 2)) @ [1, 1j] / np.arange(1, count + 1)
    window = window_samples(frequency)
    wave = (np.exp(1j * frequency * np.outer(np.arange(-window, 64), np.arange(1, count + 1))) @ phasors).real
    comb, rebuilt = Comb(count, window), np.zeros(64, np.float32)
    compiled(comb.analyse)((wave[:window] + 100).astype(np.float32), frequency, count, phasors[-1])
    compiled(comb.synthesise)(phasors, frequency, rebuilt)
    assert snr_db(phasors.view(float), comb.on.view(float)) > 70
    assert comb.between.max() < 1e-7
    assert snr_db(wave[window:], rebuilt) > 60


@pytest.mark.parametrize("run", [live, whole])
@pytest.mark.parametrize(
    ("rate", "hz", "numbers", "level_db", "target_db"),
    [
        pytest.param(48000, 50.03, range(1, 9), 0, 35, id="hum50"),
        pytest.param(44100, 59.96, range(1, 9), 0, 35, id="hum60"),
        pytest.param(16000, 60.02, range(1, 101), 0, 35, id="buzz"),
        pytest.param(16000, 50.01, range(2, 61, 2), 0, 35, id="rectifier"),
        pytest.param(16000, 60.1, (3, 5, 7, 9), 0, 35, id="odd-without-fundamental"),
        pytest.param(8000, 50.1, range(6, 68), 0, 35, id="telephone"),
        pytest.param(16000, 49.0, range(1, 21), 0, 35, id="lowest"),
        pytest.param(16000, 61.0, range(1, 21), 0, 35, id="highest"),
        pytest.param(16000, 60.01, range(1, 41), -20, 40, id="faint"),
    ],
)
def test_removes_hum_from_speech(run, rate, hz, numbers, level_db, target_db):
    clean = speech(round(hz * 100), rate)
    noisy = signals.mix(clean, hum(hz, rate, harmonics=numbers), -level_db)
    assert score(clean, run(noisy, rate), 2 if run is live else 0, rate=rate) > target_db


def test_removes_buzz_above_8_khz():
    rate = 48000
    buzz = hum(49.2, rate, harmonics=165, slope=0.5)
    hz, before = signal.welch(buzz, rate, nperseg=rate // 5)
    _, after = signal.welch((live(buzz + speech(0, rate), rate) - speech(0, rate))[2 * rate :], rate, nperseg=rate // 5)
    top = (hz > 7500) & (hz < 8150)
    assert after[top].sum() < before[top].sum() / 100


@pytest.mark.parametrize("rate", [250, 360, 1000, 11025, 96000, 192000])
@pytest.mark.parametrize("hz", [50.2, 59.9])
def test_works_at_any_rate(rate, hz):
    clean = signals.ecg(3, rate)
    noisy = signals.mix(clean, signals.hum(3, rate, hz, harmonics=3), 0)
    assert snr_db(clean, whole(noisy, rate)) > 30


@pytest.mark.parametrize("numbers", [range(1, 21), range(2, 41, 2)], ids=["fundamental", "none"])
@pytest.mark.parametrize("seed", range(3))
def test_locks_within_a_second_with_no_delay(numbers, seed):
    assert rtfilter.Chain("hum", RATE).latency == 0
    assert score(speech(seed), live(speech(seed) + hum(harmonics=numbers, seed=seed)), 1, 2) > 20


@pytest.mark.parametrize("seconds", [0.6, 1, 2.001])
def test_short_clips_are_clean_from_the_first_sample(seconds):
    clean = speech()[: int(seconds * RATE)]
    error = whole(clean + hum()[: len(clean)]) - clean
    assert signals.rms(error) < signals.LEVEL / 20
    assert np.abs(error[: RATE // 100]).max() < signals.LEVEL / 5


@pytest.mark.parametrize("lead_in", [1, 30, 200])
def test_a_nearly_silent_lead_in_stays_silent(lead_in):
    clean = signals.noise(SECONDS, RATE, level=1e-6).astype(np.float32)
    noisy = clean + hum() * (np.arange(len(clean)) >= lead_in)
    output = whole(noisy)
    assert np.array_equal(output[:lead_in], clean[:lead_in])
    assert signals.rms(output[RATE // 30 : RATE // 4]) < signals.LEVEL / 20


@pytest.mark.parametrize("start_s", [0.05, 0.5, 2.5])
def test_looking_ahead_adds_no_hum_before_it_starts(start_s):
    output = whole(speech() + hum() * (start_s < TIMES))
    assert np.array_equal(output[: int((start_s - 0.03) * RATE)], speech()[: int((start_s - 0.03) * RATE)])
    assert score(speech(), output, start_s + 1) > 30


@pytest.mark.parametrize("seed", range(3))
def test_follows_hum_that_starts_and_stops(seed):
    clean = speech(seed)
    output = live(clean + hum(harmonics=20, seed=seed) * (TIMES > 2) * (TIMES < 6))
    assert np.sum((output - clean) ** 2) / RATE < 0.25 * signals.LEVEL**2  # as much as a quarter second of the hum
    assert np.array_equal(output[int(6.1 * RATE) :], clean[int(6.1 * RATE) :])


@pytest.mark.parametrize(
    "after",
    [
        pytest.param(lambda: hum(60), id="other-mains"),
        pytest.param(lambda: 0.2 * hum(60), id="other-mains-quieter"),
        pytest.param(lambda: hum(50.6), id="frequency"),
        pytest.param(lambda: np.roll(hum(), 77), id="splice"),
        pytest.param(lambda: hum(seed=5), id="shape"),
        pytest.param(lambda: 3 * hum(), id="louder"),
        pytest.param(lambda: 0.7 * hum(), id="quieter"),
    ],
)
def test_locks_again_when_hum_changes(after):
    assert score(speech(), live(speech() + np.where(TIMES < 4, hum(), after())), 5) > 25


def test_a_harmonic_at_half_the_rate_does_not_steer_the_frequency():
    odd = hum(50, harmonics=[3, 5, 7], wander_hz=0.015)
    narrow = signal.sosfilt(signal.butter(8, 4000, fs=RATE, output="sos"), speech())
    assert score(narrow, live(narrow + odd), 2) > 35


def test_a_faint_line_beside_a_high_harmonic_does_not_steer_the_frequency():
    stray = signals.tone(SECONDS, RATE, 4001, level=signals.LEVEL / 300)
    clean = signal.sosfilt(signal.butter(8, 2000, fs=RATE, output="sos"), speech())
    assert score(clean, live(clean + stray + hum(50, harmonics=[3, 5, 7])), 2) > 35


def test_predicts_a_gain_that_repeats_a_pattern():
    rate, steady = 4000, signals.hum(20, 4000, 50.1)
    pattern = 0.06 * np.sin(2 * np.pi * 7 * signals.times(20, rate))
    clean = signals.speech(20, rate)
    error = live(clean + steady * (1 + pattern), rate) - clean
    assert signals.rms(error[10 * rate :]) < signals.rms(steady * pattern) / 2


def test_follows_a_wandering_grid():
    assert score(speech(), live(speech() + hum(harmonics=20, wander_hz=0.5)), 2) > 25


def test_follows_jumping_hum_whose_third_harmonic_is_ten_times_its_fundamental():
    shape = hum(harmonics=[3]) + 0.1 * hum(harmonics=[1]) + 0.3 * hum(harmonics=[5, 7])
    jumps = np.repeat([1, 1.1, 0.95, 1.05], len(shape) // 4)
    assert score(speech(), live(speech() + shape * jumps), 2) > 25


@pytest.mark.parametrize("run", [live, whole])
@pytest.mark.parametrize(
    "sound",
    [
        *(pytest.param(functools.partial(speech, seed), id=f"speech-{seed}") for seed in range(4)),
        *(pytest.param(functools.partial(note, hz), id=f"held-{hz}") for hz in (110, 150, 180, 200, 220, 240, 554.4)),
        *(pytest.param(functools.partial(note, hz, 0.005), id=f"sung-{hz}") for hz in (100, 120, 200)),
        pytest.param(lambda: note(98, 0.01), id="sung-98"),
        pytest.param(lambda: note(100, decay_s=2), id="plucked"),
        pytest.param(lambda: note(196) + note(246.94) + note(293.66), id="chord"),
        pytest.param(lambda: signals.tone(SECONDS, RATE, 1000), id="test-tone"),
        pytest.param(lambda: signals.noise(SECONDS, RATE, slope=2), id="brown-noise"),
        pytest.param(lambda: signals.car_noise(SECONDS, RATE), id="car"),
        pytest.param(lambda: signals.ecg(SECONDS, RATE), id="ecg"),
    ],
)
def test_input_without_hum_passes_bit_for_bit(run, sound):
    x = sound().astype(np.float32)
    assert np.array_equal(run(x), x)


@pytest.mark.parametrize(("hz", "vibrato"), [(200, 0.02), (200, 0), (150, 0.01), (220, 0.01)])
def test_a_note_sung_over_hum_survives(hz, vibrato):
    sung = note(hz, vibrato) * (TIMES > 3)
    assert score(sung, live(sung + hum()), 3) > 30


@pytest.mark.parametrize("hz", [49.4, 50, 60.3])
def test_hum_pitfall_50_60_or_none_is_found_and_reported(hz):
    chain = rtfilter.Chain("hum", RATE)
    chain.process(speech())
    assert chain.readings()["frequency_hz"] == 0
    chain.process(speech() + hum(hz, level=0.01))
    assert chain.readings()["frequency_hz"] == pytest.approx(hz, abs=0.04)
    assert chain.readings()["level_db"] == pytest.approx(-40, abs=0.5)
    chain.process(speech()[:RATE])
    assert chain.readings()["frequency_hz"] == 0


def test_hum_pitfall_no_holes_in_the_spectrum():
    noise = signals.noise(30, RATE, level=signals.LEVEL / 10)
    output = whole(noise + signals.hum(30, RATE, 50, harmonics=40, wander_hz=0))
    before, after = (signal.welch(x, RATE, nperseg=RATE)[1] for x in (noise, output))
    assert np.abs(10 * np.log10(after / before))[50:7900:50].max() < 3


def test_hum_pitfall_no_ringing_after_a_click():
    noisy, click = hum() + signals.noise(SECONDS, RATE, level=1e-4), np.zeros(len(TIMES))
    click[4 * RATE : 4 * RATE + 16] = 1
    assert np.abs(live(noisy + click) - click - live(noisy)).max() < signals.LEVEL / 100


@pytest.mark.parametrize("run", [live, whole])
@pytest.mark.parametrize("seed", range(3))
def test_hum_pitfall_no_ringing_after_a_qrs_complex_and_the_offset_stays(run, seed):
    rate, counts_per_mv = 1000, 800
    clean = 2200 + counts_per_mv * (signals.ecg(20, rate, seed=seed) + signals.noise(20, rate, level=0.005))
    error = (run(clean + signals.hum(20, rate, 49.95, level=180, seed=seed), rate) - clean)[2 * rate :]
    assert np.abs(error).max() < 0.01 * counts_per_mv
    assert abs(error.mean()) < 0.01


def test_follows_ripple_on_the_fundamental():
    ripple = 0.02 * np.sin(2 * np.pi * 0.6 * TIMES)
    noise = signals.noise(SECONDS, RATE, level=signals.LEVEL / 10)
    steady = hum(harmonics=1)
    error = live(noise + steady * (1 + ripple)) - noise
    assert signals.rms(error[3 * RATE :]) < signals.rms(steady * ripple) / 1.5


@pytest.mark.parametrize("scale", [2.0**-90, 2.0**-20, 2.0**15, 2.0**50])
def test_level_makes_no_difference(scale):
    noisy = (speech() + hum()).astype(np.float32)
    assert snr_db(live(noisy), live(noisy * np.float32(scale)).astype(float) / scale) > 60


@pytest.mark.parametrize("value", [0, 1, -3e38, 1e-44])
def test_numerics_pitfall_constant_input_passes(value):
    x = np.full(2 * RATE, value, np.float32)
    assert live(x) == pytest.approx(x, abs=1e-40)


def test_numerics_pitfall_clipped_hum_is_removed():
    clipped = np.clip(hum(level=1), -0.5, 0.5)
    assert signals.rms(live(clipped)[2 * RATE :]) < signals.rms(clipped) / 20


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("at_s", [0.05, 3])
def test_numerics_pitfall_one_bad_sample_does_not_poison_what_follows(bad, at_s):
    noisy = speech() + hum()
    noisy[int(at_s * RATE)] = bad
    output = live(noisy)
    assert np.isfinite(output).all()
    assert score(speech(), output, 4) > 35


@pytest.mark.parametrize("filler", [np.nan, 0])
@pytest.mark.parametrize("length", [3, 20, 123, 600])
def test_no_hum_gets_through_after_missing_samples(filler, length):
    rate, start = 500, 2000
    clean = signals.noise(SECONDS, rate, level=signals.LEVEL / 100)
    noisy = clean + hum(rate=rate, harmonics=3, wander_hz=0)
    noisy[start : start + length] = filler
    assert np.abs(live(noisy, rate) - clean)[start + length :].max() < signals.LEVEL / 10


def test_block_cuts_make_no_difference_while_hum_comes_and_goes():
    noisy = speech() + hum() * (TIMES > 1) * (TIMES < 6)
    noisy[3 * RATE + 7 : 3 * RATE + 999] = 0
    chain, cuts = rtfilter.Chain("hum", RATE), np.sort(np.random.default_rng(0).integers(len(noisy), size=3000))
    assert np.array_equal(np.concatenate([chain.process(piece) for piece in np.split(noisy, cuts)]), live(noisy))


@pytest.mark.parametrize("run", [live, whole])
def test_each_channel_has_its_own_hum(run):
    output = run(np.column_stack([speech() + hum(), speech(), speech() - hum(), speech() + hum(60)]).astype(np.float32))
    assert np.array_equal(output[:, 1], speech())
    assert all(score(speech(), output[:, channel], 2) > 35 for channel in (0, 2, 3))


@pytest.mark.parametrize(("preset", "hz", "other_hz"), [("hum50", 50, 60), ("hum60", 60, 50)])
def test_fixed_presets_take_only_their_own_mains(preset, hz, other_hz):
    assert score(speech(), live(speech() + hum(hz), preset=preset), 2) > 35
    other = (speech() + hum(other_hz)).astype(np.float32)
    assert np.array_equal(live(other, preset=preset), other)


@pytest.mark.parametrize("most", [1, 3])
def test_harmonics_past_the_limit_stay(most):
    kept = speech() + hum(harmonics=[most + 1]) / 3
    assert score(kept, live(kept + hum(harmonics=most), preset=[rtfilter.Hum(harmonics=most)]), 2) > 35


def test_an_unknown_mains_frequency_is_refused():
    with pytest.raises(RtfilterError, match="one of auto, 50, 60"):
        rtfilter.Hum(mains=400)
