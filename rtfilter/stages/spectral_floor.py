"""Where a voice barely stands out of the noise, gains are guesses, and deep cuts make words harder to follow."""

import math

import numpy as np

from rtfilter.engine.arrays import constant
from rtfilter.engine.simd import LANES, load, maximum, padded, splat, store, total
from rtfilter.engine.struct import Struct
from rtfilter.engine.vector_math import log

LOWEST_HZ, HIGHEST_HZ = 100.0, 4000.0  # the band that carries words
# The bins' mean log excess over the noise: steady noise stays below the first, and a word passes the second.
PAUSE_EXCESS, WORD_EXCESS = 0.08, 0.18
WORD_S, PEAK_S = 0.03, 2.0  # how fast a word, and the SNR of the loudest word, are forgotten
RISE_DB_PER_S = 300.0  # as fast as a word begins: a click is over before it counts as a loud word
CLEAR_SNR = 100.0  # words that peak this far above the noise need only half the floor, and louder ones soon none


class WordFloor(Struct):
    """Lifts the gains while a faint voice speaks. Pauses and clear voices keep the full reduction."""

    def __init__(self, hz: np.ndarray, hop_s: float) -> None:
        hz = hz[hz < HIGHEST_HZ]
        self.band = constant(np.pad(hz >= LOWEST_HZ, (0, padded(hz.size) - hz.size)))
        self.per_bin = 1 / max(float(self.band.sum()), 1.0)
        self.word_decay, self.peak_decay = math.exp(-hop_s / WORD_S), math.exp(-hop_s / PEAK_S)
        self.word, self.peak_snr, self.rise = 0.0, np.float64(0), 10 ** (RISE_DB_PER_S * hop_s / 10)

    def lift(self, gains: np.ndarray, ratio: np.ndarray, noise: np.ndarray, most: float) -> None:
        """`ratio` is each bin's power over the noise's, and `most` the floor for the faintest voice."""
        band, excess, powers, noises = self.band, splat(0), splat(0), splat(0)
        for i in range(0, band.size, LANES):
            excess += log(maximum(load(ratio, i), 1.0)) * load(band, i)
            powers += load(ratio, i) * load(noise, i) * load(band, i)
            noises += load(noise, i) * load(band, i)
        word = (total(excess) * self.per_bin - PAUSE_EXCESS) / (WORD_EXCESS - PAUSE_EXCESS)
        self.word = max(self.word * self.word_decay, min(word, 1.0))
        if word > 0:
            snr = np.float64(min(total(powers) / total(noises), self.rise * max(self.peak_snr, 1)))
            self.peak_snr = max(self.peak_snr, snr)
        self.peak_snr *= self.peak_decay
        floor = most * self.word / (1 + (self.peak_snr / CLEAR_SNR) ** 2)
        for i in range(0, band.size, LANES):
            store(gains, i, load(gains, i) + (1.0 - load(gains, i)) * load(band, i) * floor)
