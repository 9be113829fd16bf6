"""Leaves a clean take as it is. Even a studio has faint rumble, and that is most of what the network removes."""

import math

import numpy as np

from rtfilter.engine.arrays import constant
from rtfilter.engine.simd import LANES, load, splat, total
from rtfilter.engine.struct import Struct
from rtfilter.stages.framing import Frames

RUMBLE_BINS = 3  # 0, 50 and 100 Hz
RUMBLE_WEIGHT = 0.005  # of its power: the ear is 20 to 30 dB less keen down there
FAINT = 1.5e-5  # noise this far below the voice's peak, or about 30 dB below its mean, counts as half clean
STEEPNESS = 4  # 3 dB to either side of FAINT all but decides
MAX_NOISE = 30.0  # times FAINT: no more is remembered, so that a bang does not linger
MEMORY_S = 1.0  # long enough that the rumble does not come and go with the words


class RumbleKeeper(Struct):
    def __init__(self, bins: int, hop_s: float) -> None:
        self.weights = constant(np.where(np.arange(bins) < RUMBLE_BINS, RUMBLE_WEIGHT, 1))
        self.decay, self.frames_held, self.noise = math.exp(-hop_s / MEMORY_S), 0.0, np.float64(0)

    def spare(self, frames: Frames, gain: float, level: float) -> None:
        """Opens the lowest gains as far as all that the gains remove is faint beside a voice that peaks at `level`.

        The frames' power is that of the input times `gain`.
        """
        removed = splat(0)
        for i in range(0, self.weights.size, LANES):
            real, imag = 1.0 - load(frames.gain_real, i), load(frames.gain_imag, i)
            removed += (real * real + imag * imag) * load(frames.power, i) * load(self.weights, i)
        self.frames_held = self.decay * self.frames_held + 1
        faint = np.float64(FAINT * level**2)
        self.noise = min(self.noise + (total(removed) / gain**2 - self.noise) / self.frames_held, MAX_NOISE * faint)
        kept = 1 / (1 + (self.noise / faint) ** STEEPNESS)
        for i in range(RUMBLE_BINS):
            frames.gain_real[i] += (1 - frames.gain_real[i]) * kept
            frames.gain_imag[i] *= 1 - kept
