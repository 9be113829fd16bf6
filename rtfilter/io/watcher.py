"""Notices when a device goes, keeps every stream on its own device, and reopens it when the device returns."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from rtfilter.errors import RtfilterError
from rtfilter.io import portaudio
from rtfilter.io.devices import DEMO, SERVER
from rtfilter.io.sound_server import ServerError, connect, hold_in_place, wait_for_change
from rtfilter.io.streams import Stream

POLL_S = 0.1
RETRY_S = 0.5  # for a lost device
STALL_S = 0.7  # without a callback, after which a device counts as lost
STARTING_S = 3.0  # the same for its first callback
SERVER_STALL_S = 10.0  # a server says when a device goes, and Bluetooth or idle devices take seconds to wake


class _Watch:
    """The state of one opening of a stream."""

    def __init__(self, stream: Stream) -> None:
        self.lost = False
        self.served = stream.device.host == SERVER
        self._endpoint, self._calls = stream.endpoint, stream.endpoint.calls
        self._patience_s = SERVER_STALL_S if self.served else STARTING_S

    def stalled(self, elapsed: float) -> bool:
        self._patience_s -= elapsed
        if self._calls != self._endpoint.calls:
            self._calls, self._patience_s = self._endpoint.calls, SERVER_STALL_S if self.served else STALL_S
        return self._patience_s <= 0


class Watcher:
    """Owns a session's open streams, one per role, and reports on its input from a thread of its own.

    `on_vouched(frames)` says that up to this reading of `count()`, the input came from the right device: a sound server
    may slip in another at any moment. `on_loss` is told when the input goes.
    """

    def __init__(
        self, input: Stream, count: Callable[[], int], on_vouched: Callable[[int], None], on_loss: Callable[[], None]
    ) -> None:
        self._input, self._count, self._on_vouched, self._on_loss = input, count, on_vouched, on_loss
        self._watches: dict[Stream, _Watch] = {}
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="device watcher", daemon=True)
        self._checked = self._retried = time.monotonic()

    @property
    def streams(self) -> dict[str, Stream]:
        return {stream.role: stream for stream in self._watches.copy()}

    @property
    def lost(self) -> list[Stream]:
        return [stream for stream, watch in self._watches.copy().items() if watch.lost]

    def add(self, stream: Stream) -> None:
        """Opens the stream, in place of any other with its role."""
        stream.endpoint.callback()  # any compiling is done while the others are still watched
        with self._lock:
            if self._closing.is_set():
                raise RtfilterError("this live session has been closed; start a new one")
            self.remove(stream.role)
            stream.open()
            self._watches[stream] = _Watch(stream)
            if not self._thread.ident:
                self._thread.start()

    def remove(self, role: str) -> None:
        with self._lock:
            if stream := self.streams.get(role):
                del self._watches[stream]
                stream.close()

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            for role in self.streams:
                self.remove(role)
        if self._thread.ident:
            self._thread.join(RETRY_S)  # no longer, since it may be waiting for a server that hangs

    def rescan(self) -> None:
        """PortAudio sees new devices only while no stream is open, so this interrupts the sound."""
        with self._lock:
            streams = [stream for stream in self._watches if stream.device != DEMO]
            for stream in streams:
                stream.close()
            portaudio.rescan()
            self._reopen(streams)

    def _run(self) -> None:
        while not self._closing.is_set():
            if any(watch.served for watch in self._watches.copy().values()):
                with contextlib.suppress(ServerError), connect() as server:
                    while not self._closing.is_set():
                        self._check(server)
                        wait_for_change(server, POLL_S)
            self._check(None)
            self._closing.wait(POLL_S)

    def _check(self, server: Any) -> None:
        # Time that this thread itself slept through, as in a stall of the whole machine, is not held against a device.
        now, frames = time.monotonic(), self._count()
        elapsed, self._checked = min(now - self._checked, 2 * POLL_S), now
        for stream, watch in self._watches.copy().items():
            if watch.lost:
                continue
            in_place = not (watch.served and server) or hold_in_place(
                server, stream.device.kind, stream.device.name, stream.tag
            )
            with self._lock:
                if self._watches.get(stream) is not watch:
                    continue
                if not in_place or not stream.active or (stream.device != DEMO and watch.stalled(elapsed)):
                    self._lose(stream)
                elif stream is self._input and (server or not watch.served):
                    self._on_vouched(frames)
        if self.lost and now - self._retried > RETRY_S:
            self._retried = now
            with self._lock:
                if self._input in self.lost and self._input.device.host != SERVER:
                    self.rescan()  # the outputs are silent anyway
                else:
                    self._reopen(self.lost)

    def _lose(self, stream: Stream) -> None:
        if stream is self._input and not self._watches[stream].lost:
            self._on_loss()
        self._watches[stream].lost = True
        stream.close()

    def _reopen(self, streams: list[Stream]) -> None:
        for stream in streams:
            try:
                stream.device = stream.locate()
                stream.open()
                self._watches[stream] = _Watch(stream)
            except RtfilterError:
                self._lose(stream)
