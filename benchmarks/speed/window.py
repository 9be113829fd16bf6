"""The desktop app: how soon it appears, what a frame costs, and opening a long recording."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile
from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QApplication

from benchmarks.timing import Comparison, best_seconds
from benchmarks.window_driver import fresh_window, run_for, run_until, settle, view
from rtfilter.io.demo_source import LOOP_S, demo_loop
from rtfilter.io.devices import DEMO
from rtfilter.ui.theme import theme

SIZE = (1280, 720)
FRAMES = 30
LONG_S = 3600
_UNTIL_PAINTED = """
import os
from rtfilter.cli.main import main
from rtfilter.ui.main_window import MainWindow
MainWindow.paintEvent = lambda *_: os._exit(0)
main([])
"""


def _start_up() -> Iterator[Comparison]:
    def seconds(code: str) -> float:
        return best_seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True))

    yield Comparison("Window: launch to first paint", seconds(_UNTIL_PAINTED), "import numba", seconds("import numba"))


def _frame_seconds(live: Any) -> float:
    """The window thread's time to analyse, draw and paint."""
    run_for(0.3)
    least = math.inf
    for _ in range(3):
        spent = 0.0
        for _ in range(FRAMES):
            time.sleep(1 / FRAMES)
            start = time.thread_time()
            live.plots.draw()
            for _ in range(2):  # the scene's update, then the paint that it asks for
                QApplication.sendPostedEvents()
            spent += time.thread_time() - start
        least = min(least, spent / FRAMES)
    return least


def _frames(live: Any) -> Iterator[Comparison]:
    for projector in False, True:
        theme().set("light", projector)
        for page in live.plots.pages.buttons.values():
            page.click()
            what = f"Window: one frame of {page.text()}{', projector mode' if projector else ''}"
            yield Comparison(what, _frame_seconds(live))
    theme().set("light")


def _long_file(file: Any, path: Path) -> Iterator[Comparison]:
    """In wall time, since it is the wait that counts."""
    with soundfile.SoundFile(path, "w", DEMO.rate, 1, "PCM_16") as sound:
        for _ in range(LONG_S // LOOP_S):
            sound.write(demo_loop(DEMO.rate)[:, 0])
    ticks, timer = [time.perf_counter()], QTimer()
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start(1)
    file.open([path])
    run_until(file.timeline.columns)
    yield Comparison("Window: an hour at 48 kHz, `voice`, until first drawn (wall)", time.perf_counter() - ticks[0])
    settle(file.window())
    yield Comparison("Window: the same, until all is cleaned (wall)", time.perf_counter() - ticks[0])
    yield Comparison("Window: the same, longest pause (wall)", max(map(float.__sub__, ticks[1:], ticks)))


def comparisons() -> Iterator[Comparison]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    yield from _start_up()
    with fresh_window(input=DEMO.key, preset="voice") as (window, folder):
        window.resize(*SIZE)
        live = view(window, "Live")  # which also compiles `voice` for the long file
        live.model.choose("nlms")
        settle(window)
        yield from _frames(live)
        live.start.click()
        yield from _long_file(view(window, "File"), folder / "hour.wav")
