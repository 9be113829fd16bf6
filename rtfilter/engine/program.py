"""A fixed list of stages, ready to run. Every live change makes a new one."""

from collections.abc import Sequence

import numpy as np

from rtfilter.engine.arrays import copy
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.slot import Slot
from rtfilter.engine.stage import Stage, State
from rtfilter.engine.struct import Struct
from rtfilter.errors import RtfilterError

MAX_STAGES = 32


class _Wire(Stage):
    """Stands in for an empty list, which compiled code could not give a type."""

    name = "wire"

    def build(self, format: Format) -> State:
        return _WireState()


class _WireState(State):
    def __init__(self) -> None:
        self.latency = 0

    def process(self, block: Block) -> None:
        pass


class Program(Struct):
    """`kins` has a number per stage: a stage takes over from the previous program's stage with the same number."""

    def __init__(self, stages: Sequence[Stage], kins: Sequence[int], format: Format, min_latency: int = 0) -> None:
        if len(stages) > MAX_STAGES:
            raise RtfilterError(f"the chain has {len(stages)} stages; it may have up to {MAX_STAGES}")
        self._stages = tuple(stages)
        self.serial = 0
        self.block = Block(format)
        self.slots: list[Slot] = []
        upstream = 0
        for stage, kin in list(zip(stages, kins, strict=True)) or [(_Wire(), -1)]:
            if stage.needs_reference and not format.references:
                raise missing_reference(stage)
            self.slots.append(Slot(stage, stage.build(format), format, self.block, upstream, kin))
            upstream += self.slots[-1].latency
        self.latency = max(upstream, int(min_latency))
        if self.latency > format.max_latency:
            raise RtfilterError(f"the chain delays by {self.latency} samples; the limit is {format.max_latency}")
        self.padding = self.latency - upstream
        self.output = DelayLine(format.channels, self.padding, format.tick)

    def take_over(self, old: "Program", signal: DelayLine, reference: DelayLine) -> None:
        """Copies the state of shared stages, each of which goes on from the very sample at which it stopped.

        A stage with less delay before it than it had must catch up on past input; one with more must wait.
        """
        rewind = 0
        for slot in self.slots:
            for elder in old.slots:
                if slot.kin == elder.kin:
                    slot.inherit(elder)
                    slot.idle_frames = slot.upstream - elder.upstream + elder.idle_frames
                    rewind = max(rewind, -slot.idle_frames)
        for slot in self.slots:
            slot.idle_frames += rewind
        while rewind:
            frames = self.most_frames(min(rewind, self.block.signal_rows.shape[1]))
            rewind -= frames
            self.run(signal, reference, frames, rewind)

    def most_frames(self, frames: int) -> int:
        """Cuts a block short where a waiting stage starts."""
        for slot in self.slots:
            if slot.idle_frames:
                frames = min(frames, slot.idle_frames)
        return frames

    def run(self, signal: DelayLine, reference: DelayLine, frames: int, delay: int) -> None:
        block = self.block
        block.frames = frames
        for channel in range(block.channels):
            copy(signal.latest(channel, frames, delay), block.channel(channel))
        for slot in self.slots:
            if slot.idle_frames:
                slot.idle_frames -= frames
                continue
            if slot.needs_reference:
                for channel in range(block.references):
                    copy(reference.latest(channel, frames, delay + slot.upstream), block.reference(channel))
            slot.run(block)
        self.output.push(block.signal_rows, frames)

    @inlined
    def cleaned(self, channel: int) -> np.ndarray:
        return self.output.latest(channel, self.block.frames, self.padding)

    def end_tick(self) -> int:
        resets = 0
        for slot in self.slots:
            resets += slot.end_tick()
        return resets


def missing_reference(stage: Stage) -> RtfilterError:
    return RtfilterError(
        f"{stage.name} needs a reference, a second input that hears the noise alone; "
        "with one channel only, use the preset voice, hum or spectral, or the ale stage"
    )
