"""`rtfilter clean` as a process: start-up, long files and several jobs. All times here are on the wall clock."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from benchmarks.recordings import clean_command, write_recording
from benchmarks.timing import Comparison, best_seconds
from rtfilter.chain import Chain

RATE = 48000
BLOCK = 1 << 16
# Preset, format, rate, channels and minutes: long enough for the work to outweigh the start-up.
LONG_FILES = [
    ("voice", "wav", RATE, 1, 30),
    ("voice", "flac", 44100, 2, 30),
    ("hum", "wav", RATE, 2, 20),
]
BATCH_FILES, BATCH_MINUTES = 6, 10


def _seconds(command: Sequence[str], repeats: int = 5, **environment: str) -> float:
    def run() -> None:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)

    return best_seconds(run, repeats, time.perf_counter)


def _start_up(folder: Path) -> Iterator[Comparison]:
    numba = _seconds([sys.executable, "-c", "import numba"])
    yield Comparison("--help", _seconds([sys.executable, "-m", "rtfilter", "--help"]), "import numba", numba, 1)
    command = clean_command(write_recording(folder / "second.wav", 1, RATE), folder / "out.wav", "voice")
    yield Comparison("clean 1 s with voice, warm", _seconds(command), "import numba", numba, 1 / 5)
    yield Comparison("clean 1 s with voice, cold", _seconds(command, 1, NUMBA_CACHE_DIR=str(folder / "cache")))


def _bare_loop(source: Path, target: Path, preset: str) -> None:
    """Decodes, runs the chain and encodes, with no start-up, alignment, rounding, levels or tags."""
    with soundfile.SoundFile(source) as sound:
        chain = Chain(preset, sound.samplerate, sound.channels)
        with soundfile.SoundFile(target, "w", sound.samplerate, sound.channels, sound.subtype) as out:
            for block in sound.blocks(BLOCK // sound.channels, dtype="float32"):
                out.write(chain.process(block))


def _long_file(folder: Path, preset: str, suffix: str, rate: int, channels: int, minutes: int) -> Comparison:
    source, target = write_recording(folder / f"in.{suffix}", 60 * minutes, rate, channels), folder / f"out.{suffix}"
    ours = _seconds(clean_command(source, target, preset), 2)
    bare = best_seconds(lambda: _bare_loop(source, target, preset), 2, time.perf_counter)
    what = f"clean {minutes} min of {suffix}, {rate} Hz x {channels}, with {preset}"
    return Comparison(what, ours, "its chain, decoding and encoding", bare, 1 / 1.3)


def _jobs(folder: Path) -> Comparison:
    (takes := folder / "takes").mkdir()
    for number in range(BATCH_FILES):
        write_recording(takes / f"{number}.wav", 60 * BATCH_MINUTES, RATE)
    one, two = (_seconds(clean_command(takes, folder / "cleaned", "voice", "--jobs", jobs), 2) for jobs in "12")
    return Comparison(f"clean {BATCH_FILES} files of {BATCH_MINUTES} min with --jobs 2", two, "--jobs 1", one, 1.7)


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        yield from _start_up(Path(name))
        yield from (_long_file(Path(name), *case) for case in LONG_FILES)
        yield _jobs(Path(name))
