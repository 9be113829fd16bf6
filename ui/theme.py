"""The look: light or dark after the system, a projector mode, and colours that colour-blind users can tell apart.

Widgets ask for a style through their `role` property (see `widgets.styled`): card, title, heading, muted, primary,
danger, chip, segment, flat.
"""

import dataclasses
import functools
from pathlib import Path

from PyQt6.QtCore import QObject, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QIcon, QPalette
from PyQt6.QtWidgets import QApplication

PICTURES = Path(__file__).parent
SCHEMES = ("system", "light", "dark")
SIGNALS = ("output", "input", "reference", "removed")  # these have the first series colours, in every view
SHADE = 0.25
PROJECTOR_LINE_WIDTH, PROJECTOR_TEXT_SCALE = 3.0, 1.25


@dataclasses.dataclass(frozen=True)
class Colours:
    window: str
    card: str
    field: str
    border: str
    text: str
    muted: str
    accent: str
    on_accent: str
    tint: str  # behind what is selected
    danger: str
    danger_tint: str
    series: tuple[str, ...]  # Okabe and Ito's hues, with the lightness set for the background


LIGHT = Colours(
    window="#f1f3f6",
    card="#ffffff",
    field="#f8f9fb",
    border="#d4d9e1",
    text="#1b2129",
    muted="#5b6573",
    accent="#0068a6",
    on_accent="#ffffff",
    tint="#dcecf7",
    danger="#b83a12",
    danger_tint="#fbe6dd",
    series=("#0060a8", "#cf8400", "#009470", "#c76fa3", "#3b3b3b", "#3d9bd6", "#a83c00", "#8a8a8a"),
)
DARK = Colours(
    window="#14171c",
    card="#1d2128",
    field="#272c35",
    border="#373e4a",
    text="#e7eaef",
    muted="#9ba5b4",
    accent="#56b4e9",
    on_accent="#0b1620",
    tint="#1f3647",
    danger="#ff8a65",
    danger_tint="#40261f",
    series=("#62bdf2", "#e69f00", "#12a880", "#d98cb8", "#f0e442", "#4f7fe0", "#e05a1a", "#c8c8c8"),
)

_STYLE = """
QWidget {{ font-size: {points}pt; }}
QToolTip {{ background: {card}; color: {text}; border: 1px solid {border}; padding: 5px; }}
*[role="card"] {{ background: {card}; border: 1px solid {border}; border-radius: 8px; }}
*[role="error"] {{ background: {danger_tint}; border: 1px solid {danger}; border-radius: 6px; }}
*[role="note"] {{ background: {tint}; border: 1px solid {tint}; border-radius: 6px; }}
QLabel[role="title"] {{ font-size: {title_points}pt; font-weight: 600; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="muted"] {{ color: {muted}; }}
QPushButton, QToolButton {{
    background: {field}; color: {text}; border: 1px solid {border}; border-radius: 6px; padding: 5px 12px; }}
QPushButton:hover, QToolButton:hover {{ border-color: {muted}; }}
QPushButton:pressed, QPushButton:checked, QToolButton:pressed {{ background: {tint}; border-color: {accent}; }}
QPushButton[role="segment"] {{ padding: 5px 4px; }}
QPushButton[role="primary"], QPushButton[role="chip"]:checked {{
    background: {accent}; color: {on_accent}; border-color: {accent}; }}
QPushButton[role="danger"] {{ background: {danger}; color: {on_accent}; border-color: {danger}; }}
QPushButton[role="flat"], QToolButton[role="flat"] {{
    background: transparent; border-color: transparent; color: {muted}; padding: 3px 8px; }}
QPushButton[role="flat"]:hover, QToolButton[role="flat"]:hover {{ color: {text}; background: {field}; }}
QPushButton[role="flat"]:checked {{ color: {text}; background: {tint}; }}
QPushButton:focus, QToolButton:focus, QPushButton[role]:focus, QPushButton[role]:checked:focus,
QToolButton[role]:focus {{ border-color: {text}; outline: none; }}
QPushButton:disabled, QPushButton[role]:disabled, QToolButton:disabled {{
    background: transparent; color: {faint}; border-color: {border}; }}
QPushButton[role="flat"]:disabled, QToolButton[role="flat"]:disabled {{ border-color: transparent; }}
QToolButton::menu-indicator, QPushButton::menu-indicator {{ image: none; width: 0; }}
QComboBox, QAbstractSpinBox, QLineEdit {{
    background: {field}; color: {text}; border: 1px solid {border}; border-radius: 6px; padding: 4px 7px; }}
QComboBox {{ combobox-popup: 0; }}
QComboBox:focus, QAbstractSpinBox:focus, QLineEdit:focus, QListWidget:focus {{ border-color: {accent}; }}
QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{ color: {faint}; background: transparent; }}
QComboBox::drop-down {{ border: none; width: 22px; }}
QComboBox::down-arrow {{ image: url("{pictures}/chevron.svg"); width: 12px; height: 12px; }}
QComboBox QAbstractItemView {{ background: {card}; border: 1px solid {border}; }}
QListWidget {{ background: {card}; border: 1px solid {border}; border-radius: 6px; padding: 3px; outline: none; }}
QListWidget::item {{ padding: 4px; border-radius: 4px; }}
QListWidget::item:selected {{ background: {tint}; color: {text}; }}
QTreeWidget {{ border: 1px solid {border}; border-radius: 6px; }}
QTreeWidget::item {{ padding: 4px; }}
QTreeWidget::item:selected {{ background: {tint}; color: {text}; }}
QHeaderView::section {{ background: {field}; color: {muted}; border: none; padding: 5px 7px; }}
QCheckBox {{ spacing: 8px; outline: none; }}
QCheckBox::indicator {{ width: 15px; height: 15px; border: 1px solid {muted}; border-radius: 4px; }}
QCheckBox::indicator:checked {{ background: #0072b2; border-color: #0072b2; image: url("{pictures}/tick.svg"); }}
QCheckBox::indicator:disabled {{ border-color: {border}; }}
QCheckBox:focus {{ color: {accent}; }}
QSlider:horizontal {{ min-height: 20px; }}
QSlider::groove:horizontal {{ height: 4px; background: {border}; border-radius: 2px; }}
QSlider::sub-page:horizontal {{ background: {accent}; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 16px; margin: -6px 0; border-radius: 8px; background: {accent}; }}
QSlider::handle:horizontal:focus {{ background: {text}; }}
QSlider::handle:horizontal:disabled, QSlider::sub-page:horizontal:disabled {{ background: {faint}; }}
QProgressBar {{ background: {border}; border: none; border-radius: 3px; min-height: 6px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
QTabWidget::pane {{ border: none; }}
QTabBar {{ outline: none; qproperty-drawBase: 0; }}
QTabBar::tab {{ color: {muted}; padding: 7px 16px; border-bottom: 2px solid transparent; font-weight: 600; }}
QTabBar::tab:hover {{ color: {text}; }}
QTabBar::tab:selected {{ color: {text}; border-color: {accent}; }}
QTabBar::tab:selected:focus {{ color: {accent}; }}
QScrollArea, QScrollArea > QWidget > QWidget {{ background: transparent; border: none; }}
QScrollBar:vertical {{ background: transparent; width: 12px; margin-left: 5px; }}
QScrollBar::handle:vertical {{ background: {border}; border-radius: 3px; min-height: 30px; }}
QScrollBar::add-line:vertical, QScrollBar::sub-line:vertical {{ height: 0; }}
QScrollBar::add-page:vertical, QScrollBar::sub-page:vertical {{ background: transparent; }}
QMenu {{ background: {card}; border: 1px solid {border}; padding: 4px; }}
QMenu::item {{ padding: 5px 18px; border-radius: 4px; }}
QMenu::item:selected {{ background: {tint}; color: {text}; }}
"""


