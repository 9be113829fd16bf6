"""What the shipped presets put around an LMS filter, so that it is safe at any level and under speech."""

import numpy as np

from rtfilter.engine.jit import inlined
from rtfilter.engine.struct import Struct

TINY = np.float32(1e-30)  # keeps 0 / 0 out of silence
FAST_S, FAST_SAMPLES = 0.005, 8  # the error's level must rise with the first syllable
LEVEL_S, LEVEL_SAMPLES = 0.2, 256  # long enough that noise and voice cannot cancel by chance
FILLED = 0.9  # of a level that starts from zero, before which it is no measure of the noise
HOLD_S = 5.0  # a reference that pauses is not taken for a quiet one
CAUTION = 8.0  # how much an error as loud as the noise slows the filter
RISE_S, LEAST_NOISE = 2.0, 1e-4  # of the noise's level, which the pauses give: its rise by e, and its least share
TOO_LOUD = 1.7  # error power over signal power at which the weights do harm: below 3 dB
OUTLIER = 32.0  # the same for a single sample


class LevelGuard(Struct):
    """Makes the step independent of both levels, and smaller while the error holds speech.

    The error's power joins the normalisation (Greenberg, "Modified LMS algorithms for speech processing", 1998),
    converted to the reference's units by the ratio of the noise's levels in the two.
    """

    def __init__(self, rate: float) -> None:
        self.fast, self.slow = 1 / max(FAST_S * rate, FAST_SAMPLES), 1 / max(LEVEL_S * rate, LEVEL_SAMPLES)
        self.hold = 1 - 1 / (HOLD_S * rate)
        self.rise = 1 + 1 / (RISE_S * rate)
        self.signal = self.error = self.recent_error = self.reference = np.float32(0)
        self.held_signal = self.held_reference = self.noise = self.filled = np.float32(0)

    @inlined
    def diverged(self, signal: np.float32, error: np.float32) -> bool:
        self.signal += self.slow * (signal * signal - self.signal)
        self.error += self.slow * (error * error - self.error)
        if self.error <= TOO_LOUD * self.signal and error * error <= OUTLIER * (self.signal + signal * signal):
            return False
        self.error = self.signal
        return True

    @inlined
    def norm(self, energy: np.float32, error: np.float32, normalised: bool) -> np.float32:
        """What to divide the step by, given u.u."""
        self.reference += self.slow * (energy - self.reference)
        self.recent_error += self.fast * (error * error - self.recent_error)
        self.held_signal = max(self.signal, self.hold * self.held_signal)
        self.held_reference = max(self.reference, self.hold * self.held_reference)
        self.filled += self.slow * (1 - self.filled)
        noise = self.signal if self.filled < FILLED else min(self.signal, self.rise * self.noise)
        self.noise = max(noise, np.float32(LEAST_NOISE) * self.held_signal)
        speech = np.float32(CAUTION) * self.recent_error / (self.noise + TINY) * self.held_reference
        return speech + (energy if normalised or energy > self.held_reference else self.held_reference)
