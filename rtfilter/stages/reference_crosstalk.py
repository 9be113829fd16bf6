"""Takes the talker out of a reference that hears them too.

Left in, the talker passes through the filter into the output, and teaches the filter to cancel speech.
"""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.simd import LANES, dot, load, splat, store, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_path import LEAKAGE, Path
from rtfilter.stages.reference_spectra import (
    MOST_GAIN,
    TINY,
    Frame,
    Layout,
    average,
    band_of,
    hann,
    minus,
    plus,
    power,
    scaled,
    set_band,
    times,
    times_conjugate,
)

MEMORY_S, MEMORY_SAMPLES = 4.0, 4096
FIT_BLOCKS, MOST_TAPS = 8, 8
SIGNIFICANCE = 10.0  # in deviations of chance; references with no leak reach about 5
TALKER_MARGIN = 4.0  # by which the error must exceed the predicted noise to count as the talker alone
NOISE_FLOOR = 0.01  # of the reference's level, so that its quietest moments do not decide everything
MOST_LEAK = 8.0  # times the reference's power; more is a reference that was muted, or a loop that runs away


class Crosstalk(Struct):
    """Models one reference's share of the talker as a few taps on the canceller's error, within half a block."""

    def __init__(self, layout: Layout, frame: Frame, reference: int) -> None:
        self.reference, self.lead = reference, layout.lead
        self.decay, self.noise_decay = layout.decay(MEMORY_S, MEMORY_SAMPLES), layout.noise_decay
        self.frame, self.window = frame, hann(2 * layout.block)
        self.samples = zeros(2 * layout.block)  # the reference as it came in, lined up with the error
        self.taps, self.correlation = (zeros(max(layout.block // 2, 1)) for _ in range(2))
        self.response, self.talker, self.mixture, self.cross, self.own = (zeros((2, layout.width)) for _ in range(5))
        self.noise = zeros(layout.width)
        self.chance = 0.0  # the variance of a correlation

    def remove(self, history: History, errors: np.ndarray) -> bool:
        """Cleans the block of the reference that lines up with the newer of two blocks of `errors`, if it leaks."""
        block, taps = self.frame.block, self.taps
        newest = history.samples[self.reference, 2 * block - self.lead : 3 * block - self.lead]
        copy(self.samples[block:], self.samples)
        copy(newest, self.samples[block:])
        gain = dot(taps, taps)
        if gain == 0 or gain * dot(errors, errors) > MOST_LEAK * dot(self.samples, self.samples):
            return False
        for lag in range(taps.size):
            if taps[lag] != 0:
                tap, earlier = taps[lag], errors[block - lag :]
                for i in range(block):
                    newest[i] -= tap * earlier[i]
        for lag in range(2):
            history.transform(self.reference, lag)
        return True

    def learn(self, history: History, errors: np.ndarray, path: Path) -> None:
        """Gathers the normal equations of a least-squares fit, weighted to where only the talker is in the error."""
        self.frame.analyse_windowed(errors, self.window, self.talker)
        self.frame.analyse_windowed(self.samples, self.window, self.mixture)
        chance, decay = splat(0), self.decay
        for band in range(path.bands):
            at, talker, mixture = band * LANES, band_of(self.talker, band), band_of(self.mixture, band)
            rival = power(band_of(path.predicted, band)) + load(path.uncertainty, at) + LEAKAGE * path.mean_noise
            alone = load(path.noise, at) / (load(path.noise, at) + TALKER_MARGIN * rival + TINY)
            rest = power(minus(mixture, times(band_of(self.response, band), talker)))
            floor = NOISE_FLOOR * load(history.level[self.reference], at) + power(talker) / MOST_GAIN + TINY
            weight = alone * alone / (average(self.noise, at, rest, self.noise_decay) + floor)
            product = scaled(times_conjugate(mixture, talker), weight)
            set_band(self.cross, band, plus(scaled(band_of(self.cross, band), decay), product))
            store(self.own, at, load(self.own, at) * decay + power(talker) * weight)
            chance += (rest * weight) * (power(talker) * weight)
        self.chance = self.chance * decay * decay + total(chance) / (2 * self.frame.block**2)
        if path.blocks % FIT_BLOCKS == FIT_BLOCKS // 2:
            self.fit()

    def fit(self) -> None:
        """Matching pursuit: adds the tap that explains most, for as long as that is beyond chance."""
        taps, correlation = self.taps, self.correlation
        copy(self.frame.synthesise(self.cross)[: taps.size], correlation)
        own = self.frame.synthesise(self.own)
        for lag in range(taps.size):
            taps[lag] = 0
        for _ in range(MOST_TAPS):
            best = 0
            for lag in range(taps.size):
                best = lag if abs(correlation[lag]) > abs(correlation[best]) else best
            if not correlation[best] ** 2 > SIGNIFICANCE**2 * self.chance + TINY:
                break
            tap = correlation[best] / own[0]
            taps[best] += tap
            for lag in range(taps.size):
                correlation[lag] -= tap * own[abs(lag - best)]
        self.frame.analyse(taps, 0, self.response)
