"""What every file reader offers, and what every writer is told."""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from rtfilter.errors import RtfilterError

PathLike: TypeAlias = str | os.PathLike[str]
Write: TypeAlias = Callable[[np.ndarray], object]

PIPE = Path("-")
BLOCK_SAMPLES = 1 << 16  # small enough for the cache, large enough to hide Python's overhead


class Source:
    """An open recording, for one thread. Samples are (frames, channels): audio within +-1, tables in their own units.

    They are float32 where that holds them exactly, and float64 otherwise.
    """

    rate: float
    channels: int
    frames: int | None = None  # as the header states it: an estimate for compressed audio, None if it does not say
    dtype: type[np.floating] = np.float64
    is_table = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notices: list[str] = []  # sentences for the user; reading may add more
        self._position: int | None = None
        self._rest: Iterator[np.ndarray] = iter(())
        self._unread: list[np.ndarray] = []

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        """Pieces of any length, from this frame to the end."""
        raise NotImplementedError

    def close(self) -> None:
        self._position, self._rest = None, iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def block_frames(self) -> int:
        return max(BLOCK_SAMPLES // self.channels, 1)

    def notice(self, sentence: str) -> None:
        if sentence not in self.notices:
            self.notices.append(sentence)

    def notice_cut_short(self, frames: int, promised: int) -> None:
        self.notice(
            f"{self.path.name} is truncated: it holds {frames / self.rate:.3f} s of the {promised / self.rate:.3f} s "
            "that its header states"
        )

    def read(self, start: int = 0, frames: int | None = None) -> np.ndarray:
        """A stretch, shorter at the end of the file. Going on where the last one ended needs no seek."""
        if start < 0 or (frames or 0) < 0:
            raise RtfilterError(f"cannot read {frames} frames from frame {start}; neither may be negative")
        if start != self._position:
            self._rest, self._unread = self._decode(start), []
        self._position = None  # so that the read after a failed one starts afresh
        pieces, count, rest = [], 0, itertools.chain(self._unread, self._rest)
        for piece in rest:
            pieces.append(piece)
            count += len(piece)
            if frames is not None and count >= frames:
                break
        samples = pieces[0] if len(pieces) == 1 else np.concatenate([np.empty((0, self.channels), self.dtype), *pieces])
        samples, self._unread = samples[:frames], [samples[frames:]] if frames is not None and count > frames else []
        self._position = start + len(samples)
        return samples

    def blocks(self, size: int | None = None, start: int = 0, end: int | None = None) -> Iterator[np.ndarray]:
        """Blocks of `size` frames, but for the last, from `start` up to `end` or the end of the file."""
        size = size or self.block_frames
        while end is None or start < end:
            block = self.read(start, size if end is None else min(size, end - start))
            if not len(block):
                return
            start += len(block)
            yield block


def skip_frames(pieces: Iterator[np.ndarray], frames: int) -> Iterator[np.ndarray]:
    for piece in pieces:
        if frames < len(piece):
            yield piece[max(frames, 0) :]
        frames -= len(piece)


def require_content(path: Path) -> None:
    if not path.exists():
        raise RtfilterError(f"there is no file {path}")
    if path.is_dir():
        raise RtfilterError(f"{path} is a folder; name a file")
    if path.is_file() and not path.stat().st_size:
        raise RtfilterError(f"{path} is empty (0 bytes)")


@dataclasses.dataclass
class Output:
    """A file to be written in the likeness of its source, with the source's `channels` (counted from 0)."""

    source: Source
    target: Path
    channels: list[int]
    overwrite: bool = False
    clipped: int = 0  # samples

    @property
    def suffix(self) -> str:
        return self.target.suffix.lower()

    @property
    def keeps_channels(self) -> bool:
        return len(self.channels) == self.source.channels

    def whole_numbers(self, samples: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
        """Rounds to the nearest count, and limits and counts what would wrap."""
        counts = np.rint(samples)
        if counts.size and not np.max(low) <= counts.min() <= counts.max() <= np.min(high):
            self.clipped += int(np.count_nonzero((counts < low) | (counts > high)))
            counts = np.clip(np.nan_to_num(counts), low, high)
        return counts
