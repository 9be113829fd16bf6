"""The recent past of a stream, written by one thread and read by any number of others, none of which waits."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.jit import compiled
from rtfilter.engine.native import load_acquire, store_release
from rtfilter.engine.struct import Struct

PIECE = 1024  # the most frames written, or resampled, at once
MIRROR = 4096  # frames repeated past the end, so that the longest interpolator reads in one piece
HEAD, ORIGIN_NS = 0, 1


class Ring(Struct):
    """Frames are numbered from the stream's start. The writer overwrites the oldest, read or not."""

    def __init__(self, channels: int, rate: float, seconds: float) -> None:
        self.rate = np.float64(rate)
        self.size = max(round(rate * seconds), MIRROR) + PIECE
        self.rows = zeros((channels, self.size + MIRROR))
        self.marks = zeros(2, np.int64)
        self.block_s = 0.0

    def put(self, row: int, samples: np.ndarray) -> None:
        """Stores up to `PIECE` samples of a channel past the head. Readers see them after `advance`."""
        line, start = self.rows[row], self.marks[HEAD] % self.size
        fits = min(samples.size, self.size - start)
        copy(samples[:fits], line[start:])
        copy(samples[fits:], line)
        copy(samples[: max(min(fits, MIRROR - start), 0)], line[self.size + start :])
        copy(samples[fits:], line[self.size :])

    def advance(self, frames: int) -> None:
        store_release(self.marks, HEAD, self.marks[HEAD] + frames)

    def stamp(self, frames: int, now: float) -> None:
        """Says that the newest block, of this many frames, came at `now`."""
        self.block_s = frames / self.rate
        store_release(self.marks, ORIGIN_NS, int((now - self.marks[HEAD] / self.rate) * 1e9))

    def head(self) -> int:
        return load_acquire(self.marks, HEAD)

    def origin(self) -> float:
        """When frame 0 came, going by the last stamp and the nominal rate."""
        return load_acquire(self.marks, ORIGIN_NS) * 1e-9

    def push(self, rows: np.ndarray) -> None:
        """Appends (channels, frames) float32."""
        for start in range(0, rows.shape[1], PIECE):
            for row in range(rows.shape[0]):
                self.put(row, rows[row, start : start + PIECE])
            self.advance(min(PIECE, rows.shape[1] - start))

    @property
    def frames(self) -> int:
        """`head`, for Python."""
        return compiled(self.head)()

    def read(self, start: int, end: int) -> tuple[np.ndarray, int]:
        """Frames as (channels, frames), and how many at their start are zeros because they are gone or never were."""
        rows = np.empty((len(self.rows), end - start), np.float32)
        first = max(start, end - self.size)
        offset = first % self.size
        fits = min(end - first, self.size - offset)
        rows[:, first - start : first - start + fits] = self.rows[:, offset : offset + fits]
        rows[:, first - start + fits :] = self.rows[:, : end - first - fits]
        gone = min(max(max(self.frames + PIECE - self.size, 0) - start, 0), end - start)  # checked after the copy
        rows[:, :gone] = 0
        return rows, gone
