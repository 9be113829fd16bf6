"""Regenerates docs/images from the real window: python -m docs.screenshots"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import soundfile

from benchmarks.window_driver import fresh_window, run_for, run_until, settle, view
from rtfilter.io.devices import DEMO
from rtfilter.lab import signals
from rtfilter.ui.main_window import MainWindow
from rtfilter.ui.theme import theme

SIZE = (1280, 720)
RATE = 48000
PAUSE_PEAK = 0.04
SHOWN = {"live": "dark", "learning": "light", "file": "light", "train": "light", "lab": "dark"}


def _live_scenes(window: MainWindow) -> Iterator[str]:
    live = view(window, "Live")
    run_until(lambda: live.live.session.frames > 4 * RATE)
    yield "live"
    live.presets.buttons["voice"].click()
    settle(window)
    live.plots.pages.buttons["spectrogram"].click()
    run_for(8)
    yield "spectrogram"
    live.model.choose("nlms")
    live.editor.toggle.click()
    live.plots.pages.buttons["filter"].click()
    settle(window)
    run_for(25)
    yield "learning"
    live.start.click()


def _file_scenes(window: MainWindow, folder: Path) -> Iterator[str]:
    file = view(window, "File")
    yield "file-empty"
    paths = [folder / f"episode-{number}.wav" for number in (1, 2, 3)]
    for seed, path in enumerate(paths):
        voice = np.concatenate([np.zeros(2 * RATE), signals.speech(18, RATE, seed=seed)])
        noise = signals.hum(20, RATE, 60, seed=seed) + 0.2 * signals.noise(20, RATE, slope=0.5, seed=seed)
        soundfile.write(path, signals.mix(voice, noise, 3), RATE)
    file.open(paths[:1])
    settle(window)
    file.timeline.select(6, 9.5)
    file.transport.seek(7.2)
    yield "file"
    for page in "spectrogram", "filter":
        file.plots.pages.buttons[page].click()
        yield f"file-{page}"
    file.open(paths)
    settle(window)
    file.batch.start.click()
    yield "batch"


def _lab_scenes(window: MainWindow) -> Iterator[str]:
    view(window, "Train").train()
    yield "train"
    lab = view(window, "Lab")
    lab.select("system-id")
    settle(window)
    run_until(lambda: lab.position.value() == lab.position.maximum())
    yield "lab"


def _await_pause(live: Any) -> None:
    """Between words the waveform shows hum going in and nothing coming out."""
    run_until(lambda: np.abs(live.plots.waveform.columns()["Output: Amplitude"]).max() < PAUSE_PEAK)


@click.command()
@click.option("--out", type=Path, default=Path(__file__).with_name("images"), help="The folder to write to.")
@click.option("--all", "everything", is_flag=True, help="Every view in both themes, not only those that the docs show.")
@click.option("--projector", is_flag=True)
def command(out: Path, everything: bool, projector: bool) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with fresh_window(input=DEMO.key, preset="hum") as (window, folder):
        window.resize(*SIZE)
        for scenes in _live_scenes(window), _file_scenes(window, folder), _lab_scenes(window):
            for name in scenes:
                for scheme in ("light", "dark") if everything else [SHOWN[name]] if name in SHOWN else []:
                    theme().set(scheme, projector)
                    settle(window)
                    run_for(0.1)
                    if name == "live":
                        _await_pause(window.views["Live"])
                    window.grab().save(str(out / (f"{name}-{scheme}.png" if everything else f"{name}.png")), quality=0)


if __name__ == "__main__":
    command()
