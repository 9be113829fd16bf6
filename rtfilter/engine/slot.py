"""One stage's place in a chain: it calls the kernel, guards its output and keeps its learning curve."""

import numpy as np
from numba import types

from rtfilter.engine.arrays import constant, copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import c_function, kernel
from rtfilter.engine.native import call_kernel, copy_bytes
from rtfilter.engine.simd import dot, peak
from rtfilter.engine.stage import Stage, State
from rtfilter.engine.struct import Struct

RUNAWAY = 1000.0  # output this many times the input's peak: far enough for a class to watch LMS diverge
PEAK_HALF_LIFE_S = 10.0  # so that one glitch does not blind the guard for good
CURVE_TICKS = 6000  # a minute


def _regions(memory: list[np.ndarray]) -> np.ndarray:
    return constant([(part.ctypes.data, part.size) for part in memory], np.int64)


@kernel
def _copy_regions(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(target.shape[0]):
        copy_bytes(source[i, 0], target[i, 0], target[i, 1])


class Watch(Struct):
    """What a slot remembers about its stage's input and output. It outlives a reset."""

    def __init__(self, format: Format, latency: int) -> None:
        self.dry = DelayLine(format.channels, latency, format.tick)
        self.peak: float = np.float64(0)
        self.failed = False
        self.dry_frames = 0  # until a stage that was reset has filled its own delay
        self.resets = 0
        self.ticks = 0
        self.energy = zeros(2)  # input and output, in this tick
        self.curve = zeros((CURVE_TICKS, 2))


class Slot(Struct):
    def __init__(self, stage: Stage, state: State, format: Format, block: Block, upstream: int, kin: int) -> None:
        self._stage, self._state = stage, state
        self.code = c_function(type(state).process, types.void(state._numba_type_, block._numba_type_)).address
        self.state = state._address
        self.latency, self.upstream = int(getattr(state, "latency", 0)), upstream  # the delay before this stage
        self.needs_reference = stage.needs_reference
        self.kin = kin  # slots of equal kin have the same memory layout
        self.idle_frames = 0
        self.peak_decay = np.float64(0.5 ** (format.tick / format.rate / PEAK_HALF_LIFE_S))
        self.watch = Watch(format, self.latency)
        memory = list(state.memory())
        self._pristine = [part.copy() for part in memory]
        self.pristine_regions, self.state_regions = _regions(self._pristine), _regions(memory)
        self.watch_regions = _regions(list(self.watch.memory()))

    def curve(self) -> np.ndarray:
        """Energy of the input and of the output in each recent tick, oldest first."""
        ticks = self.watch.ticks
        return self.watch.curve[np.arange(max(0, ticks - CURVE_TICKS), ticks) % CURVE_TICKS]

    def inherit(self, other: "Slot") -> None:
        _copy_regions(other.state_regions, self.state_regions)
        _copy_regions(other.watch_regions, self.watch_regions)

    def run(self, block: Block) -> None:
        watch, frames = self.watch, block.frames
        watch.dry.push(block.signal_rows, frames)
        if not watch.failed:
            call_kernel(self.code, self.state, block)
        energy, loudest = np.float32(0), np.float32(0)
        for channel in range(block.channels):
            energy += dot(block.channel(channel), block.channel(channel))
            loudest = max(loudest, peak(watch.dry.latest(channel, frames, 0)))
        if watch.failed or watch.dry_frames or not energy <= (RUNAWAY * watch.peak) ** 2:
            energy = self.mend(block)
        watch.peak = max(watch.peak, float(loudest))
        watch.energy[1] += energy
        for channel in range(block.channels):
            dry = watch.dry.latest(channel, frames, self.latency)
            watch.energy[0] += dot(dry, dry)

    def mend(self, block: Block) -> np.float32:
        """Puts the dry signal wherever the output is unfit, judged frame by frame so that block cuts do not matter."""
        watch, frames = self.watch, block.frames
        loudest, energy = watch.peak, np.float32(0)
        dry, start = watch.dry.rows, watch.dry.end - frames
        for i in range(frames):
            for channel in range(block.channels):
                loudest = max(loudest, abs(dry[channel, start + i]))
            for channel in range(block.channels):
                size = abs(block.signal_rows[channel, i])
                watch.failed |= not (size < np.inf and (size <= RUNAWAY * loudest or loudest == 0))
            for channel in range(block.channels):
                if watch.failed or watch.dry_frames or loudest == 0:  # silence stays silent, whatever a model's bias
                    block.signal_rows[channel, i] = dry[channel, start + i - self.latency]
                energy += block.signal_rows[channel, i] * block.signal_rows[channel, i]
            watch.dry_frames = max(watch.dry_frames - 1, 0)
        return energy

    def end_tick(self) -> int:
        """Returns the number of resets, 0 or 1."""
        watch = self.watch
        copy(watch.energy, watch.curve[watch.ticks % CURVE_TICKS])
        watch.ticks += 1
        if watch.energy[0] > 0:
            watch.peak *= self.peak_decay
        watch.energy[0] = watch.energy[1] = 0
        if not watch.failed:
            return 0
        _copy_regions(self.pristine_regions, self.state_regions)
        watch.failed, watch.dry_frames = False, self.latency
        watch.resets += 1
        return 1
