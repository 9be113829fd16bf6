"""Works out from its opening how a text table is laid out."""

import collections
import csv
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from rtfilter.errors import RtfilterError
from rtfilter.io.tables.cells import MEASURE, NUMBER, STAMP, core, is_missing
from rtfilter.io.tables.grid import MAX_COLUMNS

SPACES = " "  # as a separator: any run of blanks
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_COMMENT = re.compile(r"\s*(%|//|#(?!N/A|NV\b|[A-Z/0]+[!?]))")  # but not a spreadsheet's #N/A or #DIV/0!
NUMBERS_SHARE = 0.25  # of its cells make a column one of numbers, whose other cells are then faults
HEADER_REACH = 20  # rows; numbers this close above a header belong to the title


def split(line: str, separator: str) -> list[str]:
    """Cells with their quotes and padding, so that `join` gives the line back, but for its ending."""
    line = line.rstrip("\r\n")
    if separator == SPACES:
        return re.findall(r'\s*(?:"[^"]*"(?!\S)|\S+)(?:\s+$)?', line)
    pieces = line.split(separator)
    if '"' not in line or all(piece.count('"') % 2 == 0 for piece in pieces):
        return pieces
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return pieces
    rest = iter(pieces)
    return [separator.join(next(rest) for _ in range(cell.count(separator) + 1)) for cell in cells]


def join(cells: Sequence[str], separator: str) -> str:
    return ("" if separator == SPACES else separator).join(cells)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


@dataclasses.dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_row: int  # the index of the first line of samples
    headers: list[int]  # the lines that have a cell for each column
    names: list[str]
    units: list[str]  # from the header's further lines
    numbers: list[int]  # the places of the columns that hold numbers, or nothing so far
    stamps: list[int]  # and of those that hold times of day


def _is_value(cell: str) -> bool:
    return bool(NUMBER.fullmatch(core(cell)) or STAMP.fullmatch(core(cell)))


def _separator(lines: Sequence[str]) -> str:
    """The one under which the most text reads as numbers. Blanks and commas may also lie within a number."""

    def score(separator: str) -> int:
        cells = (core(cell) for line in lines for cell in split(line, separator))
        return sum(len(re.sub(r"[, ]", "", cell)) for cell in cells if _is_value(cell) and _is_plausible(cell))

    present = [mark for mark in _SEPARATORS if 2 * sum(mark in line.strip(" \r\n") for line in lines) >= len(lines)]
    return max(present, key=score, default="\t")


def _is_plausible(cell: str) -> bool:
    """A time of day followed by other cells is not one cell."""
    return not (":" in cell and re.search(r"[,;|\t ][-+]?\d+[.,;|\t ]|[;|\t]", cell.rpartition(":")[2]))


