"""Every trainer and learned stage. GMDH runs beside the `gmdh` package, under the Python that GMDH_PYTHON names."""

import functools
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import rtfilter
from benchmarks.model_scenes import Take, distorted, hummed, stepped
from benchmarks.timing import Comparison, best_seconds, cpu_time, streaming_seconds
from rtfilter.training import KINDS, train

TAPS, STRETCHES = 10, 9


def _rows(take: Take) -> tuple[np.ndarray, np.ndarray]:
    """The delay vectors that both sides read, and the noise that both estimate."""
    source = take.noisy if take.reference is None else take.reference
    return sliding_window_view(source, TAPS) / source.std(), (take.noisy - take.clean)[TAPS - 1 :]


def _typical_error(estimate: np.ndarray, take: Take) -> float:
    """The median over stretches, since on another take the package's polynomial overflows now and then."""
    misses = np.minimum(np.nan_to_num(np.abs(estimate - _rows(take)[1]), nan=1), 1)
    return float(np.median([np.mean(stretch**2) for stretch in np.array_split(misses, STRETCHES)]))


def _peer(take: Take, other: Take) -> dict[str, float]:
    if not (python := os.environ.get("GMDH_PYTHON")):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        (rows, target), path = _rows(take), Path(folder, "rows.npz")
        np.savez(path, rows=rows, target=target, other_rows=_rows(other)[0])
        subprocess.run([python, "-I", Path(__file__).parents[1] / "gmdh_peer.py", path], check=True)
        with np.load(path) as found:
            error = _typical_error(found["estimate"], other)
            return {"fit": float(found["fit"]), "filter": float(found["filter"]), "error": error}


def _beside_the_package(name: str, take: Take, other: Take) -> Iterator[Comparison]:
    """Ours is the whole of `train`, with its alignment, baseline and scoring. Errors are on another take."""
    peer, size = _peer(take, other), f"{name}, {TAPS} inputs"
    fit = functools.partial(train, "gmdh", *take, taps=TAPS, keep=10)
    stage = fit().stage
    error = _typical_error(
        (other.noisy - rtfilter.clean(other.noisy, other.rate, stage, other.reference))[TAPS - 1 :], other
    )
    beside = f"gmdh package, at {peer['error'] / error:.3g} times our error" if peer else "gmdh package"
    yield Comparison(f"train gmdh, {size}, {len(take.noisy)} rows", best_seconds(fit), beside, peer.get("fit"), 2)
    signal, reference = (part if part is None else part.astype(np.float32) for part in (other.noisy, other.reference))
    for block in None, 480, 64:
        what = f"gmdh, {size}, {len(signal)} frames{f', blocks of {block}' if block else ''}"
        ours = streaming_seconds(stage, other.rate, signal, reference, block)
        yield Comparison(what, ours, beside, peer.get("filter"), None if block else 10)


def comparisons() -> Iterator[Comparison]:
    yield from _beside_the_package("steps under a tone", stepped(10, 1), stepped(10.003, 2))
    yield from _beside_the_package("distorted noise", distorted(2.5, 1), distorted(2.503, 2))
    yield from _beside_the_package("hum over speech", hummed(10, 1, 8000), hummed(25.003, 2, 8000))
    voice = hummed(5.001, 2)
    mono = voice.noisy.astype(np.float32)
    stages: dict[str, object] = {"gmdh-hum50": "gmdh-hum50", "pca": rtfilter.PCA()}
    for kind in KINDS:
        train(kind, *stepped(1, 0), taps=2)  # compiles
        for name, take in ("20 s at 2 kHz", stepped(20, 1)), ("20 s at 48 kHz", hummed(20, 1)):
            start = cpu_time()
            stages[kind] = train(kind, *take).stage
            yield Comparison(f"train {kind}, {name}", cpu_time() - start)
    for name, stage in stages.items():
        for block in None, 480, 64:
            ours = streaming_seconds(stage, voice.rate, mono, block=block)
            yield Comparison(f"{name}, 5 s at 48 kHz{f', blocks of {block}' if block else ''}", ours)
        yield Comparison(f"{name}, 5 s stereo", streaming_seconds(stage, voice.rate, np.column_stack([mono, mono])))
    yield Comparison(
        "wiener, 5 s at 44.1 kHz, resampled", streaming_seconds(stages["wiener"], 44100, mono[: 5 * 44100])
    )
