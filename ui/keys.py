"""Keys for a view. They work only while it is on show."""

from collections.abc import Callable

from PyQt6.QtCore import QEvent, QObject, Qt
from PyQt6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PyQt6.QtWidgets import QAbstractButton, QWidget


def _name_key(widget: QWidget, key: QKeySequence) -> None:
    widget.setToolTip(f"<qt>{widget.toolTip()} <b>[{key.toString(QKeySequence.SequenceFormat.NativeText)}]</b></qt>")


def add_key(widget: QAbstractButton, key: str) -> None:
    """Makes a key press the button, and names the key in its tooltip."""
    if key == "Space":  # as a shortcut it would no longer press whatever has the focus
        SpareKey(widget, Qt.Key.Key_Space, widget.click)
    else:
        shortcut = QShortcut(QKeySequence(key), widget)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(widget.click)
    _name_key(widget, QKeySequence(key))


class SpareKey(QObject):
    """Takes a key that the focused widget had no use for. Unlike a shortcut, it also tells when the key is let go."""

    def __init__(
        self,
        owner: QWidget,
        key: Qt.Key,
        pressed: Callable[[], object],
        released: Callable[[], object] | None = None,
        repeats: bool = False,
    ) -> None:
        super().__init__(owner)
        self._owner, self._key, self._pressed, self._released, self._repeats = owner, key, pressed, released, repeats
        self._down = False
        owner.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        kind = event.type() if event else None
        if kind == QEvent.Type.Show and (window := self._owner.window()):
            window.installEventFilter(self)
        elif kind in (QEvent.Type.Hide, QEvent.Type.WindowDeactivate):  # the release will go elsewhere
            self._release()
        elif isinstance(event, QKeyEvent) and event.key() == self._key and (self._repeats or not event.isAutoRepeat()):
            if kind == QEvent.Type.KeyRelease:
                self._release()
            elif kind == QEvent.Type.KeyPress and self._wanted(event):
                self._down = True
                self._pressed()
                return True
        return False

    def _wanted(self, event: QKeyEvent) -> bool:
        plain = not event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier  # which macOS sets for the arrows
        return plain and self._owner.isVisible() and self._owner.isEnabled()

    def _release(self) -> None:
        if getattr(self, "_down", False):  # Python may have emptied this object before Qt hides its owner
            self._down = False
            if self._released:
                self._released()
