"""The recent past of a signal, always as one contiguous view."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.jit import inlined
from rtfilter.engine.struct import Struct


class DelayLine(Struct):
    """Holds the newest piece, of up to `piece` frames, and the `history` frames before it. Starts silent."""

    def __init__(self, channels: int, history: int, piece: int) -> None:
        self.history = self.end = int(history)
        self.rows = zeros((channels, 2 * history + piece))  # the slack makes moving the history rare

    def advance(self, frames: int) -> None:
        """Makes room for a piece, which the caller then writes into `latest(channel, frames, 0)`."""
        if self.end + frames > self.rows.shape[1]:
            for channel in range(self.rows.shape[0]):
                copy(self.latest(channel, self.history, 0), self.rows[channel])
            self.end = self.history
        self.end += frames

    def push(self, rows: np.ndarray, frames: int) -> None:
        """Appends the first `frames` of each row."""
        self.advance(frames)
        for channel in range(self.rows.shape[0]):
            copy(rows[channel, :frames], self.latest(channel, frames, 0))

    @inlined
    def latest(self, channel: int, frames: int, delay: int) -> np.ndarray:
        """The `frames` samples, oldest first, that end `delay` samples before the newest."""
        return self.rows[channel, self.end - delay - frames : self.end - delay]
