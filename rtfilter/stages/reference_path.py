"""The Kalman filter that learns the path from the references to one channel.

Each bin of each partition has a weight and a variance (Enzner and Vary 2006). The error's own spectrum stands for the
measurement noise, so steps shrink wherever the talker is loud. The variances start at zero, and apart from a slow
growth they rise only on evidence:

- the delay finder hears the reference in the signal;
- the scout, a correction to the filter that learns with a large fixed step and is never heard, foresees part of the
  error. Then the filter adopts that part of it;
- the prediction itself shows up in the error, because the old path is gone. Then the weights shrink.
"""

import math

import numpy as np

from rtfilter.engine.arrays import constant, copy, zeros
from rtfilter.engine.simd import LANES, load, maximum, minimum, splat, square_root, store, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_delay import SURVEY_BLOCKS, DelayFinder
from rtfilter.stages.reference_drift import DriftTracker
from rtfilter.stages.reference_evidence import Evidence
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_spectra import (
    LEVEL_S,
    MOST_GAIN,
    PAIR,
    TINY,
    Frame,
    Layout,
    average,
    band_of,
    minus,
    pair_at,
    plus,
    power,
    scaled,
    set_band,
    set_pair,
    times,
    times_conjugate,
)
from rtfilter.stages.reference_weights import CELL, SCOUT, VARIANCE, Weights

NOISE_WEIGHT = 2.5  # 2 in theory, as the error covers half a frame; a few blocks measure the noise poorly
LEARNED = 0.35  # the share of a step by which a variance falls: 1/2 in theory, for noise that is flat within a bin
GROWTH_PER_S = 2e-4  # of a weight's power: the change that is expected of a path at rest
TOP_GROWTH = 0.3  # the same per sample of drift, at the top bin: no filter can shift half the sampling rate
LOST_SPREAD, FORESEEN_SPREAD = 2.0, 0.2  # of the path's power, which evidence adds to the variances along the profile
LEAKAGE = 0.05  # of the mean bin's error: far weaker bins hold little else
PRIOR_SPREAD = 2.0  # by which a bin's prior may exceed the whole spectrum's, and a variance its prior
PROFILE_FLOOR, PROFILE_POWER = 0.5, 0.7  # flatten the finder's profile, which misses the long ring of low notes
OPENING_S = 0.08  # for which variances stay at the prior once a path is found, while the profile settles
SCOUT_MEMORY_S = 0.5
MOST_PREDICTION = 10.0  # times the signal's level and its present power together; more was learned in near-silence
MOST_SCOUTED = 2.0  # times the error's power, of which a correction can explain no more than all
DRIFT_FLOOR = 1e-3  # of the prediction's power: no real path is modelled better
DRIFT_DOUBT_S = 0.8  # of full evidence from the scout, after which the drift is unknown again
CONSTRAIN_S, LEAST_CONSTRAIN_BLOCKS = 0.064, 8  # more often gains nothing


