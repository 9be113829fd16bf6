"""Tables with a row for each moment, whose columns have to be told apart by looking at them."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rtfilter.engine.block import MIN_RATE
from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Write, skip_frames
from rtfilter.io.tables.columns import Clock, ColumnSurvey, find_clock, names_no_signal, time_unit
from rtfilter.io.tables.table import Queue, Table

MAX_COLUMNS = 1024
MAX_BLOCK_ROWS, BLOCK_CELLS = 4096, 1 << 16


class Rows(NamedTuple):
    values: np.ndarray  # float64 (rows, columns), NaN where there is no number
    stored: Any  # the same rows in the file's own form


def block_rows(width: int) -> int:
    return min(MAX_BLOCK_ROWS, BLOCK_CELLS // width)


class GridTable(Table):
    signals: list[int]  # the places of the channels among the columns

    def _rows(self) -> Iterator[Rows]:
        """The whole table, in blocks."""
        raise NotImplementedError

    def survey(
        self, blocks: Iterator[Rows], names: Sequence[str], stamped: Sequence[int] = (), units: Sequence[str] = ()
    ) -> None:
        """Goes through the table once, to find its signals, its rate and its length."""
        opening = next((rows for rows in blocks if len(rows.values)), None)
        if opening is None:
            raise RtfilterError(f"{self.path} holds no rows of numbers")
        titles = [f"{name} {unit}" for name, unit in itertools.zip_longest(names, units, fillvalue="")]
        timed = find_clock(opening.values, titles, stamped)
        columns, length = ColumnSurvey(len(names)), 0
        clock = None if timed is None else Clock(opening.values[:, timed])
        for values, _ in itertools.chain([opening], blocks):
            columns.add(values)
            length += len(values)
            if clock:
                clock.add(values[:, timed])
        numbers = [place for place in range(len(names)) if columns.present[place] and place not in (timed, *stamped)]
        unlabelled = [place for place in numbers if not names_no_signal(names[place])]
        recognised = [place for place in unlabelled if columns.looks_like_signal(place)]
        self.signals = self.choose_signals(names, recognised or unlabelled[-1:])  # a flat line is still a recording
        self.notice_untouched([names[place] for place in numbers if place not in self.signals])
        self._gaps = np.zeros((0, 2), int)
        if clock and timed is not None:
            self._follow(clock, names[timed], 1.0 if timed in stamped else time_unit(titles[timed]))
        else:
            self.set_rate(None)
        self._missing_before = np.concatenate([[0], np.cumsum(self._gaps[:, 1])])
        self.frames = length + int(self._missing_before[-1])

    def _follow(self, clock: Clock, name: str, unit: float | None) -> None:
        rate = clock.rate(unit or 1.0)
        if rate and unit is None and rate < MIN_RATE:
            self.set_rate(None, f"does not give the unit of its column {name!r}, which in seconds means {rate:g} Hz")
        else:
            self.set_rate(rate)
        self._gaps = clock.gaps(self.rate)
        if len(self._gaps):
            self.notice(f"the column {name!r} skips {len(self._gaps)} times; the samples there count as missing")
        if clock.uneven and not self.options.rate:
            self.notice(
                f"the column {name!r} advances unevenly; the rows are taken as evenly spaced at {self.rate:g} Hz"
            )
        if clock.set_back:
            self.notice(f"the column {name!r} jumps back; the rows are taken in the file's order")

    def _placed(self) -> Iterator[tuple[Rows, np.ndarray, int]]:
        """Blocks, each with its rows' places among its frames, which include dropped rows, and the number of those."""
        row = frame = 0
        for rows in self._rows():
            numbers = np.arange(row, row := row + len(rows.values))
            places = numbers + self._missing_before[np.searchsorted(self._gaps[:, 0], numbers, "right")] - frame
            frames = int(places[-1]) + 1 if len(places) else 0
            frame += frames
            yield rows, places, frames

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        def pieces() -> Iterator[np.ndarray]:
            for rows, places, frames in self._placed():
                piece = np.full((frames, self.channels), np.nan)
                piece[places] = rows.values[:, self.signals]
                yield piece

        return skip_frames(pieces(), start)

    @contextlib.contextmanager
    def rewrite(self, output: Output, store: Callable[[Rows, np.ndarray], object]) -> Iterator[Write]:
        """Calls `store` with each block of the table and the new values of the output's channels."""
        blocks = ((frames, (rows, places)) for rows, places, frames in self._placed())
        queue = Queue(blocks, lambda block, samples: store(block[0], samples[block[1]]), len(output.channels))
        yield queue.add
        queue.finish()

    def kept_and_dropped(self, output: Output) -> tuple[list[int], list[int]]:
        """The places of the signals that are written, and of those that are left out."""
        kept = [self.signals[channel] for channel in output.channels]
        return kept, [place for place in self.signals if place not in kept]
