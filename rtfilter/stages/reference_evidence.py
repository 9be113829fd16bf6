"""Tests whether the error could have been foreseen, which it cannot be while a Kalman filter's model holds."""

import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES, Vector, load, splat, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_spectra import (
    EMPTY,
    TINY,
    Frame,
    Layout,
    Pair,
    average,
    band_of,
    hann,
    minus,
    power,
    times_conjugate,
)

FORESIGHT_S, LOSS_S = 0.1, 0.04  # the memory of each test
LEAST_VALUES = 64  # in the memory of one band
SIGNIFICANCE = 7.0  # in deviations of chance, which are underrated by half since neighbouring bins are alike
UNHEARD_SIGNIFICANCE = 10.0  # while nothing else suggests that the reference is of any use
LEAST_LOSS = 0.1  # of the path; less is left to the scout
QUIET = 0.03  # of the signal's level: gates in microphones and speakers hide the path in weaker passages
TRUST_VALUES = 1000.0  # bins with a prediction to speak of, which trust remembers; so it outlasts a silent reference
DISTRUSTED, TRUSTED = 0.35, 0.65  # shares of the prediction found in the signal; it does good from one half


class Regression(Struct):
    """Of the error on a proposed change to the prediction. No bin counts for more than one, however loud.

    `shares` says, band by band, how much of the change is beyond doubt. A band is judged together with the whole
    spectrum, in which it and its two neighbours count twice.
    """

    def __init__(self, layout: Layout, memory_s: float, least_share: float) -> None:
        self.decay = layout.decay(memory_s, LEAST_VALUES * max(layout.block / LANES, 1))
        self.least_share = least_share
        # With an empty neighbour at each end. `chance` is the variance of `agreement`.
        self.agreement, self.size, self.chance = (zeros(layout.bands + 2) for _ in range(3))
        self.shares = zeros(layout.bands)

    @inlined
    def add(self, band: int, error: Pair, change: Pair, noise: Vector) -> None:
        weight, decay, i = 1 / (noise + power(change) + TINY), self.decay, band + 1
        agreement = times_conjugate(error, change)[0] * weight
        self.agreement[i] = self.agreement[i] * decay + total(agreement)
        self.size[i] = self.size[i] * decay + total(power(change) * weight)
        self.chance[i] = self.chance[i] * decay * decay + total(agreement * agreement)

    def judge(self, significance: float) -> float:
        """Sets `shares`, and takes it that the caller acts on them. Returns their mean, or NaN after an overflow."""
        agreement, size, chance, shares = self.agreement, self.size, self.chance, self.shares
        all_agreement = all_size = all_chance = mean = 0.0
        for i in range(size.size):
            all_agreement, all_size, all_chance = (
                all_agreement + agreement[i],
                all_size + size[i],
                all_chance + chance[i],
            )
        for i in range(shares.size):
            doubt = significance * math.sqrt(1.5 * all_chance + chance[i] + chance[i + 1] + chance[i + 2])
            sure = all_agreement + agreement[i] + agreement[i + 1] + agreement[i + 2] - doubt
            share = sure / (all_size + size[i] + size[i + 1] + size[i + 2] + TINY)
            shares[i] = min(share, 1) if share > self.least_share else 0
        for i in range(shares.size):
            agreement[i + 1] -= shares[i] * size[i + 1]
            mean += shares[i] / shares.size
        return mean if math.isfinite(all_agreement + all_size + all_chance) else math.nan


class Evidence(Struct):
    """How much of the scout's correction is `foreseen` error, how much of the prediction is suddenly `lost` from the
    signal, and whether the prediction has earned `trust` at all.

    Blocks are windowed here. Otherwise one loud note would leak into every bin and pass for a hundred witnesses.
    """

    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.frame, self.window, self.noise_decay = frame, hann(layout.block), layout.noise_decay
        self.foreseen, self.lost = Regression(layout, FORESIGHT_S, 0.0), Regression(layout, LOSS_S, LEAST_LOSS)
        self.signal, self.predicted, self.scouted = (zeros((2, layout.width)) for _ in range(3))
        self.noise = zeros(layout.width)
        self.found = self.sought = 0.0  # of the prediction, in the signal
        self.trust = 0.0  # the share of the prediction to take out

    def add(
        self, signal: np.ndarray, prediction: np.ndarray, correction: np.ndarray, level: np.ndarray, mean_noise: float
    ) -> None:
        for samples, spectrum in (signal, self.signal), (prediction, self.predicted), (correction, self.scouted):
            self.frame.analyse_windowed(samples, self.window, spectrum)
        found = sought = splat(0)
        for band in range(level.size // LANES):
            predicted, at = band_of(self.predicted, band), band * LANES
            error = minus(band_of(self.signal, band), predicted)
            noise = average(self.noise, at, power(error), self.noise_decay) + EMPTY * mean_noise
            self.foreseen.add(band, error, band_of(self.scouted, band), noise)
            noise += QUIET * load(level, at)
            self.lost.add(band, error, (-predicted[0], -predicted[1]), noise)
            weight = 1 / (noise + power(predicted) + TINY)
            found += times_conjugate(band_of(self.signal, band), predicted)[0] * weight
            sought += power(predicted) * weight
        decay = 1 / (1 + total(sought) / TRUST_VALUES)
        self.found, self.sought = self.found * decay + total(found), self.sought * decay + total(sought)
        share = self.found / (self.sought + LEAST_VALUES)
        self.trust = min(max((share - DISTRUSTED) / (TRUSTED - DISTRUSTED), 0), 1)

    def judge(self, heard: bool) -> float:
        """Returns the mean share foreseen, or NaN after an overflow."""
        foreseen = self.foreseen.judge(SIGNIFICANCE if heard else UNHEARD_SIGNIFICANCE)
        return foreseen if math.isfinite(self.lost.judge(SIGNIFICANCE)) else math.nan
