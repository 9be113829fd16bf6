"""One channel of any LMS variant, and the guard that the shipped presets put around it."""

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES, Vector, load, padded, splat, store, total
from rtfilter.engine.stage import Settings
from rtfilter.engine.struct import Struct

TINY = np.float32(1e-30)  # keeps 0 / 0 out of silence
FAST_S, FAST_SAMPLES = 0.005, 8  # the error's level must rise with the first syllable
LEVEL_S, LEVEL_SAMPLES = 0.2, 256  # long enough that noise and voice cannot cancel by chance
HOLD_S = 5.0  # a reference that pauses is not taken for a quiet one
CAUTION = 10.0  # how much an error as loud as the signal slows the filter
TOO_LOUD = 1.7  # error power over signal power at which the weights do harm: below 3 dB
OUTLIER = 32.0  # the same for a single sample


class LevelGuard(Struct):
    """Makes the step independent of both levels, and smaller while the error holds speech.

    The error's power joins the normalisation (Greenberg, "Modified LMS algorithms for speech processing", 1998),
    converted to the reference's units by the ratio of the two held levels.
    """

    def __init__(self, rate: float) -> None:
        self.fast, self.slow = 1 / max(FAST_S * rate, FAST_SAMPLES), 1 / max(LEVEL_S * rate, LEVEL_SAMPLES)
        self.hold = 1 - 1 / (HOLD_S * rate)
        self.signal = self.error = self.recent_error = self.reference = 0.0
        self.held_signal = self.held_reference = 0.0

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
        speech = np.float32(CAUTION) * self.recent_error / (self.held_signal + TINY) * self.held_reference
        return (energy if normalised else max(energy, self.held_reference)) + speech


@inlined
def _adapt(weights: np.ndarray, at: int, kept: np.float32, change: Vector) -> Vector:
    updated = load(weights, at) * kept + change
    store(weights, at, updated)
    return updated


class LMSFilter(Struct):
    """Each pass over the weights applies the previous sample's update and takes this sample's dot products.

    Weights run from the oldest sample to the newest, behind zeros that fill the first vector.
    """

    def __init__(self, settings: Settings, format: Format, taps: int, inputs: int, delay: int) -> None:
        self.settings, self.guard = settings, LevelGuard(format.rate)
        self.taps, self.delay = taps, delay
        width = padded(taps)
        self.weights = zeros((inputs, width))
        self.in_use = constant(np.arange(LANES) >= width - taps)
        self.line = DelayLine(inputs, width + delay + 1, format.tick)
        self.signs = DelayLine(inputs, width + delay + 1, format.tick) if settings.sign_of_data else self.line
        self.step, self.kept = 0.0, 1.0  # of the update still to be applied

    def current_weights(self) -> np.ndarray:
        """(inputs, taps), newest sample first."""
        end = self.signs.end - self.delay
        pending = np.float32(self.step) * self.signs.rows[:, end - self.taps : end]
        return (self.kept * self.weights[:, -self.taps :] + pending)[:, ::-1]

    def take_in(self, inputs: np.ndarray, frames: int) -> None:
        self.line.push(inputs, frames)
        if self.settings.sign_of_data:
            self.signs.advance(frames)
            for index in range(len(inputs)):
                signs = self.signs.latest(index, frames, 0)
                for i in range(frames):
                    signs[i] = np.sign(inputs[index, i])

    def run(self, signal: np.ndarray, inputs: np.ndarray, copied: np.ndarray) -> None:
        self.take_in(inputs, signal.size)
        settings, weights, line, signs = self.settings, self.weights, self.line.rows, self.signs.rows
        mu, eps, guarded, normalised = settings.mu, settings.eps + TINY, settings.guarded, settings.normalised
        width, in_use = weights.shape[1], load(self.in_use, 0)
        first = self.line.end - self.delay - signal.size + 1 - width
        step, kept = self.step, self.kept
        for i in range(signal.size):
            estimates = energies = splat(0)
            for index in range(len(weights)):
                at, lag = index * width, first + i + index * (line.shape[1] - width)  # flat indices
                u = load(line, at + lag) * in_use
                estimates += _adapt(weights, at, kept, load(signs, at + lag - 1) * in_use * step) * u
                energies += u * u
                more_estimates = more_energies = splat(0)  # two sums of each hide the additions' latency
                end, at = at + width, at + LANES
                while at + LANES < end:
                    u, v = load(line, at + lag), load(line, at + lag + LANES)
                    estimates += _adapt(weights, at, kept, load(signs, at + lag - 1) * step) * u
                    more_estimates += _adapt(weights, at + LANES, kept, load(signs, at + lag + LANES - 1) * step) * v
                    energies += u * u
                    more_energies += v * v
                    at += 2 * LANES
                if at < end:
                    u = load(line, at + lag)
                    more_estimates += _adapt(weights, at, kept, load(signs, at + lag - 1) * step) * u
                    more_energies += u * u
                estimates += more_estimates
                energies += more_energies
            estimate, energy, kept = total(estimates), total(energies), settings.kept
            error = signal[i] - estimate
            if guarded:
                if self.guard.diverged(signal[i], error) or copied[i]:
                    estimate, error, kept = np.float32(0), signal[i], np.float32(0)
                step = mu * self.guarded_error(error, energy)
            else:
                step = (np.sign(error) if settings.sign_of_error else error) * (
                    mu / (eps + energy) if normalised else mu
                )
            signal[i] = estimate if settings.output_estimate else error
        self.step, self.kept = step, kept

    @inlined
    def guarded_error(self, error: np.float32, energy: np.float32) -> np.float32:
        """The error over the norm. A sign is scaled by the level of what it stands for."""
        guard, settings = self.guard, self.settings
        norm = guard.norm(energy, error, settings.normalised)
        if settings.sign_of_error:
            error = np.sign(error) * np.sqrt(guard.error)
        if settings.sign_of_data:
            error *= np.sqrt(energy / np.float32(self.weights.size))
        return error / (norm + TINY)
