"""The tracker is tuned to calm hum. These watch its errors, and help it for as long as that pays."""

import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import TINY, ZERO, power

UNREST_S = 0.1  # the errors of this long must agree before a walk is widened
UNREST = 10.0  # variance a second for each squared error: enough to catch up within a few frames
LONE_SCORE = 2.0  # the most squared deviations that one harmonic can add, and so a voice that has landed on one

RIPPLE_S = 0.07  # follows sidebands up to about 2 Hz from the line
USUAL_NOISE_S = 0.4
FORESIGHT_S = 4.0
FRAMES_APART = 4  # so that two frames share no samples, and noise cannot predict itself
EAGERNESS = 5.0  # times the least-squares share, which is made small by noise and would leave a bump in the spectrum

RHYTHM_HOPS = 48  # about a second of gains predicts the next
RHYTHM_STEP = 0.07  # of normalised LMS: learns a pattern in a few seconds
RHYTHM_LEAK_S = 100.0
RHYTHM_DEPTH = 0.05  # of the gain: a pattern is about this deep, and a noisier measurement counts for less
FLAT_DEPTH = 0.005  # below this there is no pattern to learn


class Unrest(Struct):
    """Extra process noise, `walk`, for a Kalman filter whose errors keep the same sign."""

    def __init__(self, calm_s: float, hop_s: float) -> None:
        self.smoothing, self.decay = np.float64(hop_s / UNREST_S), np.float64(1 - hop_s / calm_s)
        self.trend = self.walk = ZERO

    def restart(self) -> None:
        self.trend = self.walk = 0.0

    def notice(self, error: float, variance: float) -> None:
        self.trend += self.smoothing * (error / math.sqrt(variance) - self.trend)
        self.walk = max(self.walk * self.decay, UNREST * min(self.trend**2 - LONE_SCORE, 1.0) * error**2)


class Ripple(Struct):
    """Follows what the tracker leaves of the fundamental, as when a moving body picks it up through electrodes.

    It is used only as far as it has lately foretold the error. Beside speech or steady noise that is not at all.
    """

    def __init__(self, hop_s: float) -> None:
        self.hop_s = np.float64(hop_s)
        self.past, self.frames = zeros(FRAMES_APART, np.complex128), 0
        self.precision = self.foretold = self.claimed = ZERO

    def restart(self) -> None:
        self.precision = self.foretold = self.claimed = 0.0
        for i in range(FRAMES_APART):
            self.past[i] = 0

    def notice(self, error: complex, noise: float) -> None:
        """`error` has the fundamental's own phase taken out. A frame noisier than usual, a click, counts for less."""
        self.precision += (1 / noise - self.precision) * self.hop_s / USUAL_NOISE_S
        weight = min(1 / (noise * self.precision), 1.0)
        last = self.past[self.frames % FRAMES_APART]
        self.frames += 1
        old = self.past[self.frames % FRAMES_APART]
        self.past[self.frames % FRAMES_APART] = last + (error - last) * (weight * self.hop_s / RIPPLE_S)
        weight /= power(error) + power(old) + TINY
        self.foretold += (weight * (error * old.conjugate()).real - self.foretold) * self.hop_s / FORESIGHT_S
        self.claimed += (weight * power(old) - self.claimed) * self.hop_s / FORESIGHT_S

    def expected(self) -> complex:
        share = min(max(EAGERNESS * self.foretold / (self.claimed + TINY), 0.0), 1.0)
        return share * self.past[self.frames % FRAMES_APART]


class Rhythm(Struct):
    """Predicts the hum's gain from cycle to cycle, which in many recordings of real grids repeats a pattern.

    Like `Ripple`, it is used only as far as it has lately been right.
    """

    def __init__(self, hop_s: float, samples: int) -> None:
        self.hop_s, self.samples = np.float64(hop_s), samples
        self.gains, self.weights = zeros(RHYTHM_HOPS, np.float64), zeros(RHYTHM_HOPS, np.float64)  # newest first
        self.cross = self.error_energy = self.hum_energy = ZERO
        self.guess = self.used = self.foretold = self.claimed = ZERO

    def restart(self) -> None:
        self.cross = self.error_energy = self.hum_energy = 0.0
        self.guess = self.used = self.foretold = self.claimed = 0.0
        for i in range(RHYTHM_HOPS):
            self.gains[i] = self.weights[i] = 0

    def notice(self, error: float, hum: float) -> None:
        """Takes one of a hop's `samples` whitened samples of the output and of the hum subtracted."""
        self.cross += error * hum
        self.error_energy += error * error
        self.hum_energy += hum * hum

    def next_hop(self) -> float:
        """Returns how far the gain is expected to lie above 1."""
        gains, weights, guess = self.gains, self.weights, self.guess
        weight = self.hum_energy / (self.hum_energy + self.error_energy / (self.samples * RHYTHM_DEPTH**2) + TINY)
        miss = self.used + self.cross / (self.hum_energy + TINY) - guess
        miss = min(max(miss, -2 * RHYTHM_DEPTH), 2 * RHYTHM_DEPTH)
        self.cross = self.error_energy = self.hum_energy = 0.0
        self.foretold += (weight * guess * (guess + miss) - self.foretold) * self.hop_s / FORESIGHT_S
        self.claimed += (weight * guess * guess - self.claimed) * self.hop_s / FORESIGHT_S
        energy = RHYTHM_HOPS * FLAT_DEPTH**2
        for i in range(RHYTHM_HOPS):
            energy += gains[i] * gains[i]
        step, keep = RHYTHM_STEP * weight * miss / energy, 1 - self.hop_s / RHYTHM_LEAK_S
        newer, guess = guess + weight * miss, 0.0  # under speech the pattern carries itself on
        for i in range(RHYTHM_HOPS):
            weights[i] = keep * weights[i] + step * gains[i]
            gains[i], newer = newer, gains[i]
            guess += weights[i] * gains[i]
        self.guess = min(max(guess, -2 * RHYTHM_DEPTH), 2 * RHYTHM_DEPTH)
        self.used = self.guess * min(max(self.foretold / (self.claimed + TINY), 0.0), 1.0)
        return self.used
