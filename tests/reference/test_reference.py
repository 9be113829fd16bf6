import numpy as np
import pytest
from scipy.signal import butter, resample, sosfilt

import rtfilter
from rtfilter import Chain, Reference
from rtfilter.errors import RtfilterError
from rtfilter.lab import signals

RATE, SECONDS = 16000, 20


def scene(seed=0, rate=RATE, seconds=SECONDS, delay_s=0.002):
    """The talker, the noise at its source, and the noise as it reaches the talker's microphone."""
    noise = signals.noise(seconds, rate, slope=1, seed=seed)
    path = np.append(np.zeros(round(delay_s * rate)), signals.room_response(0.1, rate, delay_s=0, seed=seed))
    return signals.speech(seconds, rate, seed=seed), noise, signals.at_level(signals.through(noise, path))


def live(primary, reference, rate=RATE, preset="reference"):
    chain = Chain(preset, rate)
    padded = (np.concatenate([x, np.zeros_like(x[: chain.latency])]) for x in (primary, reference))
    output = chain.process(*padded)[chain.latency :]
    assert chain.resets == 0
    return output


def db(a, b):
    return 10 * np.log10(np.sum(np.square(a, dtype=float)) / (np.sum(np.square(b, dtype=float)) + 1e-300))


def snr(clean, output):
    half = len(clean) // 2
    return db(clean[half:], (output - clean)[half:])


def readings(primary, reference):
    chain = Chain("reference", RATE)
    chain.process(primary, reference)
    return chain.readings()


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 192000])
def test_cancels_a_room_under_speech_within_10_ms(rate):
    clean, noise, heard = scene(rate=rate)
    assert Chain("reference", rate).latency <= rate / 100
    assert snr(clean, live(clean + heard, noise, rate)) > 25


@pytest.mark.parametrize("rate", [250, 360, 1000])
def test_cancels_at_sensor_rates_and_keeps_the_offset(rate):
    clean = signals.at_level(signals.ecg(120, rate)) + 3
    noise = signals.noise(120, rate, slope=1)
    heard = signals.at_level(signals.through(noise, signals.room_response(0.05, rate)))
    output = live(clean + heard, noise + 5, rate)
    assert Chain("reference", rate).latency <= rate / 100
    assert snr(clean - 3, output - 3) > 20


@pytest.mark.parametrize("delay_s", [0, 0.08, 0.105, 0.2, 0.3])
def test_finds_a_bulk_delay_and_120_ms_of_path_after_it(delay_s):
    clean, noise, _ = scene(1)
    path = np.random.default_rng(1).standard_normal(round(0.12 * RATE))
    heard = signals.at_level(signals.through(noise, np.append(np.zeros(round(delay_s * RATE)), path)))
    assert snr(clean, live(clean + heard, noise)) > 27


def test_weights_are_the_path():
    noise, path = signals.noise(6, RATE), np.zeros(5000)
    path[[3200, 3300, 4900]] = 0.5, -0.3, 0.1
    weights = readings(signals.through(noise, path), noise)["weights"]
    assert weights.shape[:2] == (1, 1)
    np.testing.assert_allclose(weights[0, 0], np.pad(path, (0, weights.shape[2] - len(path))), atol=0.005)


