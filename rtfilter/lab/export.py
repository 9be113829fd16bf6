"""Writes a demo's result as PNG, CSV and WAV."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from rtfilter.atomic import whole_file
from rtfilter.lab.demo import Demo, Result, Sounds
from rtfilter.lab.plot_data import Panel, write_columns


def _picture(demo: Demo, result: Result, path: Path) -> None:
    from rtfilter.lab.picture import write_picture  # matplotlib is slow to import

    write_picture(demo.title, result, path)


def _figures(result: Result, path: Path) -> None:
    values, units = zip(*result.figures.values(), strict=True)
    write_columns({"figure": np.array(list(result.figures)), "value": np.array(values), "unit": np.array(units)}, path)


def _numbers(panel: Panel, path: Path) -> None:
    write_columns(panel.columns(), path)


def _sound(sounds: Sounds, name: str, path: Path) -> None:
    with path.open("wb") as file:
        soundfile.write(file, sounds.playable(name), round(sounds.rate), format="WAV")


def targets(demo: Demo, result: Result, folder: Path) -> dict[Path, Callable[[Path], None]]:
    """NAME.png, NAME-figures.csv, NAME-<panel's number>.csv and NAME-<sound>.wav, each with what writes it."""
    writers = {".png": functools.partial(_picture, demo, result), "-figures.csv": functools.partial(_figures, result)}
    for number, panel in enumerate(result.panels, 1):
        writers[f"-{number}.csv"] = functools.partial(_numbers, panel)
    if result.sounds:
        for name in result.sounds.signals:
            writers[f"-{name.lower().replace(' ', '-')}.wav"] = functools.partial(_sound, result.sounds, name)
    return {folder / f"{demo.name}{ending}": write for ending, write in writers.items()}


def export(demo: Demo, result: Result, folder: Path, *, overwrite: bool = False) -> list[Path]:
    """Writes all of the `targets`, or none."""
    writers = targets(demo, result, folder)
    with contextlib.ExitStack() as files:
        partials = [files.enter_context(whole_file(path, overwrite)) for path in writers]
        for write, partial in zip(writers.values(), partials, strict=True):
            write(partial)
    return list(writers)
