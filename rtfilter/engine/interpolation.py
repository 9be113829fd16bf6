"""Band-limited reading between samples, for resampling at any ratio, steady or drifting."""

import functools
import math

import numpy as np

from rtfilter.engine.arrays import constant
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES, load, padded, splat, total
from rtfilter.engine.struct import Struct

PHASES = 256  # per sample of the lower rate: blending neighbours then errs by less than -90 dB
KAISER_BETA = 8.0  # a stop band 80 dB down
HALF_TRANSITION = 1.27  # of that window, in cycles per sample, times its reach


@functools.lru_cache(maxsize=16)
def _table(stretch: float, reach: int) -> np.ndarray:
    """A row of taps for each fraction from 0 to 1. The stop band starts at the lower rate's Nyquist frequency."""
    half = padded(2 * math.ceil(reach * stretch)) // 2
    cutoff = 0.5 / stretch - HALF_TRANSITION / half
    fractions = np.linspace(0, 1, math.ceil(PHASES / stretch) + 1)
    distance = np.arange(1 - half, half + 1) - fractions[:, None]
    taps = np.sinc(2 * cutoff * distance) * np.i0(KAISER_BETA * np.sqrt(1 - (distance / half) ** 2))
    return constant(taps / taps.sum(axis=1, keepdims=True))


class Interpolator(Struct):
    """A Kaiser-windowed sinc for a reader that moves about `step` samples at a time (input rate over output rate).

    The argument `reach` counts samples of the lower rate. The response is flat up to 0.5 - 2.54 / reach of that rate
    (20 kHz of 48 with the default), and aliases are 80 dB down. The attribute `reach` counts input samples: it is how
    far the reader must stay behind the newest one.
    """

    def __init__(self, step: float, reach: int = 32) -> None:
        self.table = _table(max(float(step), 1.0), reach)
        self.reach = self.table.shape[1] // 2

    @inlined
    def read(self, samples: np.ndarray, index: int, fraction: float) -> np.float32:
        """The signal at `index + fraction`, where 0 <= fraction < 1.

        It reads contiguous float32 `samples` from `index - reach + 1` to `index + reach`, both included.
        """
        table, taps = self.table, 2 * self.reach
        place = fraction * (table.shape[0] - 1)
        phase = min(int(place), table.shape[0] - 2)
        first, below, above = index - self.reach + 1, splat(0), splat(0)
        for k in range(0, taps, LANES):
            window = load(samples, first + k)
            below += window * load(table, phase * taps + k)
            above += window * load(table, (phase + 1) * taps + k)
        return total(below + (above - below) * (place - phase))
