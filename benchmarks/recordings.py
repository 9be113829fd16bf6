"""Long files, and the command that cleans them, for the benchmarks of the command line."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from rtfilter.lab import signals

LOOP_S = 20  # of signal, repeated; a whole number of the hum's periods


def write_recording(path: Path, seconds: float, rate: int, channels: int = 1) -> Path:
    """Speech under hum and noise, in 16 bits."""
    voice = signals.speech(LOOP_S, rate) + 0.1 * signals.noise(LOOP_S, rate)
    hum = sum(0.03 / k * np.sin(2 * np.pi * 50 * k * signals.times(LOOP_S, rate)) for k in range(1, 12))
    loop = np.column_stack([np.roll(voice, channel * rate) + hum for channel in range(channels)])
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16") as file:
        for start in range(0, round(seconds * rate), len(loop)):
            file.write(loop[: round(seconds * rate) - start])
    return path


def clean_command(source: Path, target: Path, preset: str, *options: str) -> list[str]:
    paths = [str(source), "-o", str(target)]
    return [sys.executable, "-m", "rtfilter", "clean", *paths, "-p", preset, "--overwrite", "--quiet", *options]
