"""Finds mains hum near one nominal frequency, and tells it from voices, notes and noise."""

import cmath
import math

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.simd import LANES, load, splat, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.hum_comb import OVERLAP, PERIODS, TINY, ZERO, Comb, power, window_response, window_samples

LINES = LANES  # the lowest harmonics, which fill one vector
RANGE_HZ = 1.1  # either side of the nominal frequency
USUAL_HZ = 0.3  # assumed in spans that are too short to measure the frequency
NYQUIST_MARGIN_HZ = 2.0  # closer than this, a harmonic cannot be told from its mirror image

# Spans of frames that are tried, each every so many frames. Loud hum shows in a short one, faint hum in a long one.
SPANS = (2, 4, 8, 16, 32, 64)
VOICE_FRAMES = 32  # speech holds no pitch for this long (0.7 s). In shorter spans only the fundamental counts
FIT_ROUNDS = 3

# Evidence is a log likelihood ratio, line against no line. Fitted to noise alone it averages about 1.
LINE_EVIDENCE = 4.0  # in each half of the span
QUICK_EVIDENCE, QUICK_EVIDENCE_A_FRAME = 6.0, 1.5  # so rumble does not get there by lasting
HUM_EVIDENCE = 30.0
QUICK_LEVEL = 10 ** (-18 / 10)  # of the signal's level: quieter hum can wait for a long span
LEAST_LEVEL = 10 ** (-45 / 10)  # rounding, codecs and even good studios have lines that faint
MINOR_LINE = 10 ** (-30 / 10)  # of all lines' power: says nothing about what their source is
WOBBLE = 0.02**2  # how far a line may stray from constant, as a share of its power
WANDER = 0.003  # radians by which a rough grid's phase strays from a straight line within a span
STEADY_SHARE, RESTLESS_SHARE = 0.7, 0.77  # see `stray_share`: noise gives about 0.5, and vibrato or decay nearly 1
NOTE_SPACING = 3  # lines that lie only on every third harmonic, or rarer ones, are a note
MANY_LINES = 5  # more than a chord puts on the harmonics by chance


