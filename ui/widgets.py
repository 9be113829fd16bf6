"""Small building blocks that all views share. Any text given to them is shown as it is, never as markup."""

import html
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QVBoxLayout,
    QWidget,
)

GAP = 8  # pixels between neighbours
SIDE_WIDTH = 280  # of a column of controls

_Widget = TypeVar("_Widget", bound=QWidget)
_Box = TypeVar("_Box", bound=QBoxLayout)
# A tuple is (part, stretch), a number is a gap in pixels, and None is empty space that stretches.
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | int | None


def styled(widget: _Widget, role: str) -> _Widget:
    """Gives a widget one of the theme's roles."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        if style := widget.style():
            style.polish(widget)
        widget.update()
    return widget


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so make it markup that says the text."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    return styled(widget, role)


def button(text: str, clicked: Callable[[], object] | None = None, role: str = "", tip: str = "") -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"))
    widget.setToolTip(tooltip(tip))
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if clicked:
        widget.clicked.connect(lambda: clicked())
    return styled(widget, role)


def reserve(widget: QPushButton, longest: str) -> None:
    """Fixes a button's width, so that a change of caption moves nothing."""
    widget.setFixedWidth(widget.fontMetrics().horizontalAdvance(longest) + 4 * GAP)


class _ElidingCombo(QComboBox):
    def paintEvent(self, event: QPaintEvent | None) -> None:
        option, room = QStyleOptionComboBox(), self.width() - 4 * GAP
        self.initStyleOption(option)
        option.currentText = self.fontMetrics().elidedText(option.currentText, Qt.TextElideMode.ElideRight, room)
        with QStylePainter(self) as painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


def combo(name: str) -> QComboBox:
    """A drop-down list that long entries do not widen. `name` is for screen readers."""
    widget = _ElidingCombo()
    widget.setAccessibleName(name)
    widget.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    widget.setMinimumContentsLength(6)
    widget.setMaxVisibleItems(24)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or after a click it would swallow the view's keys
    return widget


def fill(box: QComboBox, options: Mapping[Any, str], current: Any) -> None:
    """Lists values by their captions. `currentData` gives the value."""
    box.clear()
    for value, caption in options.items():
        box.addItem(caption, value)
    box.setCurrentIndex(max(box.findData(current), 0))
    if popup := box.view():
        popup.setMinimumWidth(min(popup.sizeHintForColumn(0) + 3 * GAP, 2 * SIDE_WIDTH))


def fields(**widgets: QWidget) -> QFormLayout:
    """Each widget beside its keyword."""
    form = QFormLayout()
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    form.setVerticalSpacing(6)
    for caption, widget in widgets.items():
        widget.setAccessibleName(widget.accessibleName() or caption)
        text = label(caption, "muted")
        text.setMinimumHeight(widget.sizeHint().height())
        form.addRow(text, widget)
    return form


def _fill(box: _Box, parts: tuple[Part, ...], margin: int, spacing: int) -> _Box:
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(spacing)
    for entry in parts:
        part, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if part is None:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(part)
        elif isinstance(part, QWidget):
            box.addWidget(part, stretch)
        else:
            box.addLayout(part, stretch)
    return box


def row(*parts: Part, margin: int = 0, spacing: int = GAP) -> QHBoxLayout:
    return _fill(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = GAP) -> QVBoxLayout:
    return _fill(QVBoxLayout(), parts, margin, spacing)


def panel(layout: QLayout, role: str = "") -> QFrame:
    frame = QFrame()
    frame.setLayout(layout)
    return styled(frame, role)


def card(*parts: Part) -> QFrame:
    return panel(column(*parts, margin=12), "card")


def scrolling(layout: QLayout) -> QScrollArea:
    """Scrolls up and down when the window is too low for the content."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(panel(layout))
    return area


def side_column(content: QWidget) -> QScrollArea:
    area = scrolling(column(content))
    area.setFixedWidth(SIDE_WIDTH)
    return area


def workspace(bar: QLayout, left: QWidget, middle: QLayout, right: QWidget, footer: QLayout) -> QVBoxLayout:
    """The frame of a view: controls above, columns either side, and a line below that keeps its height."""
    foot = panel(footer)
    foot.setFixedHeight(foot.fontMetrics().height() + GAP)
    layout = column(panel(column(bar, margin=GAP), "card"), GAP, (row(left, (middle, 1), right), 1), foot, spacing=0)
    layout.setContentsMargins(10, GAP, 10, 0)
    return layout


class Readout(QLabel):
    """One line that takes the room it is given, whatever it says, so that changing text never shifts the layout."""

    def __init__(self, role: str = "muted", right: bool = False, longest: str = "") -> None:
        """With `longest`, it has the width of that text."""
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        if longest:
            self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            self.setFixedWidth(self.fontMetrics().horizontalAdvance(longest) + GAP)
        side = Qt.AlignmentFlag.AlignRight if right else Qt.AlignmentFlag.AlignLeft
        self.setAlignment(side | Qt.AlignmentFlag.AlignVCenter)
        styled(self, role)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), int(self.alignment()), text)


class Choice(QWidget):
    """A row of buttons of which one is down. `options` maps each value to its caption."""

    chosen = pyqtSignal(object)  # by the user, not by `choose`

    def __init__(self, options: Mapping[Any, str], role: str = "chip") -> None:
        super().__init__()
        self.buttons = {value: button(caption, role=role) for value, caption in options.items()}
        self._values = list(options)
        self._group = QButtonGroup(self)
        for index, each in enumerate(self.buttons.values()):
            each.setCheckable(True)
            self._group.addButton(each, index)
        self._group.idClicked.connect(lambda index: self.chosen.emit(self._values[index]))
        self.setLayout(row(*self.buttons.values(), spacing=4))
        self.choose(self._values[0])

    @property
    def value(self) -> Any:
        return self._values[self._group.checkedId()]

    def choose(self, value: Any) -> None:
        self.buttons[value].setChecked(True)


class Banner(QFrame):
    """A message that stays in place until it is dismissed or cleared, with an optional button for the way out."""

    def __init__(self) -> None:
        super().__init__()
        self._label = label(wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)  # long paths do not wrap
        self._action: Callable[[], object] | None = None
        self.action_button = button("", self._act)
        dismiss = button("✕", self.clear, "flat", "Dismiss")
        dismiss.setAccessibleName("Dismiss")
        layout = row((self._label, 1), self.action_button, dismiss)
        layout.setContentsMargins(10, 4, 4, 4)
        self.setLayout(layout)
        self.hide()

    @property
    def text(self) -> str:
        """Empty while nothing is shown."""
        return self._label.text()

    def show_error(self, text: str, caption: str = "", action: Callable[[], object] | None = None) -> None:
        self._show("error", text, caption, action)

    def show_note(self, text: str, caption: str = "", action: Callable[[], object] | None = None) -> None:
        self._show("note", text, caption, action)

    def _show(self, role: str, text: str, caption: str, action: Callable[[], object] | None) -> None:
        first_word = text.partition(" ")[0]
        self._label.setText(text[:1].upper() + text[1:] if first_word.isalpha() else text)  # names keep their case
        self._action = action
        self.action_button.setText(caption.replace("&", "&&"))
        self.action_button.setVisible(action is not None)
        styled(self, role).show()

    def _act(self) -> None:
        action = self._action
        self.clear()
        if action:
            action()

    def clear(self) -> None:
        self._label.clear()
        self._action = None
        self.hide()
