import numpy as np
import pytest

from rtfilter.engine.interpolation import Interpolator
from rtfilter.engine.jit import compiled


@compiled
def read_all(interpolator, samples, positions, values):
    for i in range(positions.size):
        index = int(positions[i])
        values[i] = interpolator.read(samples, index, positions[i] - index)


def read_tone(step, cycles_per_sample):
    """What the interpolator reads from a sine, and the sine's true values there."""
    interpolator, positions = Interpolator(step), np.random.default_rng(0).uniform(1000, 3000, 2000)
    values = np.empty(len(positions), np.float32)
    read_all(interpolator, np.sin(2 * np.pi * cycles_per_sample * np.arange(4000)).astype("f4"), positions, values)
    return values, np.sin(2 * np.pi * cycles_per_sample * positions)


@pytest.mark.parametrize("step", [1 / 6, 1, 48 / 44.1, 3, 24])
@pytest.mark.parametrize("share_of_lower_rate", [0.001, 0.2, 0.41])
def test_reads_a_tone_between_its_samples(step, share_of_lower_rate):
    values, truth = read_tone(step, share_of_lower_rate / max(step, 1))
    assert np.abs(values - truth).max() < 3e-4


@pytest.mark.parametrize("step", [48 / 44.1, 3, 24])
def test_removes_what_would_alias(step):
    values, _ = read_tone(step, 0.51 / step)
    assert np.abs(values).max() < 2e-4
