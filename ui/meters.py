"""Level meters with clip marks, and what the stages have found."""

import time
from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QFrame, QWidget

from rtfilter import Readings
from rtfilter.lab.plot_data import decibels
from rtfilter.ui.theme import theme
from rtfilter.ui.widgets import Readout, column, label, row, styled, tooltip

LOWEST_DB = -72.0
CLIP_DB = -0.01  # the largest 16-bit sample counts as clipped
FALL_DB_PER_S = 30.0
CLIP_HOLD_S = 5.0
NUMBER_EVERY_S = 0.3


class Meter(QWidget):
    """A peak meter from a fixed left edge. After a clip its mark lights, and the number reads "Clip"."""

    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self._name, self._colour = name, colour
        self.setAccessibleName(f"{name} level")
        self.setToolTip(tooltip("Peak level below full scale. Click to clear the clip mark."))
        self.setFixedHeight(self.fontMetrics().height() + 4)
        self.clear()

    def clear(self) -> None:
        self.level_db = self._number_db = LOWEST_DB
        self._shown_at = self._number_at = self._clip_until = 0.0
        self.update()

    @property
    def clipped(self) -> bool:
        return time.monotonic() < self._clip_until

    def show_samples(self, samples: np.ndarray) -> None:
        now, peak_db = time.monotonic(), float(decibels(float(np.abs(samples).max(initial=0)) ** 2))
        self.level_db = max(peak_db, self.level_db - FALL_DB_PER_S * (now - self._shown_at), LOWEST_DB)
        self._shown_at = now
        if peak_db >= CLIP_DB:
            self._clip_until = now + CLIP_HOLD_S
        if now - self._number_at > NUMBER_EVERY_S:
            self._number_db, self._number_at = self.level_db, now
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.clear()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        look, side = theme(), self.fontMetrics().horizontalAdvance("Output  ")
        bar = QRectF(side, self.height() / 2 - 4, self.width() - 2 * side - 12, 8)
        number = "Clip" if self.clipped else "" if self._number_db <= LOWEST_DB else f"{self._number_db:.0f} dB"
        with QPainter(self) as painter:
            painter.fillRect(bar, look.colour("border"))
            empty = bar.width() * min(self.level_db, 0) / LOWEST_DB
            painter.fillRect(bar.adjusted(0, 0, -empty, 0), look.colour(self._colour))
            mark = QRectF(bar.right() + 3, bar.top(), 8, 8)
            painter.fillRect(mark, look.colour("danger" if self.clipped else "border"))
            painter.setPen(look.colour("muted"))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, self._name)
            painter.setPen(look.colour("danger" if self.clipped else "text"))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, number)


class Levels(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.before, self.after, self.hum = Meter("Input", "input"), Meter("Output", "output"), Readout("", right=True)
        self.notice = label(role="muted", wrap=True)
        heading = row(label("Levels", "heading"), (self.hum, 1))
        self.setLayout(column(heading, self.before, self.after, self.notice, margin=12, spacing=4))
        styled(self, "card").clear()

    def show_samples(self, before: np.ndarray, after: np.ndarray) -> None:
        self.before.show_samples(before)
        self.after.show_samples(after)

    def show_readings(self, readings: Sequence[Readings]) -> None:
        """Takes those of every stage."""
        found = [each["frequency_hz"] for each in readings if "frequency_hz" in each]
        self.hum.setText("" if not found else f"Hum at {max(found):.2f} Hz" if max(found) else "No hum found")
        self.notice.setText(" ".join(dict.fromkeys(each["notice"] for each in readings if each.get("notice"))))
        self.notice.setVisible(bool(self.notice.text()))

    def clear(self) -> None:
        self.before.clear()
        self.after.clear()
        self.show_readings([])
