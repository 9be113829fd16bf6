"""A picture of a recording before and after, gathered piece by piece and drawn without a screen."""

from pathlib import Path

import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.file_summary import Summary
from rtfilter.io.source import Source

SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
COLUMNS = 1000  # at least, of a long recording; up to twice as many are kept
SPECTRUM_S = 1.0  # lines 1 Hz apart show each harmonic of the hum
LOWEST_HZ, RANGE_DB = 5.0, 110.0
BEFORE, AFTER = "#E69F00", "#0072B2"  # Okabe and Ito's orange and blue, which the colour-blind can tell apart


class Report:
    """Follows the first channel's waveform, and the spectrum of all channels."""

    def __init__(self, path: Path, source: Source) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise RtfilterError(f"cannot draw a report to {path}; end its name in {', '.join(SUFFIXES)}")
        self._path, self._rate, self._is_table = path, source.rate, source.is_table
        self._lows, self._highs = np.full((2, 2 * COLUMNS, 2), np.nan)
        self._step, self._frames = 1, 0  # frames in a column, and so far
        self._size = round(SPECTRUM_S * source.rate)
        self._waiting: list[np.ndarray] = []
        self._power, self._windows = np.zeros((self._size // 2 + 1, 2)), 0

    def add(self, original: np.ndarray, cleaned: np.ndarray) -> None:
        pair = np.stack([original, cleaned], axis=-1).astype(float)
        pair[~(np.abs(pair) < np.finfo(np.float32).max)] = np.nan
        self._add_waveform(pair[:, 0])
        self._waiting.append(pair)
        if sum(map(len, self._waiting)) >= self._size:
            rest = np.concatenate(self._waiting)
            while len(rest) >= self._size:
                self._add_spectrum(rest[: self._size])
                rest = rest[self._size :]
            self._waiting = [rest]

    def _add_waveform(self, pair: np.ndarray) -> None:
        while self._frames + len(pair) > self._step * len(self._lows):
            self._step *= 2
            for edge, extreme in (self._lows, np.fmin), (self._highs, np.fmax):
                edge[:COLUMNS], edge[COLUMNS:] = extreme(edge[::2], edge[1::2]), np.nan
        starts = np.unique(np.maximum(np.arange(-(self._frames % self._step), len(pair), self._step), 0))
        columns = (self._frames + starts) // self._step
        for edge, extreme in (self._lows, np.fmin), (self._highs, np.fmax):
            edge[columns] = extreme(edge[columns], extreme.reduceat(pair, starts))
        self._frames += len(pair)

    def _add_spectrum(self, pair: np.ndarray) -> None:
        window = np.hanning(len(pair) + 2)[1:-1]
        centre = np.nansum(pair, axis=0) / np.maximum(np.isfinite(pair).sum(axis=0), 1)
        spectra = np.fft.rfft(np.nan_to_num(pair - centre) * window[:, None, None], self._size, axis=0)
        self._power += np.mean(np.abs(spectra) ** 2, axis=1) * 2 / (self._rate * np.sum(window**2))
        self._windows += 1

    def save(self, summary: Summary, overwrite: bool) -> None:
        from matplotlib.figure import Figure
        from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

        if not self._windows and self._frames:
            self._add_spectrum(np.concatenate(self._waiting))
        figure = Figure(figsize=(11, 7), dpi=120, layout="constrained")
        name = summary.source.name.encode(errors="replace").decode()
        figure.suptitle(f"{name}: {summary}", parse_math=False)
        waveform, spectrum = figure.subplots(2)
        seconds = np.arange(len(self._lows)) * self._step / self._rate
        hertz = np.fft.rfftfreq(self._size, 1 / self._rate)
        shown = hertz >= LOWEST_HZ
        decibels = 10 * np.log10(self._power[shown] / max(self._windows, 1) + np.finfo(float).tiny)
        for side, (label, colour) in enumerate((("Before", BEFORE), ("After", AFTER))):
            lows, highs = self._lows[:, side], self._highs[:, side]
            waveform.fill_between(seconds, lows, highs, color=colour, linewidth=0.8, label=label)
            spectrum.semilogx(hertz[shown], decibels[:, side], color=colour, linewidth=0.9)
        unit = "unit²" if self._is_table else "FS"
        waveform.set(xlabel="Time (s)", ylabel="First channel", xlim=(0, max(self._frames, 1) / self._rate))
        waveform.legend(loc="upper right", ncols=2)
        limits = max(decibels.min(), decibels.max() - RANGE_DB) - 5, decibels.max() + 5
        spectrum.set(xlabel="Frequency (Hz)", ylabel=f"dB {unit}/Hz", xlim=(LOWEST_HZ, self._rate / 2), ylim=limits)
        spectrum.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        spectrum.xaxis.set_major_formatter(FuncFormatter(lambda hz, _: f"{hz / 1000:g}k" if hz >= 1000 else f"{hz:g}"))
        spectrum.xaxis.set_minor_formatter(NullFormatter())
        for axes in waveform, spectrum:
            axes.grid(alpha=0.3)
        with whole_file(self._path, overwrite) as partial:
            figure.savefig(partial)
