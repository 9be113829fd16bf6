"""What PortAudio calls on its audio threads: compiled code that never takes the GIL, allocates or waits."""

import ctypes
import math
from typing import Any

import numpy as np
from numba import types

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.foreign import Clock, array_at
from rtfilter.engine.jit import c_function, inlined
from rtfilter.engine.native import FLUSH_TO_ZERO, get_float_mode, set_float_mode
from rtfilter.engine.readers import Follower, Reader
from rtfilter.engine.ring import PIECE, Ring
from rtfilter.engine.runner import FADE_S, Runner
from rtfilter.engine.struct import Struct

STEREO = 2  # the most channels that an output is opened with
TIMED_CALLS = 4096  # ten seconds of 128-frame blocks
CEILING, RELEASE_S = 0.98, 0.1  # of the limiter: just under full scale, and slow enough not to distort bass
_CONTINUE, _LOST_AUDIO = 0, 0b1111  # PortAudio's result code, and its four underflow and overflow flags
_POINTER = ctypes.c_void_p
_C_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, _POINTER, ctypes.c_ulong, _POINTER, ctypes.c_ulong, _POINTER)


class Endpoint(Struct):
    """The compiled end of one stream, which has `channels` interleaved float32 channels."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.clock = Clock()
        self.calls = self.xruns = 0
        self.busy_s, self.block_frames = zeros(TIMED_CALLS), zeros(TIMED_CALLS)

    def serve(self, samples: np.ndarray, frames: int, now: float) -> None:
        raise NotImplementedError

    @property
    def dropouts(self) -> int:
        return self.xruns

    def callback(self) -> Any:
        """The PaStreamCallback, whose user data is this object's address."""
        samples = types.CPointer(types.float32)
        return c_function(
            _callback, types.intc(samples, samples, types.ulong, types.voidptr, types.ulong, self._numba_type_)
        )

    def call(self, frames: np.ndarray, status: int = 0) -> None:
        """Runs the callback as PortAudio would, on a contiguous float32 (frames, channels) buffer."""
        buffer = frames.ctypes.data
        _C_CALLBACK(self.callback().address)(buffer, buffer, len(frames), None, status, self._address)

    def timings(self, calls: int = TIMED_CALLS) -> tuple[np.ndarray, np.ndarray]:
        """The seconds that each of the latest calls took, and its frames."""
        end = self.calls
        recent = np.arange(max(end - min(calls, TIMED_CALLS), 0), end) % TIMED_CALLS
        return self.busy_s[recent], self.block_frames[recent]

    @inlined
    def buffer(self, source: Any, sink: Any) -> Any:
        return source


def _callback(source: Any, sink: Any, count: int, times: Any, status: int, end: Endpoint) -> int:
    now, mode = end.clock.now(), get_float_mode()
    frames: Any = np.int64(count)  # signed, or sums with it would be floats
    set_float_mode(mode | FLUSH_TO_ZERO)
    end.serve(array_at(end.buffer(source, sink), frames * end.channels), frames, now)
    set_float_mode(mode)
    end.xruns += (status & _LOST_AUDIO) != 0
    end.busy_s[end.calls % TIMED_CALLS] = end.clock.now() - now
    end.block_frames[end.calls % TIMED_CALLS] = frames
    end.calls += 1
    return _CONTINUE


@inlined
def _pick(interleaved: np.ndarray, first: int, stride: int, target: np.ndarray) -> None:
    for i in range(target.size):
        target[i] = interleaved[first + i * stride]


@inlined
def _spread(row: np.ndarray, interleaved: np.ndarray, first: int, stride: int) -> None:
    for i in range(row.size):
        interleaved[first + i * stride] = row[i]


class Intake(Endpoint):
    """Puts a mono input into a ring as it is: the reference, when that is a device of its own."""

    def __init__(self, ring: Ring) -> None:
        super().__init__(1)
        self.ring = ring

    def serve(self, samples: np.ndarray, frames: int, now: float) -> None:
        for start in range(0, frames, PIECE):
            self.ring.put(0, samples[start : start + PIECE])
            self.ring.advance(min(PIECE, frames - start))
        self.ring.stamp(frames, now)


