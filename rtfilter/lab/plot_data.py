"""Plots as plain numbers, which matplotlib and the window both draw."""

import csv
import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

Colour = Literal["ink", "grey", "faint", "orange", "blue", "green", "red", "purple", "sky"]
Style = Literal["line", "dashed", "dots", "marks", "bars"]
COLUMNS = 2
FEW = 12  # whole numbers that fit along an axis
FLOOR_DB = -200.0


@dataclasses.dataclass(frozen=True, eq=False)
class Series:
    """Points, with NaN where a line breaks. A series with no label is scenery, left out of the legend.

    An animation draws the points in order, unless the series is `still`. With 2-D `x` and `y` it steps through their
    rows instead, and the last row is the result.
    """

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: Colour = "blue"
    style: Style = "line"
    still: bool = False

    def at(self, progress: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The points to show when this share of the animation has passed."""
        x, y = np.broadcast_arrays(np.asarray(self.x, float), np.asarray(self.y, float))
        if y.ndim == 2:
            row = round(progress * (len(y) - 1))
            return x[row], y[row]
        shown = len(y) if self.still else round(progress * len(y))
        return x[:shown], y[:shown]


@dataclasses.dataclass(frozen=True, eq=False)
class Image:
    """`values` is (len(y), len(x)), coloured from the first of `levels` to the second."""

    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    levels: tuple[float, float]

    def at(self, progress: float = 1.0) -> np.ndarray:
        """An animation uncovers it from the left."""
        return np.where(np.arange(len(self.x)) < progress * len(self.x), self.values, self.levels[0])


@dataclasses.dataclass(frozen=True, eq=False)
class Panel:
    """One plot. An axis with no label is not drawn."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series] = ()
    image: Image | None = None
    y_range: tuple[float, float] | None = None
    x_names: Sequence[str] = ()  # in place of the numbers 0, 1, 2...
    square: bool = False  # a unit is as long on both axes
    wide: bool = False  # has its row to itself

    @property
    def has_legend(self) -> bool:
        return sum(bool(series.label) for series in self.series) > 1

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The ranges of x and y that hold the whole animation."""
        if self.image:
            return (self.image.x[0], self.image.x[-1]), (self.image.y[0], self.image.y[-1])
        bars = any(series.style == "bars" for series in self.series)
        x_range = (-0.6, len(self.x_names) - 0.4) if self.x_names else _span((s.x for s in self.series), 0.02)
        return x_range, self.y_range or _span([*(s.y for s in self.series), np.zeros(int(bars))], 0.08)

    def x_ticks(self) -> list[tuple[int, str]]:
        """Ticks for names, and for counts so small that the usual ticks would fall between them. Otherwise none."""
        x = np.concatenate([np.ravel(series.x) for series in self.series] or [np.empty(0)])
        x = x[np.isfinite(x)]
        if self.x_names or not x.size or np.ptp(x) > FEW or (x % 1).any():
            return list(enumerate(self.x_names))
        return [(count, str(count)) for count in range(int(x.min()), int(x.max()) + 1)]

    def columns(self) -> dict[str, np.ndarray]:
        """The numbers by heading, as `write_columns` takes them."""
        if image := self.image:
            x, y = np.meshgrid(image.x, image.y)
            return {self.x_label: x.T.ravel(), self.y_label: y.T.ravel(), "Power (dB)": image.values.T.ravel()}
        curves = [(series.label, *series.at()) for series in self.series if series.label]
        if self.x_names:
            curves = [(label, np.array(self.x_names)[x.astype(int)], y) for label, x, y in curves]
        return side_by_side(self.x_label or "x", curves)


def side_by_side(x_label: str, curves: Iterable[tuple[str, np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
    """Columns for (heading, x, y) curves. Neighbours that share their x values share its column."""
    columns, last_x = {}, None
    for heading, x, y in curves:
        if last_x is None or not np.array_equal(x, last_x):
            columns[x_label if last_x is None else f"{heading}: {x_label}"] = last_x = x
        columns[heading] = y
    return columns


def write_columns(columns: Mapping[str, np.ndarray], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        # A spreadsheet would run a heading that starts like a formula.
        writer.writerow(re.sub(r"^(?=\s*[=+@-])", "'", heading) for heading in columns)
        writer.writerows(itertools.zip_longest(*(values.tolist() for values in columns.values())))


def _span(arrays: Iterable[np.ndarray], margin: float) -> tuple[float, float]:
    values = np.concatenate([np.ravel(array) for array in arrays] or [np.empty(0)])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 1.0)
    room = margin * (high - low) or 0.5
    return low - room, high + room


def places(panels: Sequence[Panel]) -> list[tuple[int, int, int]]:
    """The row, column and width of each panel in a grid of `COLUMNS`."""
    result, cell = [], 0
    for panel in panels:
        width = COLUMNS if panel.wide else 1
        cell += -cell % width
        result.append((cell // COLUMNS, cell % COLUMNS, width))
        cell += width
    return result


def decibels(power: np.ndarray | float) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))


def strokes(lines: np.ndarray) -> np.ndarray:
    """Joins the last two axes, (lines, points), into one with a break after each line."""
    broken = np.concatenate([lines, np.full((*lines.shape[:-1], 1), np.nan)], axis=-1)
    return broken.reshape(*lines.shape[:-2], -1)


def mesh(grid: np.ndarray) -> np.ndarray:
    """One coordinate of a grid (..., rows, columns) as strokes along its rows and its columns."""
    return np.concatenate([strokes(grid), strokes(np.swapaxes(grid, -1, -2))], axis=-1)


def upright(label: str, x: float, y_range: tuple[float, float], colour: Colour = "ink") -> Series:
    """A dashed vertical line."""
    return Series(label, np.array([x, x]), np.array(y_range), colour, "dashed", still=True)
