"""CSV, TSV and plain text. Only the cells of signals are written anew; every other character is copied."""

import codecs
import contextlib
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Write
from rtfilter.io.tables.cells import NumberStyle, core, read_number, read_stamp
from rtfilter.io.tables.columns import names_no_signal
from rtfilter.io.tables.grid import GridTable, Rows, block_rows
from rtfilter.io.tables.layout import SPACES, find_layout, is_comment, join, split
from rtfilter.io.tables.table import TableOptions

OPENING_LINES, OPENING_CHARACTERS = 1000, 1 << 18  # from which the layout is found
MAX_LINE_CHARACTERS = 1 << 17


class _Lines(NamedTuple):
    first: int  # the number of lines before these
    lines: list[str]
    rows: list[int]  # which of the lines hold samples
    cells: list[list[str]]  # of each row
    unread: list[tuple[int, int]]  # row and column of cells that should be numbers
    texts: list[int]  # lines that are neither samples, comments nor empty


def _open(path: Path, mode: str = "r", encoding: str = "utf-8-sig") -> TextIO:
    """Bytes that are not UTF-8, such as the µ of a Windows header, come back as they were."""
    return path.open(mode, encoding=encoding, errors="surrogateescape", newline="")  # type: ignore[return-value]


class TextTable(GridTable):
    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path, options)
        with _open(path) as file:
            opening, size = [], 0
            for line in itertools.islice(self._lines(file), OPENING_LINES):
                opening.append(line)
                if (size := size + len(line)) > OPENING_CHARACTERS:
                    break
        self._layout = layout = find_layout(path, opening, options.decimal)
        self._styles = {place: NumberStyle(layout.decimal) for place in layout.numbers}
        self._faults: dict[int, tuple[int, str]] = {}  # by column: the first line and cell that hold no number
        self.survey(self._checked_rows(), layout.names, layout.stamps, layout.units)
        for place in self.signals:
            if place not in layout.numbers:
                raise RtfilterError(f"the column {layout.names[place]!r} of {path} does not hold numbers")
            if place in self._faults:
                raise self._no_number(*self._faults[place])

    def _no_number(self, line: int, text: str) -> RtfilterError:
        return RtfilterError(
            f"line {line + 1} of {self.path} has {core(text)!r:.60} where a number such as "
            f"1234{self._layout.decimal}5 belongs; write plain numbers, and NaN for a missing sample"
        )

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                raise RtfilterError(
                    f"{self.path} has a line of over {MAX_LINE_CHARACTERS} characters; a table gives each sample a row"
                )
            yield line

    def _records(self, lines: Iterator[str]) -> Iterator[str]:
        """Joins the lines of a row that has a line break within quotes."""

        def noted(first: str) -> Iterator[str]:
            for line in itertools.chain([first], lines):
                taken.append(line)
                yield line

        for line in lines:
            if '"' in line and line.count('"') % 2 and self._layout.separator != SPACES and not is_comment(line):
                taken: list[str] = []
                try:
                    next(csv.reader(noted(line), delimiter=self._layout.separator, strict=True))
                except csv.Error:
                    raise RtfilterError(f"{self.path} has a quote that is not closed in {line.strip()!r:.60}") from None
                line = "".join(taken)
            yield line

    def _rows(self) -> Iterator[Rows]:
        with _open(self.path) as file:
            first = self._layout.first_row
            records = self._records(itertools.islice(self._lines(file), first, None))
            while lines := list(itertools.islice(records, block_rows(len(self._layout.names)))):
                yield self._parse(first, lines)
                first += len(lines)

    def _parse(self, first: int, lines: list[str]) -> Rows:
        layout = self._layout
        filled = [at for at, line in enumerate(lines) if line.strip(" \t\r\n;,|") and not is_comment(line)]
        cells = [split(lines[at], layout.separator) for at in filled]
        values, unread = np.full((len(cells), len(layout.names)), np.nan), []
        for place in layout.numbers + layout.stamps:
            column = [row[place] if place < len(row) else "" for row in cells]
            with contextlib.suppress(ValueError):
                if place in layout.numbers and layout.decimal == "." and "_" not in "".join(column):
                    values[:, place] = list(map(float, column))  # the common case, at several times the speed
                    continue
            stamped = place in layout.stamps
            numbers = [read_stamp(cell) if stamped else read_number(cell, layout.decimal) for cell in column]
            values[:, place] = np.array(numbers, float)
            unread += [(row, place) for row, number in enumerate(numbers) if number is None]
        # A footer, or the header once more: text in its first column or in all of them.
        texts = {row for row, place in unread if not place or np.isnan(values[row]).all()}
        if not texts:
            return Rows(values, _Lines(first, lines, filled, cells, unread, []))
        rows = [row for row in range(len(cells)) if row not in texts]
        renumbered = {row: new for new, row in enumerate(rows)}
        unread = [(renumbered[row], place) for row, place in unread if row not in texts]
        at_rows, at_texts = [filled[row] for row in rows], [filled[row] for row in sorted(texts)]
        return Rows(values[rows], _Lines(first, lines, at_rows, [cells[row] for row in rows], unread, at_texts))

    def _checked_rows(self) -> Iterator[Rows]:
        """Notes how numbers are written, and what is no number."""
        layout, footer, empty = self._layout, None, False
        read = np.zeros(len(layout.names), bool)
        for rows in self._rows():
            block: _Lines = rows.stored
            read |= np.isfinite(rows.values).any(axis=0)
            for place, style in self._styles.items():
                style.add([row[place] if place < len(row) else "" for row in block.cells], rows.values[:, place])
            for row, place in block.unread:
                self._faults.setdefault(place, (block.first + block.rows[row], block.cells[row][place]))
            for at in block.texts:
                cells = split(block.lines[at], layout.separator)
                if [core(cell) for cell in cells] != layout.names:
                    footer = footer or (block.first + at, cells[0])
            if footer and block.rows and block.first + block.rows[-1] > footer[0]:
                raise self._no_number(*footer)
            empty |= bool(block.rows) and any(not line.strip(" \t\r\n;,|") for line in block.lines[: block.rows[-1]])
            yield rows
        for place, fault in self._faults.items() if not self.options.columns else ():
            if not (read[place] or place in layout.stamps or names_no_signal(layout.names[place])):
                raise self._no_number(*fault)
        if footer and not read.any():
            raise self._no_number(*footer)
        if footer:
            self.notice(f"the lines from {footer[0] + 1} on hold no samples, and are left as they are")
        if empty and len(layout.names) == 1:
            self.notice("empty lines are passed over; write NaN where a sample is missing")

    @contextlib.contextmanager
    def write(self, output: Output) -> Iterator[Write]:
        layout, (kept, dropped) = self._layout, self.kept_and_dropped(output)

        def line_of(cells: list[str], old: str) -> str:
            if dropped:
                cells = [cell for place, cell in enumerate(cells) if place not in dropped]
            return join(cells, layout.separator) + old[len(old.rstrip("\r\n")) :]

        def store(rows: Rows, samples: np.ndarray) -> None:
            block: _Lines = rows.stored
            for place, column in zip(kept, samples.T, strict=True):
                changed = np.flatnonzero(np.isfinite(column) & (column != rows.values[:, place]))
                for row, text in zip(changed.tolist(), self._styles[place].spell(column[changed]), strict=True):
                    cells = block.cells[row]
                    cells[place] = cells[place].replace(core(cells[place]), text)
            for at, cells in zip(block.rows, block.cells, strict=True):
                block.lines[at] = line_of(cells, block.lines[at])
            file.writelines(block.lines)

        with self.path.open("rb") as raw:
            encoding = "utf-8-sig" if raw.read(3) == codecs.BOM_UTF8 else "utf-8"
        with whole_file(output.target, output.overwrite) as partial, _open(partial, "w", encoding) as file:
            with _open(self.path) as original:
                for at, line in enumerate(itertools.islice(self._lines(original), layout.first_row)):
                    if dropped and at in layout.headers:
                        names = line.lstrip("#%/ ")
                        line = line.removesuffix(names) + line_of(split(names, layout.separator), line)
                    file.write(line)
            with self.rewrite(output, store) as write:
                yield write
