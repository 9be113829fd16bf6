"""Runs the real window from a script: for benchmarks, screenshots and tests."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from PyQt6.QtCore import QEventLoop, Qt, QTimer

from rtfilter.ui.app import create_application
from rtfilter.ui.main_window import MainWindow
from rtfilter.ui.settings import Settings
from rtfilter.ui.tasks import Worker

PATIENCE_S = 180  # a busy machine may be compiling


def run_for(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), Qt.TimerType.PreciseTimer, loop.quit)
    loop.exec()


def run_until(condition: Callable[[], Any]) -> Any:
    """Returns the condition's value, once that is true."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the window did not get there in {PATIENCE_S} s")
        run_for(0.01)
    return value


def settle(window: MainWindow) -> None:
    """Runs until no work is under way, or about to begin."""

    def quiet() -> bool:
        waiting = any(timer.isActive() and timer.isSingleShot() for timer in window.findChildren(QTimer, "settling"))
        return not waiting and not any(worker.busy for worker in window.findChildren(Worker))

    run_for(0)
    run_until(quiet)


def view(window: MainWindow, name: str) -> Any:
    window.show_tab(name)
    settle(window)
    return window.views[name]


@contextlib.contextmanager
def fresh_window(**settings: Any) -> Iterator[tuple[MainWindow, Path]]:
    """A window on show, and the temporary folder that holds its settings and takes in place of the user's."""
    application = create_application()
    with tempfile.TemporaryDirectory() as name, mock.patch("platformdirs.user_config_path", return_value=Path(name)):
        Settings(takes_folder=str(Path(name, "Music", "rtfilter")), **settings).save()
        window = MainWindow()
        window.show()
        try:
            yield window, Path(name)
        finally:
            window.quit()
            application.processEvents()
