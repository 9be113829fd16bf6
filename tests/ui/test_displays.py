"""The numbers behind the plots."""

import numpy as np
import pytest

from rtfilter.io.file_options import Options
from rtfilter.io.preview import LEAST, MEAN_SQUARE, MOST, ORIGINAL, preview_cleaning
from rtfilter.lab import signals
from rtfilter.lab.displays import Analyser, RollingSpectrogram, Trigger, filter_response
from rtfilter.lab.plot_data import decibels


@pytest.mark.parametrize(("rate", "hz"), [(250, 50), (8000, 3000), (44100, 60), (192000, 30000)])
def test_a_sine_reads_its_level_at_its_frequency_whatever_the_offset(rate, hz):
    analyser = Analyser(rate)
    levels = decibels(analyser.power(5 + 0.1 * np.sin(2 * np.pi * hz * np.arange(analyser.size) / rate)))
    assert levels.max() == pytest.approx(-20, abs=2)  # a peak between bins, or between bands, reads lower
    assert analyser.frequencies[levels.argmax()] == pytest.approx(hz, rel=0.03)


@pytest.mark.parametrize("bypassed", [False, True])
def test_hum_stands_still_under_speech(bypassed):
    rate, random = 16000, np.random.default_rng(0)
    hum, voice = signals.hum(4, rate, 59.7, wander_hz=0), signals.speech(4, rate, level=0.02)
    trigger, sweeps = Trigger(rate), []
    for start in np.cumsum(random.integers(400, 600, 100)):
        recent = slice(start, start + trigger.needs)
        sweeps.append(hum[recent][trigger((hum + voice)[recent], (bypassed * hum + voice)[recent])])
    assert np.quantile(np.corrcoef(sweeps[10:])[0], 0.05 * bypassed) > 0.97  # bypassed, a loud vowel may jolt it


def test_a_rolling_spectrogram_does_not_depend_on_when_it_is_drawn():
    rate, x = 8000, np.pad(signals.speech(2, 8000), (20000, 0))
    once, often = (RollingSpectrogram(rate, 1, 1.0, 50) for _ in range(2))
    for picture, frames in [(once, 16000), *((often, frames) for frames in [*range(0, 16000, 377), 16000])]:
        picture.advance(lambda start, end: x[None, 20000 + start : 20000 + end], frames)
    np.testing.assert_allclose(once.levels, often.levels, atol=1e-3)


def test_the_response_of_a_two_tap_average():
    hz, gain_db = filter_response(np.array([0.5, 0.5]), 8000)
    np.testing.assert_allclose(10 ** (gain_db / 20), np.cos(np.pi * hz / 8000), atol=1e-3)


@pytest.mark.parametrize("columns", [7, 3000])
def test_an_outline_keeps_every_peak(columns, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    x = signals.noise(9.001, 8000)
    x[[12345, -1, 500]] = 3, -4, np.nan
    np.save(tmp_path / "x.npy", np.column_stack([np.roll(x, 99), x + 1e7]))
    preview = preview_cleaning(tmp_path / "x.npy", Options(preset=(), rate=8000), lambda preview: None)
    seconds, outline = preview.outline(1, 0, len(x), columns)
    assert len(seconds) == columns and outline[ORIGINAL, -1, LEAST] == pytest.approx(-4, abs=0.01)
    assert outline[ORIGINAL, np.searchsorted(seconds, 12345.5 / 8000) - 1, MOST] == pytest.approx(3, abs=0.01)
    assert outline[ORIGINAL, 2:-1, MEAN_SQUARE].mean() == pytest.approx(np.mean(x[13000:-1] ** 2), rel=0.1)
