"""The window. It appears before anything heavy is imported: each tab is loaded when it is first wanted."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QByteArray, Qt, QTimer
from PyQt6.QtGui import (
    QAction,
    QActionGroup,
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QKeySequence,
    QPaintEvent,
    QShortcut,
)
from PyQt6.QtWidgets import QMenu, QStackedWidget, QTabBar, QWidget

from rtfilter.errors import RtfilterError
from rtfilter.ui.settings import Settings
from rtfilter.ui.tasks import Worker
from rtfilter.ui.theme import SCHEMES, icon, theme
from rtfilter.ui.widgets import Banner, button, column, label, row

TABS = ("Live", "File", "Train", "Lab")  # each is the class NameView in name_view.py
FIRST_SIZE = (1240, 680)  # fits a 1280x720 screen
REMEMBER_EVERY_MS = 5000  # so that a crash loses few settings
KEYS = (
    "Space: start or stop, play or pause.   Ctrl+R: record.   1 to 5: presets.   Hold C: compare.   B: bypass.   "
    "E: edit the chain.   F5 to F7: plots.   Ctrl+1 to Ctrl+4: tabs.\n"
    "In File:   Ctrl+O: open.   Ctrl+S: export.   A, S, D: original, cleaned, removed.   L: loop.   Arrows: move.   "
    "I, O: select from, to.   +, -, 0, Z: zoom."
)


class MainWindow(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.settings = Settings.load()
        self._saved = vars(self.settings).copy()
        theme().set(self.settings.scheme if self.settings.scheme in SCHEMES else "system", self.settings.projector)
        self.views: dict[str, Any] = {}
        self.loader, self.banner, self.tabs, self._pages = Worker(self), Banner(), QTabBar(), QStackedWidget()
        self.loader.failed.connect(self.banner.show_error)
        self._waiting = label("Loading…", "muted")
        self._waiting.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages.addWidget(self._waiting)
        self._painted = self._quitting = False
        for number, name in enumerate(TABS, 1):
            self.tabs.addTab(name)
            self._add_key(f"Ctrl+{number}", functools.partial(self.show_tab, name))
        self.tabs.setExpanding(False)
        self.tabs.currentChanged.connect(lambda index: self.show_tab(TABS[index]))
        self.view_button = button("View ▾", role="flat", tip="Theme, projector mode and keys")
        self.view_button.setMenu(self._view_menu())
        self._add_key("Ctrl+R", lambda: self._with_view("Live", lambda live: live.record.click()))
        self._add_key("Ctrl+O", lambda: self.show_tab("File", lambda view: view.ask_open()))
        self._add_key("Ctrl+Q", self.close)
        header = column(row(self.tabs, None, self.view_button), self.banner, spacing=4)
        header.setContentsMargins(10, 2, 10, 0)
        self.setLayout(column(header, (self._pages, 1), spacing=0))
        self.setWindowTitle("rtfilter")
        self.setWindowIcon(icon())
        self.setAcceptDrops(True)
        self.setFocus()
        self.resize(*FIRST_SIZE)
        self.restoreGeometry(QByteArray.fromBase64(self.settings.geometry.encode("ascii", "ignore")))
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._remember)
        self._timer.start(REMEMBER_EVERY_MS)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not self._painted:  # loading any sooner would hold up the first picture
            self._painted = True
            self._with_view("Live", None)

    def _add_key(self, key: str, action: Callable[[], object]) -> None:
        shortcut = QShortcut(QKeySequence(key), self)
        shortcut.setAutoRepeat(False)
        shortcut.activated.connect(action)

    def _view_menu(self) -> QMenu:
        menu, self.look_actions, schemes = QMenu(self), {}, QActionGroup(self)
        captions = dict(zip(SCHEMES, ("Follow the system", "Light", "Dark"), strict=True))
        for name, caption in (captions | {"projector": "Projector mode"}).items():
            self.look_actions[name] = action = QAction(caption, self)
            action.setCheckable(True)
            action.setChecked(theme().projector if name == "projector" else name == theme().scheme)
            action.triggered.connect(self._set_look)
            if name in SCHEMES:
                schemes.addAction(action)
            else:
                action.setShortcut("Ctrl+P")
                self.addAction(action)
                menu.addSeparator()
            menu.addAction(action)
        keys = QAction("Keys", self)
        keys.setShortcut("F1")
        keys.triggered.connect(lambda: self.banner.show_note(KEYS))
        self.addAction(keys)
        menu.addAction(keys)
        return menu

    def _set_look(self) -> None:
        self.settings.scheme = next(name for name in SCHEMES if self.look_actions[name].isChecked())
        self.settings.projector = self.look_actions["projector"].isChecked()
        theme().set(self.settings.scheme, self.settings.projector)

    def show_tab(self, name: str, then: Callable[[Any], object] | None = None) -> None:
        """`then` gets the view, once that has loaded."""
        self.tabs.setCurrentIndex(TABS.index(name))
        self._show_current()
        self._with_view(name, then)

    def _show_current(self) -> None:
        self._pages.setCurrentWidget(self.views.get(TABS[self.tabs.currentIndex()], self._waiting))
        if not self.tabs.hasFocus():
            self.setFocus()  # so that Space does not press some button of the new page

    def _with_view(self, name: str, then: Callable[[Any], object] | None) -> None:
        def build(module: Any) -> None:
            if name not in self.views:
                self._add_view(name, getattr(module, f"{name}View"))
            if then:
                then(self.views[name])

        if name in self.views:
            build(None)
        else:
            self.loader.queue(lambda job: importlib.import_module(f"rtfilter.ui.{name.lower()}_view"), build)

    def _add_view(self, name: str, kind: Any) -> None:
        self.views[name] = view = kind(self.settings) if name in ("Live", "File") else kind()
        view.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._pages.addWidget(view)
        self._show_current()
        if name == "Live":
            view.take_finished.connect(self._open_take)
            view.recording_changed.connect(lambda on: self.tabs.setTabText(0, "Live ●" if on else "Live"))
        elif name == "Train":
            view.preset_saved.connect(self._reload_preset)
            view.listen_requested.connect(lambda preset: self.show_tab("Live", lambda live: live.listen_to(preset)))

    def _reload_preset(self, preset: str) -> None:
        """The menus list presets afresh each time; only a view that runs one of this name is out of date."""
        for model in (self.views[name].model for name in ("Live", "File") if name in self.views):
            if model.selection.name == preset and not model.selection.edited:
                model.choose(preset)

    def _open_take(self, take: Any) -> None:
        model = self.views["Live"].model
        self.show_tab("File", lambda view: view.open_take(take, model.selection, model.strength))

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        if event and _dropped_paths(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (paths := _dropped_paths(event)):
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the file manager may delete them
            event.accept()
            self.show_tab("File", lambda view: view.open(paths))

    def _remember(self) -> None:
        self.settings.geometry = self.saveGeometry().toBase64().data().decode()
        with contextlib.suppress(OSError, RtfilterError):  # a read-only home is no reason to stop, or to nag
            if "Live" in self.views:
                self.views["Live"].remember()
            if vars(self.settings) != self._saved:
                self.settings.save()
                self._saved = vars(self.settings).copy()

    def quit(self) -> None:
        """Closes without asking."""
        self._quitting = True
        self.close()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        if event and not self._quitting and "File" in self.views and (work := self.views["File"].unfinished):
            self.banner.show_note(f"{work} is still running, and closing would cancel it.", "Close anyway", self.quit)
            return event.ignore()
        self.hide()  # compiling cannot be interrupted, and may have to be waited for
        self._timer.stop()
        with contextlib.ExitStack() as closing:  # in reverse, so Live and its take come first, whatever fails
            closing.callback(self.loader.shutdown)
            for name in reversed(TABS):
                if name in self.views:
                    closing.callback(self.views[name].shutdown)
            self._remember()


def _dropped_paths(event: QDropEvent) -> list[Path]:
    data = event.mimeData()
    return [Path(url.toLocalFile()) for url in (data.urls() if data else ()) if url.isLocalFile()]
