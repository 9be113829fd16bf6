"""Plays arrays and files, through the same compiled output as the live monitor."""

import collections
import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.engine.callbacks import STEREO, Playback
from rtfilter.engine.jit import compiled
from rtfilter.engine.readers import Leader
from rtfilter.engine.ring import Ring
from rtfilter.io.devices import Device, find_device
from rtfilter.io.streams import Stream

Read = Callable[[int, int], np.ndarray]

AHEAD_S = 1.0  # longer than the window ever holds the GIL
PIECE_S = 0.1


class Player:
    """One sound at a time, at any rate, limited. The output opens at the first `play` and stays open until `stop`.

    `device` is an output, or None for the default. If the source raises, the sound ends and `error` holds the cause.
    """

    def __init__(self, device: str | Device | None = None) -> None:
        self.device = device
        self.error: Exception | None = None
        self._stream: Stream | None = None
        self._feeder: _Feeder | None = None

    def play(
        self,
        source: ArrayLike | Read,
        rate: float,
        start: int = 0,
        end: int | None = None,
        *,
        loop_from: int | None = None,
    ) -> None:
        """Plays frames `start` to `end`, and with `loop_from` goes on from there each time. Returns at once.

        `source` is an array, or `read(first, frames)`, which another thread calls and which returns up to that many
        frames: none at the end. Either gives (frames,) or (frames, channels). Call `play` again to seek, or with
        `start=player.position` to switch sounds in place.
        """
        if callable(source):
            read = source
        else:
            array = np.asarray(source)

            def read(first: int, frames: int) -> np.ndarray:
                return array[first : first + frames]

        if self._feeder:
            self._feeder.stop()
        if not (self._stream and self._stream.active and self._reader.ring.rate == rate):
            self._open(rate)
        self.error = None
        self._feeder = _Feeder(self, self._reader, read, max(start, 0), end, loop_from)

    def _open(self, rate: float) -> None:
        self.stop()
        device = find_device(self.device, "output")
        self._reader = Leader(Ring(STEREO, rate, 4 * AHEAD_S), device.rate)
        playback = Playback(self._reader, min(device.channels, STEREO))
        playback.gains[:] = playback.mix[:] = np.eye(STEREO) if playback.channels == STEREO else 1 / STEREO
        self._stream = Stream("player", device, playback, device.rate)
        self._stream.open()

    def seek(self, frame: int) -> None:
        """Moves within the last sound, and plays from there."""
        if last := self._feeder:
            self.play(last.read, last.reader.ring.rate, frame, last.end, loop_from=last.loop_from)

    @property
    def playing(self) -> bool:
        return bool(self._stream and self._stream.active and self._feeder and not self._feeder.played_out)

    @property
    def position(self) -> int:
        """The source's frame that is going out."""
        return self._feeder.position if self._feeder else 0

    def stop(self) -> None:
        """Silences and frees the output. `position` stays."""
        if self._feeder:
            self._feeder.stop()
        if self._stream:
            self._stream.close()
            self._stream = None


class _Feeder:
    """Keeps the ring ahead of its reader with one sound."""

    def __init__(
        self, player: Player, reader: Leader, read: Read, start: int, end: int | None, loop_from: int | None
    ) -> None:
        self.reader, self.read, self.end, self.loop_from = reader, read, end, loop_from
        self._player, self._start = player, start
        self._pieces: collections.deque[tuple[int, int, int]] = collections.deque()  # in the ring, in the source, size
        self._last_frame: int | None = None  # in the ring, once the source has ended
        self._stopping, self._writing = threading.Event(), threading.Lock()
        threading.Thread(target=self._run, name="player", daemon=True).start()

    @property
    def played_out(self) -> bool:
        return self._last_frame is not None and int(self.reader.position) >= self._last_frame

    @property
    def position(self) -> int:
        now = int(self.reader.position)
        places = [first + min(now - at, size) for at, first, size in list(self._pieces) if at <= now]
        return places[-1] if places else self._start

    def stop(self) -> None:
        """Does not wait for a slow `read`."""
        with self._writing:
            self._stopping.set()

    def _run(self) -> None:
        ring, frame = self.reader.ring, self._start
        piece, cue = max(round(PIECE_S * ring.rate), 1), ring.frames
        try:
            while not self._stopping.is_set():
                if ring.frames - max(self.reader.position, cue) > AHEAD_S * ring.rate:
                    self._stopping.wait(PIECE_S)
                    continue
                wanted = piece if self.end is None else min(piece, self.end - frame)
                samples = np.asarray(self.read(frame, wanted) if wanted > 0 else [], np.float32)
                if len(samples):
                    self._pieces.append((ring.frames, frame, len(samples)))
                    self._push(_stereo(samples), cue)
                    frame += len(samples)
                elif self.loop_from in (None, frame):
                    break
                else:
                    frame = self.loop_from or 0
                while len(self._pieces) > 1 and self._pieces[1][0] <= self.reader.position:
                    self._pieces.popleft()
        except Exception as error:  # the source is the caller's code, and this thread has nobody to raise to
            self._player.error = error
        # Silence pushes the sound's end through the resampler and the device's buffer.
        last_frame = ring.frames + piece
        self._push(np.zeros((STEREO, piece + 2 * self.reader.interpolator.reach), np.float32), cue)
        self._last_frame = last_frame

    def _push(self, rows: np.ndarray, cue: int) -> None:
        with self._writing:
            if not self._stopping.is_set():
                compiled(self.reader.ring.push)(rows)
                compiled(self.reader.skip_to)(cue)


def _stereo(samples: np.ndarray) -> np.ndarray:
    """As two finite rows. More channels than two are mixed down."""
    frames = np.nan_to_num(samples.reshape(len(samples), -1), posinf=0, neginf=0)
    if frames.shape[1] != STEREO:
        frames = frames.mean(axis=1, keepdims=True).repeat(STEREO, axis=1)
    return np.ascontiguousarray(frames.T)
