"""From samples to the harmonics of a mains frequency, and back.

A harmonic is a phasor: harmonic k of frequency w (radians a sample) is Re(phasor * exp(i k w n)), where n = 0 is the
first sample that has not arrived yet. Both directions use Chebyshev's recurrence over the harmonics on vectors of
samples, so the frequency may be any number and may change at every call.
"""

import cmath
import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.jit import inlined, kernel
from rtfilter.engine.simd import LANES, Vector, load, splat, store, total
from rtfilter.engine.struct import Struct

PERIODS = 4  # the shortest Hann window that is blind to every other harmonic and to the points half way between them
OVERLAP = 2.0  # frames a period apart share samples, so that each brings half of a fresh measurement
GROUP = 2 * LANES  # two vectors at a time keep the multipliers busy while the recurrence waits for itself
ROUNDING = 1e-10  # of the window's power: what float32 arithmetic leaks into any bin
TINY = 1e-100  # below the square of any float32, so that silence divides safely
ZERO: float = np.float64(0)  # starts a field of double precision: powers of float32 samples need its range


def whole_groups(samples: int) -> int:
    return -(-samples // GROUP) * GROUP


def window_samples(frequency: float) -> int:
    """How many samples `Comb.analyse` may read at this frequency."""
    return math.ceil(PERIODS * 2 * math.pi / frequency) + 1


@inlined
def power(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@kernel
def turn_harmonics(phasors: np.ndarray, angle: float) -> None:
    """Moves harmonics 1, 2, ... on by `angle` of their fundamental."""
    step = turn = cmath.rect(1.0, angle)
    for k in range(phasors.size):
        phasors[k] *= turn
        turn *= step


@kernel
def window_response(bins: float) -> float:
    """How much of a line the Hann window passes, this far from it. Harmonics are `PERIODS` bins apart."""
    return np.sinc(bins) + (np.sinc(bins - 1) + np.sinc(bins + 1)) / 2


@inlined
def _turned(cos: Vector, sin: Vector, by: complex) -> tuple[Vector, Vector]:
    cos, sin = cos * by.real - sin * by.imag, cos * by.imag + sin * by.real
    mend = 1.5 - (cos * cos + sin * sin) * 0.5  # a length that crept from 1 would detune the high harmonics
    return cos * mend, sin * mend


class Comb(Struct):
    """After `analyse`, `on[k]` is harmonic k + 1, and `between[k]` the mean power half way to its two neighbours."""

    def __init__(self, harmonics: int, longest_window: int) -> None:
        self.on, self.between = zeros(harmonics, np.complex128), zeros(harmonics, np.float64)
        self.power = ZERO  # of the whole window without its offset, as a squared amplitude like the others
        self.slope_noise = ZERO  # as between[0], but a geometric mean: right for a spectrum that falls steeply
        self.even, self.odd = zeros(whole_groups(longest_window // 2 + 1)), zeros(whole_groups(longest_window // 2 + 1))
        self.sums = zeros((2 * harmonics + 2, 2, LANES))
        self.lanes = zeros((2, LANES))
        self.coefficients = zeros((harmonics, 2))

    def start_lanes(self, angle: float) -> complex:
        """Fills `lanes` with the cosine and sine of 0, 1, ... times `angle`, and returns the turn per vector."""
        step, turn = cmath.rect(1.0, angle), 1 + 0j
        for lane in range(LANES):
            self.lanes[0, lane], self.lanes[1, lane] = turn.real, turn.imag
            turn *= step
        return turn

    def fold(self, samples: np.ndarray, half: int) -> int:
        """Splits the newest 2 * half + 1 samples into even and odd parts. Returns their length in whole groups."""
        later, earlier = samples[samples.size - half - 1 :], samples[samples.size - 2 * half - 1 : samples.size - half]
        even, odd, scale = self.even, self.odd, np.float32(0.25 / half)  # small enough for no sum to overflow
        offset = scale * later[0]  # a large one would drown the rest in rounding
        for i in range(half + 1):
            a, b = scale * later[i] - offset, scale * earlier[np.uint64(half - i)] - offset
            even[i], odd[i] = a + b, a - b
        mean, energy = 0.0, 0.0
        for i in range(half + 1):
            mean += np.float64(even[i])
            energy += np.float64(even[i]) ** 2 + np.float64(odd[i]) ** 2
        self.power = 8 * half * max(energy - mean * mean / (half + 1), 0.0)
        size = (half + GROUP) // GROUP * GROUP
        for i in range(half + 1, size):
            even[i] = odd[i] = 0
        return size

    def analyse(self, samples: np.ndarray, frequency: float, count: int, top: complex) -> int:
        """Measures `count` harmonics on the newest four periods. Returns the age of the window's centre in samples.

        `top` is what the last harmonic is thought to be.
        """
        half = int(PERIODS * math.pi / frequency)
        size = self.fold(samples, half)
        even, odd, sums = self.even, self.odd, self.sums
        for i in range(0, (2 * count + 2) * GROUP, LANES):
            store(sums, i, splat(0))
        step = self.start_lanes(frequency / PERIODS)
        cos, sin = load(self.lanes, 0), load(self.lanes, LANES)
        for i in range(0, size, GROUP):
            twice_a, real_a, next_real_a, imag_a, next_imag_a = _first_terms(load(even, i), load(odd, i), cos, sin)
            cos, sin = _turned(cos, sin, step)
            j = i + LANES
            twice_b, real_b, next_real_b, imag_b, next_imag_b = _first_terms(load(even, j), load(odd, j), cos, sin)
            cos, sin = _turned(cos, sin, step)
            for at in range(GROUP, (2 * count + 2) * GROUP, GROUP):
                store(sums, at, load(sums, at) + next_real_a + next_real_b)
                store(sums, at + LANES, load(sums, at + LANES) + next_imag_a + next_imag_b)
                real_a, next_real_a = next_real_a, twice_a * next_real_a - real_a
                imag_a, next_imag_a = next_imag_a, twice_a * next_imag_a - imag_a
                real_b, next_real_b = next_real_b, twice_b * next_real_b - real_b
                imag_b, next_imag_b = next_imag_b, twice_b * next_imag_b - imag_b
        scale = 8 * half * frequency / (PERIODS * math.pi)
        self.remove_mirror(top * cmath.rect(1 / scale, -count * frequency * (half + 1)), frequency, count)
        below, floor = power(self.bin(1) * scale), ROUNDING * self.power + TINY
        self.slope_noise = math.sqrt(below * power(self.bin(3) * scale)) + floor
        for k in range(count):
            above = power(self.bin(2 * k + 3) * scale)
            self.on[k], self.between[k] = self.bin(2 * k + 2) * scale, (below + above) / 2 + floor
            below = above
        turn_harmonics(self.on[:count], frequency * (half + 1))
        return half + 1

    def remove_mirror(self, top: complex, frequency: float, count: int) -> None:
        """A harmonic near half the rate has a mirror image so close that the window cannot shut it out."""
        mirror = PERIODS * (2 * math.pi / frequency - count)
        for index in range(2 * count - 1, 2 * count + 2):
            leak = top * window_response(mirror - index * PERIODS / 2)
            self.sums[index, 0, 0] -= leak.real
            self.sums[index, 1, 0] -= leak.imag

    @inlined
    def bin(self, index: int) -> complex:
        real, imag = total(load(self.sums, index * GROUP)), total(load(self.sums, index * GROUP + LANES))
        return complex(np.float64(real), -np.float64(imag))

    def synthesise(self, phasors: np.ndarray, frequency: float, wave: np.ndarray) -> None:
        """Fills `wave`, of whole groups, with the sum of the harmonics (Clenshaw's algorithm)."""
        coefficients, count = self.coefficients, phasors.size
        for k in range(count):
            coefficients[k, 0], coefficients[k, 1] = phasors[count - 1 - k].real, phasors[count - 1 - k].imag
        step = self.start_lanes(frequency)
        cos_a, sin_a = load(self.lanes, 0), load(self.lanes, LANES)
        for i in range(0, wave.size, GROUP):
            cos_b, sin_b = _turned(cos_a, sin_a, step)
            twice_a, twice_b = cos_a * 2, cos_b * 2
            real_a = last_real_a = imag_a = last_imag_a = real_b = last_real_b = imag_b = last_imag_b = splat(0)
            for k in range(count):
                real, imag = coefficients[k, 0], coefficients[k, 1]
                real_a, last_real_a = twice_a * real_a + (real - last_real_a), real_a
                imag_a, last_imag_a = twice_a * imag_a + (imag - last_imag_a), imag_a
                real_b, last_real_b = twice_b * real_b + (real - last_real_b), real_b
                imag_b, last_imag_b = twice_b * imag_b + (imag - last_imag_b), imag_b
            store(wave, i, real_a * cos_a - last_real_a - imag_a * sin_a)
            store(wave, i + LANES, real_b * cos_b - last_real_b - imag_b * sin_b)
            cos_a, sin_a = _turned(cos_b, sin_b, step)


@inlined
def _first_terms(even: Vector, odd: Vector, cos: Vector, sin: Vector) -> tuple[Vector, ...]:
    """Starts the recurrence on windowed samples. The angle given turns once a window, and the bins lie at twice it."""
    window = cos * 0.5 + 0.5
    cos, sin = cos * cos - sin * sin, cos * sin * 2
    return cos * 2, even * window, even * window * cos, splat(0), odd * window * sin
