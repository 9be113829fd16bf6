"""Draws the stretch of a preview that is in view. Reading and analysing happen on a worker."""

import functools
from collections.abc import Callable

import numpy as np
from PyQt6.QtCore import QEvent

from rtfilter.io.preview import CLEANED, MEAN_SQUARE, ORIGINAL, REMOVED, Preview
from rtfilter.lab.displays import SPECTROGRAM_BANDS, SPECTROGRAM_S, Analyser
from rtfilter.lab.plot_data import decibels
from rtfilter.ui.chain_model import ChainModel
from rtfilter.ui.plots import Span
from rtfilter.ui.signal_views import AUDIO_LEVELS_DB, SignalViews, round_span
from rtfilter.ui.tasks import Job, Worker
from rtfilter.ui.timeline import Timeline

SPECTRUM_WINDOWS = 64  # averaged, and spread evenly over the stretch
SPECTROGRAM_COLUMNS = 400
LEARNING_POINTS, LEARNING_STEP_S = 400, 0.04  # no shorter than a period of hum, or the curve would trace its wave
_SIGNALS = {ORIGINAL: ("Original", "input"), CLEANED: ("Cleaned", "output"), REMOVED: ("Removed", "removed")}

Drawing = Callable[[], None]


class FilePlots(SignalViews):
    def __init__(self, timeline: Timeline, model: ChainModel) -> None:
        super().__init__(None, ("Original", "Cleaned"))
        self._timeline, self._model = timeline, model
        self.preview: Preview | None = None
        self.channel, self.overlay = 0, CLEANED  # what is drawn over the original
        self.worker, self._stale = Worker(self), False
        self.worker.busy_changed.connect(lambda busy: self.redraw() if self._stale and not busy else None)
        for signal in self.page_changed, timeline.span_changed, timeline.selection_changed, model.shown_changed:
            signal.connect(self.redraw)

    def showEvent(self, event: QEvent | None) -> None:
        self.redraw()

    def redraw(self) -> None:
        """Requests that come while one is being served merge into one."""
        preview, self._stale = self.preview, self.worker.busy
        if self._stale or not preview or not preview.frames or not self.isVisible():
            return
        span, page = self._timeline.span, self.pages.value
        stretch = self._timeline.selection or span if page == "signal" else span
        columns = round(self._timeline.width() * self.devicePixelRatioF())
        prepare = {"signal": self._spectrum, "spectrogram": self._spectrograms, "filter": self._learning}[page]
        channel = min(self.channel, preview.channels - 1)

        def work(job: Job) -> list[Drawing]:
            return [self._waveform(preview, channel, span, columns), prepare(preview, channel, stretch)]

        self.worker.queue(work, lambda drawings: [draw() for draw in drawings if preview is self.preview])

    def _waveform(self, preview: Preview, channel: int, span: Span, columns: int) -> Drawing:
        start, end = _frames(preview, span)
        seconds, outline = preview.outline(channel, start, end, columns)
        extremes, whole = outline[..., :MEAN_SQUARE], len(seconds) >= end - start

        def draw() -> None:
            self._timeline.keep_only(_SIGNALS[which][0] for which in (ORIGINAL, self.overlay))
            for which in ORIGINAL, self.overlay:
                (name, colour), y = _SIGNALS[which], extremes[which, :, 0] if whole else extremes[which]
                self._timeline.set_curve(name, seconds, y, colour, "line" if whole else "band")
            self._timeline.set_range(span, round_span(float(np.abs(extremes).max(initial=0)) or 1.0))

        return draw

    def _spectrum(self, preview: Preview, channel: int, span: Span) -> Drawing:
        analyser, (start, end) = Analyser(preview.rate), _frames(preview, span)
        inset = min(analyser.size, end - start) / 2
        count = min(2 * (end - start) // analyser.size + 1, SPECTRUM_WINDOWS)
        windows = preview.windows(channel, np.linspace(start + inset, end - inset, count), analyser.size)
        levels_db = decibels(analyser.power(windows).mean(axis=1))

        def draw() -> None:
            self.spectrum.set_title("Spectrum of the selection" if self._timeline.selection else "Spectrum")
            self.show_spectrum(analyser.frequencies, levels_db, _levels(preview))

        return draw

    def _spectrograms(self, preview: Preview, channel: int, span: Span) -> Drawing:
        analyser = Analyser(preview.rate, SPECTROGRAM_S, SPECTROGRAM_BANDS)
        centres = np.linspace(*span, 2 * SPECTROGRAM_COLUMNS + 1)[1::2] * preview.rate
        parts = [analyser.power(preview.windows(channel, part, analyser.size)) for part in np.array_split(centres, 10)]
        pictures = decibels(np.concatenate(parts, axis=1)).swapaxes(1, 2)
        return functools.partial(self.show_spectrograms, pictures, span, analyser.span, _levels(preview))

    def _learning(self, preview: Preview, channel: int, span: Span) -> Drawing:
        points = int(np.clip((span[1] - span[0]) / LEARNING_STEP_S, 2, LEARNING_POINTS))
        seconds, outline = preview.outline(channel, *_frames(preview, span), points)

        def draw() -> None:
            if len(seconds):
                self.show_learning(seconds, decibels(outline[:REMOVED, :, MEAN_SQUARE]), span)
            self.show_filter(preview.readings, self._model.stage_index, preview.rate, channel)

        return draw


def _frames(preview: Preview, span: Span) -> tuple[int, int]:
    start = min(round(span[0] * preview.rate), preview.frames - 1)
    return start, max(min(round(span[1] * preview.rate), preview.frames), start + 1)


def _levels(preview: Preview) -> Span:
    """A table has no full scale, so its peak stands in for one."""
    shift = 20 * np.ceil(np.log10(preview.peak)) if preview.is_table and preview.peak else 0.0
    return AUDIO_LEVELS_DB[0] + shift, AUDIO_LEVELS_DB[1] + shift
