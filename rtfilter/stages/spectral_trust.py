"""How far a tracked spectrum can be taken for noise. In music with no pauses, the tracker follows the music."""

import math

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.jit import compiled, kernel
from rtfilter.engine.simd import LANES, load, padded, peak, splat, store, total
from rtfilter.engine.struct import Struct
from rtfilter.engine.vector_math import log

LAG_S = 0.16  # a note outlasts this, and the pitch of a syllable does not
MEMORY_S = 4.0  # a phrase and its pause
WARY_S = 0.03  # counted as wholly alike, so that a little evidence is not enough
RISE_S = 1.0  # trust is lost at once and takes this long to return: noise that stays is better than music that goes
LOWEST_HZ, HIGHEST_HZ = 100.0, 2100.0  # above rumble, where vowels are loud and partials stand apart
DETAIL_REACH = 4  # bins to either side: detail is what a bin has over their mean
# The likeness that is put down to noise. Bursts excuse more, since they leave pauses to learn from. So does a level
# that moves no more than chance would move it: that is a machine, which may whine.
EXCUSED, EXCUSED_IN_BURSTS, EXCUSED_IF_STEADY = 0.05, 0.25, 0.3
BEAT_DB, BURSTS_DB = 3.5, 7.0  # the swings of dense music stay below the first, and most speech passes the second
CHANCE_FLUTTER = 1.6  # the flutter of Gaussian noise, times the root of the number of bins
STEADY, UNSTEADY = 1.25, 1.6  # times that
SHARP_HOP_S = 0.02  # shorter frames blur partials, so the same music shows less likeness
DOUBT = 0.2  # trust goes from whole to none within this share of the excused likeness, to either side of it
HISS_TOP_HZ, HISS_TOP_SHARE = 15000.0, 0.9  # codecs cut off above the one, and converters above the other
HISS_S = 1.5  # holds a gap between beats
HISS_BIAS = 3.4  # makes up for part of what a minimum lacks: under music, overrating the hiss costs the most


@kernel
def _ramp(x: float, start: float, end: float) -> float:
    return min(max((x - start) / (end - start), 0.0), 1.0)


class Trust(Struct):
    """Compares each frame with the one LAG_S before it.

    Likeness is the correlation of the two spectra's detail: 0 in noise, little in speech, and more where notes are
    held. Swing is how far the total power moves: much in speech, and little in dense music. Flutter is how far the
    mean logarithm moves, in which faint bins count as much as loud ones: it is least in steady noise.
    """

    def __init__(self, hz: np.ndarray, hop_s: float) -> None:
        hz = hz[:-DETAIL_REACH][hz[:-DETAIL_REACH] < HIGHEST_HZ]
        lowest_hz = max(min(LOWEST_HZ, hz[-1] / 4), hz[DETAIL_REACH])  # slow signals too get a band, clear of the ends
        lag, bins = max(round(LAG_S / hop_s), 2), padded(hz.size)  # neighbouring frames overlap
        self.band = constant(np.pad(hz >= lowest_hz, (0, bins - hz.size)))
        self.sharpness = min(hop_s / SHARP_HOP_S, 1.0)
        self.logs = zeros(DETAIL_REACH + bins + LANES)
        self.flutter_scale = 1 / (CHANCE_FLUTTER * math.sqrt(self.band.sum()))
        self.details, self.levels, self.log_sums, self.seen = zeros((lag, bins)), zeros(lag), zeros(lag), 0
        self.decay, self.wary_frames, self.rise = math.exp(-hop_s / MEMORY_S), WARY_S / hop_s, hop_s / RISE_S
        self.weight = self.product = self.square = self.swing_db = self.flutter = self.share = 0.0

    def foresee(self, powers: np.ndarray) -> None:
        """Judges the opening of a recording, (frames, bins), so that it is treated rightly from its first frame."""
        update = compiled(self.update)
        for power in np.pad(powers[:, : self.logs.size].astype(np.float32), ((0, 0), (0, LANES)), "edge"):
            update(power)
        self.seen, self.share = 0, compiled(self.judge)() if self.weight else 0.0

    def update(self, power: np.ndarray) -> float:
        """The trust after this frame, from 0 to 1."""
        logs, slot, bins = self.logs, self.seen % self.levels.size, self.band.size
        for i in range(0, min(bins + LANES, power.size - LANES + 1), LANES):
            store(logs, DETAIL_REACH + i, log(load(power, i)))
        earlier, powers, log_sums, products, squares = self.details[slot], splat(0), splat(0), splat(0), splat(0)
        for i in range(0, bins, LANES):
            own, around = load(logs, DETAIL_REACH + i), splat(0)
            for j in range(2 * DETAIL_REACH + 1):
                around += load(logs, i + j)
            detail = (own - around / (2 * DETAIL_REACH + 1)) * load(self.band, i)
            powers += load(power, i) * load(self.band, i)
            log_sums += own * load(self.band, i)
            products += detail * load(earlier, i)
            squares += detail * detail
            store(earlier, i, detail)
        level_db = 10 * math.log10(total(powers))
        if self.seen >= self.levels.size:
            self.weight = self.decay * self.weight + 1
            self.product += (total(products) - self.product) / self.weight
            self.square += (total(squares) - self.square) / self.weight
            self.swing_db += (abs(level_db - self.levels[slot]) - self.swing_db) / self.weight
            flutter = abs(total(log_sums) - self.log_sums[slot]) * self.flutter_scale
            self.flutter += (flutter - self.flutter) / self.weight
            self.share = min(self.judge(), self.share + self.rise)
        self.levels[slot], self.log_sums[slot] = level_db, total(log_sums)
        self.seen += 1
        return self.share

    def judge(self) -> float:
        likeness = (self.product / self.square if self.square > 0 else 0.0) + self.wary_frames / self.weight
        bursts = (EXCUSED_IN_BURSTS - EXCUSED) * _ramp(self.swing_db, BEAT_DB, BURSTS_DB)
        steady = EXCUSED_IF_STEADY * _ramp(self.flutter, UNSTEADY, STEADY)
        excused = max(EXCUSED + bursts, steady)
        return _ramp(likeness / (excused * self.sharpness), 1 + DOUBT, 1 - DOUBT)


class Hiss(Struct):
    """All that is sure to be noise under music: a flat spectrum, as high as the quietest band at its quietest."""

    def __init__(self, hz: np.ndarray, hop_s: float) -> None:
        self.bins = int((hz <= min(HISS_TOP_HZ, HISS_TOP_SHARE * hz[-1])).sum())
        self.quietness, self.seen = zeros(math.ceil(HISS_S / hop_s)), 0  # one over each frame's quietest band

    def update(self, power: np.ndarray) -> float:
        """The hiss in each bin. Hiss is even in time, so a band that moves with the beat counts for less."""
        quietness, quietest = self.quietness, total(load(power, 0))
        for i in range(LANES, self.bins - LANES + 1, LANES):
            quietest = min(quietest, total(load(power, i)))
        quietness[self.seen % quietness.size] = LANES / quietest
        self.seen += 1
        most, shares = peak(quietness), 0.0
        for i in range(quietness.size):
            shares += quietness[i] / most
        evenness = shares / min(self.seen, quietness.size)
        return HISS_BIAS * evenness / most