class Capture(Endpoint):
    """Runs the chain on an input. The ring gets the raw channels, then the cleaned ones, aligned.

    `picks` and `reference_picks` index the device's channels. With a `follower`, the reference comes from there
    instead, and the input waits `wait` frames for it.
    """

    def __init__(
        self,
        runner: Runner,
        ring: Ring,
        channels: int,
        picks: list[int],
        reference_picks: list[int],
        follower: Follower | None = None,
        wait: int = 0,
    ) -> None:
        super().__init__(channels)
        self.runner, self.ring = runner, ring
        self.picks, self.reference_picks = np.array(picks, np.int64), np.array(reference_picks, np.int64)
        self.follows, self.wait = follower is not None, wait
        self.follower = follower or Follower(Ring(1, ring.rate, 0), ring.rate, 0)  # compiled code needs the type
        self.waiting = DelayLine(len(picks), wait, PIECE)
        self.signal, self.cleaned, self.raw = (zeros(PIECE * len(picks)) for _ in range(3))
        self.reference, self.row = zeros(PIECE * max(len(reference_picks), 1)), zeros(PIECE)
        self.silent_frames = 0

    @property
    def dropouts(self) -> int:
        return self.xruns + self.follower.gaps

    def serve(self, samples: np.ndarray, frames: int, now: float) -> None:
        if self.follows:
            self.follower.steer(frames, now)
        for start in range(0, frames, PIECE):
            self.clean(samples[start * self.channels :], min(PIECE, frames - start))
        self.ring.stamp(frames, now)

    def clean(self, samples: np.ndarray, frames: int) -> None:
        channels, row, heard = self.picks.size, self.row[:frames], False
        self.waiting.advance(frames)
        for channel in range(channels):
            newest = self.waiting.latest(channel, frames, 0)
            _pick(samples, self.picks[channel], self.channels, newest)
            for i in range(frames):
                heard |= newest[i] != 0
            _spread(self.waiting.latest(channel, frames, self.wait), self.signal, channel, channels)
        self.silent_frames = 0 if heard else self.silent_frames + frames
        for channel in range(self.reference_picks.size):
            _pick(samples, self.reference_picks[channel], self.channels, row)
            _spread(row, self.reference, channel, self.reference_picks.size)
        if self.follows:
            self.follower.fill(frames)
            copy(self.follower.rows[0, :frames], self.reference)
        self.runner.process(self.signal[: frames * channels], self.reference, self.cleaned, self.raw)
        for channel in range(2 * channels):
            _pick(self.raw if channel < channels else self.cleaned, channel % channels, channels, row)
            self.ring.put(channel, row)
        self.ring.advance(frames)


class Playback(Endpoint):
    """Plays a reader's rows through a mixer and a limiter. Write `mix`, (channels, rows), and the sound fades to it."""

    def __init__(self, reader: Reader, channels: int) -> None:
        super().__init__(channels)
        self.reader = reader
        self.mix, self.gains = zeros((channels, len(reader.rows))), zeros((channels, len(reader.rows)))
        self.fade_step = 1 / (FADE_S * float(reader.rate))
        self.envelope, self.release = CEILING, math.exp(-1 / (RELEASE_S * reader.rate))

    @property
    def dropouts(self) -> int:
        return self.xruns + self.reader.gaps

    @inlined
    def buffer(self, source: Any, sink: Any) -> Any:
        return sink

    def serve(self, samples: np.ndarray, frames: int, now: float) -> None:
        self.reader.steer(frames, now)
        for start in range(0, frames, PIECE):
            count = min(PIECE, frames - start)
            self.reader.fill(count)
            for i in range(count):
                self.deliver(i, samples[(start + i) * self.channels :])

    @inlined
    def deliver(self, i: int, frame: np.ndarray) -> None:
        rows, gains, step = self.reader.rows, self.gains, self.fade_step
        self.envelope = max(self.envelope * self.release, CEILING)
        for channel in range(self.channels):
            value = np.float32(0)
            for row in range(rows.shape[0]):
                gain = gains[channel, row]
                gains[channel, row] = gain = min(max(self.mix[channel, row], gain - step), gain + step)
                value += gain * rows[row, i]
            frame[channel] = value if abs(value) < np.inf else 0
            self.envelope = max(self.envelope, abs(frame[channel]))
        for channel in range(self.channels):
            frame[channel] *= np.float32(CEILING) / self.envelope
