"""Stages with outputs that are easy to predict."""

import numpy as np

from rtfilter.engine.delay import DelayLine
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Settings, Stage, State


class Toy(Stage):
    """Delays, scales, adds the reference, and turns to NaN from a sample above `poison`. Counts jumps in its input."""

    name = "toy"
    delay: int = parameter(0, "", low=0, high=100_000)
    gain: float = parameter(1.0, "", low=-1e9, high=1e9, live=True)
    poison: float = parameter(1e30, "", low=0, high=1e30)
    listens: bool = parameter(False, "")

    @property
    def needs_reference(self):
        return self.listens

    def build(self, format):
        return ToyState(self, format)


class ToyState(State):
    def __init__(self, stage, format):
        self.settings = Settings(gain=stage.gain)
        self.latency, self.poison, self.listens = stage.delay, stage.poison, stage.listens
        self.line = DelayLine(format.channels, stage.delay, format.tick)
        self.poisoned, self.last, self.jumps = False, 0.0, 0

    def process(self, block):
        self.line.push(block.signal_rows, block.frames)
        for i in range(block.frames):
            sample = block.signal_rows[0, i]
            self.jumps += sample != self.last + 1
            self.last = sample
            self.poisoned |= sample > self.poison
            for channel in range(block.channels):
                out = self.settings.gain * self.line.latest(channel, block.frames, self.latency)[i]
                if self.listens:
                    out += block.reference(0)[i]
                block.signal_rows[channel, i] = np.nan if self.poisoned else out

    def readings(self):
        return {"jumps": self.jumps}
