"""What a user does to the window. Each action waits for the work that it starts."""

import numpy as np
from PyQt6.QtCore import QMimeData, QPointF, Qt, QUrl
from PyQt6.QtGui import QDropEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from benchmarks.window_driver import settle

LEFT, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CONTROL = Qt.KeyboardModifier.ControlModifier


def click(widget):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, LEFT, pos=QPointF(8, widget.height() / 2).toPoint())
    settle(widget.window())


def press(window, key, modifier=NO_MODIFIER):
    QTest.keyClick(window.focusWidget() or window, key, modifier)
    settle(window)


def enter(field, text):
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)
    QTest.keyClick(field, Qt.Key.Key_Return)
    field.window().setFocus()
    settle(field.window())


def entries(box):
    return [box.itemText(index) for index in range(box.count())]


def choose(box, text):
    assert box.isVisible() and box.isEnabled()
    box.setCurrentIndex(entries(box).index(text))
    box.activated.emit(box.currentIndex())
    settle(box.window())


def from_menu(menu, text):
    menu.aboutToShow.emit()
    {action.text(): action for action in menu.actions()}[text].trigger()
    settle(menu.parent().window())


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, NO_MODIFIER))
    QApplication.processEvents()
    settle(window)


def tone_db(samples, hz, rate=48000):
    window = np.hanning(len(samples))
    amplitude = 2 * abs(np.sum(samples * window * np.exp(-2j * np.pi * hz * np.arange(len(samples)) / rate)))
    return 20 * np.log10(amplitude / window.sum() + 1e-12)


def plotted_db(spectrum, name, hz):
    """The highest level that a spectrum plot shows near a frequency."""
    columns = spectrum.columns()
    if not columns:
        return np.nan
    return columns[f"{name}: Level (dB)"][np.abs(columns["Frequency (Hz)"] / hz - 1) < 0.03].max()
