import numpy as np
import pytest
import soxr

import rtfilter
from rtfilter import Spectral
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from tests.speech.scenes import RATE, change_db, noisy_speech, streamed


def chord(seconds, root_hz=220):
    partials = [(root_hz * step * k, 0.04 / k) for step in (1, 1.26, 1.5) for k in range(1, 6)]
    return sum(signals.tone(seconds, RATE, hz, phase=hz, level=level) for hz, level in partials)


def dense_music(seconds, seed):
    """Overlapping notes from the bass up, a wash that never stops and a cymbal on each beat."""
    random, t = np.random.default_rng(seed), signals.times(seconds, RATE)
    music = signals.noise(seconds, RATE, slope=2, seed=seed + 10, level=0.02)
    music += signals.noise(seconds, RATE, seed=seed + 20, level=0.01) * np.exp(-(t % 0.25) / 0.04)
    for start in np.arange(-1, seconds, 0.125):
        hz, since = 55 * 2 ** (random.integers(40) / 12), np.maximum(t - start, 0)
        envelope = 0.03 * np.minimum(since / 0.01, 1) * np.exp(-since / 1.5)
        music += envelope * sum(np.sin(2 * np.pi * k * hz * since) / k for k in range(1, 7))
    return music


@pytest.mark.parametrize("run", [rtfilter.clean, streamed])
@pytest.mark.parametrize("seed", [0, 1])
def test_too_much_pitfall_dense_music_loses_its_hiss_and_no_more(run, seed):
    music = dense_music(6, seed)
    noisy = signals.mix(music, signals.noise(6, RATE, seed=seed), 20)
    assert snr_db(music, run(noisy, RATE, "spectral")) > 21
    assert snr_db(music, run(music, RATE, "spectral")) > 33
    assert snr_db(music, run(noisy, RATE, Spectral(keep_tones=False))) < 15  # the tracker alone does take it for noise


@pytest.mark.parametrize("run", [rtfilter.clean, streamed])
@pytest.mark.parametrize("make", [signals.car_noise, signals.engine_noise])
def test_coloured_noise_is_not_taken_for_music(run, make):
    noise = make(5, RATE)
    assert change_db(noise[3 * RATE :], run(noise, RATE, "spectral")[3 * RATE :]) < -12


def test_a_faint_voice_is_cut_less_deeply(monkeypatch):
    clean, noisy = noisy_speech(snr_db=5)
    lifted = rtfilter.clean(noisy, RATE, "spectral")
    monkeypatch.setattr("rtfilter.stages.spectral.USUAL_WORD_FLOOR", 0.0)
    assert snr_db(clean, lifted) > snr_db(clean, rtfilter.clean(noisy, RATE, "spectral")) + 1


def test_noise_that_rises_is_tracked():
    noise = signals.noise(9, RATE, level=0.003)
    noise[2 * RATE :] *= 10
    assert change_db(noise[-RATE:], streamed(noise, RATE, "spectral")[-RATE:]) < -14


def test_what_is_left_of_noise_is_even_not_musical():
    def kurtosis(x):
        power = np.abs(np.fft.rfft(x.reshape(-1, 500) * np.hanning(500))[:, 10:-10]) ** 2
        return np.mean(power**2) / np.mean(power) ** 2

    noise = signals.noise(5, RATE)
    cleaned = rtfilter.clean(noise, RATE, "spectral")
    assert change_db(noise, cleaned) < -14
    assert kurtosis(cleaned) < 1.2 * kurtosis(noise)


def test_a_file_may_begin_in_the_middle_of_a_word():
    clean, noisy = noisy_speech(snr_db=15)
    start = np.argmax(np.abs(clean[:RATE]))
    cleaned = rtfilter.clean(noisy[start:], RATE, "spectral")
    assert abs(change_db(clean[start:][:800], cleaned[:800])) < 1


def test_a_held_note_stays_unless_tones_are_noise():
    note = signals.tone(8, RATE)
    noisy = signals.mix(note, signals.noise(8, RATE), 10)
    assert snr_db(note, rtfilter.clean(noisy, RATE, "spectral")) > 17
    assert change_db(noisy, rtfilter.clean(noisy, RATE, Spectral(keep_tones=False))) < -12


def test_changing_chords_gain_from_a_longer_window():
    music = np.concatenate([chord(0.5, 220 * 2 ** (step / 12)) for step in (0, 5, -3, 7, 2, 10, -5, 4)])
    noisy = signals.mix(music, signals.noise(4, RATE), 5)
    short, long = (snr_db(music, rtfilter.clean(noisy, RATE, Spectral(window_ms=ms))) for ms in (40, 80))
    assert long > short > 8


def test_too_much_pitfall_a_profile_removes_its_noise_and_leaves_a_held_chord():
    music, noise = chord(6), signals.noise(7, RATE, level=0.01) + signals.tone(7, RATE, 3000, level=0.02)
    noisy = music + noise[RATE:]
    cleaned = rtfilter.clean(noisy, RATE, Spectral().with_profile(noise[:RATE], RATE))
    assert snr_db(music, cleaned) > snr_db(music, noisy) + 8


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_profile_serves_other_rates_and_windows_and_survives_saving(rate, tmp_path):
    noise = signals.noise(4, RATE, slope=1, level=0.02)
    stage = Spectral().with_profile(noise[: 2 * RATE], RATE).replace(window_ms=25)
    path = rtfilter.save_preset(stage, tmp_path / "hiss")
    heard = soxr.resample(noise[2 * RATE :], RATE, rate)
    at_its_own_rate = change_db(noise[2 * RATE :], rtfilter.clean(noise[2 * RATE :], RATE, stage))
    assert change_db(heard, rtfilter.clean(heard, rate, path)) == pytest.approx(at_its_own_rate, abs=1)
    assert at_its_own_rate < -12
    assert change_db(10 * heard, rtfilter.clean(10 * heard, rate, path)) > -1  # it is not this noise, so it stays


def test_noise_above_a_profiles_reach_is_tracked():
    noise = signals.noise(3, 48000, level=0.02)
    stage = Spectral().with_profile(soxr.resample(noise, 48000, 8000), 8000)
    assert change_db(noise, rtfilter.clean(noise, 48000, stage)) < -12


def test_a_profile_takes_integers_stereo_offsets_and_gaps():
    noise = signals.noise(2, RATE, level=0.02)
    gappy = np.where(np.arange(len(noise)) == 9000, np.inf, noise)
    expected = Spectral().with_profile(noise, RATE).weights["noise_density"].mean()
    for other in (32768 * noise).astype(np.int16), np.outer(noise, [1, -1]), noise + 100, gappy:
        assert Spectral().with_profile(other, RATE).weights["noise_density"].mean() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("noise", "message"),
    [(np.zeros(RATE), "silent"), (np.arange(50.0), "too short"), ([], "too short"), (np.ones((2, RATE)), "shape")],
)
def test_noise_that_makes_no_profile_is_refused(noise, message):
    with pytest.raises(rtfilter.RtfilterError, match=message):
        Spectral().with_profile(noise, RATE)


@pytest.mark.parametrize(("more", "gain_db"), [({"limit_db": 40}, 6), ({"sensitivity_db": 9}, 0)])
def test_stronger_settings_remove_more(more, gain_db):
    noise = signals.noise(3, RATE)
    usual, stronger = (rtfilter.clean(noise, RATE, stage) for stage in (Spectral(), Spectral(**more)))
    assert change_db(usual, stronger) < -gain_db
