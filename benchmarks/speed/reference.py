"""The reference canceller beside Speex MDF, with the same filter length and block size."""

import functools
from collections.abc import Iterator

import numpy as np

import rtfilter
from benchmarks import speex
from benchmarks.timing import Comparison, best_seconds, streaming_seconds
from rtfilter.lab import signals

TARGET, TARGET_TAPS = 2.0, 4096
# Rate, seconds, channels, taps, the cancellers' block, and the block in which the stream arrives (None: whole).
CASES = [
    (16000, 20, 1, 4096, 256, None),
    (16000, 20, 1, 4096, 128, None),
    (16000, 10, 1, 4096, 64, None),
    (48000, 10, 1, 4096, 256, None),
    (48000, 10, 1, 4096, 480, None),
    (48000, 10, 1, 4096, 480, 480),
    (16000, 10, 1, 4096, 64, 64),
    (16000, 1, 1, 4096, 128, None),
    (16000, 10, 2, 4096, 128, None),
    (16000, 10, 1, 1000, 100, None),
    (48000, 5, 1, 12288, 384, None),
]


def comparisons() -> Iterator[Comparison]:
    for rate, seconds, channels, taps, block, arriving in CASES:
        noise = signals.noise(seconds, rate, slope=1)
        heard = [signals.through(noise, signals.room_response(0.05, rate, seed=seed)) for seed in range(channels)]
        noisy = np.column_stack(heard) + signals.speech(seconds, rate)[:, None]
        stages = [rtfilter.Reference(taps=taps, block=block)]
        ours = streaming_seconds(stages, rate, noisy.astype(np.float32), noise.astype(np.float32), arriving)
        peer = functools.partial(speex.cancel, speex.to_integers(noisy), speex.to_integers(noise), rate, taps, block)
        yield Comparison(
            f"reference, {taps} taps in blocks of {block}, {seconds} s {'mono' if channels == 1 else 'stereo'} "
            f"at {rate // 1000} kHz, {f'fed {arriving} at a time' if arriving else 'whole'}",
            ours,
            "Speex MDF",
            best_seconds(peer) if speex.LIBRARY else None,
            TARGET if taps == TARGET_TAPS else None,
        )
