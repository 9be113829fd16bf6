import os

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture
def open_window(qapp, tmp_path, monkeypatch):
    """Opens the real window, with these settings changed, and waits until its Live view is ready."""
    from benchmarks.window_driver import run_until, settle
    from rtfilter.ui.main_window import MainWindow
    from rtfilter.ui.settings import Settings

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    windows = []

    def open_window(**changes):
        Settings(**vars(Settings.load()) | {"takes_folder": str(tmp_path / "takes")} | changes).save()
        windows.append(window := MainWindow())
        window.show()
        window.activateWindow()
        run_until(lambda: window.views or window.banner.text)
        assert not window.banner.text
        settle(window)
        return window

    yield open_window
    for window in windows:
        window.quit()
        window.deleteLater()


@pytest.fixture
def answer(monkeypatch):
    """Says which files the user picks in the next file dialog."""
    from PyQt6.QtWidgets import QFileDialog

    def answer(*paths):
        monkeypatch.setattr(QFileDialog, "exec", lambda dialog: len(paths))
        monkeypatch.setattr(QFileDialog, "selectedFiles", lambda dialog: list(map(str, paths)))

    return answer
