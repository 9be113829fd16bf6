"""Output SNR of the `hum` preset beside a tuned notch comb: on mixed scenes, on real hum, and on a real ECG."""

import collections
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

import rtfilter
from benchmarks.scenes import SECONDS, Ingredients, Scene, at_level, hum_scenes, snr_db
from benchmarks.timing import print_table

TARGETS = {
    "hum50": 35,
    "hum60": 35,
    "buzz50": 35,
    "buzz60": 30,
    "rectifier100": 35,
    "generator": 30,
    "faint60": 40,
    "none": 60,
    "switched": 18,
}
REAL_LEAST, REAL_MEDIAN = 20, 30
REAL_RATES = (16000, 44100, 48000)
COMB_SIZES, COMB_WIDTHS_HZ = (1, 8, 24, 120), (0.5, 2, 6)
ECG_FILE, ECG_RATE, ECG_MAINS_HZ = "ecg/ecg50hz_1000hz.txt", 1000, 50
METHODS = ["Notch comb, tuned", "`Chain.process`", "`clean`"]


def notch_comb(hz: float, notches: int, width_hz: float, rate: int) -> np.ndarray:
    """Second-order sections, for the harmonics that fit below half the rate."""
    centres = [k * hz for k in range(1, notches + 1) if k * hz < rate / 2]
    return np.array([np.concatenate(signal.iirnotch(centre, centre / width_hz, rate)) for centre in centres])


def _best_comb(noisy: np.ndarray, clean: np.ndarray, rate: int) -> float:
    """Knowing the clean signal, it picks the nominal frequency, the width and the number of notches."""
    spectrum = np.abs(np.fft.rfft((noisy - clean)[: len(noisy) // rate * rate].reshape(-1, rate))).sum(axis=0)
    hz = max((50, 60), key=lambda nominal: spectrum[nominal : 5 * nominal : nominal].sum())
    scores = []
    for width_hz in COMB_WIDTHS_HZ:
        comb, output = notch_comb(hz, COMB_SIZES[-1], width_hz, rate), noisy
        for sections in np.split(comb, COMB_SIZES[:-1]):
            output = signal.sosfilt(sections, output)
            scores.append(snr_db(clean, output, rate))
    return max(scores)


def _both_ways(x: np.ndarray, rate: int) -> list[np.ndarray]:
    return [rtfilter.Chain("hum", rate).process(x), rtfilter.clean(x, rate, "hum")]


def _scores(scenes: Iterator[Scene]) -> dict[str, np.ndarray]:
    """For each name, (draws, METHODS). Output that float32 cannot tell from the clean signal scores infinity."""
    scores = collections.defaultdict(list)
    for name, rate, noisy, clean in scenes:
        ours = [
            np.inf if np.array_equal(np.float32(output), np.float32(clean)) else snr_db(clean, output, rate)
            for output in _both_ways(noisy, rate)
        ]
        scores[name].append([_best_comb(noisy, clean, rate), *ours])
    return {name: np.array(draws) for name, draws in scores.items()}


def _row(name: str, draws: np.ndarray, target: float) -> list[str]:
    cells = ["untouched" if np.isinf(of.min()) else f"{np.median(of):.1f} ({of.min():.1f})" for of in draws.T]
    return [name, *cells, _verdict(draws[:, 1:].min(), target)]


def _verdict(score: float, target: float) -> str:
    return f"{target}" + (" **missed**" if score < target else "")


def real_scenes(source: Ingredients, rate: int) -> Iterator[Scene]:
    """A stretch of each hum recording, over speech of the same power."""
    for file in sorted((source.data / "hum").iterdir()):
        hum, own = soundfile.read(file, always_2d=True)
        start = source.random.integers(len(hum) - SECONDS * own + 1)
        clean, hum = source.speech(rate), signal.resample_poly(hum[start : start + SECONDS * own, 0], rate, own)
        yield file.stem, rate, clean + at_level(hum, 0), clean


def _ecg_rows(data: Path) -> Iterator[list[str]]:
    ecg = np.loadtxt(data / ECG_FILE)
    for name, output in zip(["Input", *METHODS[1:]], [ecg, *_both_ways(ecg, ECG_RATE)], strict=True):
        hz, density = signal.welch(output[ECG_RATE:], ECG_RATE, nperseg=2 * ECG_RATE)
        away = np.abs(hz - ECG_MAINS_HZ)
        line_db = 10 * np.log10(density[away <= 0.5].max() / np.median(density[(away >= 2) & (away <= 6)]))
        yield [name, f"{line_db:.1f}", f"{output.mean():.1f}"]


def report(data: Path, seeds: range) -> None:
    print("Hum: output SNR in dB after the first 2 s, median (worst) over the seeds.\n")
    mixed = _scores(scene for seed in seeds for scene in hum_scenes(Ingredients(data, seed)))
    print_table(["Scene", *METHODS, "Target"], (_row(name, draws, TARGETS[name]) for name, draws in mixed.items()))

    print("Real hum over speech at 0 dB. The seeds take turns at 16, 44.1 and 48 kHz.\n")
    sources = ((Ingredients(data, seed), REAL_RATES[seed % len(REAL_RATES)]) for seed in seeds)
    real = _scores(scene for source, rate in sources for scene in real_scenes(source, rate))
    medians = np.median(np.concatenate(list(real.values())), axis=0)
    overall = ["Median of all", *(f"{median:.1f}" for median in medians), _verdict(medians[1:].min(), REAL_MEDIAN)]
    print_table(
        ["Recording", *METHODS, "Target"], [*(_row(name, draws, REAL_LEAST) for name, draws in real.items()), overall]
    )

    print_table(["ECG", "50 Hz line above its surroundings, dB", "Mean, counts"], _ecg_rows(data))
