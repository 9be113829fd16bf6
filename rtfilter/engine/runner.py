"""The compiled loop behind arrays, files and live audio: it feeds programs, cross-fades them and mixes in the input."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import compiled, inlined, kernel
from rtfilter.engine.native import FLUSH_TO_ZERO, get_float_mode, load_acquire, set_float_mode, store_release, struct_at
from rtfilter.engine.program import Program
from rtfilter.engine.simd import dot
from rtfilter.engine.struct import Struct

FADE_S = 0.03  # long enough not to click, short enough to feel instant
WANTED, RUNNING, OLDEST = range(3)  # the mailbox: a program's address from Python; two serials from the audio thread


@kernel
def _take_in(interleaved: np.ndarray, start: int, frames: int, line: DelayLine) -> None:
    """Appends frames to a delay line. A sample that is not finite repeats the one before it."""
    channels = line.rows.shape[0]
    line.advance(frames)
    for channel in range(channels):
        row, source = line.latest(channel, frames, 0), interleaved[start * channels + channel :]
        if channels == 1:
            copy(source[:frames], row)
        else:
            for i in range(frames):
                row[i] = source[i * channels]
        if not dot(row, row) < np.inf:
            row = line.latest(channel, frames + 1, 0)
            for i in range(frames):
                if not abs(row[i + 1]) < np.inf:
                    row[i + 1] = row[i]


@kernel
def _give_out(row: np.ndarray, interleaved: np.ndarray, first: int, channels: int) -> None:
    target = interleaved[first:]
    if channels == 1:
        copy(row, target)
    else:
        for i in range(row.size):
            target[i * channels] = row[i]


@inlined
def _blend(a: np.float32, b: np.float32, share: float) -> np.float32:
    """From `a` at 0 to `b` at 1, exact at both ends."""
    return np.float32((1 - share) * a + share * b)


class Runner(Struct):
    """One thread calls `process`; another may call `switch` and set `strength` meanwhile."""

    def __init__(self, program: Program, format: Format) -> None:
        self._programs = [program]
        self.current = self.fading = program  # from Python, see `running`
        self.mailbox = zeros(3, np.int64)
        self.mailbox[WANTED] = program._address
        self.channels, self.tick, self.tick_left = format.channels, format.tick, format.tick
        self.signal = DelayLine(format.channels, format.max_latency, format.tick)
        self.reference = DelayLine(format.references, 2 * format.max_latency, format.tick)
        self.fade_frames, self.fade_left = round(FADE_S * format.rate), 0
        self.strength, self.mix = np.float64(1), np.float64(1)  # the share of cleaned signal: wanted, and reached
        self.wet, self.dry = zeros(format.tick), zeros(format.tick)
        self.frames = 0
        self.resets = 0

    def switch(self, program: Program) -> None:
        """Takes effect with the next block, or when the fade under way ends."""
        program.serial = self._programs[-1].serial + 1
        # Raw pointers keep nothing alive, so a program is let go only once the audio thread has moved past it.
        self._programs = [*(old for old in self._programs if old.serial >= self.mailbox[OLDEST]), program]
        compiled(self._post)(program._address)

    def _post(self, address: int) -> None:
        store_release(self.mailbox, WANTED, address)

    def wanted(self) -> Program:
        return self._programs[-1]

    def running(self) -> Program:
        programs, serial = self._programs, self.mailbox[RUNNING]
        return next(program for program in programs if program.serial >= serial)

    def settled(self) -> bool:
        """Whether the last `switch` has been carried out in full."""
        return bool(self.mailbox[OLDEST] == self.wanted().serial)

    def process(self, signal: np.ndarray, reference: np.ndarray, cleaned: np.ndarray, raw: np.ndarray) -> None:
        """Filters any number of frames. Arrays are flat, interleaved float32, of sizes that the caller vouches for.

        `raw`, unless it is empty, gets the input delayed to line up with `cleaned`.
        """
        mode = get_float_mode()
        set_float_mode(mode | FLUSH_TO_ZERO)
        if not self.frames:
            self.mix = self.strength
        start, end = 0, signal.size // self.channels
        while start < end:
            if not self.fade_left:
                self.adopt(struct_at(load_acquire(self.mailbox, WANTED), self.current))
            frames = self.current.most_frames(min(end - start, self.tick_left))
            if self.fade_left:
                frames = self.fading.most_frames(min(frames, self.fade_left))
            _take_in(signal, start, frames, self.signal)
            _take_in(reference, start, frames, self.reference)
            self.current.run(self.signal, self.reference, frames, 0)
            if self.fade_left:
                self.fading.run(self.signal, self.reference, frames, 0)
            self.deliver(cleaned, raw, start, frames)
            self.count(frames)
            start += frames
        set_float_mode(mode)

    def adopt(self, wanted: Program) -> None:
        if wanted.serial == self.current.serial:
            return
        wanted.take_over(self.current, self.signal, self.reference)
        self.fading, self.current = self.current, wanted
        if self.frames:
            self.fade_left = wanted.latency + self.fade_frames  # the new program fills its delay before it is heard
        store_release(self.mailbox, RUNNING, wanted.serial)

    def deliver(self, cleaned: np.ndarray, raw: np.ndarray, start: int, frames: int) -> None:
        strength, mix, step = self.strength, self.mix, 1 / self.fade_frames
        for channel in range(self.channels):
            wet, dry = self.current.cleaned(channel), self.signal.latest(channel, frames, self.current.latency)
            if self.fade_left or self.mix != 1 or strength != 1:
                old_wet, old_dry, mix = wet, dry, self.mix
                if self.fade_left:
                    old_wet, old_dry = (
                        self.fading.cleaned(channel),
                        self.signal.latest(channel, frames, self.fading.latency),
                    )
                for i in range(frames):
                    share = min(max(1 - (self.fade_left - i) * step, 0.0), 1.0)
                    mix = min(max(strength, mix - step), mix + step)
                    self.dry[i] = _blend(old_dry[i], dry[i], share)
                    self.wet[i] = _blend(self.dry[i], _blend(old_wet[i], wet[i], share), mix)
                wet, dry = self.wet[:frames], self.dry[:frames]
            _give_out(wet, cleaned, start * self.channels + channel, self.channels)
            if raw.size:
                _give_out(dry, raw, start * self.channels + channel, self.channels)
        self.mix = mix

    def count(self, frames: int) -> None:
        self.frames += frames
        self.tick_left -= frames
        if not self.tick_left:
            self.tick_left = self.tick
            self.resets += self.current.end_tick()
        self.fade_left = max(self.fade_left - frames, 0)
        if not self.fade_left:
            store_release(self.mailbox, OLDEST, self.current.serial)