class Path(Struct):
    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.blocks = 0
        self.references, self.bands, self.partitions = layout.references, layout.bands, layout.partitions
        self.block_s = layout.block_s
        self.constrain_blocks = max(int(CONSTRAIN_S / layout.block_s), LEAST_CONSTRAIN_BLOCKS)
        self.level_decay, self.noise_decay = layout.decay(LEVEL_S), layout.noise_decay
        self.opening_decay = layout.decay(OPENING_S, 10 * layout.block)
        self.scout_decay = layout.decay(SCOUT_MEMORY_S, 2 * layout.partitions * layout.block)
        self.frame, self.weights, self.evidence = frame, Weights(layout, frame), Evidence(layout, frame)
        self.finder, self.drift = DelayFinder(layout), DriftTracker(layout)
        self.frequencies = constant(np.arange(layout.width) * np.pi / layout.block)
        self.shift_growth = constant(TOP_GROWTH / (1 + np.abs(layout.block - np.arange(layout.width))) ** 2)
        self.heard = False
        self.opening = zeros(layout.references)
        self.profile = zeros((layout.references, layout.partitions))  # each partition's likely share of the path
        self.prior, self.path_power = (zeros((layout.references, layout.width)) for _ in range(2))
        self.prediction, self.correction = zeros(layout.block), zeros(layout.block)
        self.signal, self.predicted, self.scouted = (zeros((2, layout.width)) for _ in range(3))
        self.uncertainty, self.scout_uncertainty = zeros(layout.width), zeros(layout.width)
        self.level, self.noise, self.scout_noise = (zeros(layout.width) for _ in range(3))
        self.mean_noise = 0.0

    def set_prior(self, history: History, reference: int) -> None:
        """A path cannot be stronger than the signal is against the reference, which frees the filter from levels.

        Where the talker sets a bin's ratio it is far too high, so the whole spectrum's ratio is a second bound.
        """
        level, source_level, signal, source = self.level, history.level[reference], splat(0), splat(0)
        for at in range(0, level.size, LANES):  # in magnitudes, so that no single tone decides
            signal, source = signal + square_root(load(level, at)), source + square_root(load(source_level, at))
        most = min(PRIOR_SPREAD * total(signal) ** 2 / (total(source) ** 2 + TINY), MOST_GAIN)
        for at in range(0, level.size, LANES):
            store(self.prior[reference], at, minimum(load(level, at) / (load(source_level, at) + TINY), most))

    def predict(self, history: History) -> None:
        """Fills `prediction`, and the spectra that `learn` needs."""
        weights, cells, spectra, zero = self.weights, self.weights.cells, history.spectra, splat(0)
        for reference in range(self.references):
            self.set_prior(history, reference)
        for band in range(self.bands):
            predicted, scouted, uncertainty, scout_uncertainty = (zero, zero), (zero, zero), zero, zero
            for reference in range(self.references):
                cell, past = weights.cell(reference, band, 0), history.index(reference, band, weights.starts[reference])
                profile, excitation = self.profile[reference], zero
                for partition in range(profile.size):
                    source = pair_at(spectra, past)
                    predicted = plus(predicted, times(source, pair_at(cells, cell)))
                    scouted = plus(scouted, times(source, pair_at(cells, cell + SCOUT)))
                    uncertainty += power(source) * load(cells, cell + VARIANCE)
                    excitation += power(source) * profile[partition]
                    cell, past = cell + CELL, past + PAIR
                scout_uncertainty += excitation * load(self.prior[reference], band * LANES)
            set_band(self.predicted, band, predicted)
            set_band(self.scouted, band, scouted)
            store(self.uncertainty, band * LANES, uncertainty)
            store(self.scout_uncertainty, band * LANES, scout_uncertainty)
        copy(self.frame.synthesise(self.predicted)[self.frame.block :], self.prediction)

    def measure(self, samples: np.ndarray) -> None:
        """Takes the spectra of this block, without the half of each frame that wraps around, and their levels."""
        frame, block, summed = self.frame, self.frame.block, splat(0)
        copy(frame.synthesise(self.scouted)[block:], self.correction)
        for part, spectrum in (
            (samples, self.signal),
            (self.prediction, self.predicted),
            (self.correction, self.scouted),
        ):
            frame.analyse(part, block, spectrum)
        for band in range(self.bands):
            signal, at = band_of(self.signal, band), band * LANES
            error = minus(signal, band_of(self.predicted, band))
            average(self.level, at, power(signal), self.level_decay)
            average(self.scout_noise, at, power(minus(error, band_of(self.scouted, band))), self.noise_decay)
            summed += average(self.noise, at, power(error), self.noise_decay)
        self.mean_noise = total(summed) / (block + 1)

    def follow_drift(self, foreseen: float) -> float:
        """Regresses the error on the prediction's slope. Returns the delay to add to the filter."""
        pull = information = splat(0)
        for band in range(self.bands):
            predicted, at = band_of(self.predicted, band), band * LANES
            error, frequency = minus(band_of(self.signal, band), predicted), load(self.frequencies, at)
            noise = load(self.noise, at) + load(self.uncertainty, at) + LEAKAGE * self.mean_noise
            weight = frequency / (NOISE_WEIGHT * (noise + DRIFT_FLOOR * power(predicted)) + TINY)
            pull -= times_conjugate(error, predicted)[1] * weight
            information += power(predicted) * weight * frequency
        return self.drift.step(total(pull), total(information), foreseen * self.block_s / DRIFT_DOUBT_S)

    def update(self, history: History, band: int, shift: float) -> None:
        weights, cells, spectra, at = self.weights, self.weights.cells, history.spectra, band * LANES
        predicted, scouted, noise = band_of(self.predicted, band), band_of(self.scouted, band), load(self.noise, at)
        signal, energy = band_of(self.signal, band), total(power(predicted)) + TINY
        keep = 1 - min(self.evidence.lost.shares[band], total(noise) / energy)  # a band that cancels well is not lost
        keep = min(keep, math.sqrt(MOST_PREDICTION * total(load(self.level, at) + power(signal)) / energy))
        scout_keep = min(math.sqrt(MOST_SCOUTED * total(noise) / (total(power(scouted)) + TINY)), 1.0)
        lost, foreseen = splat(1 - keep * keep), splat(self.evidence.foreseen.shares[band] * scout_keep)
        gain = 1 / (load(self.uncertainty, at) + NOISE_WEIGHT * (noise + LEAKAGE * self.mean_noise) + TINY)
        scout_gain = 1 / (load(self.scout_uncertainty, at) + NOISE_WEIGHT * load(self.scout_noise, at) + TINY)
        error = minus(signal, predicted)
        error, scout_error = scaled(error, gain * keep), scaled(minus(error, scouted), scout_gain * scout_keep)
        tangent = load(self.frequencies, at) * (shift / 2)  # of half the angle, which gives a turn of exact size
        turn = scaled((1 - tangent * tangent, -2 * tangent), keep / (1 + tangent * tangent))
        growth = lost + GROWTH_PER_S * self.block_s + load(self.shift_growth, at) * abs(self.drift.speed)
        scout_decay = splat(scout_keep * self.scout_decay)
        for reference in range(self.references):
            cell, past = weights.cell(reference, band, 0), history.index(reference, band, weights.starts[reference])
            profile, opening = self.profile[reference], self.opening[reference]
            purity = load(history.own_level[reference], at) / (load(history.level[reference], at) + TINY)
            learned = gain * LEARNED * minimum(purity, 1)  # leakage teaches a bin nothing
            spread = load(self.path_power[reference], at) * (lost * LOST_SPREAD + foreseen * FORESEEN_SPREAD)
            prior, path_power = load(self.prior[reference], at), splat(0)
            for partition in range(profile.size):
                source, weight, scout = pair_at(spectra, past), pair_at(cells, cell), pair_at(cells, cell + SCOUT)
                variance, share = load(cells, cell + VARIANCE), prior * profile[partition]
                step = plus(scaled(times_conjugate(error, source), variance), scaled(scout, foreseen))
                scout_step = minus(scaled(times_conjugate(scout_error, source), share), step)
                set_pair(cells, cell, plus(times(weight, turn), step))
                set_pair(cells, cell + SCOUT, plus(scaled(scout, scout_decay), scout_step))
                variance -= variance * power(source) * learned * variance
                variance += power(weight) * growth + power(scout) * foreseen + spread * profile[partition]
                variance = minimum(maximum(variance, share * opening), PRIOR_SPREAD * share + power(weight))
                store(cells, cell + VARIANCE, variance)
                path_power += power(weight)
                cell, past = cell + CELL, past + PAIR
            store(self.path_power[reference], at, path_power)

    def survey(self) -> None:
        finder, profile, whole = self.finder, self.profile, 0.0
        for reference in range(self.references):
            if finder.survey(reference):
                self.heard, self.opening[reference] = True, 1
            if finder.starts[reference] != self.weights.starts[reference]:
                self.weights.move(reference, finder.starts[reference])
            excess = finder.excess[reference, finder.starts[reference] :]
            for partition in range(self.partitions):
                profile[reference, partition] = (excess[partition] + PROFILE_FLOOR) ** PROFILE_POWER
                whole += profile[reference, partition]
        for reference in range(self.references):
            for partition in range(self.partitions):
                profile[reference, partition] /= whole

    def learn(self, history: History, samples: np.ndarray) -> None:
        """`samples` is the block that was predicted last."""
        self.measure(samples)
        self.evidence.add(samples, self.prediction, self.correction, self.level, self.mean_noise)
        self.finder.listen(history, self.evidence.signal)
        foreseen = self.evidence.judge(self.heard)
        # An overflow must spread to the output, so that the engine resets the stage.
        shift = self.follow_drift(foreseen) if math.isfinite(foreseen) else math.nan
        for band in range(self.bands):
            self.update(history, band, shift)
        for reference in range(self.references):
            self.opening[reference] *= self.opening_decay
            if (self.blocks + reference) % self.constrain_blocks == 0:
                self.weights.constrain(reference)
        self.blocks += 1
        if self.blocks % SURVEY_BLOCKS == SURVEY_BLOCKS - 1:
            self.survey()
