"""A second look at the lowest frequencies, where rooms ring loudest and a block is too short to tell notes apart.

In the Kalman filter's first bins, voice and noise from an octave higher drown out what lies below. Here the error and
the references pass the same low-pass filter, and a second Kalman update of the same weights learns from what is left.
"""

import math

import numpy as np

from rtfilter.engine.arrays import constant, copy, zeros
from rtfilter.engine.simd import LANES, load, maximum, minimum, splat
from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_history import History
from rtfilter.stages.reference_path import LEARNED, NOISE_WEIGHT, PRIOR_SPREAD, Path
from rtfilter.stages.reference_spectra import (
    PAIR,
    TINY,
    Frame,
    Layout,
    average,
    band_of,
    pair_at,
    plus,
    power,
    scaled,
    set_pair,
    times_conjugate,
)
from rtfilter.stages.reference_weights import VARIANCE

CUTOFF_HZ, TOP_HZ = 120.0, 150.0  # of the filter, just under most voices; and of the bins that learn
DAMPINGS = (2 * math.cos(math.pi / 8), 2 * math.cos(3 * math.pi / 8))  # of a fourth-order Butterworth filter
LEAST_RATE = 4000  # below it there is no voice to keep out, and the low-pass filter would ring


class Bass(Struct):
    """Works a block behind, where the references are already free of crosstalk."""

    def __init__(self, layout: Layout, frame: Frame) -> None:
        self.needed = layout.rate >= LEAST_RATE
        self.frame, self.noise_decay = frame, layout.noise_decay
        self.tuning = 2 * math.pi * CUTOFF_HZ / layout.rate
        self.bins = constant(np.arange(LANES) / (2 * layout.block_s) < TOP_HZ)
        # A row for each reference, then one for the error.
        self.states, self.samples = zeros((layout.references + 1, 4)), zeros((layout.references + 1, 2 * layout.block))
        self.spectrum, self.noise = zeros((2, layout.width)), zeros(LANES)
        self.spectra = zeros((layout.references, layout.lags * PAIR))  # of the first band, newest first
        self.variances = zeros((layout.references, layout.partitions * PAIR))  # its own, and the path's as last seen

    def low_pass(self, row: int, samples: np.ndarray) -> np.ndarray:
        """Two state-variable filters in a row. Returns the last two blocks of their output."""
        frame, state, tuning = self.samples[row], self.states[row], self.tuning
        newer = frame[samples.size :]
        copy(newer, frame)
        band, low, next_band, next_low = state[0], state[1], state[2], state[3]
        keep, next_keep = np.float32(1 - tuning * DAMPINGS[0]), np.float32(1 - tuning * DAMPINGS[1])
        for i in range(samples.size):
            next_band, next_low = next_keep * next_band + tuning * (low - next_low), next_low + tuning * next_band
            band, low = keep * band + tuning * (samples[i] - low), low + tuning * band
            newer[i] = next_low
        state[0], state[1], state[2], state[3] = band, low, next_band, next_low
        return frame

    def learn(self, history: History, errors: np.ndarray, path: Path) -> None:
        frame, block, cells, uncertainty = self.frame, self.frame.block, path.weights.cells, splat(0)
        for reference in range(path.references):
            spectra, variances = self.spectra[reference], self.variances[reference]
            for i in range(spectra.size - PAIR, 0, -PAIR):
                set_pair(spectra, i, pair_at(spectra, i - PAIR))
            frame.analyse(self.low_pass(reference, history.samples[reference, block : 2 * block]), 0, self.spectrum)
            set_pair(spectra, 0, band_of(self.spectrum, 0))
            start = path.weights.starts[reference] * PAIR
            for i in range(0, variances.size, PAIR):
                uncertainty += power(pair_at(spectra, start + i)) * load(variances, i)
        frame.analyse(self.low_pass(path.references, errors[:block])[block:], block, self.spectrum)
        noise = average(self.noise, 0, power(band_of(self.spectrum, 0)), self.noise_decay)
        gain = load(self.bins, 0) / (uncertainty + NOISE_WEIGHT * noise + TINY)
        error = scaled(band_of(self.spectrum, 0), gain)
        for reference in range(path.references):
            spectra, variances = self.spectra[reference], self.variances[reference]
            start, prior = path.weights.starts[reference], PRIOR_SPREAD * load(path.prior[reference], 0)
            for partition in range(path.partitions):
                source, cell = pair_at(spectra, (start + partition) * PAIR), path.weights.cell(reference, 0, partition)
                weight, broad = pair_at(cells, cell), load(cells, cell + VARIANCE)
                variance, seen = pair_at(variances, partition * PAIR)
                set_pair(cells, cell, plus(weight, scaled(times_conjugate(error, source), variance)))
                # What raises the path's variance raises this one too, but each falls only by its own learning.
                variance += maximum(broad - seen, 0) - variance * power(source) * gain * LEARNED * variance
                variance = minimum(variance, prior * path.profile[reference, partition] + power(weight))
                set_pair(variances, partition * PAIR, (variance, broad))

    def rewind(self) -> None:
        """In Python: forgets the signal."""
        self.states[:] = self.samples[:] = self.spectra[:] = 0
