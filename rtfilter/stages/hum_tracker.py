"""Follows hum that has been found.

Kalman filters on two levels. The mains' phase and frequency, and a gain, are common to all harmonics and use all of
them as evidence. Each harmonic's own phasor then has little left to do, and can average over seconds. The spectrum
between the harmonics sets the measurement noise, so learning slows by itself wherever and whenever there is speech.
"""

import cmath
import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_agility import Ripple, Unrest
from rtfilter.stages.hum_comb import OVERLAP, TINY, ZERO, Comb, power, turn_harmonics, window_samples
from rtfilter.stages.hum_search import NOTE_SPACING, Search

DRIFT_HZ = 3.0  # how far from nominal the frequency is followed
PAST_NYQUIST = 0.2  # harmonics: one at half the rate drifts to either side. Its phase cannot be measured

# Random walks, as variance a second, of a calm grid. `Unrest` adds to the first two when they fall short.
HZ_WALK = 2e-5
GAIN_WALK = 5e-5
PHASE_WALK = 5e-8
HARMONIC_WALK = 1e-5  # as a share of the harmonic's power
MIRRORED_WALK = 0.05  # at half the rate a frame shows only one part of a phasor, so it must stay open to the other
FORGET_S = 20.0  # so that an empty harmonic is never quite ruled out
SETTLING = 1e-4  # over age**4, joins HZ_WALK: young phasors soak up errors that belong to the frequency

HZ_CALM_S, GAIN_CALM_S = 2.0, 0.5  # restless grids stay restless, whereas gains jump and settle

PRIOR_SLOPE = 1.5  # the power expected of a harmonic not yet measured falls as its number to this power
PRIOR_FROM_LEVEL = 0.7  # a fundamental found alone may be the weak part of hum that is as loud as the signal
NOISE_RELEASE_S = 0.04
MOST_HELD = 1000.0  # times the frame's own noise, so that a glitch of any size is soon over
STRAY_LINES = 1e-4  # of the hum's power: fainter lines may be a resampler's images, and must not steer the frequency

# An error that keeps its direction for longer than a voice holds its partial is a change in the hum.
VOICE_HOLD_S = 1.7  # over the harmonic's number, since pitch moves high partials faster
LEAST_HOLD_S = 0.2  # or noise would keep its direction by chance. Also for the fundamental, which no voice reaches
YOUNG_HOLD_SHARE = 1 / 6  # of (1 s + the time since the hum last changed its shape), while that is shorter
CHANGED_PAIRS = 3  # of neighbouring harmonics that change at once: a new shape, since partials lie further apart
AGREEMENT = 0.4  # squared length of the mean direction, from which on a phasor is loosened
LOOSENING = 0.2
NOTE_AGREEMENT = 0.25  # where a note's partials are kept: one frame cannot take them from here to AGREEMENT
SETTLED_S = 2.0  # until then a new line may be hum that speech had hidden

JURY = 32  # the lowest harmonics say whether the hum is still there
FUNDAMENTAL_VOTES = 4  # no voice can cancel it
MODEL_ERROR = 0.01  # of the hum's power: differences below this do not vote
GONE_EVIDENCE, BACK_EVIDENCE = 12.0, 2.0  # log likelihood ratios
COAST_S = 2.0  # how long the phase is worth keeping through a gap
SUPPORT_S, LEAST_SUPPORT = 2.0, 0.1  # hum that hardly ever shows in the frames is let go
CONFIRMING = 0.1  # a prediction that leaves less than this share of a harmonic's power is right
CATCH_UP_S = 0.1  # left to the filters before a search may overrule them
RIVAL = 2.0  # hum of the other nominal frequency must be this much stronger to take over
MISSED_SHARE = 0.25


