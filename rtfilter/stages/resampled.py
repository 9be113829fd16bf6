"""Runs a filter at the rate that it was made for, inside a stream of another rate."""

import math

import numpy as np

from rtfilter.engine.arrays import constant
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.interpolation import Interpolator
from rtfilter.engine.jit import inlined
from rtfilter.engine.stage import Readings, State

REACH_S = 0.008  # of delay each way: at 16 kHz, the response is then flat over 96 % of the band
LEAST_REACH, MOST_REACH = 24, 128  # in samples of the lower rate


@inlined
def source_row(block: Block, row: int) -> np.ndarray:
    """The channels of the signal, then those of the reference."""
    return block.channel(row) if row < block.channels else block.reference(row - block.channels)


class ResampledState(State):
    """Only what the filter removes is resampled back, so the signal keeps its quality and any band above the filter's.

    `offsets` are the resting values of the signal and of each reference; at rest the filter removes `bias`.
    """

    def __init__(self, state: State, inner: Format, outer: Format, offsets: np.ndarray, bias: float) -> None:
        step = outer.rate / inner.rate
        reach = min(max(round(REACH_S * min(inner.rate, outer.rate)), LEAST_REACH), MOST_REACH)
        self.state, self.block = state, Block(inner)
        self.there, self.back = Interpolator(step, reach), Interpolator(1 / step, reach)
        self.step, self.lag = np.float64(step), int(getattr(state, "latency", 0))
        self.latency = math.ceil(self.there.reach + (self.lag + self.back.reach) * step) + 1
        self.offsets = constant(np.r_[np.full(inner.channels, offsets[0]), offsets[1 : inner.references + 1]])
        self.centred = DelayLine(len(self.offsets), 2 * self.there.reach, outer.tick)
        self.dry = DelayLine(outer.channels, self.latency, outer.tick)
        self.inner_dry = DelayLine(inner.channels, self.lag, inner.tick)
        kept = self.back.reach + math.ceil((outer.tick + self.latency) / step) + 2
        self.removed = DelayLine(inner.channels, kept, inner.tick)
        self.dry.rows[:], self.inner_dry.rows[:], self.removed.rows[:] = offsets[0], offsets[0], bias
        self.frames = self.inner_frames = 0

    def process(self, block: Block) -> None:
        frames = block.frames
        self.dry.push(block.signal_rows, frames)
        self.centred.advance(frames)
        for row in range(self.offsets.size):
            source, centred = source_row(block, row), self.centred.latest(row, frames, 0)
            for i in range(frames):
                centred[i] = source[i] - self.offsets[row]
        self.frames += frames
        while self.fill_block():
            self.filter_block()
        origin = self.removed.end - self.inner_frames + self.lag
        for channel in range(block.channels):
            signal, dry = block.channel(channel), self.dry.latest(channel, frames, self.latency)
            for i in range(frames):
                place = (self.frames - frames + i - self.latency) / self.step
                whole = math.floor(place)
                signal[i] = dry[i] - self.back.read(self.removed.rows[channel], origin + whole, place - whole)

    def fill_block(self) -> int:
        """Takes as many frames at the inner rate as the input allows and the block holds."""
        block, origin, count = self.block, self.centred.end - self.frames, 0
        while count < block.signal_rows.shape[1]:
            if math.floor((self.inner_frames + count) * self.step) + self.there.reach >= self.frames:
                break
            count += 1
        block.frames = count
        for row in range(self.offsets.size):
            target = source_row(block, row)
            for i in range(count):
                place = (self.inner_frames + i) * self.step
                whole = math.floor(place)
                target[i] = self.there.read(self.centred.rows[row], origin + whole, place - whole) + self.offsets[row]
        self.inner_frames += count
        return count

    def filter_block(self) -> None:
        block, frames = self.block, self.block.frames
        self.inner_dry.push(block.signal_rows, frames)
        self.state.process(block)
        self.removed.advance(frames)
        for channel in range(block.channels):
            dry, wet = self.inner_dry.latest(channel, frames, self.lag), block.channel(channel)
            removed = self.removed.latest(channel, frames, 0)
            for i in range(frames):
                removed[i] = dry[i] - wet[i]

    def readings(self) -> Readings:
        return self.state.readings()