class Search(Struct):
    """Keeps the recent frames of the lowest harmonics, and fits steady lines of one frequency to them.

    After a `find` that succeeds, the fields from `quick` to `lines` describe the hum, which was measured `age_s` ago on
    average. The stream's next sample comes `delay_s` after the next that the search would get.
    """

    def __init__(self, nominal_hz: float, rate: float, hop_s: float, delay_s: float, turn: int) -> None:
        self.nominal_hz: float = np.float64(nominal_hz)
        self.rate, self.hop_s = np.float64(rate), np.float64(hop_s)
        self.count = min(LINES, int((rate / 2 - NYQUIST_MARGIN_HZ) / nominal_hz))
        self.comb = Comb(LINES, window_samples(2 * math.pi * nominal_hz / rate))
        self.frames, self.usable = 0, 0  # all so far, and the latest that may be searched
        self.on, self.noise = zeros((SPANS[-1], LINES), np.complex128), zeros((SPANS[-1], LINES), np.float64)
        self.directions = zeros((SPANS[-1], 2, LINES))
        self.spans, self.turn = constant(SPANS, np.int64), turn
        self.aligned, self.weights = zeros((SPANS[-1], LINES), np.complex128), zeros((SPANS[-1], LINES), np.float64)
        self.turns = zeros((2, LINES))
        self.delay_s, self.lag_s = np.float64(delay_s), np.float64(0)
        self.quick = False  # found in a short span, by its fundamental alone
        self.hz = self.hz_variance = self.power = self.span_s = self.age_s = ZERO
        self.phasors, self.variances = zeros(LINES, np.complex128), zeros(LINES, np.float64)
        self.lines = zeros(LINES, np.bool_)

    def listen(self, samples: np.ndarray) -> None:
        comb = self.comb
        self.lag_s = comb.analyse(samples, 2 * math.pi * self.nominal_hz / self.rate, self.count, 0j) / self.rate
        self.frames += 1
        self.usable += 1
        row = self.row(0)
        for k in range(self.count):
            self.on[row, k], self.noise[row, k] = comb.on[k], comb.between[k]
            direction = comb.on[k] * (1 / math.sqrt(power(comb.on[k]) + comb.between[k]))
            self.directions[row, 0, k], self.directions[row, 1, k] = direction.real, direction.imag

    def row(self, age: int) -> int:
        return (self.frames - age) % SPANS[-1]

    def find(self, level: float, quickly: bool) -> bool:
        """Whether there is hum in a signal whose recent power, as a squared amplitude, is `level`."""
        for span in self.spans[::-1]:
            turn = self.turn + (span - VOICE_FRAMES) // 8  # no two long spans, which are costly, fall in one hop
            if span > self.usable or (self.frames - turn) % max(span // 4, 1):
                continue
            count, spread_hz = self.count, RANGE_HZ
            self.quick, self.span_s = span < VOICE_FRAMES, span * self.hop_s
            if not self.quick:
                self.hz = self.most_coherent_hz(span, count)
            elif quickly and power(self.on[self.row(0), 0]) > QUICK_LEVEL * level / 2:
                self.hz, count, spread_hz = self.nominal_hz, 1, USUAL_HZ
            else:
                continue
            self.fit(span, count, spread_hz)
            if abs(self.hz - self.nominal_hz) <= RANGE_HZ and self.judge(span, count, level):
                self.undo_window()
                return True
        return False

    def most_coherent_hz(self, span: int, count: int) -> float:
        """The frequency at which the frames' phases add up best. Phases alone, so that loud speech cannot outvote."""
        steps = int(3 * RANGE_HZ * count * span * self.hop_s) + 1  # a third of the highest line's resolution
        best, best_hz, turns = np.float32(-1), self.nominal_hz, self.turns
        for i in range(-steps, steps + 1):
            hz = self.nominal_hz + RANGE_HZ * i / steps
            step = turn = cmath.rect(1.0, 2 * math.pi * hz * self.hop_s)
            for k in range(LINES):
                turns[0, k], turns[1, k] = turn.real * (k < count), turn.imag * (k < count)
                turn *= step
            cos, sin, real, imag = load(turns, 0), load(turns, LINES), splat(0), splat(0)
            for age in range(span - 1, -1, -1):
                at = self.row(age) * 2 * LINES
                real, imag = (
                    real * cos - imag * sin + load(self.directions, at),
                    real * sin + imag * cos + load(self.directions, at + LINES),
                )
            score = total(real * real + imag * imag)
            if score > best:
                best, best_hz = score, hz
        return best_hz

    def fit(self, span: int, count: int, spread_hz: float) -> None:
        """Refines the frequency and fits each line, by least squares that are reweighted against outliers."""
        aligned, weights = self.aligned, self.weights
        for k in range(LINES):
            self.phasors[k], self.lines[k] = 0, False
        for attempt in range(FIT_ROUNDS):
            step, first = cmath.rect(1.0, 2 * math.pi * self.hz * self.hop_s), 1 + 0j
            for age in range(span):
                row, turn = self.row(age), first
                for k in range(count):
                    aligned[age, k] = self.on[row, k] * turn
                    weights[age, k] = 1 / (self.noise[row, k] + power(aligned[age, k] - self.phasors[k]))
                    turn *= first
                first *= step
            slope, sharpness, centre, mass = 0.0, TINY, 0.0, TINY
            for k in range(count):
                weight, ages, squares, mean, moment = 0.0, 0.0, 0.0, 0j, 0j
                for age in range(span):
                    w = weights[age, k]
                    weight, ages, squares = weight + w, ages + w * age, squares + w * age * age
                    mean, moment = mean + w * aligned[age, k], moment + w * age * aligned[age, k]
                mean *= 1 / weight
                self.phasors[k], self.variances[k] = mean, OVERLAP / weight
                if k == 0 or power(mean) > LINE_EVIDENCE * self.variances[k]:
                    slope += (k + 1) * (moment * mean.conjugate()).imag
                    sharpness += (k + 1) ** 2 * power(mean) * max(squares - ages * ages / weight, 0.0)
                    centre, mass = centre + power(mean) * ages, mass + power(mean) * weight
            per_hz = 2 * math.pi * self.hop_s
            sharpness += 1 / (per_hz * spread_hz) ** 2
            slope += (self.hz - self.nominal_hz) / (per_hz * spread_hz**2)
            self.hz_variance, self.age_s = 1 / (sharpness * per_hz**2), centre / mass * self.hop_s + self.lag_s
            if attempt < FIT_ROUNDS - 1:
                self.hz -= slope / sharpness / per_hz
                turn = step = cmath.rect(1.0, -slope / sharpness * centre / mass)
                for k in range(count):
                    self.phasors[k] *= turn
                    turn *= step

    def line_evidence(self, k: int, first: int, end: int) -> float:
        """Under heavy-tailed noise: a frame that speech covers counts for little, and an empty one against."""
        ratio = 1.0
        for age in range(first, end):
            noise, z = self.noise[self.row(age), k] + WOBBLE * power(self.phasors[k]), self.aligned[age, k]
            ratio *= (noise + power(z)) / (noise + power(z - self.phasors[k]))
        return math.log(ratio)

    def stray_share(self, k: int, span: int) -> float:
        """How far a line strays from steady, as a share of that plus the noise beside it."""
        share, allowed = 0.0, (WOBBLE + (WANDER * (k + 1)) ** 2) * power(self.phasors[k])
        for age in range(span):
            stray = power(self.aligned[age, k] - self.phasors[k])
            share += stray / (stray + self.noise[self.row(age), k] + allowed)
        return share / span

    def judge(self, span: int, count: int, level: float) -> bool:
        self.power, evidence, restless = 0.0, 0.0, 0
        for k in range(count):
            newer, older = self.line_evidence(k, 0, span // 2), self.line_evidence(k, span // 2, span)
            stray = 0.0 if self.quick else self.stray_share(k, span)
            self.lines[k] = min(newer, older) > LINE_EVIDENCE and stray < STEADY_SHARE
            restless += k % 2 == 1 and stray > RESTLESS_SHARE
            if self.lines[k]:
                self.power += power(self.phasors[k])
                evidence += newer + older
        if self.quick:
            needed = QUICK_EVIDENCE + QUICK_EVIDENCE_A_FRAME * span
            return evidence > needed and self.power > QUICK_LEVEL * level
        return evidence > HUM_EVIDENCE and self.power > LEAST_LEVEL * level and self.is_mains_series(restless)

    def is_mains_series(self, restless: int) -> bool:
        """A note has only every third or rarer harmonic of the mains, and a chord has a few scattered ones.

        A bass voice can have the even ones, as a rectifier has. Its upper partials are `restless` and give it away.
        """
        spacing, lowest, lines = 0, 0, 0
        for k in range(self.count, 0, -1):
            if self.lines[k - 1] and power(self.phasors[k - 1]) > MINOR_LINE * self.power:
                spacing, lowest, lines = math.gcd(spacing, k), k, lines + 1
        is_note = spacing >= NOTE_SPACING or (spacing == 2 and restless > 0)
        is_chord = lowest > 2 and lines < min(lowest, MANY_LINES)
        return not (is_note or is_chord)

    def undo_window(self) -> None:
        """The frames were measured at the nominal frequency: corrects the lines for being off it."""
        for k in range(self.count):
            off_hz = (k + 1) * (self.hz - self.nominal_hz)
            response = window_response(off_hz * PERIODS / self.nominal_hz)
            turns = off_hz * self.lag_s + (k + 1) * self.hz * self.delay_s
            self.phasors[k] *= cmath.rect(1 / response, 2 * math.pi * turns)
