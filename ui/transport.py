"""Plays a preview: original, cleaned or removed, from the same position."""

import numpy as np
from PyQt6.QtCore import QSignalBlocker, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QHideEvent
from PyQt6.QtWidgets import QSlider, QWidget

from rtfilter.io.player import Player
from rtfilter.io.preview import CLEANED, ORIGINAL, REMOVED, Preview
from rtfilter.ui.keys import SpareKey, add_key
from rtfilter.ui.plots import clock_text
from rtfilter.ui.settings import Settings
from rtfilter.ui.signal_views import FRAME_MS
from rtfilter.ui.tasks import Job, Worker, describe
from rtfilter.ui.timeline import Timeline
from rtfilter.ui.widgets import Choice, Readout, button, reserve, row

STEP_SHARE = 0.02  # of the stretch in view, for the arrow keys
_SLIDER_STEPS = 10_000


class Transport(QWidget):
    played = pyqtSignal(int, int)  # the frames that have just gone out

    def __init__(self, timeline: Timeline, settings: Settings) -> None:
        super().__init__()
        self._timeline, self._settings = timeline, settings
        self._preview: Preview | None = None
        self.player, self.worker = Player(), Worker(self)
        self.play = button("Play", lambda: self.set_playing(not self.playing), "primary", "Play or pause")
        self.loop = button("Loop", self._resume, "chip", "Repeat the selection, or the whole recording")
        self.loop.setCheckable(True)
        self.which = Choice({ORIGINAL: "Original", CLEANED: "Cleaned", REMOVED: "Removed"})
        self.which.choose(CLEANED)
        self.which.chosen.connect(self._resume)
        self.slider, self._clock = QSlider(Qt.Orientation.Horizontal), Readout(longest="00:00.0 / 000:00")
        self.slider.setRange(0, _SLIDER_STEPS)
        self.slider.setSingleStep(round(STEP_SHARE * _SLIDER_STEPS))
        self.slider.setPageStep(_SLIDER_STEPS // 10)
        self.slider.setAccessibleName("Position")
        self.slider.valueChanged.connect(lambda value: self.seek(value / _SLIDER_STEPS * timeline.seconds))
        reserve(self.play, "Pause")
        for each, key in zip([self.play, self.loop, *self.which.buttons.values()], ["Space", *"LASD"], strict=True):
            add_key(each, key)
        SpareKey(self, Qt.Key.Key_Left, lambda: self._step(-1), repeats=True)
        SpareKey(self, Qt.Key.Key_Right, lambda: self._step(1), repeats=True)
        SpareKey(self, Qt.Key.Key_Home, lambda: self.seek(0))
        self.setLayout(row(self.play, self.loop, 6, (self.slider, 1), 6, self._clock, self.which, spacing=4))
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._follow)
        self.worker.failed.connect(lambda: self._show_playing(False))
        timeline.seek_requested.connect(self.seek)
        timeline.selection_changed.connect(lambda: self._resume() if self.loop.isChecked() else None)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if self.playing and event and not event.spontaneous():  # another tab, but not a minimised window
            self.set_playing(False)

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def set_preview(self, preview: Preview) -> None:
        """Playing goes on in the new one."""
        changed, self._preview = preview is not self._preview, preview
        self._show_position(self._timeline.position)
        if changed:
            self._resume()

    def set_playing(self, playing: bool) -> None:
        self._show_playing(playing)
        if not playing:
            self.worker.start(lambda job: self.player.stop())
        else:
            self.seek(0 if self._timeline.position >= self._timeline.seconds else self._timeline.position)

    def _show_playing(self, playing: bool) -> None:
        self._timer.start(FRAME_MS) if playing else self._timer.stop()
        self.play.setText("Pause" if playing else "Play")

    def _step(self, direction: int) -> None:
        start, end = self._timeline.span
        self.seek(self._timeline.position + direction * STEP_SHARE * (end - start))

    def seek(self, seconds: float) -> None:
        self._show_position(min(max(seconds, 0), self._timeline.seconds))
        self._play_on()

    def _resume(self) -> None:
        self._follow()
        self._play_on()

    def _play_on(self) -> None:
        if not (self.playing and (preview := self._preview)):
            return
        which, start = self.which.value, round(self._timeline.position * preview.rate)
        first, end = None, None
        if self.loop.isChecked():
            first, end = (round(at * preview.rate) for at in self._timeline.selection or (0, preview.seconds))
            start = start if first <= start < end else first
        gain = 1 / (2 * preview.peak) if preview.is_table and preview.peak else 1.0  # a table has its own units

        def read(frame: int, frames: int) -> np.ndarray:
            return gain * preview.signals(frame, max(min(frame + frames, preview.frames), frame))[which].T

        def play(job: Job) -> None:
            if (device := self._settings.output or None) != self.player.device:
                self.player.stop()
                self.player.device = device
            self.player.play(read, preview.rate, start, end, loop_from=first)

        self.worker.start(play, note="Opening the output…")

    def _follow(self) -> None:
        if not (self.playing and self._preview) or self.worker.busy:
            return
        rate, frame = self._preview.rate, self.player.position
        self.played.emit(round(self._timeline.position * rate), frame)
        if not self.slider.isSliderDown():
            self._show_position(frame / rate)
        if not self.player.playing:
            self.set_playing(False)
            if self.player.error:
                self.worker.failed.emit(describe(self.player.error))

    def _show_position(self, seconds: float) -> None:
        self._timeline.set_position(seconds)
        self._clock.setText(f"{clock_text(seconds, 1)} / {clock_text(self._timeline.seconds)}")
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(seconds / (self._timeline.seconds or 1) * _SLIDER_STEPS))

    def shutdown(self) -> None:
        self._timer.stop()
        self.worker.shutdown()
        self.player.stop()