@pytest.mark.parametrize("new_delay_s, least_db", [(0.002, 10), (0.25, 7)])
def test_recovers_when_the_path_changes(new_delay_s, least_db):
    clean, noise, heard = scene(2)
    moved = signals.through(noise, signals.room_response(0.4, RATE, delay_s=new_delay_s, seed=9)[: RATE * 36 // 100])
    heard[10 * RATE :] = signals.at_level(moved)[10 * RATE :]
    output = live(clean + heard, noise)
    assert snr(clean, output) > least_db
    assert snr(clean[10 * RATE :], output[10 * RATE :]) > 25


def test_finds_a_late_rumble():
    clean, noise, _ = scene()
    rumble = signals.at_level(sosfilt(butter(6, 300, fs=RATE, output="sos"), noise))
    assert snr(clean, live(clean + np.roll(rumble, RATE // 4), rumble)) > 20


def test_learns_a_low_room_mode_that_the_noise_hardly_excites():
    clean, noise, _ = scene()
    t = signals.times(0.1, RATE)
    path = signals.room_response(0.1, RATE) + 0.05 * np.sin(2 * np.pi * 80 * t) * np.exp(-t / 0.02)
    noise = signals.at_level(sosfilt(butter(3, 300, "highpass", fs=RATE, output="sos"), noise))
    error = readings(clean + signals.through(noise, path), noise)["weights"][0, 0]
    error[: len(path)] -= path
    thump = signals.tone(1, RATE, 80) * np.hanning(RATE)
    assert db(signals.through(thump, path), signals.through(thump, error)) > 20


def test_finds_a_noise_that_only_starts_later():
    clean, noise, heard = scene(3)
    heard[: 3 * RATE] = 0
    assert snr(clean, live(clean + heard, noise)) > 25


@pytest.mark.parametrize("signal_gain, reference_gain", [(1, 1e-4), (1e-4, 1), (32768, 1), (1e6, 1e6), (1e-6, 1e-6)])
def test_is_indifferent_to_levels(signal_gain, reference_gain):
    clean, noise, heard = scene()
    scaled = live((clean + heard) * signal_gain, noise * reference_gain) / signal_gain
    assert snr(clean, scaled) == pytest.approx(snr(clean, live(clean + heard, noise)), abs=1)


@pytest.mark.parametrize("ppm", [-100, 100, 300])
def test_follows_and_reports_clock_drift(ppm):
    clean, noise, heard = scene(4, delay_s=0.03)
    heard = np.resize(resample(heard, round(len(heard) * (1 + ppm * 1e-6))), len(heard))
    assert snr(clean[:-RATE], live(clean + heard, noise)[:-RATE]) > 15
    assert readings((clean + heard)[:-RATE], noise[:-RATE])["drift_ppm"] == pytest.approx(ppm, abs=5)


@pytest.mark.parametrize("gain, lag", [(0.1, 0), (0.2, 20)])
def test_a_reference_that_hears_the_talker_does_not_colour_the_voice(gain, lag):
    clean, noise, heard = scene(5)
    assert snr(clean, live(clean + heard, noise + gain * np.roll(clean, lag))) > 25


@pytest.mark.parametrize("other", [signals.noise, signals.speech, signals.tone, signals.engine_noise])
def test_an_unrelated_reference_leaves_the_voice_alone(other):
    clean = signals.speech(SECONDS, RATE, seed=6)
    assert snr(clean, live(clean, other(SECONDS, RATE))) > 40


def test_cancels_a_pure_hum():
    clean, hum = signals.speech(SECONDS, RATE), signals.hum(SECONDS, RATE)
    assert snr(clean, live(clean + 0.7 * np.roll(hum, 50), hum)) > 20


def test_cancels_echo_while_both_ends_talk():
    near, far = signals.speech(20, RATE, seed=7), signals.speech(20, RATE, seed=8)
    far[: 2 * RATE] = 0
    far += signals.noise(20, RATE, level=1e-5)
    echo = signals.through(far, signals.room_response(0.25, RATE, delay_s=0.15))
    assert snr(near, live(near + echo, far)) > 15


def test_takes_several_references_each_with_its_own_delay_and_level():
    (clean, first, heard), (_, second, late) = scene(0), scene(1, delay_s=0.25)
    references = np.column_stack([first, second * 1e-3, np.zeros_like(first), signals.noise(SECONDS, RATE, seed=5)])
    assert snr(clean, live(clean + heard + late, references)) > 22


def test_each_channel_is_cancelled_as_if_alone():
    clean, noise, heard = scene()
    primary = np.column_stack([clean + heard, clean - np.roll(heard, 2000), clean])
    for output in live(primary, noise).T:
        assert snr(clean, output) > 30


@pytest.mark.parametrize("share", [0.0, 0.5, 0.9])
def test_coherence_is_the_share_that_the_reference_explains(share):
    _, noise, heard = scene()
    primary = share**0.5 * heard + (1 - share) ** 0.5 * signals.noise(SECONDS, RATE, slope=1, seed=9)
    assert readings(primary, noise)["coherence"] == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize("ppm", [0, 100])
def test_files_are_clean_from_the_first_second(ppm):
    clean, noise, heard = scene(delay_s=0.2)
    heard = resample(heard, round(len(heard) * (1 + ppm * 1e-6)))[: len(heard)]
    output = rtfilter.clean(clean + heard, RATE, reference=noise)
    assert db(heard[:RATE], (output - clean)[:RATE]) > 20


def test_freezing_keeps_cancelling_and_stops_learning():
    clean, noise, heard = scene()
    chain, half = Chain("reference", RATE), len(clean) // 2
    chain.process((clean + heard)[:half], noise[:half])
    weights = chain.weights()
    chain.set("reference", freeze=True)
    output = chain.process((clean + heard)[half:], noise[half:])[chain.latency :]
    assert snr(clean[half : -chain.latency], output) > 25
    np.testing.assert_array_equal(chain.weights(), weights)


@pytest.mark.parametrize("taps, block", [(2000, 64), (4096, 256), (1700, 101), (1, 1024)])
def test_length_and_block_can_be_set(taps, block):
    clean, noise, heard = scene()
    assert snr(clean, live(clean + heard, noise, preset=[Reference(taps=taps, block=block)])) > 27


def test_the_cut_into_blocks_does_not_matter():
    clean, noise, heard = scene(seconds=2)
    cuts, chain = np.cumsum(np.random.default_rng(0).integers(1, 300, 200)), Chain("reference", RATE)
    pieces = map(chain.process, np.split(clean + heard, cuts), np.split(noise, cuts))
    np.testing.assert_array_equal(np.concatenate(list(pieces)), Chain("reference", RATE).process(clean + heard, noise))


def test_a_filter_too_large_for_memory_is_refused():
    with pytest.raises(RtfilterError, match="too much memory"):
        Chain("reference", 192000, 64, 8)


@pytest.mark.parametrize("dropped_dbfs", [-60, -80, -100, -np.inf])
@pytest.mark.parametrize("noise_goes_on", [True, False])
def test_divergence_a_reference_that_drops_and_returns_never_adds_3_db(dropped_dbfs, noise_goes_on):
    clean, noise, heard = scene(seconds=30)
    noise[5 * RATE : 20 * RATE] *= 10 ** (dropped_dbfs / 20) / signals.rms(noise)
    heard[5 * RATE : 20 * RATE] *= noise_goes_on
    output = live(clean + heard, noise)
    starts = range(0, 29 * RATE, RATE // 4)
    assert max(db(output[i : i + RATE], (clean + heard)[i : i + RATE]) for i in starts) < 3
    assert snr(clean[20 * RATE :], output[20 * RATE :]) > 20


@pytest.mark.parametrize("gain", [1, -0.3])
def test_self_reference_is_noticed_and_the_voice_survives(gain):
    clean, _, heard = scene(seconds=4)
    noisy = clean + heard
    assert "copy" in readings(noisy, gain * noisy)["notice"]
    assert db(noisy, live(noisy, gain * noisy) - noisy) > 100
    assert db(noisy, rtfilter.clean(noisy, RATE, reference=gain * noisy) - noisy) > 100


@pytest.mark.filterwarnings("error")
def test_numerics_odd_input_gives_finite_output():
    _, noise, heard = scene(seconds=2)
    odd = [0 * noise, 0 * noise + 1, noise * 1e-30, heard * 1e30, np.sign(heard), noise]
    for primary in odd:
        for reference in odd:
            assert np.isfinite(rtfilter.clean(primary, RATE, reference=reference)).all()
            assert 0 <= readings(primary, reference)["coherence"] <= 1


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e3, 1e30])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("at_s", [0.01, 3])
def test_numerics_one_bad_sample_does_not_poison_what_follows(value, column, at_s):
    clean, noise, heard = scene(seconds=16)
    pair = np.array([clean + heard, noise])
    pair[column, round(at_s * RATE)] = value
    chain = Chain("reference", RATE)
    assert snr(clean[: -chain.latency], chain.process(*pair)[chain.latency :]) > 25


def test_the_call_preset_takes_the_echo_out_first():
    assert [stage.name for stage in Chain("call", RATE).stages] == ["reference", "hum", "speech"]
