"""A themed plot with a legend, a read-out under the cursor, a message when empty, and PNG and CSV export."""

import dataclasses
import html
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt
from PyQt6.QtGui import QFont
from PyQt6.QtWidgets import QFrame, QMenu, QSizePolicy, QStackedWidget

from rtfilter.atomic import whole_file
from rtfilter.lab.plot_data import FLOOR_DB, side_by_side, write_columns
from rtfilter.ui.dialogs import ask_target
from rtfilter.ui.tasks import describe
from rtfilter.ui.theme import theme
from rtfilter.ui.widgets import Banner, Readout, button, column, label, row, styled

Span = tuple[float, float]
GRID_OPACITY = 40  # of 255
FEWEST_TICKS = 4  # before rounding the step, which leaves at least two
_LINE_STYLES = {"line": Qt.PenStyle.SolidLine, "dashed": Qt.PenStyle.DashLine}


@dataclasses.dataclass
class _Curve:
    item: Any
    colour: int | str
    style: str
    legend: bool
    x: np.ndarray
    y: np.ndarray


class _Axis(pg.AxisItem):
    """Round ticks: 1, 2, 5 on a logarithmic axis, with k for thousands, and minutes on a clock axis."""

    logarithmic = clock = False

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        if self.logarithmic and 0.5 < high - low < 40:
            digits = (1, 2, 5) if size / (high - low) > (120 if self.orientation == "bottom" else 60) else (1,)
            ticks = [power + math.log10(d) for power in range(math.floor(low), math.ceil(high) + 1) for d in digits]
            return [(1, [tick for tick in ticks if low <= tick <= high])]
        return super().tickValues(low, high, size)

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        pixels = (8 if self.orientation == "bottom" else 2.8) * theme().plot_points
        least = abs(high - low) * pixels / max(size, pixels * FEWEST_TICKS)
        if not 0 < least < math.inf:
            return []
        if self.clock and least > 10:
            return [(next((s for s in (15, 30, 60, 120, 300, 600, 900, 1800, 3600) if s >= least), 7200), 0)]
        decade = 10.0 ** math.floor(math.log10(least))
        return [(next(decade * digit for digit in (1, 2, 5, 10) if decade * digit >= least), 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if self.clock:
            return [clock_text(value, max(0, -math.floor(math.log10(spacing)))) for value in values]
        if self.logarithmic:
            return [f"{10 ** (v - 3):.3g}k" if 3 <= v < 6 else f"{10 ** min(v, 300):.3g}" for v in values]
        return [f"{round(value / spacing) * spacing:.6g}" for value in values]


def clock_text(seconds: float, decimals: int = 0) -> str:
    minutes, rest = divmod(round(max(seconds, 0), decimals), 60)
    return f"{minutes:.0f}:{rest:0{decimals + 3 if decimals else 2}.{decimals}f}"


def _with_unit(value: float, axis_label: str) -> str:
    unit = re.search(r"\((.+)\)$", axis_label)
    number = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return f"{number} {unit[1]}" if unit else number


class Plot(QFrame):
    """Axis labels carry their unit in brackets: "Frequency (Hz)". All positions are in the data's own units.

    Axes follow the data until `set_range` fixes them. For anything else, `item` is pyqtgraph's PlotItem.
    """

    def __init__(
        self,
        title: str = "",
        x_label: str = "",
        y_label: str = "",
        *,
        log_x: bool = False,
        log_y: bool = False,
        clock: bool = False,
        empty: str = "Nothing to show yet.",
    ) -> None:
        super().__init__()
        self._curves: dict[str, _Curve] = {}
        self._image: Any = None
        self._axes = {"bottom": _Axis("bottom"), "left": _Axis("left")}
        self._axes["bottom"].clock = clock
        self.view = pg.PlotWidget(axisItems=self._axes, enableMenu=False)
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.view.setMinimumSize(140, 70)
        self.item = self.view.getPlotItem()
        self.item.hideButtons()
        self.item.setMouseEnabled(False, False)
        self.item.layout.setContentsMargins(0, 8, 10, 0)
        self.view.scene().sigMouseMoved.connect(self._read_out)
        self._title = label(role="heading")
        self._legend = label()
        self._legend.setTextFormat(Qt.TextFormat.RichText)
        self._legend.setMinimumWidth(1)
        self.readout, self.message, self.banner = Readout(right=True), label(role="muted", wrap=True), Banner()
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.export_button = button("Export", role="flat", tip="Save this plot as a picture, or its numbers")
        self.export_menu = QMenu(self)
        self.export_menu.addAction("Picture (PNG)…", lambda: self._ask_export(".png", self.export_png))
        self.export_menu.addAction("Numbers (CSV)…", lambda: self._ask_export(".csv", self.export_csv))
        self.export_button.setMenu(self.export_menu)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.message)
        self._pages.addWidget(self.view)
        self.header = row(self._title, self._legend, (self.readout, 1), self.export_button, spacing=12)
        self.header.setContentsMargins(4, 0, 0, 0)
        self.setLayout(column(self.header, self.banner, (self._pages, 1), margin=8, spacing=0))
        styled(self, "card")
        self.set_labels(title, x_label, y_label, log_x=log_x, log_y=log_y)
        self.clear(empty)
        theme().changed.connect(self._restyle)

    def set_labels(self, title: str, x_label: str, y_label: str, *, log_x: bool = False, log_y: bool = False) -> None:
        """Set the scales before any curve."""
        self.x_label, self.y_label = x_label, y_label
        self._axes["bottom"].logarithmic, self._axes["left"].logarithmic = log_x, log_y
        self.set_title(title)
        self._restyle()

    def set_title(self, title: str) -> None:
        self.title = title
        self._title.setText(title)
        self.setAccessibleName(title)

    def set_curve(
        self, name: str, x: ArrayLike, y: ArrayLike, colour: int | str = 0, style: str = "line", legend: bool = True
    ) -> None:
        """Adds a curve or replaces its data. NaN breaks a line. `colour` is as for `Theme.colour`.

        `style` is line, dashed, area (levels in dB, shaded below), dots, markers (large dots), stems, or band
        (for which y is (points, 2): least and most).
        """
        x, y, curve = np.asarray(x, float), np.asarray(y, float), self._curves.get(name)
        if curve is None or (curve.colour, curve.style) != (colour, style):
            self.remove_curve(name)
            item = pg.PlotCurveItem() if style not in ("dots", "markers") else pg.ScatterPlotItem()
            self._curves[name] = curve = _Curve(item, colour, style, legend, x, y)
            self.item.addItem(item)
            self._style_curve(curve)
            self._show_legend()
            self._show_page(self.view)
        curve.x, curve.y = x, y
        if style == "stems":
            y = np.column_stack([np.zeros_like(y), y])
        if y.ndim == 2:
            x, y = np.repeat(x, 2), y.ravel()
        x, y = self._placed("bottom", x), self._placed("left", y)
        finite = np.isfinite(x) & np.isfinite(y)
        if isinstance(curve.item, pg.ScatterPlotItem):
            curve.item.setData(x[finite], y[finite])
            return self._style_curve(curve)
        connect = "pairs" if style == "stems" else "all" if finite.all() else "finite"
        curve.item.setData(x, y, connect=connect, skipFiniteCheck=connect == "all", antialias=style != "band")

    def remove_curve(self, name: str) -> None:
        if curve := self._curves.pop(name, None):
            self.item.removeItem(curve.item)
            self._show_legend()

    def keep_only(self, names: Iterable[str]) -> None:
        for name in self._curves.keys() - set(names):
            self.remove_curve(name)

    def set_image(self, values: np.ndarray, x: Span, y: Span, levels: Span, name: str = "Value") -> None:
        """Shows (rows, columns) behind the curves, row 0 at the bottom, evenly spaced on the axes' scales."""
        if self._image is None:
            self._image = pg.ImageItem(axisOrder="row-major")
            self._image.setColorMap(pg.colormap.get("inferno"))  # rises steadily in lightness, so it needs no hue
            self._image.setZValue(-100)
            self.item.addItem(self._image)
            self._show_page(self.view)
        self._image_name = name
        self._image.setImage(values, levels=levels)
        (left, right), (bottom, top) = self._placed("bottom", x), self._placed("left", y)
        self._image_area = QRectF(left, bottom, right - left, top - bottom)
        self._image.setRect(self._image_area)

    def set_range(self, x: Span | None = None, y: Span | None = None) -> None:
        """Fixes the axes that are given. The others follow the data."""
        box = self.item.getViewBox()
        for index, (side, span) in enumerate({"bottom": x, "left": y}.items()):
            if span is None:
                box.enableAutoRange(index)
            elif (placed := list(self._placed(side, span))) != box.viewRange()[index] or box.autoRangeEnabled()[index]:
                box.setRange(**{"xy"[index] + "Range": placed}, padding=0)

    def clear(self, message: str | None = None) -> None:
        """Removes the curves and the image, and says why there is nothing to see."""
        self.keep_only([])
        if self._image is not None:
            self.item.removeItem(self._image)
            self._image = None
        if message is not None:
            self.message.setText(message)
        self._show_page(self.message)

    def _show_page(self, page: Any) -> None:
        self._pages.setCurrentWidget(page)
        self.export_button.setEnabled(page is self.view)

    def _placed(self, side: str, values: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self._axes[side].logarithmic else np.asarray(values, float)

    def _unplaced(self, side: str, places: Any) -> Any:
        return 10.0**places if self._axes[side].logarithmic else places

    def _restyle(self) -> None:
        look, font = theme(), QFont(self.font())
        font.setPointSizeF(look.plot_points)
        self.view.setBackground(look.colour("card"))
        for axis, text in zip(self._axes.values(), (self.x_label, self.y_label), strict=True):
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickFont=font, maxTickLevel=0, tickTextOffset=5, hideOverlappingLabels=False)
            axis.setPen(look.colour("border"))
            axis.setTickPen(look.colour("muted"))
            axis.setTextPen(look.colour("muted"))
            axis.setLabel(html.escape(text), **{"color": look.colours.muted, "font-size": f"{look.plot_points}pt"})
            axis.setGrid(GRID_OPACITY)
        self._axes["left"].setWidth(round(look.plot_points * (7.4 if self.y_label else 5.4)))
        for curve in self._curves.values():
            self._style_curve(curve)
        self._show_legend()

    def _style_curve(self, curve: _Curve) -> None:
        colour, width = theme().colour(curve.colour), theme().line_width
        if isinstance(curve.item, pg.ScatterPlotItem):
            curve.item.setPen(None)
            curve.item.setBrush(colour)
            curve.item.setSize((10 if curve.style == "markers" else 3) + width / self.devicePixelRatioF())
        else:
            curve.item.setPen(pg.mkPen(colour, width=width, style=_LINE_STYLES.get(curve.style, Qt.PenStyle.SolidLine)))
            if curve.style == "area":
                curve.item.setBrush(theme().shade(curve.colour))
                curve.item.setFillLevel(FLOOR_DB)
            # Qt strokes a thick path with many turns very slowly, and separate segments quickly.
            curve.item.setSegmentedLineMode("on" if width > 1 and curve.style != "dashed" else "off")

    def _show_legend(self) -> None:
        marks = {"dashed": "╍╍", "dots": "•", "markers": "●"}
        self._legend.setText(
            " &nbsp; ".join(
                f'<b style="color:{theme().colour(curve.colour).name()}">{marks.get(curve.style, "━━")}</b>'
                f"&nbsp;{html.escape(name)}"
                for name, curve in self._curves.items()
                if curve.legend
            )
        )

    def _read_out(self, position: QPointF) -> None:
        box = self.item.getViewBox()
        if not box.sceneBoundingRect().contains(position):
            return self.readout.clear()
        point = box.mapSceneToView(position)
        x, y = self._unplaced("bottom", point.x()), self._unplaced("left", point.y())
        across = clock_text(x, 2) if self._axes["bottom"].clock else _with_unit(x, self.x_label)
        self.readout.setText(f"{across},  {_with_unit(y, self.y_label)}")

    def hasHeightForWidth(self) -> bool:
        return False  # or the wrapped message would claim height from the neighbours

    def leaveEvent(self, event: QEvent | None) -> None:
        self.readout.clear()

    def columns(self) -> dict[str, np.ndarray]:
        """The numbers on show, by heading. Curves that share their x values share its column."""
        x_label, y_label, curves = self.x_label or "x", self.y_label or "y", []
        if self._image is not None:
            area, (rows, columns) = self._image_area, self._image.image.shape
            x = self._unplaced("bottom", area.left() + area.width() * (np.arange(columns) + 0.5) / columns)
            y = self._unplaced("left", area.top() + area.height() * (np.arange(rows) + 0.5) / rows)
            x = np.repeat(x, rows)
            curves += [(y_label, x, np.tile(y, columns)), (self._image_name, x, self._image.image.T.ravel())]
        for name, curve in self._curves.items():
            parts = {"least": curve.y[:, 0], "most": curve.y[:, 1]} if curve.y.ndim == 2 else {y_label: curve.y}
            curves += [(f"{name}: {part}", curve.x, values) for part, values in parts.items()]
        return side_by_side(x_label, curves)

    def export_csv(self, path: Path, overwrite: bool = False) -> None:
        with whole_file(path, overwrite) as partial:
            write_columns(self.columns(), partial)

    def export_png(self, path: Path, overwrite: bool = False) -> None:
        self.readout.clear()
        self.export_button.hide()
        picture = self.grab()
        self.export_button.show()
        with whole_file(path, overwrite) as partial:
            if not picture.save(str(partial), "PNG"):
                raise OSError(f"cannot write {path}; choose another folder")

    def _ask_export(self, suffix: str, export: Callable[[Path, bool], None]) -> None:
        self.banner.clear()
        name = "-".join(re.findall(r"\w+", self.title.lower())) or "plot"
        if path := ask_target(self, "Export the plot", Path(name + suffix)):
            try:
                export(path, True)
            except (OSError, ValueError) as error:
                self.banner.show_error(describe(error))
