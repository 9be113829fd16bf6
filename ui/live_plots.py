"""Draws the running session, about 30 times a second and only while on show."""

import numpy as np
from PyQt6.QtCore import QEvent, Qt, QTimer

from rtfilter.io.live import LiveSession
from rtfilter.lab.displays import Analyser, RollingSpectrogram, Trigger, smoothed_curve
from rtfilter.lab.plot_data import decibels
from rtfilter.ui.live_controller import COMPILING, LiveController
from rtfilter.ui.meters import Levels
from rtfilter.ui.plots import Plot
from rtfilter.ui.signal_views import FRAME_MS, SignalViews, SteadyScale

WAVEFORM_POINTS = 1000
SPECTRUM_MEMORY = 0.7  # of the last frame's power, which steadies the noise floor
SCALE_MEMORY = 0.99  # per frame: the waveform's axis halves in about two seconds
SPECTROGRAM_S, SPECTROGRAM_COLUMNS = 8.0, 480
LEARNING_S, LEARNING_STEP_S = 30.0, 0.1
METER_CATCH_UP_S = 1.0


class LivePlots(SignalViews):
    def __init__(self, live: LiveController, levels: Levels) -> None:
        self.waveform = waveform = Plot("Waveform", "Time (ms)", "Amplitude")
        super().__init__(waveform, ("Input", "Output"))
        self.plots.append(waveform)
        self._live, self._levels = live, levels
        self._session: LiveSession | None = None
        self._timer = QTimer(self)
        self._timer.setTimerType(Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self.draw)
        live.changed.connect(self._explain)
        self._explain()

    def showEvent(self, event: QEvent | None) -> None:
        self._timer.start(FRAME_MS)

    def hideEvent(self, event: QEvent | None) -> None:
        self._timer.stop()

    def _explain(self) -> None:
        """After Stop the last picture stays, so that it can be studied and exported."""
        if not self._live.session:
            self._levels.clear()
            starting = self._live.settings.running and self._live.worker.busy
            for plot in self.plots:
                plot.message.setText(COMPILING if starting else "The input is not running. Press Start.")

    def _begin(self, session: LiveSession) -> None:
        self._session, self._metered = session, session.frames
        self._analyser, self._trigger = Analyser(session.rate), Trigger(session.rate)
        self._spectrogram = RollingSpectrogram(session.rate, 2, SPECTROGRAM_S, SPECTROGRAM_COLUMNS)
        self._scale, self._power = SteadyScale(1e-3, SCALE_MEMORY), np.zeros(1)
        self.clear("Waiting for sound…")

    def draw(self) -> None:
        if not (session := self._live.session):
            return
        if session is not self._session:
            self._begin(session)
        end = session.frames
        self._levels.show_samples(*session.read(max(self._metered, end - round(METER_CATCH_UP_S * session.rate)), end))
        self._metered = end
        {"signal": self._draw_signal, "spectrogram": self._draw_spectrogram, "filter": self._draw_filter}[
            self.pages.value
        ](session)

    def _draw_signal(self, session: LiveSession) -> None:
        pair = _first_channel(session.recent(max(self._analyser.size, self._trigger.needs)))
        recent = pair[:, -self._trigger.needs :]
        sweep, step = recent[:, self._trigger(*recent)], max(self._trigger.sweep // WAVEFORM_POINTS, 1)
        milliseconds = np.arange(sweep.shape[1]) * 1000 / session.rate
        self.show_pair(self.waveform, milliseconds[::step], sweep[:, ::step])
        self.waveform.set_range((0, milliseconds[-1]), self._scale(sweep))
        power = self._analyser.power(pair[:, -self._analyser.size :])
        self._power = SPECTRUM_MEMORY * self._power + (1 - SPECTRUM_MEMORY) * np.nan_to_num(power, posinf=0)
        self.show_spectrum(self._analyser.frequencies, decibels(self._power))

    def _draw_spectrogram(self, session: LiveSession) -> None:
        picture = self._spectrogram
        picture.advance(lambda start, end: _first_channel(session.read(start, end)), session.frames)
        self.show_spectrograms(picture.levels, (-SPECTROGRAM_S, 0), picture.analyser.span)

    def _draw_filter(self, session: LiveSession) -> None:
        readings, index = self._live.readings(), self._live.model.stage_index
        if readings is None:
            return
        self.show_filter(readings, index, session.rate)
        if not readings:
            return self.learning.clear("The chain is empty.")
        index = min(index, len(readings) - 1)
        seconds, *levels = session.chain.learning_curve(index)
        if len(seconds):
            recent = seconds > seconds[-1] - LEARNING_S
            times, smooth = smoothed_curve(seconds[recent], np.array(levels)[:, recent], LEARNING_STEP_S)
            self.learning.set_title(f"Learning curve of {session.chain.stages[index].name}")
            self.show_learning(times - seconds[-1], smooth, (-LEARNING_S, 0))


def _first_channel(pair: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return np.stack([samples[:, 0] for samples in pair])
