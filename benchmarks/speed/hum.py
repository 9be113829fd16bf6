"""The hum canceller beside a fixed comb of as many notches in SciPy, which has nothing to find or follow."""

import functools
from collections.abc import Iterator

import numpy as np
from scipy import signal

import rtfilter
from benchmarks.hum_quality import notch_comb
from benchmarks.timing import Comparison, best_seconds, streaming_seconds
from rtfilter.lab import signals

TARGET, HARMONICS, MAINS_HZ, WIDTH_HZ = 2.0, 120, 50, 2
PEER = f"`sosfilt`, {HARMONICS} notches"
# Rate, seconds, channels, and the block in which the stream arrives (None: whole).
CASES = [
    (48000, 10, 1, None),
    (48000, 1, 1, None),
    (48000, 5, 2, None),
    (44100, 5, 1, None),
    (48000, 5, 1, 480),
    (48000, 5, 1, 333),
    (48000, 2, 1, 64),
    (16000, 10, 1, None),
    (192000, 2, 1, None),
]


def _comb_seconds(x: np.ndarray, rate: int, block: int | None) -> float:
    comb = notch_comb(MAINS_HZ, HARMONICS, WIDTH_HZ, rate)
    pieces = np.split(x, range(block or len(x), len(x), block or len(x)))

    def work() -> None:
        state = np.zeros((len(comb), 2, x.shape[1]))
        for piece in pieces:
            _, state = signal.sosfilt(comb, piece, axis=0, zi=state)

    return best_seconds(work)


def _buzzing(seconds: float, rate: int, channels: int) -> np.ndarray:
    buzzes = [signals.hum(seconds, rate, MAINS_HZ, harmonics=HARMONICS, seed=seed) for seed in range(channels)]
    return (np.column_stack(buzzes) + signals.speech(seconds, rate)[:, None]).astype(np.float32)


def comparisons() -> Iterator[Comparison]:
    for rate, seconds, channels, block in CASES:
        x = _buzzing(seconds, rate, channels)
        yield Comparison(
            f"hum, {HARMONICS} harmonics, {seconds} s {'mono' if channels == 1 else 'stereo'} at {rate / 1000:g} kHz, "
            f"{f'fed {block} at a time' if block else 'whole'}",
            streaming_seconds([rtfilter.Hum(harmonics=HARMONICS)], rate, x, None, block),
            PEER,
            _comb_seconds(x, rate, block),
            TARGET if rate == 48000 else None,
        )
    rate, seconds = 48000, 10
    x, speech = _buzzing(seconds, rate, 1), signals.speech(seconds, rate).astype(np.float32)
    theirs, most = _comb_seconds(x, rate, None), rtfilter.Hum().harmonics
    for what, ours in {
        f"`hum` preset ({most} harmonics)": streaming_seconds("hum", rate, x),
        "`hum` preset through `clean`": best_seconds(functools.partial(rtfilter.clean, x, rate, "hum")),
        "`hum` preset with no hum to remove": streaming_seconds("hum", rate, speech),
    }.items():
        yield Comparison(f"{what}, {seconds} s mono at 48 kHz", ours, PEER, theirs, TARGET)
