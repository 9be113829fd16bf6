"""The stream's format, and the piece of it that a kernel works on."""

import dataclasses
import numbers

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.jit import inlined
from rtfilter.engine.struct import Struct
from rtfilter.errors import RtfilterError

MIN_RATE, MAX_RATE = 250, 192_000
MAX_CHANNELS, MAX_REFERENCES = 64, 8
TICK_S, MIN_TICK = 0.01, 16


@dataclasses.dataclass(frozen=True)
class Format:
    rate: float
    channels: int = 1
    references: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.rate, numbers.Real) or not MIN_RATE <= self.rate <= MAX_RATE:
            raise RtfilterError(f"the sampling rate is {self.rate!s:.40}; it must be from {MIN_RATE} to {MAX_RATE} Hz")
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise RtfilterError(f"the signal has {self.channels} channels; it must have from 1 to {MAX_CHANNELS}")
        if not 0 <= self.references <= MAX_REFERENCES:
            raise RtfilterError(f"the reference has {self.references} channels; it may have up to {MAX_REFERENCES}")
        object.__setattr__(self, "rate", float(self.rate))  # NumPy scalars would change the kernels' types
        object.__setattr__(self, "channels", int(self.channels))
        object.__setattr__(self, "references", int(self.references))

    @property
    def tick(self) -> int:
        """The most frames that a kernel gets at once, and the spacing of learning curves: about 10 ms."""
        return max(round(TICK_S * self.rate), MIN_TICK)

    @property
    def max_latency(self) -> int:
        return max(round(self.rate / 4), 8192)


class Block(Struct):
    """From 1 to `Format.tick` frames of finite float32. Kernels change the channels in place."""

    def __init__(self, format: Format) -> None:
        self.frames = 0
        self.channels, self.references = format.channels, format.references
        self.signal_rows = zeros((format.channels, format.tick))
        self.reference_rows = zeros((format.references, format.tick))

    @inlined
    def channel(self, index: int) -> np.ndarray:
        return self.signal_rows[index, : self.frames]

    @inlined
    def reference(self, index: int) -> np.ndarray:
        return self.reference_rows[index, : self.frames]