class Tracker(Struct):
    """`phasors[:count]` are the harmonics at the start of the coming hop. `count` is 0 while there is no hum."""

    def __init__(self, harmonics: int, lowest_hz: float, rate: float, hop_s: float) -> None:
        self.rate, self.hop_s = np.float64(rate), np.float64(hop_s)
        self.window = window_samples(2 * math.pi * (lowest_hz - DRIFT_HZ) / rate)
        self.comb = Comb(harmonics, self.window)
        self.count, self.present = 0, False
        self.nominal_hz = self.hz = self.power = self.age_s = ZERO
        self.phase_variance = self.covariance = self.hz_variance = self.gain_variance = ZERO
        self.hz_unrest, self.gain_unrest = Unrest(HZ_CALM_S, hop_s), Unrest(GAIN_CALM_S, hop_s)
        self.ripple = Ripple(hop_s)
        self.absent_s = self.support = self.against = self.shape_s = ZERO
        self.phasors, self.trends, self.trusted = (zeros(harmonics, np.complex128) for _ in range(3))
        self.variances, self.noise, self.doubts, self.unconfirmed_s = (zeros(harmonics, np.float64) for _ in range(4))

    def start(self, found: Search, level: float) -> None:
        self.nominal_hz, self.hz, self.power, self.age_s = found.nominal_hz, found.hz, found.power, found.age_s
        self.count = min(self.phasors.size, int(self.rate / 2 / self.hz + PAST_NYQUIST))
        lever = 2 * math.pi * found.age_s
        self.hz_variance, self.gain_variance = found.hz_variance, 0.0
        self.covariance, self.phase_variance = lever * self.hz_variance, lever * lever * self.hz_variance
        self.hz_unrest.restart()
        self.gain_unrest.restart()
        self.ripple.restart()
        self.present, self.absent_s, self.shape_s, self.support = True, 0.0, 0.0, 1.0
        self.against = GONE_EVIDENCE - BACK_EVIDENCE  # the search hears aliases too, which the first frame rules out
        expected = found.power * (max(level / found.power, 1.0) ** PRIOR_FROM_LEVEL if found.quick else 1.0)
        for k in range(self.count):
            self.phasors[k] = self.trends[k] = self.noise[k] = self.unconfirmed_s[k] = 0
            self.variances[k] = expected / (k + 1) ** PRIOR_SLOPE
            if k < found.count and found.lines[k]:
                self.phasors[k], self.variances[k] = found.phasors[k], found.variances[k]

    def misses(self, found: Search) -> bool:
        """Whether what was found is other hum than this, and more worth removing."""
        if not self.present:
            return True
        if found.nominal_hz != self.nominal_hz:
            return found.power > RIVAL * self.power
        missed, spacing = 0.0, 0
        for k in range(min(found.count, self.count)):
            if found.lines[k] and self.unconfirmed_s[k] > found.span_s + CATCH_UP_S:
                missed += power(found.phasors[k] - self.phasors[k]) - 4 * found.variances[k]
                spacing = math.gcd(spacing, k + 1)
        if spacing >= NOTE_SPACING:
            return False
        return missed > max(MISSED_SHARE * found.power, (RIVAL if found.quick else MISSED_SHARE) * self.power)

    def advance(self) -> None:
        lever = 2 * math.pi * self.hop_s
        turn_harmonics(self.phasors[: self.count], lever * self.hz)
        turn_harmonics(self.trends[: self.count], lever * self.hz)
        self.age_s += self.hop_s
        self.phase_variance += lever * (2 * self.covariance + lever * self.hz_variance) + PHASE_WALK * self.hop_s
        self.covariance += lever * self.hz_variance
        self.hz_variance += (HZ_WALK + self.hz_unrest.walk + SETTLING / self.age_s**4) * self.hop_s
        self.gain_variance += (GAIN_WALK + self.gain_unrest.walk) * self.hop_s
        if self.count >= self.unmirrored():
            self.variances[self.count - 1] += MIRRORED_WALK * self.hop_s * power(self.phasors[self.count - 1])

    def unmirrored(self) -> float:
        """Harmonics numbered below this are clear of half the rate."""
        return self.rate / 2 / self.hz - PAST_NYQUIST

    def update(self, samples: np.ndarray) -> None:
        """Learns from the newest `window` samples."""
        frequency = 2 * math.pi * self.hz / self.rate
        lag_s = self.comb.analyse(samples, frequency, self.count, self.phasors[self.count - 1]) / self.rate
        if self.hears_hum():
            self.absent_s = 0.0
            self.correct(-2 * math.pi * lag_s)
        else:
            self.absent_s += self.hop_s
        if not (self.absent_s < COAST_S and self.support > LEAST_SUPPORT and abs(self.hz - self.nominal_hz) < DRIFT_HZ):
            self.count = 0
        self.present = self.count > 0 and not self.absent_s

    def hears_hum(self) -> bool:
        """A running test of "the hum, or half of it" against "no hum", under heavy-tailed noise."""
        on, between, phasors, ratio = self.comb.on, self.comb.between, self.phasors, 1.0
        for k in range(min(self.count, JURY)):
            noise, error = between[k] + self.variances[k] + MODEL_ERROR * self.power, power(on[k] - phasors[k])
            self.unconfirmed_s[k] = 0.0 if error < CONFIRMING * power(on[k]) else self.unconfirmed_s[k] + self.hop_s
            if power(phasors[k]) > 4 * self.variances[k]:
                vote = (noise + power(on[k])) / (noise + min(error, 2 * power(on[k] - 0.5 * phasors[k])))
                ratio *= vote if k else vote**FUNDAMENTAL_VOTES
        evidence = math.log(ratio)
        self.support += (min(max(evidence, -1.0), 1.0) - self.support) * self.hop_s / SUPPORT_S
        self.against = min(max(self.against - evidence, 0.0), GONE_EVIDENCE)
        return self.against < GONE_EVIDENCE - (BACK_EVIDENCE if self.absent_s else 0.0)

    def correct(self, lever: float) -> None:
        """The frame is centred in the past, where an error of 1 Hz makes one of `lever` radians."""
        with_phase = self.phase_variance + lever * self.covariance
        with_hz = self.covariance + lever * self.hz_variance
        slip_variance = with_phase + lever * with_hz
        slip, slip_noise, gain, gain_noise = self.common_errors(slip_variance)

        spread = slip_variance + slip_noise
        self.hz += with_hz / spread * slip
        self.phase_variance -= with_phase * with_phase / spread
        self.covariance -= with_phase * with_hz / spread
        self.hz_variance -= with_hz * with_hz / spread
        self.hz_unrest.notice(slip, spread)

        gain_spread = self.gain_variance + gain_noise
        gain_step = self.gain_variance / gain_spread * gain
        self.gain_variance *= gain_noise / gain_spread
        self.gain_unrest.notice(gain, gain_spread)

        turn_harmonics(self.phasors[: self.count], slip_variance / spread * slip)
        self.correct_harmonics(1 + gain_step, slip_variance)
        turn_harmonics(self.phasors[: self.count], (with_phase - slip_variance) / spread * slip)

    def common_errors(self, slip_variance: float) -> tuple[float, float, float, float]:
        """The frame's errors of phase and of gain, each with its variance. Leaves each harmonic's in `doubts`."""
        on, between, phasors, variances = self.comb.on, self.comb.between, self.phasors, self.variances
        noise, doubts, slope_noise = self.noise, self.doubts, self.comb.slope_noise
        release, gain_variance = self.hop_s / NOISE_RELEASE_S, self.gain_variance
        faintest, unmirrored = STRAY_LINES * self.power, self.unmirrored()
        slip, slip_weight, gain, gain_weight = 0.0, TINY, 0.0, TINY
        for k in range(self.count):
            number, line, error = k + 1.0, power(phasors[k]), on[k] - phasors[k]
            beside = between[k] if k else slope_noise
            noise[k] = min(max(beside, noise[k] + release * (beside - noise[k])), MOST_HELD * beside)
            # A partial that lands on the harmonic leaves no trace beside it. What cannot be explained is noise too.
            explained = variances[k] + line * (number * number * slip_variance + gain_variance)
            doubts[k] = max(OVERLAP * noise[k], power(error) - explained)
            known = line > max(2 * variances[k], faintest) and number < unmirrored
            trust = known * 2 / (doubts[k] + 4 * variances[k])
            along = trust * (error.real * phasors[k].real + error.imag * phasors[k].imag)
            across = trust * (error.imag * phasors[k].real - error.real * phasors[k].imag)
            gain, gain_weight = gain + along, gain_weight + trust * line
            slip, slip_weight = slip + across * number, slip_weight + trust * line * number * number
        return slip / slip_weight, 1 / slip_weight, gain / gain_weight, 1 / gain_weight

    def held_note(self) -> int:
        """The harmonic on which a note is being held, or 0: new, strong lines on its multiples and nowhere else."""
        spacing = 0
        for k in range(min(self.count, JURY) if self.shape_s > SETTLED_S else 0):
            error = power(self.comb.on[k] - self.phasors[k])
            is_new = error > max(power(self.phasors[k]), MODEL_ERROR * self.power)
            if is_new and power(self.trends[k]) > NOTE_AGREEMENT / 2:
                spacing = math.gcd(spacing, k + 1)
        return spacing if spacing >= NOTE_SPACING else 0

    def correct_harmonics(self, gain: float, slip_variance: float) -> None:
        on, phasors, trends, variances = self.comb.on, self.phasors, self.trends, self.variances
        noise, doubts, hop_s = self.noise, self.doubts, self.hop_s
        young, total = 1 / (YOUNG_HOLD_SHARE * (self.shape_s + 1)), 0.0
        self.ripple.notice((on[0] - gain * phasors[0]) * self.direction().conjugate(), doubts[0] + self.comb.between[0])
        note = self.held_note()
        for k in range(note - 1, self.count if note else -1, max(note, 1)):
            trends[k] *= min(math.sqrt(NOTE_AGREEMENT / (power(trends[k]) + TINY)), 1.0)
        for k in range(self.count):
            number, phasor = k + 1.0, gain * phasors[k]
            line, error = power(phasor), on[k] - phasor
            pace = min(max(number / VOICE_HOLD_S, young), 1 / LEAST_HOLD_S) if k else 1 / LEAST_HOLD_S
            trend = trends[k] + pace * hop_s * (error * (1 / math.sqrt(power(error) + noise[k])) - trends[k])
            variance = variances[k] * (1 + hop_s / FORGET_S) + HARMONIC_WALK * hop_s * line
            variance += LOOSENING * max(power(trend) - AGREEMENT, 0.0) * power(error)
            step = variance / (variance + doubts[k] + line * number * number * slip_variance)
            phasors[k], trends[k], variances[k] = phasor + step * error, trend, variance * (1 - step / OVERLAP)
            total += max(power(phasors[k]) - variances[k], 0.0)
        pairs = 0
        for k in range(1, min(self.count, JURY)):
            pairs += min(power(trends[k - 1]), power(trends[k])) > AGREEMENT
        self.power, self.shape_s = total, self.shape_s + hop_s if pairs < CHANGED_PAIRS else 0.0

    def direction(self) -> complex:
        return self.phasors[0] * (1 / math.sqrt(power(self.phasors[0]) + TINY))

    def predict(self, wave: np.ndarray, gain: float) -> None:
        """Fills `wave` with the hum that is to come, leaving out harmonics that may be no more than noise."""
        phasors, variances, trusted, count = self.phasors, self.variances, self.trusted, 0
        for k in range(self.count):
            share = max(1 - (variances[k] / (power(phasors[k]) + TINY)) ** 2, 0.0)
            trusted[k], count = phasors[k] * (gain * share), k + 1 if share else count
        trusted[0] += self.ripple.expected() * self.direction()
        self.comb.synthesise(trusted[:count], 2 * math.pi * self.hz / self.rate, wave)

    def turn_round(self, seconds: float) -> None:
        """Reverses time, about a moment this long after the one that the phasors describe. Runs in Python."""
        turn = cmath.rect(1.0, 2 * math.pi * self.hz * seconds) ** np.arange(1, self.phasors.size + 1)
        self.phasors[:], self.trends[:], self.ripple.past[:] = (
            np.conj(self.phasors * turn),
            0,
            np.conj(self.ripple.past),
        )
        self.covariance = -self.covariance
