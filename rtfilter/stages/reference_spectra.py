"""How the reference canceller divides time and frequency, and its arithmetic on spectra.

Spectra are worked on in bands of LANES bins. A `Pair` is one band: a vector of real parts and one of imaginary parts.
"""

import dataclasses
import math

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.fft import RealFFT
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES, Vector, load, padded, splat, square_root, store, total
from rtfilter.engine.struct import Struct

Pair = tuple[Vector, Vector]
PAIR = 2 * LANES  # floats in a Pair
TINY = 1e-30  # added to a power before dividing by it
EMPTY = 0.003  # of the mean bin's power in a windowed spectrum: weaker bins count for little
MOST_GAIN = 1e24  # in power, between signal and reference, so that a silent one overflows nothing
LEVEL_S = 1.0  # over which the level of each bin is averaged: several syllables
NOISE_S, NOISE_SAMPLES, NOISE_BLOCKS = 0.013, 64, 1.6  # the same for the error, which must show a talker's first sound


@dataclasses.dataclass(frozen=True)
class Layout:
    rate: float
    references: int
    block: int  # samples in a block, and taps in a partition
    lead: int  # samples by which the signal is held back, so that the filter can start before lag 0
    partitions: int  # in the filter for one reference
    lags: int  # blocks of the past within which that filter can be placed

    @property
    def width(self) -> int:
        """Bins, filled up to whole bands."""
        return padded(self.block + 1)

    @property
    def bands(self) -> int:
        return self.width // LANES

    @property
    def block_s(self) -> float:
        return self.block / self.rate

    @property
    def noise_decay(self) -> float:
        return self.decay(NOISE_S, max(NOISE_SAMPLES, NOISE_BLOCKS * self.block))

    def decay(self, seconds: float, least_samples: float = 0) -> float:
        """Per block, of an average over `seconds`. At sensor rates it takes longer to see enough samples."""
        return math.exp(-self.block / max(seconds * self.rate, least_samples))


@inlined
def band_of(spectrum: np.ndarray, band: int) -> Pair:
    """Of a (2, width) array."""
    return load(spectrum, band * LANES), load(spectrum, spectrum.shape[1] + band * LANES)


@inlined
def set_band(spectrum: np.ndarray, band: int, value: Pair) -> None:
    store(spectrum, band * LANES, value[0])
    store(spectrum, spectrum.shape[1] + band * LANES, value[1])


@inlined
def pair_at(array: np.ndarray, index: int) -> Pair:
    return load(array, index), load(array, index + LANES)


@inlined
def set_pair(array: np.ndarray, index: int, value: Pair) -> None:
    store(array, index, value[0])
    store(array, index + LANES, value[1])


@inlined
def power(a: Pair) -> Vector:
    return a[0] * a[0] + a[1] * a[1]


@inlined
def plus(a: Pair, b: Pair) -> Pair:
    return a[0] + b[0], a[1] + b[1]


@inlined
def minus(a: Pair, b: Pair) -> Pair:
    return a[0] - b[0], a[1] - b[1]


@inlined
def scaled(a: Pair, factor: Vector) -> Pair:
    return a[0] * factor, a[1] * factor


@inlined
def times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inlined
def times_conjugate(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


@inlined
def phase_floor(spectrum: np.ndarray) -> float:
    """The power below which a bin's phase is that of leakage or rounding."""
    summed = splat(0)
    for band in range(spectrum.shape[1] // LANES):
        summed += power(band_of(spectrum, band))
    return EMPTY * total(summed) / spectrum.shape[1] + TINY


@inlined
def phase_only(a: Pair, floor: float) -> Pair:
    return scaled(a, 1 / square_root(power(a) + floor))


@inlined
def average(array: np.ndarray, index: int, value: Vector, decay: float) -> Vector:
    """Updates the running mean that starts at `index`, and returns it."""
    mean = value + (load(array, index) - value) * decay
    store(array, index, mean)
    return mean


def hann(size: int) -> np.ndarray:
    return constant(np.hanning(size + 2)[1:-1])


class Frame(Struct):
    """Two blocks of samples, on their way to or from a (2, width) spectrum."""

    def __init__(self, layout: Layout) -> None:
        self.block = layout.block
        self.fft = RealFFT(2 * layout.block)
        self.samples = zeros(2 * layout.block)

    def analyse(self, samples: np.ndarray, start: int, spectrum: np.ndarray) -> None:
        """Transforms `samples`, put at `start` among zeros. They may already lie there."""
        frame = self.samples
        inside, after = frame[start:], frame[start + samples.size :]
        for i in range(start):
            frame[i] = 0
        for i in range(samples.size):
            inside[i] = samples[i]
        for i in range(after.size):
            after[i] = 0
        self.fft.forward(frame, spectrum[0], spectrum[1])

    def analyse_windowed(self, samples: np.ndarray, window: np.ndarray, spectrum: np.ndarray) -> None:
        frame = self.samples
        for i in range(samples.size):
            frame[i] = samples[i] * window[i]
        self.analyse(frame[: samples.size], 0, spectrum)

    def synthesise(self, spectrum: np.ndarray) -> np.ndarray:
        self.fft.inverse(spectrum[0], spectrum[1], self.samples)
        return self.samples
