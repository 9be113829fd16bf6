"""The live callback's block times, and the delay from input to output."""

import contextlib
import re
import statistics
import subprocess
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Comparison
from rtfilter.io.demo_source import demo_loop
from rtfilter.io.live import LiveSession
from rtfilter.preset_files import SHIPPED

RATE, BLOCK = 48000, 128
PERIOD_S = BLOCK / RATE
SECONDS, PASSES = 12, 3
VOICE_TARGET = 4.0  # periods per block time
LATENCY_LIMIT_S = 0.015
LATENCY_READINGS = 12  # jack_iodelay prints four a second
HARDWARE_PERIODS = 3  # a sound card under JACK takes one to capture and two to play


def block_seconds(preset: str) -> np.ndarray:
    """What the callback that PortAudio would call measures of itself, for each block of the demo source.

    Every pass does the same work in the same block, so a block's least time leaves out other programs' interruptions.
    Blocks follow each other at once, so caches are warmer than with a sound card.
    """
    blocks, passes = demo_loop(RATE)[: SECONDS * RATE].reshape(-1, BLOCK, 2), []
    for _ in range(PASSES):
        capture, seconds = LiveSession("demo", preset).capture, []
        for block in blocks:
            capture.call(block)
            seconds.append(capture.timings(1)[0][0])
        passes.append(seconds)
    return np.min(passes, axis=0).astype(float)


def real_time_block_seconds(preset: str) -> np.ndarray:
    """The same in one pass at the pace of a sound card, with its cold caches and every interruption counted."""
    with LiveSession("demo", preset, block=BLOCK) as session:
        time.sleep(SECONDS)
    seconds, frames = session.capture.timings()
    return seconds[frames == BLOCK].astype(float)  # the demo joins the blocks for which it woke too late


def jack_latency() -> float | None:
    """Seconds from input to output on top of the chain's own, by JACK's own meter. None without JACK."""
    import pytest

    from tests.sound_servers import Jack, running, wait_for

    with contextlib.suppress(pytest.skip.Exception), running(Jack) as jack, LiveSession("system", []) as session:
        session.monitor("system")
        meter = jack.spawn("stdbuf", "-oL", "jack_iodelay", stdout=subprocess.PIPE, text=True)
        wait_for(lambda: len(jack.ports("jack_delay")) == 2)
        jack.connect("jack_delay:out", jack.ports("PortAudio:in")[0])
        jack.connect(jack.ports("PortAudio:out")[0], "jack_delay:in")
        time.sleep(1)
        readings = (float(found[1]) for line in meter.stdout if (found := re.match(r"\s*([\d.]+) frames", line)))
        loop = statistics.median(next(readings) for _ in range(LATENCY_READINGS))
        return (loop - BLOCK + HARDWARE_PERIODS * BLOCK) / RATE  # closing the loop costs the meter one period
    return None


def _rows(preset: str, how: str, seconds: np.ndarray) -> Iterator[Comparison]:
    what, target = f"live {preset}, {BLOCK} frames at 48 kHz{how}", VOICE_TARGET if preset == "voice" else None
    yield Comparison(f"{what}, mean block", seconds.mean(), "its period", PERIOD_S)
    yield Comparison(f"{what}, 99.9th percentile", float(np.percentile(seconds, 99.9)), "its period", PERIOD_S, target)
    yield Comparison(f"{what}, worst block", seconds.max(), "its period", PERIOD_S)


def comparisons() -> Iterator[Comparison]:
    for preset in sorted(path.stem for path in SHIPPED.glob("*.toml")):
        yield from _rows(preset, "", block_seconds(preset))
    yield from _rows("voice", ", in real time", real_time_block_seconds("voice"))
    if latency := jack_latency():
        yield Comparison(f"live input to output on JACK, {BLOCK} frames", latency, "the limit", LATENCY_LIMIT_S, 1.0)
