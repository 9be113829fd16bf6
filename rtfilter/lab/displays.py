"""Turns samples into what plots show: spectra on a logarithmic axis, a waveform that stands still, and responses."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rtfilter.lab.plot_data import FLOOR_DB, decibels

AUDIO_RATE, LOWEST_AUDIO_HZ = 8000, 20.0  # at lower rates the lowest frequency shown falls in proportion
SPECTRUM_S, SPECTRUM_BANDS = 0.3, 600  # long enough to part the harmonics of hum
SPECTROGRAM_S, SPECTROGRAM_BANDS = 0.08, 200  # short enough to part syllables
COLUMNS_AT_ONCE = 50  # a spectrogram that was hidden catches up over several frames, and stalls none
MIN_WINDOW = 64
SWEEP_S = 0.08  # four periods of 50 Hz
SLOWEST_TRIGGER_HZ = 40.0
PATTERN_MEMORY = 0.95  # per sweep: speech averages out of the pattern, and hum stays
RESPONSE_POINTS = 600


def frequency_span(rate: float) -> tuple[float, float]:
    return LOWEST_AUDIO_HZ * min(rate / AUDIO_RATE, 1), rate / 2


class Analyser:
    """Power in logarithmically spaced bands. A band shows its strongest bin, and a full-scale sine reads 1."""

    def __init__(self, rate: float, seconds: float = SPECTRUM_S, bands: int = SPECTRUM_BANDS) -> None:
        self.size = max(2 ** round(np.log2(seconds * max(rate, AUDIO_RATE / 4))), MIN_WINDOW)
        self.span = frequency_span(rate)
        edges = np.geomspace(*self.span, bands + 1)
        self.frequencies = np.sqrt(edges[:-1] * edges[1:])
        window = np.hanning(self.size)
        self._window = (2 * window / window.sum()).astype(np.float32)
        self._first_bins = np.ceil(edges[:-1] * self.size / rate).astype(int)
        self._narrow = int(np.sum(np.diff(edges) * self.size / rate < 1))  # bands that may hold no bin
        self._below, self._beyond = np.divmod(self.frequencies[: self._narrow] * self.size / rate, 1)

    def power(self, windows: np.ndarray) -> np.ndarray:
        """From (..., size) samples to (..., bands). The offset is left out, or it would bury low frequencies."""
        bins = np.abs(np.fft.rfft((windows - windows.mean(axis=-1, keepdims=True)) * self._window), dtype=float) ** 2
        below = self._below.astype(int)
        narrow = bins[..., below] ** (1 - self._beyond) * bins[..., below + 1] ** self._beyond
        wide = np.maximum.reduceat(bins, self._first_bins[self._narrow :], axis=-1)
        return np.concatenate([narrow, wide], axis=-1)


class RollingSpectrogram:
    """The last `seconds` of some signals, as `levels` in dB: (signals, bands, columns), newest last."""

    def __init__(self, rate: float, signals: int, seconds: float, columns: int) -> None:
        self.analyser = Analyser(rate, SPECTROGRAM_S, SPECTROGRAM_BANDS)
        self.levels = np.full((signals, SPECTROGRAM_BANDS, columns), FLOOR_DB, np.float32)
        self._hop, self._column = max(round(seconds * rate / columns), 1), 0

    def advance(self, read: Callable[[int, int], np.ndarray], frames: int) -> None:
        """Catches up with a stream of `frames` so far. `read(start, end)` gives (signals, samples)."""
        oldest = max(self._column, frames // self._hop - self.levels.shape[2])
        self._column = column = min(frames // self._hop, oldest + COLUMNS_AT_ONCE)
        due = column - oldest
        if due > 0:
            recent = read((column - due + 1) * self._hop - self.analyser.size, column * self._hop)
            windows = sliding_window_view(recent, self.analyser.size, axis=1)[:, :: self._hop]
            levels = decibels(self.analyser.power(windows)).swapaxes(1, 2)
            self.levels = np.concatenate([self.levels[:, :, due:], levels], axis=2, dtype=np.float32)


class Trigger:
    """Picks the sweep that best matches the earlier ones, so that anything periodic stands still, in any shape."""

    def __init__(self, rate: float) -> None:
        self.sweep, self._slack = round(SWEEP_S * rate), int(np.ceil(rate / SLOWEST_TRIGGER_HZ))
        self.needs = self.sweep + self._slack
        self._pattern = np.zeros(self.sweep)

    def __call__(self, before: np.ndarray, after: np.ndarray) -> slice:
        """Takes the last `needs` samples of an input and its output."""
        removed = before - after  # holds the hum without the speech, unless nothing is being removed
        guide = removed if removed.std() > 0.03 * before.std() else before
        guide, size = guide - guide.mean(), 2 ** int(np.ceil(np.log2(self.needs)))
        match = np.fft.irfft(np.fft.rfft(guide, size) * np.fft.rfft(self._pattern, size).conj())
        start = int(np.argmax(match[: self._slack + 1]))
        sweep = slice(start, start + self.sweep)
        self._pattern = PATTERN_MEMORY * self._pattern + guide[sweep] / (guide.std() or 1)
        return sweep


def filter_response(weights: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and the gain in dB of FIR weights at each."""
    size = 2 ** int(np.ceil(np.log2(max(2 * len(weights), 4096))))
    frequencies = np.geomspace(*frequency_span(rate), RESPONSE_POINTS)
    power = np.abs(np.fft.rfft(np.asarray(weights, float), size)) ** 2
    return frequencies, decibels(np.interp(frequencies, np.fft.rfftfreq(size, 1 / rate), power))


def smoothed_curve(seconds: np.ndarray, levels_db: np.ndarray, step_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Averages the power over steps that are fixed in time, so that a scrolling curve does not shimmer."""
    _, first, counts = np.unique(seconds // step_s, return_index=True, return_counts=True)
    return seconds[first], decibels(np.add.reduceat(10 ** (levels_db / 10), first, axis=-1) / counts)
