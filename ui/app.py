"""Starts the desktop application, or says in one line why it cannot start."""

import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    from PyQt6.QtWidgets import QApplication

SWITCH_INTERVAL_S = 0.001  # how long the window waits for Python code that compiles in the background
SIGNAL_POLL_MS = 250  # Python only handles Ctrl-C while it runs


def _missing_library(error: Exception) -> str:
    return f"cannot open the window ({error}); `rtfilter doctor` gives the command that installs what is missing"


def _why_no_window() -> str:
    from PyQt6.QtCore import QLibraryInfo

    plugin = Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath), "platforms", "libqxcb.so")
    displays = {name: os.environ[name] for name in ("DISPLAY", "WAYLAND_DISPLAY") if os.environ.get(name)}
    if displays and plugin.exists():
        try:
            ctypes.CDLL(str(plugin))
        except OSError as error:  # names the library, which Qt does not
            return _missing_library(error)
    if platform := os.environ.get("QT_QPA_PLATFORM"):
        displays["QT_QPA_PLATFORM"] = platform
    tried = ", ".join(f"{name}={value}" for name, value in displays.items()) or "DISPLAY is not set"
    return f"there is no display to open the window on ({tried}); `rtfilter --help` lists commands that need none"


def create_application() -> "QApplication":
    """Qt aborts when it finds no display, so its last message is replaced by ours and a plain exit."""
    try:
        from PyQt6.QtCore import QtMsgType, qInstallMessageHandler
        from PyQt6.QtWidgets import QApplication
    except ImportError as error:
        raise RtfilterError(_missing_library(error)) from error

    def exit_if_fatal(kind: QtMsgType, *details: Any) -> None:
        if kind == QtMsgType.QtFatalMsg:
            print(f"Error: {_why_no_window()}", file=sys.stderr, flush=True)
            os._exit(1)

    if isinstance(running := QApplication.instance(), QApplication):
        return running
    qInstallMessageHandler(exit_if_fatal)
    application = QApplication(["rtfilter"])
    qInstallMessageHandler(None)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    return application


def run() -> int:
    application = create_application()

    from PyQt6.QtCore import QTimer

    from rtfilter.ui.main_window import MainWindow
    from rtfilter.ui.tasks import describe

    window = MainWindow()
    # PyQt aborts on an exception in a slot unless there is a hook, and that would end a take.
    sys.excepthook = lambda kind, error, traceback: window.banner.show_error(describe(error))
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit))
    poll = QTimer(window)
    poll.timeout.connect(lambda: None)
    poll.start(SIGNAL_POLL_MS)
    window.show()
    return application.exec()
