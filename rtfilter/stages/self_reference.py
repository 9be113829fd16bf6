"""Notices a reference that is only a copy of the signal, with which a canceller would remove the voice too."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.stage import Readings
from rtfilter.engine.struct import Struct

MEMORY_S = 1.0
OFFSET_S = 0.1  # offsets are left out, since any two large ones would look alike
COPY_LIKENESS = 0.999  # squared correlation at lag 0: no two microphones come within 30 dB of each other
NOTICE = "The reference is a copy of the signal (one microphone on both channels?), so nothing is cancelled."


class CopyDetector(Struct):
    """After `update(block)`, `copied[channel, frame]` says where a canceller must neither adapt nor subtract."""

    def __init__(self, format: Format) -> None:
        self.decay = np.float64(1 - 1 / (MEMORY_S * format.rate))
        self.sums = zeros((format.channels, format.references, 3), np.float64)  # signal, reference, their product
        self.offset_step, self.started = np.float64(1 / (OFFSET_S * format.rate)), False
        self.offsets = zeros((format.channels, format.references, 2), np.float64)
        self.copied = zeros((format.channels, format.tick), np.bool_)

    def update(self, block: Block) -> None:
        decay, step = self.decay, self.offset_step
        for channel in range(block.channels):
            signal, copied = block.channel(channel), self.copied[channel]
            for i in range(block.frames):
                copied[i] = False
            for index in range(block.references):
                reference, sums = block.reference(index), self.sums[channel, index]
                own, other, shared = sums[0], sums[1], sums[2]
                offsets = self.offsets[channel, index]
                if not self.started:
                    offsets[0], offsets[1] = signal[0], reference[0]
                own_offset, other_offset = offsets[0], offsets[1]
                for i in range(block.frames):
                    a, b = signal[i] - own_offset, reference[i] - other_offset
                    own_offset, other_offset = own_offset + step * a, other_offset + step * b
                    own, other, shared = decay * own + a * a, decay * other + b * b, decay * shared + a * b
                    copied[i] |= shared * shared > COPY_LIKENESS * own * other
                sums[0], sums[1], sums[2] = own, other, shared
                offsets[0], offsets[1] = own_offset, other_offset
        self.started = True

    def readings(self) -> Readings:
        own, other, shared = np.moveaxis(self.sums, -1, 0)
        return {"notice": NOTICE} if (shared * shared > COPY_LIKENESS * own * other).any() else {}
