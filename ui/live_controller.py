"""Keeps a live session in line with the user's choices. All that may wait or compile runs on one worker."""

import itertools
import time
from pathlib import Path

from PyQt6.QtCore import QObject, QTimer, pyqtSignal

from rtfilter.engine.stage import Readings
from rtfilter.io import devices
from rtfilter.io.devices import DEMO, SPEAKERS, Device
from rtfilter.io.live import Listen, LiveSession
from rtfilter.io.recorder import Take
from rtfilter.ui.chain_model import ChainModel, Selection
from rtfilter.ui.settings import STEREO, Settings
from rtfilter.ui.tasks import Job, Worker

POLL_MS = 250  # numbers that change faster cannot be read
COMPILING = "Preparing the filters. The first time, they are compiled for this computer…"


class LiveController(QObject):
    """`session` is None while stopped. Change `settings`, then call the method that puts them into effect."""

    changed = pyqtSignal()
    devices_changed = pyqtSignal()
    polled = pyqtSignal()
    failed = pyqtSignal(str)
    input_missing = pyqtSignal()
    take_finished = pyqtSignal(Take)

    def __init__(self, parent: QObject, model: ChainModel, settings: Settings) -> None:
        super().__init__(parent)
        self.model, self.settings = model, settings
        self.session: LiveSession | None = None
        self.inputs: list[Device] = []
        self.outputs: list[Device] = []
        self.input_key = settings.input  # once chosen it stays, whatever becomes the system's default
        self.listen: Listen | None = None  # never remembered, so that nothing plays unasked
        self.recording = False
        self.worker = Worker(self)
        self.worker.failed.connect(self.failed)
        self.worker.busy_changed.connect(self.changed)
        self._reopen, self._record_when_open = True, False
        self._applying = self._stale = False
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._timer.start(POLL_MS)
        model.changed.connect(self._apply)
        model.mix_changed.connect(self._apply_mix)
        model.reset_requested.connect(self._reset)

    @property
    def input(self) -> Device | None:
        return next((device for device in self.inputs if device.key == self.input_key), None)

    @property
    def has_reference(self) -> bool:
        return self.input == DEMO or bool(self.settings.reference)

    def rescan(self) -> None:
        def scan(job: Job) -> tuple[list[Device], list[Device]]:
            (self.session.rescan if self.session else devices.rescan)()
            return devices.input_devices(), devices.output_devices()

        self.worker.queue(scan, self._scanned, "Looking for devices…")

    def _scanned(self, found: tuple[list[Device], list[Device]]) -> None:
        self.inputs, self.outputs = found
        self.input_key = self.input_key or self.first_microphone().key
        self.devices_changed.emit()
        self._apply()

    def first_microphone(self) -> Device:
        """The demo, if there is none."""
        return next(device for device in self.inputs if not device.monitor_of)

    def set_input(self, key: str) -> None:
        self.input_key = self.settings.input = key
        self.settings.channel = 1
        if self.settings.reference.isdecimal() or self.settings.reference == key:
            self.settings.reference = ""
        self.reopen()

    def set_running(self, running: bool) -> None:
        self.settings.running = running
        self._record_when_open &= running
        self.reopen()

    def reopen(self) -> None:
        self._reopen = True
        self.devices_changed.emit()
        self._apply()

    def _apply(self) -> None:
        """One change at a time, so that those made meanwhile, as by a slider, merge into one."""
        selection, self._stale = self.model.selection, self._applying
        if self._applying or not self.inputs or not selection.loaded:
            return
        if selection.preset.needs_reference and not self.has_reference:
            return self._find_reference(selection)
        reopen, self._reopen = self._reopen or not self.session, False
        if reopen and self.settings.running and not self.input:
            self.input_missing.emit()
        self._applying = True
        work = self._open if reopen else self._change
        self.worker.queue(
            lambda job: work(selection),
            lambda _: self._applied(selection, reopen),
            COMPILING,
            lambda error: self._not_applied(error, selection, reopen),
        )
        self.changed.emit()

    def _open(self, selection: Selection) -> None:
        settings, device, session = self.settings, self.input, None
        try:
            if settings.running and device:
                channels = (1,) if device == DEMO else (1, 2) if settings.channel == STEREO else (settings.channel,)
                reference = int(settings.reference) if settings.reference.isdecimal() else settings.reference or None
                session = LiveSession(
                    device, selection.preset, channels=channels, reference=None if device == DEMO else reference
                )
                session.chain.strength, session.chain.bypass = self.model.strength, self.model.bypass
        finally:  # the old session runs on while the new one compiles
            old, self.session = self.session, None
            if old:
                old.close()
                if self.recording and old.take:
                    self.worker.posted.emit(lambda: self._finish(old.take))
        self.session = session and session.start()

    def _change(self, selection: Selection) -> None:
        if self.session and self.session.chain.stages != selection.preset.stages:
            self.session.chain.change(selection.preset)

    def _applied(self, selection: Selection, reopened: bool) -> None:
        self._applying = False
        self.model.accept(selection)
        if reopened:
            self._apply_mix()
            self.set_listen(self.listen)
            self._apply_clean_microphone()
            if self._record_when_open and self.session:
                self.set_recording(True)
            self._record_when_open = False
        if self._stale:
            self._apply()
        self.changed.emit()

    def _not_applied(self, error: str, selection: Selection, reopened: bool) -> None:
        self._applying = self._record_when_open = False
        self.failed.emit(error)
        if not reopened and selection is self.model.selection:
            self.model.reject()
        elif self._stale:
            self._apply()
        self.changed.emit()

    def _find_reference(self, selection: Selection) -> None:
        def use_speakers(device: Device) -> None:
            self.settings.reference = SPEAKERS
            self.reopen()

        def refuse(error: str) -> None:
            self.failed.emit(error)
            self.model.reject()

        if self.recording:
            refuse("this chain needs a reference, which cannot be added during a take; stop recording first")
        elif selection.name == "call" and not self._reopen:
            self.worker.queue(lambda job: devices.speakers_source(), use_speakers, failed=refuse)
        else:
            refuse(
                "this chain needs a reference that hears the noise alone: choose one under Reference. "
                "With a single microphone, use Voice, Hum or Spectral."
            )

    def _apply_mix(self) -> None:
        if session := self.session:
            session.chain.strength, session.chain.bypass = self.model.strength, self.model.bypass

    def _reset(self, index: int) -> None:
        self.worker.queue(lambda job: self.session and self.session.chain.reset(index))

    def readings(self) -> list[Readings] | None:
        """Of each stage, unless the worker may be changing them."""
        if (session := self.session) and not self.worker.busy:
            return [session.chain.readings(index) for index in range(len(session.chain.stages))]
        return None

    def set_listen(self, listen: Listen | None) -> None:
        """Also takes up a change of `settings.output`."""
        self.listen, key = listen, self.settings.output

        def route(job: Job) -> None:
            if session := self.session:
                session.listen = listen or session.listen
                output = devices.find_device(key or None, "output") if listen else None
                if output != session.output:
                    session.monitor(output)

        def refuse(error: str) -> None:
            self.failed.emit(error)
            if listen:
                self.set_listen(None)

        self.worker.queue(route, failed=refuse, note="Opening the output…")
        self.changed.emit()

    def set_clean_microphone(self, on: bool) -> None:
        self.settings.clean_microphone = on
        if on and not self.session:
            self.set_running(True)
        else:
            self._apply_clean_microphone()

    def _apply_clean_microphone(self) -> None:
        def refuse(error: str) -> None:
            self.settings.clean_microphone = False
            self.failed.emit(error)
            self.changed.emit()

        on, note = self.settings.clean_microphone, "Setting up the clean microphone…"
        self.worker.queue(lambda job: self.session and self.session.set_virtual_microphone(on), None, note, refuse)

    def set_recording(self, on: bool) -> None:
        def begin(job: Job) -> None:
            if self.session and not self.session.recording:
                self.session.start_recording(_new_take(Path(self.settings.takes_folder)))
                self.recording = True

        if not on:
            self.worker.queue(lambda job: self.session and self.session.stop_recording(), lambda _: self._poll())
        elif self.session:
            self.worker.queue(begin, note="Starting the take…")
        else:
            self._record_when_open = True
            if not (self._applying and self.settings.running):
                self.set_running(True)

    def _poll(self) -> None:
        if (session := self.session) and session.take:
            self._finish(session.take)
        self.polled.emit()

    def _finish(self, take: Take | None) -> None:
        if self.recording and take and take.finished:
            self.recording = False
            self.changed.emit()
            self.take_finished.emit(take)

    def shutdown(self) -> None:
        """A take under way is closed whole."""
        self._timer.stop()
        self.worker.shutdown()
        if self.session:
            self.session.close()


def _new_take(folder: Path) -> Path:
    stem = time.strftime("take-%Y-%m-%d-%H%M%S")
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    return folder / f"{next(name for name in names if not any(folder.glob(f'{name}.*')))}.wav"
