"""Widgets generated from parameter declarations."""

import math
from typing import Any

from PyQt6.QtCore import QLocale, QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtGui import QValidator, QWheelEvent
from PyQt6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QGridLayout, QLineEdit, QSlider, QWidget

from rtfilter import Declared, Parameter
from rtfilter.errors import RtfilterError
from rtfilter.ui.widgets import Banner, column, combo, label, panel, tooltip

SLIDER_STEPS = 200
SLIDER_DIGITS = 3  # significant digits of a value that was set by dragging
DECADES_ABOVE_ZERO = 5  # that a logarithmic slider spans if its range starts at zero
_FIELD_WIDTH = 124


class NumberField(QDoubleSpinBox):
    """Holds any magnitude, takes forms such as 1e-6, and shows its unit inside."""

    def __init__(self, declared: Parameter) -> None:
        super().__init__()
        self._whole = declared.kind is int
        self.setLocale(QLocale.c())
        self.setDecimals(0 if self._whole else 40)
        self.setRange(declared.low, declared.high)
        self.setSuffix(f" {declared.unit}" if declared.unit else "")
        self.setKeyboardTracking(False)
        self.setButtonSymbols(self.ButtonSymbols.NoButtons)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCorrectionMode(self.CorrectionMode.CorrectToPreviousValue)

    def textFromValue(self, value: float) -> str:
        return f"{value:.12g}"

    def valueFromText(self, text: str | None) -> float:
        try:
            return float((text or "").removesuffix(self.suffix()))
        except ValueError:
            return math.nan

    def validate(self, text: str | None, position: int) -> tuple[QValidator.State, str, int]:
        fits = self.minimum() <= self.valueFromText(text) <= self.maximum()
        return QValidator.State.Acceptable if fits else QValidator.State.Intermediate, text or "", position

    def stepBy(self, steps: int) -> None:
        """By one, or by the second significant digit."""
        scale = abs(self.value()) or min(self.maximum() - self.minimum(), 1.0) or 1.0
        step = 1 if self._whole else 10.0 ** (math.floor(math.log10(scale)) - 1)
        self.setValue(float(self.textFromValue(self.value() + steps * step)))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        elif event:
            event.ignore()  # the user is scrolling the form


class _Slider(QSlider):
    """A position for each value of a declared range."""

    def __init__(self, declared: Parameter) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._declared = declared
        self._floor = declared.low if declared.low > 0 else declared.high / 10**DECADES_ABOVE_ZERO
        self.setRange(0, SLIDER_STEPS)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the field beside it takes the keys

    def number(self) -> float:
        low, high, share = self._declared.low, self._declared.high, self.value() / SLIDER_STEPS
        logarithmic = self._declared.logarithmic and share > 0
        number = self._floor * (high / self._floor) ** share if logarithmic else low + share * (high - low)
        # A narrow range far from zero, such as a forgetting factor's, needs more digits.
        digits = SLIDER_DIGITS + max(0, math.floor(math.log10(max(abs(high), abs(low)) / (high - low))))
        return min(max(float(f"{number:.{digits}g}"), low), high)

    def show_number(self, number: float) -> None:
        low, high = self._declared.low, self._declared.high
        if self._declared.logarithmic:
            share = math.log(max(number / self._floor, 1)) / math.log(high / self._floor)
        else:
            share = (number - low) / (high - low)
        with QSignalBlocker(self):
            self.setValue(round(share * SLIDER_STEPS))

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            event.ignore()


class ParameterForm(QWidget):
    """Edits any `Declared`, such as a stage. `value` is always valid; what is refused is explained in place.

    `fields` maps each parameter's name to its widget. Live numbers also get a slider.
    """

    changed = pyqtSignal(object)  # the new value, after an edit by the user

    def __init__(self, value: Declared | None = None) -> None:
        super().__init__()
        self.value: Any = None
        self.fields: dict[str, QWidget] = {}
        self.sliders: dict[str, _Slider] = {}
        self.banner = Banner()
        self._body = panel(column())
        self._layout = column(self.banner, self._body, None)
        self.setLayout(self._layout)
        self.set_value(value)

    def set_value(self, value: Declared | None) -> None:
        """Shows a value, of any class, without emitting `changed`."""
        rebuild, self.value = type(value) is not type(self.value), value
        if rebuild:
            self.banner.clear()
            self._build()
        for name, field in self.fields.items():
            with QSignalBlocker(field):
                _show(field, getattr(value, name))
        for name, slider in self.sliders.items():
            if not slider.isSliderDown():
                slider.show_number(getattr(value, name))

    def _build(self) -> None:
        self.fields, self.sliders = {}, {}
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(0, 1)
        for name, declared in self.value.parameters().items() if self.value else ():
            caption, line = label(_caption(name, declared), wrap=True), grid.rowCount()
            self.fields[name] = field = self._field(name, declared)
            field.setFixedWidth(_FIELD_WIDTH)
            field.setAccessibleName(caption.text())
            for widget in caption, field:
                widget.setToolTip(tooltip(f"{declared.help.rstrip('.')} ({declared.expected})"))
            grid.addWidget(caption, line, 0)
            grid.addWidget(field, line, 1)
            if isinstance(field, NumberField) and declared.live and 0 < declared.high - declared.low < math.inf:
                self.sliders[name] = slider = _Slider(declared)
                slider.valueChanged.connect(lambda _, field=field, slider=slider: field.setValue(slider.number()))
                grid.addWidget(slider, line + 1, 0, 1, 2)
        old, self._body = self._body, panel(grid)
        self._layout.replaceWidget(old, self._body)
        old.hide()
        old.deleteLater()

    def _field(self, name: str, declared: Parameter) -> QWidget:
        if declared.many:
            line = QLineEdit()
            line.setMaxLength(1 << 20)
            line.editingFinished.connect(lambda: self._edit(name, line.text()) if line.isModified() else None)
            return line
        if declared.kind is bool:
            box = QCheckBox()
            box.setMinimumHeight(24)
            box.toggled.connect(lambda on: self._edit(name, on))
            return box
        if declared.kind is str:
            choices = combo(name)
            choices.addItems(declared.choices)
            choices.currentTextChanged.connect(lambda text: self._edit(name, text))
            return choices
        number = NumberField(declared)
        number.valueChanged.connect(lambda value: self._edit(name, value))
        return number

    def _edit(self, name: str, entered: Any) -> None:
        try:
            value = self.value.replace(**{name: entered})
        except RtfilterError as error:
            self.set_value(self.value)
            self.banner.show_error(str(error))
        else:
            self.banner.clear()
            self.set_value(value)
            self.changed.emit(value)


def _caption(name: str, declared: Parameter) -> str:
    """Without a unit at its end, which the field shows. Words with no vowel, such as snr, are abbreviations."""
    words = name.removesuffix(f"_{declared.unit.lower()}").replace("_", " ").capitalize().split()
    return " ".join(word if set(word.lower()) & set("aeiouy") else word.upper() for word in words)


def _show(field: QWidget, value: Any) -> None:
    if isinstance(field, QLineEdit):
        field.setText(", ".join(f"{item:.12g}" if isinstance(item, float) else str(item) for item in value))
        field.setCursorPosition(0)
    elif isinstance(field, QCheckBox):
        field.setChecked(value)
    elif isinstance(field, QComboBox):
        field.setCurrentText(value)
    elif isinstance(field, NumberField) and field.value() != value:
        field.setValue(value)
