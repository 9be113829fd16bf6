"""Follows hum that has been found: the mains' phase, frequency and gain, and each harmonic's phasor."""

import cmath
import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import TINY, Comb, power, turn_harmonics, window_samples
from rtfilter.stages.hum_search import NYQUIST_MARGIN_HZ, Search

DRIFT_HZ = 3.0  # how far from nominal the frequency is followed
OVERLAP = 2.0  # frames overlap, so that each brings half of a fresh measurement
JURY = 32  # the lowest harmonics say whether the hum is still there


class Tracker(Struct):
    def __init__(self, harmonics: int, lowest_hz: float, rate: float, hop: int) -> None:
        self.rate, self.hop_s = np.float64(rate), np.float64(hop / rate)
        self.window = window_samples(2 * math.pi * (lowest_hz - DRIFT_HZ) / rate)
        self.comb = Comb(harmonics, self.window)
        self.count = 0  # harmonics followed; none without hum
        self.nominal_hz, self.hz, self.power = np.float64(0), np.float64(0), np.float64(0)
        self.phase_variance, self.covariance, self.hz_variance = np.float64(0), np.float64(0), np.float64(0)
        self.gain_variance, self.slip_trend, self.gain_trend = np.float64(0), np.float64(0), np.float64(0)
        self.absent_s, self.support = np.float64(0), np.float64(0)
        self.phasors, self.trends = zeros(harmonics, np.complex128), zeros(harmonics, np.complex128)
        self.variances, self.noise = zeros(harmonics, np.float64), zeros(harmonics, np.float64)
        self.doubts = zeros(harmonics, np.float64)
        self.trusted = zeros(harmonics, np.complex128)
        self.T = np.array(TUNE)

    def start(self, found: Search, delay_s: float) -> None:
        self.nominal_hz, self.hz, self.power = found.nominal_hz, found.hz, found.power
        self.count = min(self.phasors.size, int((self.rate / 2 - NYQUIST_MARGIN_HZ) / self.hz))
        lever = 2 * math.pi * found.age_s
        self.hz_variance = found.hz_variance
        self.covariance, self.phase_variance = lever * self.hz_variance, lever * lever * self.hz_variance
        self.gain_variance = self.slip_trend = self.gain_trend = self.absent_s = 0.0
        self.support = 1.0
        for k in range(self.count):
            self.phasors[k], self.trends[k], self.noise[k] = 0, 0, 0
            self.variances[k] = self.T[0] * found.power / (k + 1) ** self.T[1]
            if k < found.count and found.lines[k]:
                self.phasors[k], self.variances[k] = found.phasors[k], found.variances[k]
        turn_harmonics(self.phasors[: self.count], 2 * math.pi * self.hz * delay_s)

    def misses(self, found: Search, delay_s: float) -> bool:
        """Whether what was found is other hum than this."""
        if not self.count or self.absent_s:
            return True
        if found.nominal_hz != self.nominal_hz:
            return found.power > 2 * self.power
        missed = 0.0
        for k in range(min(found.count, self.count)):
            if found.lines[k]:
                line = found.phasors[k] * cmath.rect(1.0, 2 * math.pi * self.hz * delay_s * (k + 1))
                missed += power(line - self.phasors[k]) - 4 * found.variances[k]
        return missed > 0.25 * max(found.power, self.power)

    def advance(self) -> None:
        lever = 2 * math.pi * self.hop_s
        turn_harmonics(self.phasors[: self.count], lever * self.hz)
        self.phase_variance += lever * (2 * self.covariance + lever * self.hz_variance) + self.T[13] * self.hop_s
        self.covariance += lever * self.hz_variance
        self.hz_variance += self.T[2] * self.hop_s
        self.gain_variance += self.T[3] * self.hop_s

    def update(self, samples: np.ndarray) -> None:
        lag_s = self.comb.analyse(samples, 2 * math.pi * self.hz / self.rate, self.count) / self.rate
        if self.is_present():
            self.absent_s = 0.0
            self.correct(-2 * math.pi * lag_s)
        else:
            self.absent_s += self.hop_s
        if self.absent_s > 1.0 or not self.support > 0.1 or not abs(self.hz - self.nominal_hz) < DRIFT_HZ:
            self.count = 0

    def is_present(self) -> bool:
        on, between, ratio = self.comb.on, self.comb.between, 1.0
        for k in range(min(self.count, JURY)):
            line = power(self.phasors[k])
            if line > 4 * self.variances[k]:
                noise = between[k] + self.variances[k] + 0.01 * line
                ratio *= (noise + power(on[k])) / (noise + power(on[k] - self.phasors[k]))
        evidence = math.log(ratio)
        self.support += (min(max(evidence, -1.0), 1.0) - self.support) * self.hop_s / 2.0
        return evidence > (2.0 if self.absent_s else -self.T[4])

    def correct(self, lever: float) -> None:
        T = self.T
        on, between, phasors, variances = self.comb.on, self.comb.between, self.phasors, self.variances
        with_phase = self.phase_variance + lever * self.covariance
        with_hz = self.covariance + lever * self.hz_variance
        slip_variance = with_phase + lever * with_hz
        slip, slip_weight, gain, gain_weight = 0.0, TINY, 0.0, TINY
        for k in range(self.count):
            line, error = power(phasors[k]), on[k] - phasors[k]
            self.noise[k] = max(between[k], T[5] * self.noise[k] + (1 - T[5]) * between[k])
            doubt = OVERLAP * self.noise[k]
            shared = line * ((k + 1) ** 2 * slip_variance + self.gain_variance)
            doubt += T[14] * max(power(error) - T[6] * (variances[k] + doubt + shared), 0.0)
            self.doubts[k] = doubt
            if line > 2 * variances[k]:
                trust, product = 2 / (doubt + T[7] * variances[k]), error * phasors[k].conjugate()
                gain, gain_weight = gain + trust * product.real, gain_weight + trust * line
                slip, slip_weight = slip + trust * (k + 1) * product.imag, slip_weight + trust * line * (k + 1) ** 2
        slip, spread = slip / slip_weight, slip_variance + 1 / slip_weight
        gain, gain_spread = gain / gain_weight, self.gain_variance + 1 / gain_weight
        self.hz += with_hz / spread * slip
        self.phase_variance -= with_phase * with_phase / spread
        self.covariance -= with_phase * with_hz / spread
        self.hz_variance -= with_hz * with_hz / spread
        gain_step = self.gain_variance / gain_spread * gain
        self.gain_variance /= gain_spread * gain_weight
        self.slip_trend += T[8] * (slip / math.sqrt(spread) - self.slip_trend)
        self.gain_trend += T[8] * (gain / math.sqrt(gain_spread) - self.gain_trend)
        self.hz_variance *= 1 + min(T[9] * max(self.slip_trend**2 - T[15], 0.0), 1.0)
        self.gain_variance *= 1 + min(T[9] * max(self.gain_trend**2 - T[15], 0.0), 1.0)
        turn_harmonics(phasors[: self.count], slip_variance / spread * slip)
        self.power = 0.0
        for k in range(self.count):
            phasors[k] *= 1 + gain_step
            line, error = power(phasors[k]), on[k] - phasors[k]
            self.trends[k] += T[10] * (error * (1 / math.sqrt(power(error) + self.noise[k])) - self.trends[k])
            variance = variances[k] * (1 + self.hop_s / 20) + T[11] * self.hop_s * line
            variance += T[12] * max(power(self.trends[k]) - 0.4, 0.0) * power(error)
            if power(on[k]) + between[k] < line / 8:
                variance += T[16] * line
            step = variance / (variance + self.doubts[k] + line * (k + 1) ** 2 * slip_variance)
            phasors[k] += step * error
            variances[k] = variance * (1 - step / 2)
            self.power += max(line - variance, 0.0)
        turn_harmonics(phasors[: self.count], (with_phase - slip_variance) / spread * slip)

    def predict(self, wave: np.ndarray) -> None:
        """The hum that is to come, without the harmonics that may be noise."""
        count = 0
        for k in range(self.count):
            share = 1 - (self.T[17] * self.variances[k] / (power(self.phasors[k]) + TINY)) ** 2
            self.trusted[k] = self.phasors[k] * max(share, 0.0)
            if share > 0:
                count = k + 1
        self.comb.synthesise(self.trusted[:count], 2 * math.pi * self.hz / self.rate, wave)

    def reverse(self, seconds: float) -> None:
        """Turns time round, at this long after the moment that the phasors describe. Runs in Python."""
        turn_harmonics(self.phasors, 2 * math.pi * self.hz * seconds)
        self.phasors[:], self.trends[:] = self.phasors.conj(), 0
        self.covariance, self.slip_trend, self.gain_trend = np.float64(-self.covariance), np.float64(0), np.float64(0)


TUNE = [1.0, 1.5, 4e-5, 2e-5, 2.0, 0.6, 3.0, 4.0, 0.2, 0.5, 0.1, 2e-5, 0.2, 5e-8, 1.0, 1.0, 0.05, 1.5, 0, 0, 0, 0, 0, 0]