class Theme(QObject):
    """Styles the whole application. Whatever paints itself redraws on `changed`."""

    changed = pyqtSignal()

    def __init__(self, application: QApplication) -> None:
        super().__init__(application)
        self._application = application
        self._started_dark = application.palette().window().color().lightnessF() < 0.5
        self._points = max(application.font().pointSizeF(), 9.0)
        self.scheme, self.projector = "system", False
        application.setStyle("Fusion")
        if hints := application.styleHints():
            hints.colorSchemeChanged.connect(self.follow_system)
            self.follow_system(hints.colorScheme())

    def follow_system(self, scheme: Qt.ColorScheme) -> None:
        unknown = scheme == Qt.ColorScheme.Unknown  # as on X11 desktops that only set a palette
        self._system_dark = self._started_dark if unknown else scheme == Qt.ColorScheme.Dark
        self._apply()

    def set(self, scheme: str, projector: bool = False) -> None:
        if (scheme, projector) != (self.scheme, self.projector):
            self.scheme, self.projector = scheme, projector
            self._apply()

    @property
    def dark(self) -> bool:
        return self._system_dark if self.scheme == "system" else self.scheme == "dark"

    @property
    def colours(self) -> Colours:
        return DARK if self.dark else LIGHT

    @property
    def line_width(self) -> float:
        """In the screen's own pixels, which is how Qt counts the pens of plots."""
        return (PROJECTOR_LINE_WIDTH if self.projector else 1.0) * self._application.devicePixelRatio()

    @property
    def plot_points(self) -> float:
        """The size of text inside plots."""
        return self._points * (PROJECTOR_TEXT_SCALE if self.projector else 0.95)

    def colour(self, which: int | str) -> QColor:
        """A series by number, one of SIGNALS, or a field of `Colours` such as "text" or "muted"."""
        which = SIGNALS.index(which) if isinstance(which, str) and which in SIGNALS else which
        series = self.colours.series
        return QColor(series[which % len(series)] if isinstance(which, int) else getattr(self.colours, which))

    def shade(self, which: int | str) -> QColor:
        """A pale but opaque version of a colour, since blending is slow."""
        pairs = zip(self.colour(which).getRgb(), self.colour("card").getRgb(), strict=True)
        return QColor(*(round(SHADE * (own or 0) + (1 - SHADE) * (card or 0)) for own, card in pairs))

    def _apply(self) -> None:
        role, colours = QPalette.ColorRole, self.colours
        faint = "#69727f" if self.dark else "#9aa2ae"
        palette = QPalette(QColor(colours.field), QColor(colours.window))
        for colour, roles in {
            colours.text: (role.WindowText, role.Text, role.ButtonText),
            colours.card: (role.Base,),
            colours.field: (role.AlternateBase,),
            colours.muted: (role.PlaceholderText,),
            colours.accent: (role.Highlight, role.Accent, role.Link),
            colours.on_accent: (role.HighlightedText,),
        }.items():
            for each in roles:
                palette.setColor(each, QColor(colour))
        for each in role.WindowText, role.Text, role.ButtonText:
            palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(faint))
        self._application.setPalette(palette)
        sizes = {"points": self._points, "title_points": self._points * 1.5}
        self._application.setStyleSheet(
            _STYLE.format(**vars(colours), **sizes, faint=faint, pictures=PICTURES.as_posix())
        )
        self.changed.emit()


@functools.cache
def theme() -> Theme:
    """The one theme, applied on first use. The QApplication must exist."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return Theme(application)


def icon(name: str = "icon") -> QIcon:
    return QIcon(str(PICTURES / f"{name}.svg"))
