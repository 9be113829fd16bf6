"""The Live view's side column: devices, listening, the clean microphone and where takes go."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QComboBox, QWidget

from rtfilter.io.devices import DEMO, SPEAKERS
from rtfilter.ui.dialogs import ask_folder
from rtfilter.ui.live_controller import LiveController
from rtfilter.ui.meters import Levels
from rtfilter.ui.settings import STEREO
from rtfilter.ui.widgets import Choice, Readout, button, card, column, combo, fields, fill, label, row, tooltip


def _fill_devices(box: QComboBox, options: Mapping[str, str], wanted: str) -> None:
    """A remembered device that is absent stays chosen, and says so."""
    absent = {} if wanted in options else {wanted: f"Not connected: {wanted.partition(': ')[2] or wanted}"}
    fill(box, {**options, **absent}, wanted)


class LivePanel(QWidget):
    acted = pyqtSignal()  # before any choice here takes effect

    def __init__(self, live: LiveController) -> None:
        super().__init__()
        self._live, self._settings = live, live.settings
        self.input, self.channel = combo("Microphone"), combo("Channel")
        self.reference, self.output = combo("Reference"), combo("Output for listening")
        self.reference.setToolTip(tooltip("A second input that hears the noise, or the echo's source, but not you"))
        self.rescan = button("Rescan", lambda: self._act(live.rescan), "flat", "Look for devices again")
        self.listen = Choice({None: "Off", "output": "Output", "input": "Input", "removed": "Removed"}, "segment")
        self.listen.setToolTip(tooltip("Use headphones: a microphone that hears its own sound howls"))
        self.clean_microphone = QCheckBox("Clean microphone for calls")
        self._calls_hint, self._folder = label(role="muted", wrap=True), Readout()
        self.folder_button = button("Change…", self._ask_folder, "flat", "Choose the folder for takes")
        self.levels = Levels()
        self._sources = fields(Channel=self.channel, Reference=self.reference)
        self.setLayout(
            column(
                card(row(label("Microphone", "heading"), None, self.rescan), self.input, self._sources),
                self.levels,
                card(row(label("Listen", "heading"), (self.output, 1), spacing=16), self.listen),
                card(self.clean_microphone, self._calls_hint),
                card(row(label("Takes", "heading"), (self._folder, 1), self.folder_button)),
                None,
            )
        )
        self.input.activated.connect(lambda: self._act(live.set_input, self.input.currentData()))
        self.channel.activated.connect(lambda: self._act(live.set_channel, self.channel.currentData()))
        self.reference.activated.connect(lambda: self._act(live.set_reference, self.reference.currentData()))
        self.output.activated.connect(lambda: self._act(self._set_output, self.output.currentData()))
        self.listen.chosen.connect(lambda what: self._act(live.set_listen, what))
        self.clean_microphone.clicked.connect(lambda on: self._act(live.set_clean_microphone, on))
        live.devices_changed.connect(self._show_devices)
        live.changed.connect(self._show_state)
        self._show_state()

    def _act(self, action: Callable[..., object], *arguments: Any) -> None:
        self.acted.emit()
        action(*arguments)

    def _set_output(self, key: str) -> None:
        self._settings.output = key
        self._live.set_listen(self._live.listen)

    def _ask_folder(self) -> None:
        if folder := ask_folder(self, "Save takes in", Path(self._settings.takes_folder)):
            self._settings.takes_folder = str(folder)
            self._live.changed.emit()

    def _show_devices(self) -> None:
        live, device = self._live, self._live.input
        _fill_devices(self.input, {each.key: each.label for each in live.inputs}, live.input_key)
        outputs = {"": "Default output" if live.outputs else "No output found"}
        _fill_devices(self.output, outputs | {each.key: each.label for each in live.outputs}, self._settings.output)
        numbers = range(1, (device.channels if device and device != DEMO else 1) + 1)
        fill(self.channel, {**{n: str(n) for n in numbers}, STEREO: "1 and 2, stereo"}, self._settings.channel)
        self._sources.setRowVisible(self.channel, len(numbers) > 1)
        if device == DEMO:
            fill(self.reference, {"": "The demo's own"}, "")
        else:
            channels = {str(n): f"Channel {n}" for n in numbers if n not in live.channels}
            others = {each.key: each.label for each in live.inputs if each not in (device, DEMO)}
            references = {"": "None", SPEAKERS: "What my speakers play", **channels, **others}
            _fill_devices(self.reference, references, self._settings.reference)
        self._show_state()

    def _show_state(self) -> None:
        live, session = self._live, self._live.session
        for widget in self.input, self.channel:
            widget.setEnabled(not live.recording)
        self.reference.setEnabled(not live.recording and live.input != DEMO)
        self.listen.choose(live.listen)
        self.clean_microphone.setChecked(self._settings.clean_microphone)
        if session and session.virtual_microphone:
            self._calls_hint.setText(f"On. In your call program, choose “{session.virtual_microphone}”.")
        elif self._settings.clean_microphone:
            self._calls_hint.setText("Other programs get it while the input is running.")
        else:
            self._calls_hint.setText("Lets other programs use the cleaned sound as a microphone.")
        self._folder.setText(str(Path(*Path(self._settings.takes_folder).parts[-2:])))
        self._folder.setToolTip(tooltip(self._settings.takes_folder))
