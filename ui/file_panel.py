"""The File view's side column: the recording, its reference, and what to do with the selection."""

import dataclasses
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtWidgets import QWidget

from rtfilter import MAX_RATE, Parameter
from rtfilter.io.file_options import WHOLE, Options
from rtfilter.io.preview import Preview
from rtfilter.io.signal_files import SIGNAL_SUFFIXES, is_table
from rtfilter.ui.dialogs import ask_file
from rtfilter.ui.keys import SpareKey, add_key
from rtfilter.ui.meters import Levels
from rtfilter.ui.parameter_form import NumberField
from rtfilter.ui.plots import clock_text
from rtfilter.ui.timeline import Timeline
from rtfilter.ui.widgets import Readout, button, card, column, combo, fields, fill, label, row, tooltip

RECORDINGS = f"Recordings ({' '.join(f'*{suffix}' for suffix in SIGNAL_SUFFIXES)});;All files (*)"
_NONE, _FILE, _OTHER_FILE = "none", "file", "other file"  # references; a channel is its number


class FilePanel(QWidget):
    """`options` holds the choices that belong to this one recording."""

    options_changed = pyqtSignal()
    reference_chosen = pyqtSignal()

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline, self.options = timeline, Options()
        self._name, self._details = Readout("heading"), Readout()
        self.reference, self.channel = combo("Reference"), combo("Channel shown")
        self.reference.setToolTip(tooltip("A channel or a file that holds the noise alone"))
        self.rate = NumberField(Parameter(0.0, "", float, 0, MAX_RATE, "Hz"))
        self.rate.setSpecialValueText("From the file")
        self._fields = fields(Rate=self.rate, Show=self.channel, Reference=self.reference)
        self.start, self.end = (NumberField(Parameter(0.0, "", float, 0, unit="s")) for _ in range(2))
        self.start.setAccessibleName("Selection from")
        self.end.setAccessibleName("Selection to")
        self.deselect = button("Clear", timeline.select, "flat", "Select nothing")
        self.zoom = button(
            "Zoom", lambda: timeline.show_span(*timeline.selection or timeline.span), "flat", "Zoom to it"
        )
        add_key(self.deselect, "Esc")
        add_key(self.zoom, "Z")
        self.clean_only = button("", self._toggle_stretch, "chip", "Leave all else, such as music, exactly as it is")
        self.clean_only.setCheckable(True)
        self.profile = button("Use as noise profile", tip="Select noise alone; the spectral stage then takes that out")
        self._hint, self.levels = label(role="muted", wrap=True), Levels()
        self.setLayout(
            column(
                card(column(self._name, self._details, spacing=2), self._fields),
                self.levels,
                card(
                    row(label("Selection", "heading"), None, self.zoom, self.deselect, spacing=0),
                    row((self.start, 1), label("to", "muted"), (self.end, 1)),
                    self.clean_only,
                    self.profile,
                    self._hint,
                ),
                None,
            )
        )
        self.reference.activated.connect(lambda: self._set_reference(self.reference.currentData()))
        self.rate.valueChanged.connect(lambda rate: self._change(rate=rate or None))
        self.start.valueChanged.connect(self._select_from)
        self.end.valueChanged.connect(self._select_to)
        SpareKey(self, Qt.Key.Key_I, lambda: self._select_from(timeline.position))
        SpareKey(self, Qt.Key.Key_O, lambda: self._select_to(timeline.position))
        timeline.selection_changed.connect(self._show_selection)

    def begin(self, path: Path) -> None:
        self.options, self._channels = Options(), 1
        self._name.setText(path.name)
        self._name.setToolTip(tooltip(str(path)))
        self._details.clear()
        with QSignalBlocker(self.rate):
            self.rate.setValue(0)
        self._fields.setRowVisible(self.rate, is_table(path))
        self._fields.setRowVisible(self.channel, False)
        self.channel.clear()
        self.levels.clear()
        self._show_references()
        self._timeline.select()

    def show_preview(self, preview: Preview) -> None:
        self._channels = preview.source_channels
        layout = {1: "mono", 2: "stereo"}.get(self._channels) if not preview.is_table else None
        parts = (
            clock_text(preview.seconds, 1),
            f"{preview.rate:g} Hz",
            layout or f"{self._channels} channel{'s' * (self._channels > 1)}",
        )
        self._details.setText(",  ".join(parts))
        kept = [number for number in range(self._channels) if number != self.options.reference_channel]
        names = {index: f"Channel {number + 1}" for index, number in enumerate(kept)}
        fill(self.channel, names, self.channel.currentData())
        self._fields.setRowVisible(self.channel, len(kept) > 1)
        self.levels.show_readings(preview.readings)
        self._show_references()

    def _change(self, **changes: Any) -> None:
        self.options = dataclasses.replace(self.options, **changes)
        self.options_changed.emit()

    def _show_references(self) -> None:
        file, channel = self.options.reference, self.options.reference_channel
        channels = {number: f"Channel {number + 1}" for number in range(self._channels) if self._channels > 1}
        options = {_NONE: "None", **channels, **({_FILE: Path(file).name} if file else {}), _OTHER_FILE: "A file…"}
        fill(self.reference, options, _FILE if file else _NONE if channel is None else channel)

    def _set_reference(self, choice: str | int) -> None:
        file = ask_file(self, "Open the reference", RECORDINGS) if choice == _OTHER_FILE else None
        if file or choice not in (_FILE, _OTHER_FILE):
            self._change(reference=file, reference_channel=choice if isinstance(choice, int) else None)
            if self.options.has_reference:
                self.reference_chosen.emit()
        self._show_references()

    def _select_from(self, start: float) -> None:
        end = self._timeline.selection[1] if self._timeline.selection else 0
        self._timeline.select(start, end if end > start else self._timeline.seconds)

    def _select_to(self, end: float) -> None:
        start = self._timeline.selection[0] if self._timeline.selection else 0
        self._timeline.select(start if start < end else 0, end)

    def _toggle_stretch(self) -> None:
        self._change(selection=self._timeline.selection or WHOLE if self.clean_only.isChecked() else WHOLE)
        self._show_selection()

    def _show_selection(self) -> None:
        selection, (start, end) = self._timeline.selection, self.options.selection
        for field, seconds in zip((self.start, self.end), selection or (0, 0), strict=True):
            with QSignalBlocker(field):
                field.setValue(round(seconds, 3))
        for each in self.zoom, self.deselect, self.profile:
            each.setEnabled(selection is not None)
        partial = start is not None and end is not None
        self.clean_only.setEnabled(partial or selection is not None)
        self.clean_only.setChecked(partial)
        self.clean_only.setText(
            f"Cleaning only {clock_text(start or 0, 1)} to {clock_text(end or 0, 1)}" if partial else "Clean only this"
        )
        self._hint.setText("Drag across the waveform, or press I and O while it plays.")
        self._hint.setVisible(selection is None)
