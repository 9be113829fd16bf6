"""Notices when a device goes, keeps every stream on its own device, and reopens it when the device returns."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable
from typing import Any

from rtfilter.errors import RtfilterError
from rtfilter.io import portaudio
from rtfilter.io.devices import DEMO, SERVER
from rtfilter.io.sound_server import ServerError, connect, wait_for_change
from rtfilter.io.streams import TAG, Stream

POLL_S = 0.1
RETRY_S = 0.5
STALL_S = 0.7  # without a callback, after which a device counts as lost
SERVER_STALL_S = 10.0  # a server says when a device goes, and Bluetooth or idle devices take seconds to wake
STARTING_S = 3.0  # for the first callback


@dataclasses.dataclass
class _Watch:
    lost: bool = False
    calls: int = 0
    patience_s: float = STARTING_S


class Watcher:
    """Owns a session's open streams, one per role. Its thread calls `on_check` and `on_loss`.

    `on_check(verify)` must call `verify()`, which returns whether all audio that the input has so far delivered came
    from the right device.
    """

    def __init__(self, on_check: Callable[[Callable[[], bool]], None], on_loss: Callable[[Stream], None]) -> None:
        self._on_check, self._on_loss = on_check, on_loss
        self._watches: dict[Stream, _Watch] = {}
        self._lock, self._closing = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="device watcher", daemon=True)
        self._checked = self._retried = time.monotonic()

    @property
    def streams(self) -> dict[str, Stream]:
        return {stream.role: stream for stream in list(self._watches)}

    @property
    def lost(self) -> list[Stream]:
        return [stream for stream, watch in list(self._watches.items()) if watch.lost]

    def add(self, stream: Stream) -> None:
        """Opens the stream, in place of any other with its role."""
        with self._lock:
            self.remove(stream.role)
            stream.open()
            self._watches[stream] = _Watch(calls=stream.endpoint.calls)
            if not self._thread.ident:
                self._thread.start()

    def remove(self, role: str) -> None:
        with self._lock:
            if stream := self.streams.get(role):
                del self._watches[stream]
                stream.close()

    def close(self) -> None:
        self._closing.set()
        for role in reversed(self.streams):
            self.remove(role)

    def rescan(self) -> None:
        """PortAudio sees new devices only while no stream is open, so this interrupts those that it serves."""
        with self._lock:
            running = [stream for stream in self._watches if stream.tag]
            for stream in running:
                stream.close()
            portaudio.rescan()
            for stream in running:
                self._reopen(stream)

    def _run(self) -> None:
        while not self._closing.is_set():
            with contextlib.suppress(ServerError):
                if self._uses_server():
                    with connect() as server:
                        while not self._closing.is_set():
                            self._check(server)
                            wait_for_change(server, POLL_S)
            self._check(None)
            self._closing.wait(POLL_S)

    def _uses_server(self) -> bool:
        return any(stream.device.host == SERVER for stream in self.streams.values())

    def _check(self, server: Any) -> None:
        # Time that this thread itself slept through, as in a stall of the whole machine, is not held against a device.
        now = time.monotonic()
        elapsed, self._checked = min(now - self._checked, 2 * POLL_S), now
        self._on_check(lambda: self._verify(server, elapsed))
        if self.lost and now - self._retried > RETRY_S:
            self._retried = now
            with self._lock:
                portaudio.rescan()
                for stream in self.lost:
                    self._reopen(stream)

    def _verify(self, server: Any, elapsed: float) -> bool:
        for stream, watch in list(self._watches.items()):
            if watch.lost or stream.device == DEMO:
                continue
            served, calls = stream.device.host == SERVER, stream.endpoint.calls
            watch.patience_s -= elapsed
            if calls != watch.calls or (served and not calls):
                watch.calls, watch.patience_s = calls, SERVER_STALL_S if served else STALL_S
            present = _hold_in_place(server, stream) if served and server else True
            with self._lock:
                if self._watches.get(stream) is watch and not (present and watch.patience_s > 0 and stream.active):
                    watch.lost = True
                    self._on_loss(stream)
                    stream.close()
        return all(stream.role != "input" for stream in self.lost)

    def _reopen(self, stream: Stream) -> None:
        try:
            stream.device = stream.locate()
            stream.open()
            self._watches[stream] = _Watch(calls=stream.endpoint.calls)
        except RtfilterError:
            if not self._watches[stream].lost:
                self._watches[stream].lost = True
                self._on_loss(stream)


def _hold_in_place(server: Any, stream: Stream) -> bool:
    """Returns whether the stream's device exists. A server moves streams unasked when its default device changes."""
    if stream.device.kind == "input":
        side, clients, devices, move = (
            "source",
            server.source_output_list(),
            server.source_list(),
            server.source_output_move,
        )
    else:
        side, clients, devices, move = "sink", server.sink_input_list(), server.sink_list(), server.sink_input_move
    home = next((device.index for device in devices if device.name == stream.device.name), None)
    if home is None:
        return False
    for client in clients:
        if client.proplist.get(TAG) == stream.tag and getattr(client, side) in {d.index for d in devices} - {home}:
            move(client.index, home)
    return True
