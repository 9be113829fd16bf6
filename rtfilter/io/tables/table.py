"""What all tables share."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Source, Write

RATE_TOLERANCE = 0.01  # a file's own rate that differs more from the one given is worth a notice


@dataclasses.dataclass(frozen=True)
class TableOptions:
    rate: float | None = None  # overrides what the file says
    default_rate: float | None = None  # serves only where the file does not say
    columns: tuple[str, ...] = ()  # the signals, by name or place from 1; by default they are recognised
    decimal: str | None = None  # "." or ",", for a text table that could be read both ways


class Table(Source):
    """Sensor data. Its channels are the columns that hold signals; the others are only carried along."""

    is_table = True
    names: list[str]  # of the channels

    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path)
        self.options = options
        if options.rate is not None and not 0 < options.rate < math.inf:
            raise RtfilterError(f"the rate is {options.rate}; it must be a positive number of Hz")

    def write(self, output: Output) -> contextlib.AbstractContextManager[Write]:
        """Writes this table again with other values in its signals."""
        raise NotImplementedError

    def set_rate(self, own: float | None, lack: str = "has no time column") -> None:
        rate = self.options.rate or own or self.options.default_rate
        if not rate:
            raise RtfilterError(f"{self.path} {lack}; give its sampling rate (--rate HZ)")
        if own and not math.isclose(own, rate, rel_tol=RATE_TOLERANCE):
            self.notice(f"{self.path.name} is taken as {rate:g} Hz, as asked, though it says {own:g} Hz")
        self.rate = rate

    def choose_signals(self, names: Sequence[str], recognised: Sequence[int]) -> list[int]:
        """The places of the columns that were asked for, or else of those recognised."""
        chosen = sorted({self._place(names, column) for column in self.options.columns}) or list(recognised)
        if not chosen:
            raise RtfilterError(f"{self.path} has no column that looks like a signal; name one (--column NAME)")
        self.channels, self.names = len(chosen), [names[place] for place in chosen]
        return chosen

    def notice_untouched(self, names: Sequence[str]) -> None:
        if names and not self.options.columns:
            self.notice(f"not taken for signals, and left as they are (--column chooses): {', '.join(names)}")

    def _place(self, names: Sequence[str], column: str) -> int:
        for spelt in names, [name.casefold() for name in names]:
            for wanted in column, column.casefold():
                if wanted in spelt:
                    return spelt.index(wanted)
        if column.isdecimal() and 1 <= int(column) <= len(names):
            return int(column) - 1
        raise RtfilterError(f"{self.path} has no column {column!r}; it has {', '.join(names):.300}")


class Queue:
    """Collects cleaned samples until there are enough for the next block of the file that is being rewritten."""

    def __init__(
        self, blocks: Iterator[tuple[int, Any]], store: Callable[[Any, np.ndarray], object], channels: int
    ) -> None:
        """`blocks` gives each block's frames and the block; `store` gets the block and its new samples."""
        self._blocks, self._store, self._next = blocks, store, next(blocks, None)
        self._pieces, self._frames = [np.empty((0, channels))], 0

    def add(self, samples: np.ndarray) -> None:
        self._pieces.append(samples)
        self._frames += len(samples)
        while self._next and self._next[0] <= self._frames:
            (frames, block), samples = self._next, np.concatenate(self._pieces)
            self._store(block, samples[:frames])
            self._pieces, self._frames, self._next = [samples[frames:]], self._frames - frames, next(self._blocks, None)

    def finish(self) -> None:
        self.add(self._pieces[0][:0])
        if self._next or self._frames:
            raise RtfilterError("the table changed while it was being cleaned; try again once it is complete")
