"""Retrains the shipped presets gmdh-hum50 and gmdh-hum60 from generated signals.

python -m rtfilter.training.hum_presets presets
"""

from pathlib import Path

import click
import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.block import MAX_CHANNELS
from rtfilter.lab import signals
from rtfilter.preset_files import Preset, save_preset
from rtfilter.stages.fitted import FittedStage
from rtfilter.training.options import GMDHOptions
from rtfilter.training.pairs import Pair
from rtfilter.training.trainer import train_pair

RATE = 6000  # a whole number of samples in a twentieth of either period
SCENE_S = 2.7
STEPS_PER_PERIOD, DENSE_PERIODS, PERIODS = 20, 11, 24
RUMBLE, OFFSET = 0.05, 0.3  # relative to the speech
# How far the frequency strays in Hz, the number of harmonics, and their slope: a grid's hum, its buzz, a generator.
HUMS = 11 * [(0.1, 8, 1.3)] + 2 * [(0.035, 49, 1.0)] + 3 * [(1.0, 1, 1.0)]


def lags(hz: int) -> tuple[int, ...]:
    """Close lags follow the low harmonics as the mains drifts; whole periods form a comb for all the others."""
    period = RATE // hz
    close = range(0, DENSE_PERIODS * period, period // STEPS_PER_PERIOD)
    return *close, *range(DENSE_PERIODS * period, PERIODS * period + 1, period // 2)


def scenes(hz: int, count: int, seed: int) -> Pair:
    """A channel for each scene: another talker, with rumble and an offset, under another hum at 0 dB."""
    random, clean, hum = np.random.default_rng([seed, hz]), [], []
    for index, own in enumerate(random.integers(1 << 30, size=count)):
        rumble = signals.noise(SCENE_S, RATE, slope=2, seed=own, level=RUMBLE * signals.LEVEL)
        clean.append(signals.speech(SCENE_S, RATE, seed=own) + rumble + (-1) ** index * OFFSET * signals.LEVEL)
        stray_hz, harmonics, slope = HUMS[index % len(HUMS)]
        actual_hz = hz + random.uniform(-stray_hz, stray_hz)
        hum.append(signals.hum(SCENE_S, RATE, actual_hz, harmonics=harmonics, slope=slope, seed=own))
    return Pair(np.add(clean, hum).T, np.transpose(clean), None, RATE)


def _keeping_offsets(stage: FittedStage, hz: int) -> FittedStage:
    """Takes back what the network removes of a constant, through the mean of one period, in which hum cancels."""
    weights = {**stage.weights, "offsets": np.zeros(1), "bias": np.zeros(())}
    removed = 1 - Chain([stage.replace(weights=weights)], RATE).process(np.ones(RATE))[-1]
    weights["fir_sources"] = np.zeros(STEPS_PER_PERIOD, int)
    weights["fir_lags_s"] = np.arange(STEPS_PER_PERIOD) / (STEPS_PER_PERIOD * hz)
    weights["fir_weights"] = np.full(STEPS_PER_PERIOD, -removed / STEPS_PER_PERIOD)
    return stage.replace(weights=weights)


def train_hum(hz: int, count: int = MAX_CHANNELS, layers: int = 128, seed: int = 0) -> Preset:
    """Products are barred, since a shipped preset must work at any level."""
    training = train_pair(
        GMDHOptions(lags=lags(hz), layers=layers, helpers=4, improvement=0.002, support=1, seed=seed),
        scenes(hz, count, seed),
    )
    return Preset(
        (_keeping_offsets(training.stage, hz),), f"A trained GMDH network that removes {hz} Hz hum from speech"
    )


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Writes gmdh-hum50 and gmdh-hum60 into FOLDER, replacing them if they are there."""
    for hz in 50, 60:
        click.echo(save_preset(train_hum(hz), folder / f"gmdh-hum{hz}.toml", overwrite=True))


if __name__ == "__main__":
    main()
