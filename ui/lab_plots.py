"""Draws the lab's plain plot data, at any point of its animation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtWidgets import QGridLayout, QWidget

from rtfilter.lab.plot_data import Colour, Panel, Series, places
from rtfilter.ui.plots import Plot
from rtfilter.ui.theme import theme
from rtfilter.ui.widgets import GAP

COLOURS: dict[Colour, int | str] = {
    "ink": "text",
    "grey": "muted",
    "faint": "border",
    "blue": 0,
    "orange": 1,
    "green": 2,
    "purple": 3,
    "sky": 5,
    "red": 6,
}
STYLES = {"marks": "markers", "bars": "stems"}  # where Plot's names differ
DOT_PIXELS = {"markers": 6, "dots": 1.5}  # smaller than Plot's own, since these come by the hundred
BAND_COLUMNS = 1200  # about a plot's width in pixels
LONG_LINE = 8 * BAND_COLUMNS  # a waveform of more points is drawn as its least and most in each column


class PanelPlot(Plot):
    """Shows one `Panel`. Its CSV export holds the whole result, however far the animation is."""

    def __init__(self, title: str = "", empty: str = "") -> None:
        super().__init__(title, empty=empty)
        self.panel: Panel | None = None
        self._bars: list[tuple[Series, Any]] = []
        self._legend.setWordWrap(True)  # on a line of its own, since these plots are narrow and have many curves
        self._legend.setIndent(4)
        self.header.removeWidget(self._legend)
        layout: Any = self.layout()
        layout.insertWidget(1, self._legend)
        theme().changed.connect(self._colour_bars)

    def hasHeightForWidth(self) -> bool:
        """Or a grid would give the plots whose legends wrap more room than the others."""
        return False

    def set_panel(self, panel: Panel) -> None:
        self.clear()
        self.panel, (x_range, y_range) = panel, panel.limits()
        self.set_labels(panel.title, panel.x_label, panel.y_label)
        self.item.showAxis("bottom", bool(panel.x_label))
        self.item.showAxis("left", bool(panel.y_label))
        self.item.getAxis("bottom").setTicks([ticks] if (ticks := panel.x_ticks()) else None)
        self.item.setAspectLocked(panel.square)
        self.item.setRange(xRange=x_range, yRange=y_range, padding=0)
        for series in panel.series:
            if series.style == "bars":
                self._bars.append((series, pg.BarGraphItem(x=series.x, height=series.y, width=0.7)))
                self.item.addItem(self._bars[-1][1])
        self._colour_bars()
        self._draw(panel.series, 1.0)
        self._draw_image(1.0)
        self._legend.setVisible(panel.has_legend)

    def clear(self, message: str | None = None) -> None:
        for _, item in getattr(self, "_bars", ()):  # Plot clears itself before this class is set up
            self.item.removeItem(item)
        self.panel, self._bars = None, []
        super().clear(message)

    def set_progress(self, progress: float) -> None:
        if self.panel:
            self._draw([series for series in self.panel.series if not series.still], progress)
        self._draw_image(progress)
        for series, item in self._bars:
            item.setOpts(height=np.where(series.x < len(series.at(progress)[0]), series.y, 0))

    def _draw_image(self, progress: float) -> None:
        if self.panel and (image := self.panel.image):
            self.set_image(image.at(progress), *self.panel.limits(), image.levels)

    def _draw(self, all_series: Sequence[Series], progress: float) -> None:
        for series in all_series:
            (x, y), style = series.at(progress), STYLES.get(series.style, series.style)
            if series.style == "line" and series.y.ndim == 1 and len(series.y) > LONG_LINE:
                starts = np.arange(0, len(y), len(series.y) // BAND_COLUMNS)
                x, y = x[starts], np.column_stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)])
                style = "band"
            name = series.label or f"scenery {id(series)}"
            self.set_curve(name, x, y, COLOURS[series.colour], style, legend=bool(series.label))

    def _style_curve(self, curve: Any) -> None:
        super()._style_curve(curve)
        if curve.style in DOT_PIXELS:
            curve.item.setSize(DOT_PIXELS[curve.style] + theme().line_width)

    def _colour_bars(self) -> None:
        for series, item in self._bars:
            item.setOpts(brush=theme().colour(COLOURS[series.colour]), pen=pg.mkPen(None))

    def columns(self) -> dict[str, np.ndarray]:
        return self.panel.columns() if self.panel else {}


class PanelGrid(QWidget):
    """Lays panels out as the exported picture does. `plots` are those on show."""

    def __init__(self) -> None:
        super().__init__()
        self._pool: list[PanelPlot] = []
        self.plots: list[PanelPlot] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(GAP)

    def _arrange(self, cells: Sequence[tuple[int, int, int]]) -> None:
        self._pool += [PanelPlot() for _ in range(len(cells) - len(self._pool))]
        for plot in self.plots:
            self._grid.removeWidget(plot)
        for plot in self._pool[len(cells) :]:
            plot.hide()
        self.plots = self._pool[: len(cells)]
        for plot, (row, column, width) in zip(self.plots, cells, strict=True):
            self._grid.addWidget(plot, row, column, 1, width)
            plot.show()
        for row in range(self._grid.rowCount()):
            self._grid.setRowStretch(row, int(row <= cells[-1][0]))
        for column in range(self._grid.columnCount()):
            self._grid.setColumnStretch(column, 1)

    def set_panels(self, panels: Sequence[Panel]) -> None:
        self._arrange(places(panels))
        for plot, panel in zip(self.plots, panels, strict=True):
            plot.set_panel(panel)

    def set_message(self, message: str) -> None:
        """Says why there is nothing to see."""
        self.set_panels([Panel("", "", "", wide=True)])
        self.plots[0].clear(message)

    def set_progress(self, progress: float) -> None:
        for plot in self.plots:
            plot.set_progress(progress)
