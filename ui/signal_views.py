"""The plots that the Live and File views share, on three pages."""

from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QStackedWidget

from rtfilter import Readings
from rtfilter.lab.displays import filter_response, frequency_span
from rtfilter.ui.keys import add_key
from rtfilter.ui.plots import Plot, Span
from rtfilter.ui.widgets import Choice, column, panel, row

FRAME_MS = 32  # a little over 30 frames a second
AUDIO_LEVELS_DB = (-120.0, 0.0)
MOST_STEMS = 128  # longer filters are drawn as a line
_IMAGE_MARGINS_DB = (25, -15)  # colours are spent on the middle of the range, where sound lies


def round_span(peak: float) -> Span:
    """A little beyond a round number either side of zero, so that its tick has room."""
    decade = 10.0 ** np.floor(np.log10(peak))
    limit = 1.08 * next(decade * step for step in (1, 1.5, 2, 3, 5, 7, 10) if decade * step >= peak)
    return -limit, limit


class SteadyScale:
    """A round limit that grows at once and shrinks reluctantly, so that an axis does not jitter."""

    def __init__(self, least: float, memory: float) -> None:
        self._least, self._memory, self._peak = least, memory, least

    def __call__(self, values: np.ndarray) -> Span:
        self._peak = max(float(np.abs(values).max(initial=0)), self._peak * self._memory, self._least)
        return round_span(self._peak)


class SignalViews(QStackedWidget):
    """`pages` is the row of buttons that picks the page; the view places it. Only the page on show should be fed."""

    page_changed = pyqtSignal()

    def __init__(self, waveform: Plot | None, names: tuple[str, str]) -> None:
        """With a waveform, plots are stacked. Without, the view has its own above, and they lie side by side."""
        super().__init__()
        self._names, clock = names, waveform is None
        time_label = "Time (s)"
        self.spectrum = Plot("Spectrum", "Frequency (Hz)", "Level (dB)", log_x=True)
        self.spectrograms = [Plot(name, time_label, "Frequency (Hz)", log_y=True, clock=clock) for name in names]
        self.learning = Plot("Learning curve", time_label, "Mean square (dB)", clock=clock)
        self.weights = Plot("Weights", "Delay (samples)", "Weight")
        self.response = Plot("Response", "Frequency (Hz)", "Gain (dB)", log_x=True)
        self.plots = [self.spectrum, *self.spectrograms, self.learning, self.weights, self.response]
        self._weight_scale = SteadyScale(1e-9, 0.9)
        stack = column if waveform else row
        self.addWidget(panel(column((waveform, 1), (self.spectrum, 1))) if waveform else self.spectrum)
        self.addWidget(panel(stack(*((plot, 1) for plot in self.spectrograms))))
        self._learning_page = stack((self.learning, 1), (panel(row((self.weights, 1), (self.response, 1))), 1))
        self.addWidget(panel(self._learning_page))
        captions = {"signal": "Signal" if waveform else "Spectrum", "spectrogram": "Spectrogram", "filter": "Learning"}
        self.pages = Choice(captions, "flat")
        self.pages.chosen.connect(self._turn)
        for number, each in enumerate(self.pages.buttons.values(), 5):
            add_key(each, f"F{number}")

    def _turn(self, page: str) -> None:
        self.setCurrentIndex(list(self.pages.buttons).index(page))
        self.page_changed.emit()

    def clear(self, message: str) -> None:
        for plot in self.plots:
            plot.clear(message)

    def show_pair(self, plot: Plot, x: np.ndarray, pair: np.ndarray, style: str = "line") -> None:
        for name, colour, y in zip(self._names, ("input", "output"), pair, strict=True):
            plot.set_curve(name, x, y, colour, style)

    def show_spectrum(self, frequencies: np.ndarray, pair_db: np.ndarray, levels: Span = AUDIO_LEVELS_DB) -> None:
        self.show_pair(self.spectrum, frequencies, pair_db, "area")
        self.spectrum.set_range((frequencies[0], frequencies[-1]), levels)

    def show_spectrograms(self, pair_db: np.ndarray, seconds: Span, hz: Span, levels: Span = AUDIO_LEVELS_DB) -> None:
        low, high = np.add(levels, _IMAGE_MARGINS_DB)
        for plot, image in zip(self.spectrograms, pair_db, strict=True):
            plot.set_image(image, seconds, hz, (low, high), "Level (dB)")
            plot.set_range(seconds, hz)

    def show_learning(self, seconds: np.ndarray, pair_db: np.ndarray, span: Span) -> None:
        top = 10 * np.ceil(np.max(pair_db) / 10) + 5
        self.show_pair(self.learning, seconds, pair_db)
        self.learning.set_range(span, (max(10 * np.floor(np.min(pair_db) / 10) - 5, top - 100), top))

    def show_filter(self, readings: Sequence[Readings], stage_index: int, rate: float, channel: int = 0) -> None:
        """The weights of the given stage or, if it has none, of the first that has."""
        stage = next((each for each in [*readings[stage_index:][:1], *readings] if "weights" in each), None)
        self._learning_page.setStretch(0, 3 if stage is None else 1)
        if stage is None:
            self.weights.clear("No stage in this chain has filter weights. The presets Reference, lms and nlms do.")
            self.response.hide()
            return
        inputs = np.nan_to_num(stage["weights"][min(channel, len(stage["weights"]) - 1)], posinf=0, neginf=0)
        names = [f"Input {number}" for number in range(1, len(inputs) + 1)]
        for plot in self.weights, self.response:
            plot.keep_only(names)
        taps, gains = inputs.shape[1], []
        for index, (name, weights) in enumerate(zip(names, inputs, strict=True)):
            style = "stems" if taps <= MOST_STEMS else "line"
            self.weights.set_curve(name, np.arange(taps), weights, 2 + index, style, legend=len(inputs) > 1)
            frequencies, gain = filter_response(weights, rate)
            self.response.set_curve(name, frequencies, gain, 2 + index, legend=len(inputs) > 1)
            gains.append(gain.max())
        top = 20 * np.ceil(max(*gains, -60) / 20) + 5
        self.weights.set_range((-0.02 * taps, taps), self._weight_scale(inputs))
        self.response.set_range(frequency_span(rate), (top - 70, top))
        self.response.show()
