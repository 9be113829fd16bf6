"""Finds at which delays a reference is heard in the signal."""

import math

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.simd import LANES, minimum, splat, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_spectra import (
    PAIR,
    Layout,
    band_of,
    pair_at,
    phase_floor,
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
MOST_BIN = 4.0  # times chance, for which a bin counts towards breadth: two voices may well share a few notes
NARROW_VOTE, MOST_NARROW_VOTE = 0.25, 20.0  # the weight of a peak without breadth, and the most deviations it brings
VOTE_S = 1.0  # of significant correlation, over which the place of the path is averaged
LOYALTY = 2.0  # by which a peak outside the filter must beat one inside
ONSET_SHARE = 0.15  # of the peak's votes, from which an earlier lag counts as the start of the path
SURVEY_BLOCKS = 4


class DelayFinder(Struct):
    """Correlates phases at every lag (Knapp and Carter's PHAT), which makes it blind to level and colour.

    `excess` is each lag's strength above chance, in deviations; `breadth` is the same with a limit on each bin.
    `starts` is the lag where each reference's filter belongs.
    """

    def __init__(self, layout: Layout) -> None:
        bands = min(layout.bands, math.ceil(2 * TOP_HZ * layout.block_s / LANES))
        self.bins = min(bands * LANES, layout.block + 1)
        self.partitions = layout.partitions
        self.decay = layout.decay(MEMORY_S, MEMORY_SAMPLES)
        self.vote_decay = layout.decay(VOTE_S, MEMORY_SAMPLES) ** SURVEY_BLOCKS
        self.bin_chance = 0.0  # the strength of one full bin between unrelated noises
        self.chance = zeros(layout.references)  # and of all bins, as full as they are
        self.correlation = zeros((layout.references, bands, layout.lags, PAIR))
        self.excess, self.breadth, self.votes = (zeros((layout.references, layout.lags)) for _ in range(3))
        self.starts = zeros(layout.references, np.intp)
        self.heard = zeros(layout.references, np.bool_)  # broadly, since the filter last moved

    def listen(self, history: History, signal: np.ndarray) -> None:
        correlation, phases, decay, floor = self.correlation, history.phases, splat(self.decay), phase_floor(signal)
        references, bands, lags, _ = correlation.shape
        self.bin_chance = self.bin_chance * self.decay**2 + 1
        for reference in range(references):
            chance = splat(0)
            for band in range(bands):
                phase = phase_only(band_of(signal, band), floor)
                past, cell = history.index(reference, band, 0), (reference * bands + band) * lags * PAIR
                chance += power(phase) * power(pair_at(phases, past))
                for i in range(0, lags * PAIR, PAIR):
                    product = times_conjugate(phase, pair_at(phases, past + i))
                    set_pair(correlation, cell + i, plus(scaled(pair_at(correlation, cell + i), decay), product))
            self.chance[reference] = self.chance[reference] * self.decay**2 + total(chance)

    def above_chance(self, strengths: np.ndarray, chance: float, least_bins: int) -> float:
        """Converts to deviations, and returns the most. Tones raise all lags, so the weaker ones count as chance."""
        mean = floor = count = most = 0.0
        for strength in strengths:
            mean += strength / strengths.size
        for strength in strengths:
            if strength <= mean:
                floor, count = floor + strength, count + 1
        floor = max(floor / max(count, 1), chance)
        deviation = max(
            floor / math.sqrt(self.bins), math.sqrt(self.bin_chance * max(floor, least_bins * self.bin_chance))
        )
        for lag in range(strengths.size):
            strengths[lag] = max(strengths[lag] - floor, 0) / deviation
            most = max(most, strengths[lag])
        return most

    def survey(self, reference: int) -> bool:
        """Updates `excess` and `starts`. Returns whether a path has been heard broadly where none was known."""
        correlation, excess, breadth = self.correlation, self.excess[reference], self.breadth[reference]
        _, bands, lags, _ = correlation.shape
        most, votes = splat(MOST_BIN * self.bin_chance), self.votes[reference]
        for lag in range(lags):
            whole = capped = splat(0)
            for band in range(bands):
                strength = power(pair_at(correlation, ((reference * bands + band) * lags + lag) * PAIR))
                whole, capped = whole + strength, capped + minimum(strength, most)
            excess[lag], breadth[lag] = total(whole), total(capped)
        if self.above_chance(excess, self.chance[reference], 1) < SIGNIFICANCE:
            return False
        broad = self.above_chance(breadth, self.chance[reference], self.bins) > SIGNIFICANCE
        share = (1 - self.vote_decay) * (1 if broad else NARROW_VOTE)
        for lag in range(lags):
            votes[lag] += share * ((excess[lag] if broad else min(excess[lag], MOST_NARROW_VOTE)) - votes[lag])
        start = self.place(votes, self.starts[reference])
        known = self.heard[reference] and start == self.starts[reference]
        self.starts[reference], self.heard[reference] = start, known or broad
        return broad and not known

    def place(self, votes: np.ndarray, start: int) -> int:
        """Keeps the onset of the path within the first three eighths of the filter; a move puts it at one eighth."""
        length, peak, best = self.partitions, 0, 0.0
        for lag in range(votes.size):
            weighed = votes[lag] * (LOYALTY if start <= lag < start + length else 1)
            if weighed > best:
                peak, best = lag, weighed
        onset = max(peak - length // 2, 0)
        while votes[onset] < ONSET_SHARE * votes[peak]:
            onset += 1
        if start <= onset <= start + 3 * length // 8:
            return start
        return min(max(onset - max(length // 8, 1), 0), votes.size - length)
