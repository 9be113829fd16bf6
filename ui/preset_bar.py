"""The controls that come first: presets, strength and compare."""

from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QMenu, QSlider, QWidget

from rtfilter.preset_files import preset_names
from rtfilter.ui.chain_model import ChainModel, is_user_preset
from rtfilter.ui.dialogs import ask_file
from rtfilter.ui.keys import SpareKey, add_key
from rtfilter.ui.widgets import button, label, row, tooltip

FAVOURITES = {
    "voice": "One microphone: takes out hum, then other noise",
    "hum": "Takes out mains hum and buzz, and leaves all else alone",
    "spectral": "Takes out steady noise, with no neural network",
    "call": "Also takes out the echo of what your speakers play",
    "reference": "Takes out whatever a second input hears",
}
_LONGEST_CAPTION = 90  # pixels


class PresetButtons(QWidget):
    """The everyday presets as buttons with the keys 1 to 5, and all others in a menu."""

    def __init__(self, model: ChainModel) -> None:
        super().__init__()
        self._model = model
        self.buttons = {}
        for number, (name, purpose) in enumerate(FAVOURITES.items(), 1):
            self.buttons[name] = button(name.capitalize(), lambda name=name: self._choose(name), "chip", purpose)  # type: ignore[misc]
            add_key(self.buttons[name], str(number))
        self.more, self.menu = button("", role="chip", tip="All presets, and your own"), QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.more.setMenu(self.menu)
        add_key(self.more, "P")
        for each in *self.buttons.values(), self.more:
            each.setCheckable(True)
        self.setLayout(row(*self.buttons.values(), self.more, spacing=4))
        for signal in model.changed, model.shown_changed, self.menu.aboutToHide:
            signal.connect(self._show_selection)
        self._show_selection()

    def _choose(self, name: str) -> None:
        self._show_selection()  # the button goes down once the preset has loaded
        self._model.choose(name)

    def _fill_menu(self) -> None:
        self.menu.clear()
        shipped = True
        for name in preset_names():
            if shipped and is_user_preset(name):
                shipped = False
                self.menu.addSeparator()
            if name not in FAVOURITES:
                self.menu.addAction(name.replace("&", "&&"), lambda name=name: self._choose(name))
        self.menu.addSeparator()
        self.menu.addAction("From a file…", self._open)

    def _open(self) -> None:
        if path := ask_file(self, "Open a preset", "Presets (*.toml)"):
            self._choose(str(path))

    def _show_selection(self) -> None:
        selection = self._model.selection
        for name, each in self.buttons.items():
            each.setChecked(name == selection.name and not selection.edited)
        other = selection.edited or selection.name not in ("", *FAVOURITES)
        caption = "Edited" if selection.edited else Path(selection.name).name if other else "More"
        caption = self.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideRight, _LONGEST_CAPTION)
        self.more.setText(caption.replace("&", "&&") + " ▾")
        self.more.setChecked(other)


class Strength(QWidget):
    def __init__(self, model: ChainModel) -> None:
        super().__init__()
        self._model = model
        self.slider, self._number = QSlider(Qt.Orientation.Horizontal), label()
        self.slider.setRange(0, 100)
        self.slider.setValue(100)
        self.slider.setMinimumWidth(60)
        self.slider.setMaximumWidth(150)
        self.slider.setAccessibleName("Strength")
        self.slider.valueChanged.connect(lambda percent: model.set_mix(percent / 100, model.bypass))
        self._number.setFixedWidth(self.fontMetrics().horizontalAdvance("100 % "))
        self.setToolTip(tooltip("How much of the noise that is found is taken out"))
        self.setLayout(row(label("Strength", "muted"), self.slider, self._number))
        model.mix_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        self.slider.setValue(round(self._model.strength * 100))
        self._number.setText(f"{self.slider.value()} %")


class Compare(QWidget):
    """Bypasses the chain while a button or the C key is held, or for as long as Bypass is down."""

    def __init__(self, model: ChainModel) -> None:
        super().__init__()
        self._model = model
        self.hold = button("Hold to compare", tip="Hear and see the input while you hold this, or the C key")
        self.bypass = button("Bypass", role="chip", tip="Pass the input unchanged")
        self.bypass.setCheckable(True)
        add_key(self.bypass, "B")
        for signal in self.hold.pressed, self.hold.released, self.bypass.toggled:
            signal.connect(self._update)
        SpareKey(self, Qt.Key.Key_C, lambda: self._set_held(True), lambda: self._set_held(False))
        self.setLayout(row(self.hold, self.bypass, spacing=4))

    def _update(self) -> None:
        self._model.set_mix(self._model.strength, self.hold.isDown() or self.bypass.isChecked())

    def _set_held(self, held: bool) -> None:
        self.hold.setDown(held)
        self._update()
