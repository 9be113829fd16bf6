import subprocess
import sys

import numpy as np
import pytest

import rtfilter
from rtfilter.lab import signals
from rtfilter.lab.metrics import correlation, snr_db

RANDOM = [signals.speech, signals.hum, signals.noise, signals.engine_noise, signals.car_noise, signals.steps]


def band_power(x, rate, low, high):
    hz = np.fft.rfftfreq(len(x), 1 / rate)
    return np.sum(np.abs(np.fft.rfft(x * np.hanning(len(x))))[(hz >= low) & (hz < high)] ** 2)


@pytest.mark.parametrize("generate", RANDOM)
@pytest.mark.parametrize("rate", [250, 11025, 192000])
def test_signals_have_their_length_and_level_and_follow_their_seed(generate, rate):
    x = generate(1, rate, seed=3, level=0.2)
    assert x.shape == (rate,)
    assert signals.rms(x) == pytest.approx(0.2)
    assert np.array_equal(x, generate(1, rate, seed=3, level=0.2))
    assert not np.allclose(x, generate(1, rate, seed=4, level=0.2))


@pytest.mark.parametrize("generate", [*RANDOM, signals.tone, signals.ecg])
@pytest.mark.parametrize("frames", [0, 1, 2])
def test_the_shortest_signals_are_finite(generate, frames):
    x = generate(frames / 8000, 8000)
    assert x.shape == (frames,) and np.isfinite(x).all()


def test_signals_with_one_seed_are_unrelated():
    assert abs(correlation(signals.noise(2, 8000), signals.car_noise(2, 8000))) < 0.03


def test_signals_and_metrics_load_only_numpy():
    code = "import sys, rtfilter.lab.signals, rtfilter.lab.metrics; print({'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("seed", range(3))
def test_speech_has_pauses_and_is_taken_for_speech_and_not_for_hum(seed):
    voice = signals.speech(6, 16000, seed=seed)
    assert 0.05 < np.mean(voice == 0) < 0.4
    assert snr_db(voice, rtfilter.clean(voice, 16000, "speech")) > 12
    assert snr_db(voice, rtfilter.clean(voice, 16000, "hum")) > 60


def test_hum_has_only_the_harmonics_asked_for_and_none_folded_back():
    x = signals.hum(4, 1000, 60, harmonics=[2, 4, 9])
    assert band_power(x, 1000, 118, 122) + band_power(x, 1000, 238, 242) > 0.9999 * band_power(x, 1000, 0, 500)


@pytest.mark.parametrize("slope", [0, 1, 2])
def test_noise_falls_by_its_slope(slope):
    x = signals.noise(10, 8000, slope=slope)
    per_octave_db = 10 * np.log10(band_power(x, 8000, 1000, 2000) / band_power(x, 8000, 500, 1000) / 2)
    assert per_octave_db == pytest.approx(-3.01 * slope, abs=0.3)


def test_a_room_is_silent_until_the_direct_sound_and_then_dies_away():
    response = signals.room_response(0.2, 8000, delay_s=0.01)
    assert np.flatnonzero(response)[0] == 80
    assert np.linalg.norm(response) == pytest.approx(1)
    assert signals.rms(response[-100:]) < 0.01 * signals.rms(response[81:181])


def test_an_ecg_peaks_at_its_heartbeats():
    beats, x = signals.heartbeats(20, 90, seed=2), signals.ecg(20, 1000, 90, seed=2)
    assert 60 / np.diff(beats).mean() == pytest.approx(90, rel=0.01)
    assert x[(beats * 1000).astype(int)].min() > 0.9


def test_mixing_reaches_the_snr_and_refuses_silence():
    voice, noise = signals.speech(1, 8000), signals.noise(1, 8000, level=7)
    assert snr_db(voice, signals.mix(voice, noise, -3)) == pytest.approx(-3)
    with pytest.raises(rtfilter.RtfilterError, match="noise is silent"):
        signals.mix(voice, 0 * noise, 0)
