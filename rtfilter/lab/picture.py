"""Draws a demo's result with matplotlib, which needs no screen."""

import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rtfilter.lab.demo import Result
from rtfilter.lab.plot_data import COLUMNS, Colour, Panel, Series, places

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE: dict[Colour, str] = {
    "ink": "#1a1a1a",
    "grey": "#9a9a9a",
    "faint": "#e0e0e0",
    "orange": "#e69f00",
    "blue": "#0072b2",
    "green": "#009e73",
    "red": "#d55e00",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
}
WIDTH_INCHES, ROW_INCHES, DOTS_PER_INCH = 13.0, 3.5, 120
CAPTION_CHARACTERS = 165


def _draw_series(axes: Axes, series: Series) -> None:
    x, y = series.at()
    colour, label = PALETTE[series.colour], series.label or None
    if series.style == "bars":
        axes.bar_label(axes.bar(x, y, 0.7, color=colour, label=label), fmt="%.1f")
    elif series.style in ("dots", "marks"):
        axes.plot(x, y, "o", color=colour, label=label, markersize=2.5 if series.style == "dots" else 7, mew=0)
    else:
        axes.plot(x, y, "--" if series.style == "dashed" else "-", color=colour, label=label, linewidth=1.2)


def _draw_panel(axes: Axes, panel: Panel) -> None:
    x_range, y_range = panel.limits()
    if image := panel.image:
        low, high = image.levels
        extent = (*x_range, *y_range)
        picture = axes.imshow(image.values, "magma", aspect="auto", vmin=low, vmax=high, origin="lower", extent=extent)
        axes.figure.colorbar(picture, ax=axes, label="dB", pad=0.01)
    else:
        axes.grid(color="#e8e8e8")
    for series in panel.series:
        _draw_series(axes, series)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, axisbelow=True)
    if panel.square:
        axes.set_aspect("equal", "datalim")
    else:
        axes.set(xlim=x_range, ylim=y_range)
    if ticks := panel.x_ticks():
        axes.set_xticks(*zip(*ticks, strict=True))
    axes.xaxis.set_visible(bool(panel.x_label))
    axes.yaxis.set_visible(bool(panel.y_label))
    axes.set_frame_on(bool(panel.x_label))
    if panel.has_legend:  # above the plot, where it hides nothing
        spacing = {"borderaxespad": 0.0, "columnspacing": 1.0, "handlelength": 1.4, "handletextpad": 0.4}
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=len(panel.series), frameon=False, fontsize=9, **spacing
        )
    axes.set_title(panel.title, loc="left", fontsize=11, fontweight="bold", pad=22 if panel.has_legend else 6)


def write_picture(title: str, result: Result, path: Path) -> None:
    cells = places(result.panels)
    rows = cells[-1][0] + 1
    figure = Figure((WIDTH_INCHES, ROW_INCHES * rows + 1.2), DOTS_PER_INCH, layout="constrained")
    grid = figure.add_gridspec(rows, COLUMNS)
    for panel, (row, column, width) in zip(result.panels, cells, strict=True):
        _draw_panel(figure.add_subplot(grid[row, column : column + width]), panel)
    figure.suptitle(title, fontsize=15)
    figures = ";  ".join(
        f"{name}: {value}".replace(" ", "\N{NO-BREAK SPACE}") for name, value in result.figures.items()
    )
    figure.supxlabel(textwrap.fill(figures, CAPTION_CHARACTERS, break_on_hyphens=False), fontsize=10)
    figure.savefig(path, format="png")
