"""Widgets that the Lab and Train views share."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PyQt6.QtCore import Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QHideEvent
from PyQt6.QtWidgets import QGridLayout, QPushButton, QWidget

from rtfilter import MAX_RATE, Parameter
from rtfilter.io.player import Player
from rtfilter.io.signal_files import SIGNAL_SUFFIXES, is_table
from rtfilter.lab.demo import Sounds
from rtfilter.ui.dialogs import ask_file
from rtfilter.ui.parameter_form import NumberField
from rtfilter.ui.tasks import Worker
from rtfilter.ui.widgets import Readout, button, column, label, panel, row, tooltip

SIDE_WIDTH = 320
WATCH_MS = 200  # how often a playing sound is checked for its end
TABLE_RATE = Parameter(0.0, "Only needed for a table with no time column", float, 0, MAX_RATE, "Hz")
RECORDINGS = f"Recordings and tables ({' '.join('*' + suffix for suffix in SIGNAL_SUFFIXES)});;All files (*)"


class Table(QWidget):
    """Rows of text: a name, then right-aligned values. `rows` is what it shows."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Sequence[str]] = []
        self._body, self._layout = panel(column()), column()
        self._layout.addWidget(self._body)
        self.setLayout(self._layout)

    def set_rows(self, rows: Sequence[Sequence[str]], headed: bool = False) -> None:
        self.rows, grid = list(rows), QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(16)
        grid.setColumnStretch(0, 1)
        for line, (name, *values) in enumerate(rows):
            grid.addWidget(label(name, "muted", wrap=True), line, 0)
            for place, value in enumerate(values, 1):
                cell = label(value, "muted" if headed and not line else "heading")
                grid.addWidget(cell, line, place, Qt.AlignmentFlag.AlignRight)
        old, self._body = self._body, panel(grid)
        self._layout.replaceWidget(old, self._body)
        old.hide()
        old.deleteLater()


class FileChooser(QWidget):
    """A recording's name with a button that picks it, and for a table a field for its rate."""

    changed = pyqtSignal()

    def __init__(self, caption: str, without: str) -> None:
        """`without` says what happens while there is no file."""
        super().__init__()
        self.path: Path | None = None
        self._caption, self._without = caption, without
        self._name = Readout("")
        self.choose_button = button("Choose…", self._ask, tip=f"{caption}: an audio file or a table")
        self.forget_button = button("✕", lambda: self.set_path(None), "flat", "Do not use this file")
        self.rate_field = NumberField(TABLE_RATE)
        self.rate_field.setToolTip(tooltip(TABLE_RATE.help))
        self.rate_field.setSpecialValueText("from the file")
        self.rate_field.valueChanged.connect(self.changed)
        for widget, name in (self.choose_button, "choose"), (self.forget_button, "forget"), (self.rate_field, "rate"):
            widget.setAccessibleName(f"{caption}: {name}")
        self._rate_row = panel(row(label("Sampling rate", "muted"), (self.rate_field, 1)))
        names = column(label(caption, "muted"), self._name, spacing=0)
        self.setLayout(column(row((names, 1), self.forget_button, self.choose_button, spacing=2), self._rate_row))
        self._show()

    @property
    def rate(self) -> float | None:
        return self.rate_field.value() or None

    def set_path(self, path: Path | None) -> None:
        self.path = path
        self._show()
        self.changed.emit()

    def _show(self) -> None:
        self._name.setText(self.path.name if self.path else self._without)
        self._name.setToolTip(tooltip(str(self.path or "")))
        self.forget_button.setVisible(self.path is not None)
        self._rate_row.setVisible(self.path is not None and is_table(self.path))

    def _ask(self) -> None:
        if path := ask_file(self, self._caption, RECORDINGS):
            self.set_path(path)


class SoundButtons(QWidget):
    """A button for each sound. Pressing another switches at the same place; nothing plays unasked or while hidden."""

    failed = pyqtSignal(str)

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.player, self._worker = Player(), Worker(self)  # only the worker's thread drives the player
        self.buttons: dict[str, QPushButton] = {}
        self._columns, self._grid = columns, QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._watch = QTimer(self)
        self._watch.timeout.connect(self._stop_at_end)

    def set_sounds(self, sounds: Sounds | None) -> None:
        self.stop()
        for old in self.buttons.values():
            self._grid.removeWidget(old)
            old.hide()
            old.deleteLater()
        self.buttons = {}
        if sounds is None:
            return
        for index, name in enumerate(sounds.signals):
            self.buttons[name] = each = button(name, functools.partial(self._toggle, sounds, name), "chip", "Listen")
            each.setCheckable(True)
            self._grid.addWidget(each, *divmod(index, self._columns))

    def _toggle(self, sounds: Sounds, name: str) -> None:
        if not self.buttons[name].isChecked():
            return self.stop()
        self._press(name)
        self._worker.start(lambda job: self._play(sounds.playable(name), sounds.rate), failed=self._fail)
        self._watch.start(WATCH_MS)

    def _play(self, samples: np.ndarray, rate: float) -> None:
        self.player.play(samples, rate, self.player.position if self.player.playing else 0)

    def _press(self, name: str | None) -> None:
        for other, each in self.buttons.items():
            each.setChecked(other == name)

    def _stop_at_end(self) -> None:
        if not self._worker.busy and not self.player.playing:
            self.stop()

    def _fail(self, message: str) -> None:
        self.stop()
        self.failed.emit(message)

    def stop(self) -> None:
        self._press(None)
        if self._watch.isActive():
            self._watch.stop()
            self._worker.start(lambda job: self.player.stop())

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.stop()

    def shutdown(self) -> None:
        self._watch.stop()
        self._worker.shutdown()
        self.player.stop()
