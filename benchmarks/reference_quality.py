"""Output SNR of the `reference` preset beside NLMS and Speex MDF, on mixed scenes and on real echo recordings."""

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter

import rtfilter
from benchmarks import speex
from benchmarks.scenes import SECONDS, Ingredients, reference_scenes, snr_db
from benchmarks.timing import print_table

TARGETS = {"room16": 30, "room48": 30, "late": 25, "quiet": 30, "moved": 10, "leak": 17, "unrelated": 40, "drift": 12}
ECHO_TARGETS = {"far_only": 10}
PEER_PATH_S, SPEEX_BLOCK_S = 0.2, 0.008  # long enough for the late scene
NLMS_STEPS = (0.003, 0.01, 0.03, 0.1, 0.3)
METHODS = ["NLMS, best step", "Speex MDF", "`Chain.process`", "`clean`"]


def _speex(primary: np.ndarray, reference: np.ndarray, rate: int) -> np.ndarray:
    pair = speex.to_integers(primary), speex.to_integers(reference)
    return speex.cancel(*pair, rate, round(PEER_PATH_S * rate), round(SPEEX_BLOCK_S * rate)) / speex.FULL_SCALE


def _as_speex_hears(x: np.ndarray, rate: int) -> np.ndarray:
    """Speex's output has passed its DC notch, which is no fault of the canceller, so its yardstick passes it too."""
    radius = 0.9 if rate < 12000 else 0.982 if rate < 24000 else 0.992
    return lfilter(radius * np.array([1, -2, 1]), [1, -2 * radius, radius**2 + 0.7 * (1 - radius) ** 2], x)


def _scores(primary: np.ndarray, reference: np.ndarray, rate: int, clean: np.ndarray | None) -> list[float]:
    """For each of METHODS, over the second half: output SNR, or the fall in level where `clean` is not known."""

    def score(output: np.ndarray, yardstick: np.ndarray) -> float:
        yardstick = yardstick[: len(output)]
        skip_s = (len(primary) / rate if clean is None else SECONDS) / 2
        return snr_db(yardstick, yardstick + output if clean is None else output, rate, skip_s)

    yardstick = primary if clean is None else clean
    steps = ([rtfilter.NLMS(taps=round(PEER_PATH_S * rate), mu=mu)] for mu in NLMS_STEPS)
    chain = rtfilter.Chain("reference", rate)
    return [
        max(score(rtfilter.Chain(stages, rate).process(primary, reference), yardstick) for stages in steps),
        score(_speex(primary, reference, rate), _as_speex_hears(yardstick, rate)) if speex.LIBRARY else np.nan,
        score(chain.process(primary, reference)[chain.latency :], yardstick),
        score(rtfilter.clean(primary, rate, "reference", reference), yardstick),
    ]


def _row(name: str, scores: list[list[float]], target: float | None) -> list[str]:
    medians, worst = np.median(scores, axis=0), np.min(scores, axis=0)
    cells = [f"{a:.1f} ({b:.1f})" if len(scores) > 1 else f"{a:.1f}" for a, b in zip(medians, worst, strict=True)]
    verdict = "" if target is None else f"{target}{' **missed**' if worst[-2:].min() < target else ''}"
    return [name, *(cell if "nan" not in cell else "not installed" for cell in cells), verdict]


def _echo_rows(folder: Path) -> Iterator[list[str]]:
    for path in sorted(folder.glob("*_mic.*")):
        name = path.stem.removesuffix("_mic")
        (primary, rate), (reference, _) = soundfile.read(path), soundfile.read(path.with_stem(f"{name}_lpb"))
        frames = min(len(primary), len(reference))
        yield _row(name, [_scores(primary[:frames], reference[:frames], rate, None)], ECHO_TARGETS.get(name))


def report(data: Path, seeds: range) -> None:
    scores = collections.defaultdict(list)
    for seed in seeds:
        for name, rate, noisy, clean in reference_scenes(Ingredients(data, seed)):
            scores[name].append(_scores(noisy[:, 0], noisy[:, 1], rate, clean))
    print("Reference cancelling: output SNR in dB over the second half; median of the seeds (worst).\n")
    print_table(["Scene", *METHODS, "Target"], (_row(name, rows, TARGETS[name]) for name, rows in scores.items()))
    print("Real echo: dB taken out of the second half. Where the near end talks too, the voice must stay.\n")
    print_table(["Pair", *METHODS, "Target"], _echo_rows(data / "echo"))
