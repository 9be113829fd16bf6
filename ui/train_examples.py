"""Where the Train view's examples come from: a pair, a clean recording and a noise, or the room."""

import dataclasses
from collections.abc import Callable

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QWidget

from rtfilter import Parameter, training
from rtfilter.errors import RtfilterError
from rtfilter.io.devices import DEMO, Device, input_devices
from rtfilter.lab.recording import Recording, read_recording, record_room, with_stand_ins
from rtfilter.ui.lab_parts import FileChooser
from rtfilter.ui.parameter_form import NumberField
from rtfilter.ui.tasks import Worker
from rtfilter.ui.widgets import Choice, button, column, combo, label, panel, row

ROOM_S = 5.0
SNR = Parameter(5.0, "The clean signal over the noise", float, -30, 40, "dB")
MODES = {"mix": "Add noise", "room": "My room", "pair": "A pair"}
EXPLANATIONS = {
    "mix": "A noise recording is added to a clean one.",
    "room": "Stay quiet while the room is recorded. Its noise is added to a clean recording.",
    "pair": "The same recording, with and without its noise.",
}


def _reader(chooser: FileChooser) -> Callable[[], Recording] | None:
    """Reads, on any thread, the file that is chosen now."""
    path, rate = chooser.path, chooser.rate
    return (lambda: read_recording(path, rate)) if path else None


def _with_notes(pair: "training.Pair", *recordings: Recording | None) -> "training.Pair":
    return dataclasses.replace(pair, notes=(*(note for each in recordings if each for note in each.notes), *pair.notes))


class Examples(QWidget):
    """With nothing chosen it offers generated voices and hum, so that a first try needs no files."""

    failed = pyqtSignal(str)

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.room: Recording | None = None
        self._worker, self._scanner = worker, Worker(self)
        self.mode, self._explanation = Choice(MODES), label(role="muted", wrap=True)
        self.noisy, self.target = FileChooser("Noisy", "Not chosen"), FileChooser("Clean", "Not chosen")
        self.reference = FileChooser("Reference that hears the noise", "None")
        self.clean, self.noise = FileChooser("Clean", "Generated voices"), FileChooser("Noise", "Generated 50 Hz hum")
        self.snr = NumberField(SNR)
        self.snr.setValue(SNR.default)
        self.snr.setAccessibleName("SNR")
        self.microphone = combo("Microphone")
        self.record_button = button(f"Record {ROOM_S:g} s", self._record)
        self.room_note = label(role="muted", wrap=True)
        recorder = panel(column(row((self.microphone, 1), self.record_button), self.room_note))
        level = panel(row((label("SNR"), 1), (self.snr, 1)))
        self._modes_of: dict[QWidget, tuple[str, ...]] = {
            **dict.fromkeys((self.noisy, self.target, self.reference), ("pair",)),
            self.clean: ("mix", "room"),
            self.noise: ("mix",),
            recorder: ("room",),
            level: ("mix", "room"),
        }
        self.setLayout(column(self.mode, self._explanation, *self._modes_of))
        self.mode.chosen.connect(self._show_mode)
        self._scanner.failed.connect(self.failed)
        self._show_mode(self.mode.value)

    def _show_mode(self, mode: str) -> None:
        self._explanation.setText(EXPLANATIONS[mode])
        for widget, modes in self._modes_of.items():
            widget.setVisible(mode in modes)
        if mode == "room":
            self.record_button.setEnabled(False)
            self._scanner.start(lambda job: [each for each in input_devices() if each != DEMO], self._list_microphones)

    def _list_microphones(self, devices: list[Device]) -> None:
        chosen = self.microphone.currentData()
        self.microphone.clear()
        for device in devices:
            self.microphone.addItem(device.label, device)
        self.microphone.setCurrentIndex(devices.index(chosen) if chosen in devices else 0)
        self.record_button.setEnabled(bool(devices))
        if self.room is None:
            self.room_note.setText(
                "Not recorded yet." if devices else "There is no microphone. Connect one, and press My room again."
            )

    def _record(self) -> None:
        device = self.microphone.currentData()

        def keep(room: Recording) -> None:
            self.room = room
            self.room_note.setText(f"Recorded from {device.label}.")

        self._worker.start(lambda job: record_room(device, ROOM_S, job.report), keep, "Recording the room: stay quiet")

    def loader(self) -> "Callable[[], training.Pair]":
        """What reads and prepares the examples that are chosen now, on any thread."""
        return self._pair_loader() if self.mode.value == "pair" else self._mix_loader()

    def _pair_loader(self) -> "Callable[[], training.Pair]":
        read_noisy, read_clean, read_reference = map(_reader, (self.noisy, self.target, self.reference))
        if not (read_noisy and read_clean):
            raise RtfilterError("choose both recordings of the pair: the noisy one and the clean one")

        def load() -> "training.Pair":
            noisy, clean, reference = read_noisy(), read_clean(), read_reference() if read_reference else None
            heard, heard_rate = (reference.samples, reference.rate) if reference else (None, None)
            pair = training.put_right(
                noisy.samples, clean.samples, noisy.rate, heard, clean_rate=clean.rate, reference_rate=heard_rate
            )
            return _with_notes(pair, noisy, clean, reference)

        return load

    def _mix_loader(self) -> "Callable[[], training.Pair]":
        room = self.room if self.mode.value == "room" else None
        if self.mode.value == "room" and room is None:
            raise RtfilterError("record the room first")
        read_clean, read_noise, snr_db = _reader(self.clean), _reader(self.noise), self.snr.value()

        def load() -> "training.Pair":
            clean, noise = with_stand_ins(
                read_clean() if read_clean else None, room or (read_noise() if read_noise else None)
            )
            pair = training.mix_pair(clean.samples, noise.samples, snr_db, clean.rate, noise.rate)
            return _with_notes(pair, clean, noise)

        return load

    def shutdown(self) -> None:
        self._scanner.shutdown()
