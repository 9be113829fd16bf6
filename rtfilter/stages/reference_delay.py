"""Finds at which delays a reference is heard in the signal."""

import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.simd import LANES, splat, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_spectra import (
    PAIR,
    Layout,
    band_of,
    pair_at,
    phase_only,
    plus,
    power,
    scaled,
    set_pair,
    times_conjugate,
)

MEMORY_S, MEMORY_SAMPLES = 0.5, 512  # longer, and drifting clocks would blur the phases
TOP_HZ = 8000.0  # little noise lies above, and empty bins only add chance
SIGNIFICANCE = 10.0  # in deviations of chance, which are underrated since neighbouring bins and blocks are alike
ONSET_SHARE = 0.1  # of the peak's strength, from which an earlier lag counts as the start of the path
PATIENCE_S = 0.1  # for which a path must be seen elsewhere before the filter moves
SURVEY_BLOCKS = 4


class DelayFinder(Struct):
    """Correlates phases at every lag (Knapp and Carter's PHAT), which makes it blind to level and colour.

    `excess` is each lag's strength above chance, in deviations. `starts` is the lag where each filter belongs.
    """

    def __init__(self, layout: Layout) -> None:
        bands = min(layout.bands, math.ceil(2 * TOP_HZ * layout.block_s / LANES))
        self.bins = min(bands * LANES, layout.block + 1)
        self.partitions = layout.partitions
        self.decay = layout.decay(MEMORY_S, MEMORY_SAMPLES)
        self.patience = math.ceil(PATIENCE_S / layout.block_s / SURVEY_BLOCKS)
        self.chance = 0.0  # the strength that unrelated white noises would have
        self.correlation = zeros((layout.references, bands, layout.lags, PAIR))
        self.excess = zeros((layout.references, layout.lags))
        self.starts = zeros(layout.references, np.intp)
        self.doubts = zeros(layout.references, np.intp)
        self.heard = zeros(layout.references, np.bool_)

    def listen(self, history: History, signal: np.ndarray) -> None:
        correlation, phases, decay = self.correlation, history.phases, splat(self.decay)
        references, bands, lags, _ = correlation.shape
        self.chance = self.chance * self.decay**2 + self.bins
        for band in range(bands):
            phase = phase_only(band_of(signal, band))
            for reference in range(references):
                past, cell = history.index(reference, band, 0), (reference * bands + band) * lags * PAIR
                for i in range(0, lags * PAIR, PAIR):
                    product = times_conjugate(phase, pair_at(phases, past + i))
                    set_pair(correlation, cell + i, plus(scaled(pair_at(correlation, cell + i), decay), product))

    def survey(self, reference: int) -> bool:
        """Updates `excess` and `starts`. Returns whether a path has turned up where none was known."""
        correlation, excess = self.correlation, self.excess[reference]
        _, bands, lags, _ = correlation.shape
        mean, peak = 0.0, 0
        for lag in range(lags):
            strength = splat(0)
            for band in range(bands):
                strength += power(pair_at(correlation, ((reference * bands + band) * lags + lag) * PAIR))
            excess[lag] = total(strength)
            mean += excess[lag] / lags
            peak = lag if excess[lag] > excess[peak] else peak
        floor, count = 0.0, 0  # tones raise all lags alike, so chance is measured too: on the weaker lags
        for lag in range(lags):
            if excess[lag] <= mean:
                floor, count = floor + excess[lag], count + 1
        floor = max(floor / max(count, 1), self.chance)
        for lag in range(lags):
            excess[lag] = max(excess[lag] / floor - 1, 0) * math.sqrt(self.bins)
        if excess[peak] > SIGNIFICANCE:
            return self.place(reference, peak)
        self.doubts[reference] = 0
        return False

    def place(self, reference: int, peak: int) -> bool:
        """Keeps the onset of the path within the first three eighths of the filter; a move puts it at one eighth."""
        excess, start, length, onset = self.excess[reference], self.starts[reference], self.partitions, peak
        for lag in range(peak, max(peak - length // 2, -1), -1):
            if excess[lag] > max(ONSET_SHARE * excess[peak], SIGNIFICANCE / 2):
                onset = lag
        wanted = min(max(onset - max(length // 8, 1), 0), excess.size - length)
        misplaced = wanted != start and not start <= onset <= start + 3 * length // 8
        self.doubts[reference] = self.doubts[reference] + 1 if misplaced else 0
        if self.heard[reference] and self.doubts[reference] < self.patience:
            return False
        if misplaced:
            self.starts[reference] = wanted
        self.heard[reference], self.doubts[reference] = True, 0
        return True
