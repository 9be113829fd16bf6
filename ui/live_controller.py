"""Keeps a live session in line with the user's choices. All that may wait or compile runs on one worker."""

import contextlib
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, QTimer, pyqtSignal

from rtfilter import Readings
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
        self.recording = self.take_asked = False  # asked for, but still waiting for the worker
        self.worker = Worker(self)
        self.worker.failed.connect(self.failed)
        self.worker.busy_changed.connect(self.changed)
        self._reopen = True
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

    @property
    def channels(self) -> tuple[int, ...]:
        """Those that are cleaned, counted from 1."""
        if self.input == DEMO or not self.input or self.input.channels == 1:
            return (1,)
        return (1, 2) if self.settings.channel == STEREO else (self.settings.channel,)

    def rescan(self) -> None:
        def scan(job: Job) -> tuple[list[Device], list[Device]]:
            (self.session.rescan if self.session else devices.rescan)()
            return devices.input_devices(), devices.output_devices()

        self.worker.queue(scan, self._scanned, "Looking for devices…")

    def _scanned(self, found: tuple[list[Device], list[Device]]) -> None:
        self.inputs, self.outputs = found
        if not self.input_key:
            self.input_key = self.first_microphone().key
            self.settings.clean_microphone &= self.input != DEMO  # or the demo's voice would speak in a call
        self.devices_changed.emit()
        self._apply()

    def first_microphone(self) -> Device:
        """The demo, if there is none."""
        return next(device for device in self.inputs if not device.monitor_of)

    def set_input(self, key: str) -> None:
        self.input_key = self.settings.input = key
        self.settings.channel = 1
        self.listen = None  # speakers that were fine for the last input may make this one howl
        if self.settings.reference.isdecimal() or self.settings.reference == key:
            self.settings.reference = ""
        self.reopen()

    def set_channel(self, channel: int) -> None:
        self.settings.channel = channel
        if self.settings.reference in map(str, self.channels):
            self.settings.reference = ""
        self.reopen()

    def set_reference(self, reference: str) -> None:
        """The preset follows, so that a reference is used, and none is missed."""
        self.settings.reference, self._reopen = reference, True
        if not reference and self.model.selection.preset.needs_reference:
            return self.model.choose(self.model.fallback)
        self.reopen()
        if reference:
            self.model.use_reference("call" if reference == SPEAKERS else "reference")

    def set_running(self, running: bool) -> None:
        self.settings.running = running
        self.take_asked &= running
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
        """The old session runs on while the new one compiles, and a call keeps its clean microphone throughout."""
        with contextlib.ExitStack() as unless_taken_over:
            try:
                session = self._build(selection)
            finally:
                old, self.session = self.session, None
                if microphone := old.hand_over_virtual_microphone() if old else None:
                    unless_taken_over.callback(microphone.remove)
                if old:
                    old.close()
                if old and self.recording:
                    self.worker.posted.emit(lambda: self._finish(old.take))
            self.session = session and session.start()
            if session and microphone:
                session.set_virtual_microphone(microphone)
                unless_taken_over.pop_all()

    def _build(self, selection: Selection) -> LiveSession | None:
        if not (self.settings.running and (device := self.input)):
            return None
        wanted = "" if device == DEMO else self.settings.reference
        reference = int(wanted) if wanted.isdecimal() else wanted or None
        session = LiveSession(device, selection.preset, channels=self.channels, reference=reference)
        session.chain.strength, session.chain.bypass = self.model.strength, self.model.bypass
        return session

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
            if self.take_asked and self.session:
                self.set_recording(True)
            self.take_asked &= bool(self.session) or self._stale
        if self._stale:
            self._apply()
        self.changed.emit()

    def _not_applied(self, error: str, selection: Selection, reopened: bool) -> None:
        self._applying = False
        self.take_asked &= not reopened
        self.failed.emit(error)
        if not reopened and selection is self.model.selection:
            self.model.reject()
        if self._stale:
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
        elif selection.name == "call":
            self.worker.queue(lambda job: devices.speakers_source(), use_speakers, failed=refuse)
        else:
            refuse(
                "this chain needs a reference that hears the noise alone: choose one under Reference. "
                "With a single microphone, use Voice, Hum or Spectral."
            )

    def _apply_mix(self) -> None:
        if session := self.session:
            session.chain.strength, session.chain.bypass = self.model.strength, self.model.bypass

    def _with_session(self, work: Callable[[LiveSession], object], **details: Any) -> None:
        """Queues work for whichever session is running by then, if any."""
        self.worker.queue(lambda job: self.session and work(self.session), **details)

    def _reset(self, index: int) -> None:
        self._with_session(lambda session: session.chain.reset(index))

    def readings(self) -> list[Readings] | None:
        """Of each stage, unless the worker may be changing them."""
        if (session := self.session) and not self.worker.busy:
            return [session.chain.readings(index) for index in range(len(session.chain.stages))]
        return None

    def set_listen(self, listen: Listen | None) -> None:
        """Also takes up a change of `settings.output`."""
        self.listen, key = listen, self.settings.output

        def route(session: LiveSession) -> None:
            session.listen = listen or session.listen
            output = devices.find_device(key or None, "output") if listen else None
            if output != session.output:
                session.monitor(output)

        def refuse(error: str) -> None:
            self.failed.emit(error)
            if listen:
                self.set_listen(None)

        self._with_session(route, failed=refuse, note="Opening the output…")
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
        self._with_session(lambda session: session.set_virtual_microphone(on), note=note, failed=refuse)

    def set_recording(self, on: bool) -> None:
        """Starts the input too, if need be."""

        def begin(session: LiveSession) -> None:
            try:
                if self.take_asked and not session.recording:
                    session.start_recording(_new_take(Path(self.settings.takes_folder)))
                    self.recording = True
            finally:
                self.take_asked = False

        self.take_asked = on
        if not on:
            self._with_session(LiveSession.stop_recording, done=lambda _: self._poll())
        elif self.session:
            self._with_session(begin, note="Starting the take…")
        elif not (self._applying and self.settings.running):
            self.set_running(True)
        self.changed.emit()

    def _poll(self) -> None:
        if self.recording and (session := self.session):
            self._finish(session.take)
        self.polled.emit()

    def _finish(self, take: Take | None) -> None:
        if self.recording and take and take.finished:
            self.recording = False
            if take.problem:  # it ended by itself, and the session still pads its latency for it
                self._with_session(LiveSession.stop_recording)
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
