"""Output SNR of every trained kind on another take, and of the shipped GMDH presets on recordings."""

from pathlib import Path

import click
import numpy as np
import soundfile
import soxr

import rtfilter
from benchmarks.model_scenes import distorted, hummed, stepped
from benchmarks.scenes import SECONDS, Ingredients, at_level, snr_db
from benchmarks.timing import print_table
from rtfilter.training import KINDS, train

RATES = (16000, 44100, 48000)


def _kind_row(kind: str, seed: int) -> list[str]:
    row = [kind]
    for scene in stepped, hummed, distorted:
        stage, other = train(kind, *scene(SECONDS, seed)).stage, scene(SECONDS, seed + 1)
        output = rtfilter.clean(other.noisy, other.rate, stage, other.reference)
        row.append(f"{snr_db(other.clean, output, other.rate, skip_s=0):.1f}")
    return row


def _hum_score(source: Ingredients, hum: np.ndarray, rate: int, hz: int) -> float:
    clean = source.speech(rate)[: len(hum)]
    return snr_db(clean, rtfilter.clean(clean + at_level(hum[: len(clean)], 0), rate, f"gmdh-hum{hz}"), rate)


def _hum_rows(source: Ingredients, draws: int) -> list[list[str]]:
    scores: dict[str, list[float]] = {}
    for rate in RATES * draws:
        for path in sorted((source.data / "hum").iterdir()):
            hum, own = soundfile.read(path)
            start = source.random.integers(max(len(hum) - SECONDS * own, 0) + 1)
            hum = hum[start : start + SECONDS * own]
            hz = 50 if np.abs(np.fft.rfft(hum)).argmax() * own / len(hum) < 55 else 60
            scores.setdefault(path.stem, []).append(_hum_score(source, soxr.resample(hum, own, rate), rate, hz))
        for name, mean_hz, numbers, slope in [
            ("8 harmonics of 50.03 Hz", 50.03, range(1, 9), 1.5),
            ("8 harmonics of 59.96 Hz", 59.96, range(1, 9), 1.5),
            ("100 harmonics of 49.97 Hz", 49.97, range(1, 101), 0.8),
        ]:
            hum = source.harmonics(source.mains_phase(mean_hz, rate), numbers, slope)
            scores.setdefault(name, []).append(_hum_score(source, hum, rate, round(mean_hz)))
    return [[name, f"{np.mean(own):.1f}", f"{min(own):.1f}"] for name, own in scores.items()]


@click.command("models")
@click.argument("data", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True)
@click.option("--draws", default=3, show_default=True, help="How many of each hum, at each rate.")
def command(data: Path | None, seed: int, draws: int) -> None:
    """Prints the table of trained kinds or, given the folder of recordings DATA, that of the GMDH hum presets."""
    if data:
        print_table(["Hum", "Mean, dB", "Worst, dB"], _hum_rows(Ingredients(data, seed), draws))
    else:
        header = ["KIND", "Steps under a tone", "Hum over speech", "Distorted noise"]
        print_table(header, (_kind_row(kind, seed) for kind in KINDS))