def _comma_is_decimal(path: Path, lines: Sequence[str]) -> bool:
    """Whether lines such as 12,5 are one number each, and not two."""
    rows = [core(line) for line in lines if re.match(r"\s*[-+]?\d", line)]
    if not all(re.fullmatch(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?", row) for row in rows[HEADER_REACH:] or rows):
        return False
    if any(re.search(r",0\d|^-0,|[eE]", row) or "," not in row for row in rows[:-1] if NUMBER.fullmatch(row)):
        return True
    above = [line for line in lines[:HEADER_REACH] if re.search(r"[^\W\d]", line)]
    if not above:
        raise RtfilterError(
            f"{path} has lines such as {rows[0]!r:.40}, which may be two columns or one with a decimal comma; "
            "say which with --decimal . or --decimal ,"
        )
    return "," not in above[-1]


def _decimal_mark(path: Path, columns: Sequence[Sequence[str]], given: str | None) -> str:
    found = (re.sub(r"[^.,]", "", cell) for column in columns for cell in column)
    marks = collections.Counter(both[-1] for both in found if both and both.count(both[-1]) == 1)
    decimal = given or ("," if marks[","] > marks["."] else ".")
    for column in columns if given is None else ():
        marked = [cell for cell in column if decimal in cell]
        grouped = marked and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked)
        if grouped and any(re.fullmatch(r"[-+]?\d{3}", cell) for cell in column):
            raise RtfilterError(
                f"in {path}, the mark in {marked[0]!r} seems to separate thousands; export the table without such "
                f"separators, or confirm that it is a decimal mark with --decimal {decimal}"
            )
    return decimal


def _often(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells) >= NUMBERS_SHARE * len(cells)


def _first_row(rows: dict[int, list[str]], width: int, valued: Sequence[int]) -> int:
    def holds_samples(cells: list[str]) -> bool:
        wanted = [cells[place] for place in valued if place < len(cells)]
        valid = all(_is_value(cell) or is_missing(cell) for cell in wanted)
        return valid and 2 * len(cells) > width and any(_is_value(cell) or cell.lower() == "nan" for cell in wanted)

    def is_header(cells: list[str]) -> bool:
        return len(cells) >= width > 1 and not any(map(_is_value, cells)) and not any(map(is_missing, cells[1:width]))

    lines = list(rows)
    first = next((at for at, line in enumerate(lines) if holds_samples(rows[line])), len(lines) - 1)
    for at in range(first, min(first + HEADER_REACH, len(lines) - 1)):
        if is_header(rows[lines[at]]) and rows[lines[at]] not in [rows[line] for line in lines[:first]]:
            return lines[at + 1]
    faulty = first  # rows between the header and the first sound one are samples too
    while faulty and len(rows[lines[faulty - 1]]) == width and any(map(_is_value, rows[lines[faulty - 1]])):
        faulty -= 1
    if faulty and is_header(rows[lines[faulty - 1]]):
        return lines[faulty]
    # pandas heads unnamed columns with their numbers, and its index with nothing.
    named = rows[lines[first]][rows[lines[first]][0] == "" :]
    below = rows[lines[first + 1]] if first + 1 < len(lines) else []
    if not first and named == [str(place) for place in range(len(named))] and any("." in cell for cell in below):
        return lines[first + (len(named) > 1 or rows[lines[first]][0] == "" or len(below[0]) > 8)]
    return lines[first]


def find_layout(path: Path, lines: Sequence[str], decimal: str | None) -> Layout:
    if any("\0" in line for line in lines):
        raise RtfilterError(f"{path} is not a table in UTF-8 or ASCII text; if it is UTF-16, save it as CSV UTF-8")
    content = {at: line for at, line in enumerate(lines) if line.strip(" \t\r\n;,|") and not is_comment(line)}
    with_digits = [line for line in content.values() if re.search(r"\d", line)]
    if not with_digits:
        raise RtfilterError(f"{path} holds no rows of numbers")
    separator = _separator(with_digits[-200:])
    if separator == "," and decimal != ".":
        single = decimal == "," and not any('"' in line for line in with_digits[-1:])
        separator = "\t" if single or _comma_is_decimal(path, list(content.values())) else ","
    rows = {at: [core(cell) for cell in split(line, separator)] for at, line in content.items()}
    body = [cells for cells in rows.values() if any(map(_is_value, cells))]
    if not body:
        raise RtfilterError(f"{path} holds no rows of numbers; it has lines such as {with_digits[-1].strip()!r:.60}")
    width = collections.Counter(map(len, body)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise RtfilterError(f"{path} has {width} columns; give each sample a row, and use up to {MAX_COLUMNS} columns")
    columns = [[row[at] for row in body if at < len(row) and not is_missing(row[at])] for at in range(width)]
    numbers = [at for at, column in enumerate(columns) if _often(MEASURE, column)]
    stamps = [at for at, column in enumerate(columns) if at not in numbers and _often(STAMP, column)]
    first_row = _first_row(rows, width, [at for at in numbers + stamps if any(map(_is_value, columns[at]))])
    headers, names, units = _header(lines[:first_row], separator, width)
    decimal = _decimal_mark(path, [columns[at] for at in numbers], decimal)
    return Layout(separator, decimal, first_row, headers, names, units, numbers, stamps)


def _header(lines: Sequence[str], separator: str, width: int) -> tuple[list[int], list[str], list[str]]:
    """The last lines above the samples that are as wide as they are: names, and below them perhaps units."""
    found: dict[int, list[str]] = {}
    for at in reversed(range(len(lines))):
        cells = [core(cell) for cell in split(lines[at].lstrip("#%/ "), separator)]
        if not any(cells) and not found:
            continue
        if len(found) == 2 or len(cells) < width - (not found and width > 2) or 2 * sum(map(bool, cells)) < width:
            break
        found = {at: [*cells, ""][:width], **found}
    rows = list(found.values())
    if len(rows) == 2 and not all(len(cell) <= 4 or re.search(r"^[(\[]|second|volt|:", cell) for cell in rows[1]):
        rows, found = rows[1:], dict(list(found.items())[1:])  # the upper line is a title
    names = [(rows[0][at] if rows else "") or f"column {at + 1}" for at in range(width)]
    printable = [name.encode(errors="replace").decode() for name in names]
    return list(found), printable, rows[1] if len(rows) > 1 else []
