"""LMS, NLMS, RLS and their kin, beside ffmpeg (the one on PATH) and padasip."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import padasip

import rtfilter
from benchmarks.timing import Comparison, best_seconds, streaming_seconds

RATE = 48000


def _pair(frames: int, channels: int = 1) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(frames)
    reference = 0.1 * random.standard_normal(frames)
    heard = np.convolve(reference, random.standard_normal(24) / 5)[:frames, None]
    signal = heard + 0.01 * random.standard_normal((frames, channels))
    return signal.squeeze().astype(np.float32), reference.astype(np.float32)


def _ffmpeg_seconds(graph: str, signal: np.ndarray, reference: np.ndarray) -> float | None:
    """The filter's CPU time: that of the whole run, less that of a run that only reads both inputs."""
    if not shutil.which("ffmpeg"):
        return None
    channels = signal.size // len(signal)
    with tempfile.TemporaryDirectory() as folder:
        command = ["ffmpeg", "-v", "error", "-nostdin", "-filter_complex_threads", "1"]
        for name, samples in ("reference", np.repeat(reference, channels)), ("signal", signal):
            samples.tofile(path := Path(folder, name))
            command += ["-f", "f32le", "-ar", str(RATE), "-ac", str(channels), "-i", str(path)]

        def run(graph: str) -> float:
            full = [*command, "-filter_complex", graph, "-f", "null", "-"]
            return best_seconds(lambda: subprocess.run(full, check=True))

        return run(f"[0][1]{graph}") - run("[0]aformat=fltp,anullsink;[1]aformat=fltp")


def _padasip_seconds(kind: type, taps: int, mu: float, signal: np.ndarray, reference: np.ndarray) -> float:
    rows = padasip.input_from_history(np.pad(reference, (taps - 1, 0)), taps)
    return best_seconds(lambda: kind(taps, mu=mu, w="zeros").run(signal, rows))


def comparisons() -> Iterator[Comparison]:
    for taps, channels in (32, 1), (100, 1), (256, 1), (256, 2), (1000, 1), (4096, 1):
        pair = _pair(min(2_000_003, 1_500_000_007 // taps) // channels, channels)
        theirs = _ffmpeg_seconds(f"anlms=order={taps}:mu=0.1", *pair)
        size = f"{taps} taps, {len(pair[0]) / RATE:.0f} s {'mono' if channels == 1 else 'stereo'}"
        for stage in rtfilter.LMS(taps=taps, mu=0.001), rtfilter.NLMS(taps=taps):
            yield Comparison(f"{stage.name}, {size}", streaming_seconds(stage, RATE, *pair), "ffmpeg anlms", theirs, 3)
        if taps in (32, 256) and channels == 1:
            ours = best_seconds(lambda stage=stage, pair=pair: rtfilter.clean(pair[0], RATE, stage, pair[1]))
            yield Comparison(f"nlms, {size}, `clean`", ours, "ffmpeg anlms", theirs, 3)
            for block in 480, 64:
                ours = streaming_seconds(stage, RATE, *pair, block)
                yield Comparison(f"nlms, {size}, blocks of {block}", ours, "ffmpeg anlms", theirs, 3)
    pair = _pair(20_011)
    for taps in 32, 256:
        for stage, kind in (rtfilter.LMS, padasip.filters.FilterLMS), (rtfilter.NLMS, padasip.filters.FilterNLMS):
            ours = streaming_seconds(stage(taps=taps, mu=0.01), RATE, *pair)
            theirs = _padasip_seconds(kind, taps, 0.01, *pair)
            yield Comparison(f"{stage.name}, {taps} taps, 0.4 s", ours, "padasip", theirs, 100)
    pair = _pair(5 * RATE + 7)
    theirs = _ffmpeg_seconds("arls=order=32:lambda=0.9999", *pair)
    for block in None, 480, 64:
        ours = streaming_seconds(rtfilter.RLS(taps=32), RATE, *pair, block)
        yield Comparison(f"rls, 32 taps, 5 s{f', blocks of {block}' if block else ''}", ours, "ffmpeg arls", theirs, 3)
    for kind in rtfilter.SignErrorLMS, rtfilter.SignDataLMS, rtfilter.SignSignLMS, rtfilter.AffineProjection:
        yield Comparison(f"{kind.name}, 32 taps, 5 s", streaming_seconds(kind(taps=32), RATE, *pair))
    yield Comparison("ale, 128 taps, 5 s", streaming_seconds(rtfilter.LineEnhancer(), RATE, pair[0]))
    yield Comparison("nlms preset, 5 s", streaming_seconds("nlms", RATE, *pair))
