"""A long live run with plots, a change of preset every second and recording, beside the same with an idle window."""

import dataclasses
import itertools
import math
import resource
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile
from PyQt6.QtCore import QEvent, QObject, QTimer

from benchmarks.timing import print_table
from benchmarks.window_driver import fresh_window, run_for, run_until, settle, view
from rtfilter.io.demo_source import LOOP_S, demo_loop
from rtfilter.io.devices import DEMO
from tests import sound_servers

PRESETS = ("voice", "hum", "spectral", "reference", "nlms", "call")
SERVERS = {"pulseaudio": sound_servers.PulseAudio, "pipewire": sound_servers.PipeWire}
SIZE = (1280, 720)
PAGE_S = 10  # on each page of plots


@dataclasses.dataclass
class Run:
    memory_mb: list[float] = dataclasses.field(default_factory=list)  # these two once a second
    latency_ms: list[float] = dataclasses.field(default_factory=list)
    frames_per_s: float = 0.0
    longest_frame_ms: float = 0.0
    dropouts: int = 0
    take_s: float = 0.0
    gap_s: float = 0.0

    def figures(self) -> dict[str, str]:
        def ends(values: list[float]) -> str:
            return " to ".join(f"{np.median(part):.1f}" for part in np.array_split(values, 5)[1::3])

        return {
            "Memory (MB), second fifth to last fifth": ends(self.memory_mb),
            "Latency (ms), second fifth to last fifth": ends(self.latency_ms),
            "Latency (ms), most": f"{max(self.latency_ms):.1f}",
            "Frames painted per second": f"{self.frames_per_s:.1f}",
            "Longest frame (ms)": f"{self.longest_frame_ms:.0f}",
            "Dropouts": str(self.dropouts),
            "Take (s)": f"{self.take_s:.1f}",
            "Gaps in the take (s)": f"{self.gap_s:.2f}",
        }


class PaintTimes(QObject):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Paint:
            self.times.append(time.monotonic())
        return False


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def _soak(live: Any, seconds: float, plots: bool) -> Run:
    """Both runs record and change presets. Without `plots` the window is hidden, so it draws nothing."""
    session, run, paints = live.live.session, Run(), PaintTimes()
    presets, pages = itertools.cycle(PRESETS), itertools.cycle(live.plots.pages.buttons.values())

    def each_second() -> None:
        run.memory_mb.append(resident_mb())
        run.latency_ms.append(1000 * session.health().latency_s)
        live.model.choose(next(presets))
        if len(run.memory_mb) % PAGE_S == 1:
            next(pages).click()

    live.window().setVisible(plots)
    for plot in live.plots.spectrum, live.plots.spectrograms[0], live.plots.learning:  # one on each page
        plot.view.viewport().installEventFilter(paints)
    live.live.set_recording(True)
    run_until(lambda: live.live.recording)
    dropouts, timer = session.health().dropouts, QTimer()
    timer.timeout.connect(each_second)
    timer.start(1000)
    paints.times.clear()
    run_for(seconds)
    timer.stop()
    run.dropouts, run.frames_per_s = session.health().dropouts - dropouts, len(paints.times) / seconds
    run.longest_frame_ms = 1000 * np.diff(paints.times).max(initial=0)
    live.live.set_recording(False)
    settle(live.window())
    run.take_s, run.gap_s = soundfile.info(session.take.path).duration, session.take.gap_seconds
    return run


@click.command()
@click.option("--minutes", type=click.FloatRange(0.1), default=10.0, show_default=True, help="Of each of the two runs.")
@click.option("--server", type=click.Choice(list(SERVERS)), default="pulseaudio", show_default=True)
def command(minutes: float, server: str) -> None:
    """The app under load, on a private sound server. Needs Linux, and a display such as xvfb-run's."""
    seconds, loop = 60 * minutes, demo_loop(DEMO.rate)
    with sound_servers.running(SERVERS[server]) as running, fresh_window(reference="2") as (window, _):
        window.resize(*SIZE)
        live = view(window, "Live")
        live.live.set_listen("output")
        live.take_finished.disconnect()  # which would turn to the File view
        for preset in PRESETS:  # compiles each
            live.model.choose(preset)
            settle(window)
            if live.banner.text:
                raise click.ClickException(live.banner.text)
        for page in live.plots.pages.buttons.values():  # and lets each page take the memory that it needs
            page.click()
            run_for(1)
        running.play(np.tile(loop, (math.ceil(2 * seconds / LOOP_S) + 1, 1)))
        runs = [_soak(live, seconds, plots).figures() for plots in (False, True)]
    print_table(["", "Window idle", "Plots on"], ([name, *(run[name] for run in runs)] for name in runs[0]))
