"""The waveform of a whole recording: click to seek, drag to select, and use the wheel to zoom."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QEvent, QObject, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent, QSinglePointEvent, QWheelEvent
from PyQt6.QtWidgets import QApplication

from rtfilter.ui.keys import add_key
from rtfilter.ui.plots import Plot, Span
from rtfilter.ui.theme import theme
from rtfilter.ui.widgets import button

ZOOM_STEP = 2.0
FEWEST_SAMPLES = 64  # in view
_WHEEL_NOTCH = 120  # Qt's units
_SELECTION_OPACITY = 30  # of 255


class Timeline(Plot):
    """`span` is the stretch in view and `selection` the one marked, in seconds."""

    span_changed = pyqtSignal()
    selection_changed = pyqtSignal()
    seek_requested = pyqtSignal(float)

    def __init__(self) -> None:
        super().__init__("Waveform", "Time (s)", "Amplitude", clock=True)
        self.seconds, self.position, self._rate = 0.0, 0.0, 1.0
        self.span: Span = (0.0, 0.0)
        self.selection: Span | None = None
        self._pressed_at: tuple[float, float] | None = None  # pixel and second
        self._region, self._playhead = pg.LinearRegionItem(movable=False), pg.InfiniteLine(0)
        for marker in self._region, self._playhead:
            marker.setZValue(10)
            self.item.addItem(marker, ignoreBounds=True)
        self._region.hide()
        self.zoom_in = button("+", lambda: self.zoom(1 / ZOOM_STEP, self.position), "flat", "Zoom in")
        self.zoom_out = button("\N{MINUS SIGN}", lambda: self.zoom(ZOOM_STEP, self.position), "flat", "Zoom out")
        self.fit = button("All", lambda: self.show_span(0, self.seconds), "flat", "Show the whole recording")
        for each, key in (self.zoom_out, "-"), (self.zoom_in, "+"), (self.fit, "0"):
            add_key(each, key)
            self.header.insertWidget(self.header.count() - 1, each)
        self.view.viewport().installEventFilter(self)
        self.view.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        theme().changed.connect(self._style_markers)
        self._style_markers()

    def _style_markers(self) -> None:
        shade = theme().colour("text")
        shade.setAlpha(_SELECTION_OPACITY)
        self._region.setBrush(shade)
        for edge in self._region.lines:
            edge.setPen(theme().colour("muted"))
        self._playhead.setPen(theme().colour("text"), width=theme().line_width)

    def forget(self) -> None:
        self.seconds, self.span = 0.0, (0.0, 0.0)
        self.set_position(0)

    def set_length(self, seconds: float, rate: float) -> None:
        """If the whole recording was in view, it stays so."""
        whole = self.span == (0, self.seconds)
        self.seconds, self._rate = seconds, rate
        self.show_span(*((0, seconds) if whole else self.span))

    def show_span(self, start: float, end: float) -> None:
        width = min(max(end - start, FEWEST_SAMPLES / self._rate), self.seconds)
        start = min(max(start, 0), self.seconds - width)
        self.span = start, start + width
        self.span_changed.emit()

    def zoom(self, factor: float, around: float) -> None:
        start, end = self.span
        around = around if start <= around <= end else (start + end) / 2
        self.show_span(around - (around - start) * factor, around + (end - around) * factor)

    def set_position(self, seconds: float) -> None:
        """Turns the page when the playhead leaves the stretch in view."""
        start, end = self.span
        if seconds != self.position and not start <= seconds <= end:
            self.show_span(seconds, seconds + end - start)
        self.position = seconds
        self._playhead.setValue(seconds)

    def select(self, start: float = 0, end: float = 0) -> None:
        """An empty stretch removes the selection."""
        start, end = np.clip(sorted((start, end)), 0, self.seconds).tolist()
        self.selection = (start, end) if (end - start) * self._rate >= 1 else None
        self._region.setRegion((start, end))
        self._region.setVisible(self.selection is not None)
        self.selection_changed.emit()

    def _second(self, event: QSinglePointEvent) -> float:
        point = self.item.getViewBox().mapSceneToView(self.view.mapToScene(event.position().toPoint()))
        return min(max(point.x(), 0), self.seconds)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QWheelEvent):
            across, up = event.angleDelta().x() / _WHEEL_NOTCH, event.angleDelta().y() / _WHEEL_NOTCH
            if abs(across) > abs(up) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
                shift = -(across + up) * (self.span[1] - self.span[0]) / 8
                self.show_span(self.span[0] + shift, self.span[1] + shift)
            else:
                self.zoom(ZOOM_STEP ** (-up / 2), self._second(event))
            return True
        if isinstance(event, QMouseEvent):
            self._follow_mouse(event)
        return False

    def _follow_mouse(self, event: QMouseEvent) -> None:
        pixel, second = event.position().x(), self._second(event)
        if event.type() == QEvent.Type.MouseButtonPress and event.button() == Qt.MouseButton.LeftButton:
            self._pressed_at = pixel, second
        elif self._pressed_at:
            dragged = abs(pixel - self._pressed_at[0]) >= QApplication.startDragDistance()
            if dragged:
                self.select(self._pressed_at[1], second)
            if event.type() == QEvent.Type.MouseButtonRelease:
                self.seek_requested.emit(min(self._pressed_at[1], second))
                self._pressed_at = None
