"""One channel of any LMS variant."""

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.simd import LANES, Vector, load, padded, splat, store, total
from rtfilter.engine.stage import Settings
from rtfilter.engine.struct import Struct
from rtfilter.stages.lms_guard import TINY, LevelGuard


@inlined
def _adapt(weights: np.ndarray, at: int, kept: np.float32, change: Vector) -> Vector:
    updated = load(weights, at) * kept + change
    store(weights, at, updated)
    return updated


class SlidingSums(Struct):
    """Sums of the last `length` values of two series, with no subtraction whose rounding would outlast a loud sound.

    The window is the start of this stretch of `length` values plus the end of the previous one.
    """

    def __init__(self, length: int, tick: int) -> None:
        self.values = zeros((2, tick))
        self.stretch = zeros((2, length + 1))  # this stretch's values, then the sums from each place of the last
        self.place = np.uint64(0)  # an unsigned index needs no wrap-around
        self.first = self.second = np.float32(0)

    def replace_values_by_sums(self, frames: int) -> None:
        values, stretch, length = self.values, self.stretch, self.stretch.shape[1] - 1
        place, first, second = self.place, self.first, self.second
        for i in range(frames):
            stretch[0, place], stretch[1, place] = values[0, i], values[1, i]
            first, second, place = first + values[0, i], second + values[1, i], place + np.uint64(1)
            values[0, i], values[1, i] = first + stretch[0, place], second + stretch[1, place]
            if place == np.uint64(length):
                first = second = np.float32(0)
                while place:
                    place -= np.uint64(1)
                    stretch[0, place] = first = first + stretch[0, place]
                    stretch[1, place] = second = second + stretch[1, place]
                first = second = np.float32(0)
        self.place, self.first, self.second = place, first, second


class LMSFilter(Struct):
    """Exact LMS, arranged so that a sample need not wait for the one before.

    The stored weights lag by one update, whose effect on the estimate is its step times u(n).u(n-1). One pass over
    them applies the update before that and takes the dot product. They run from the oldest sample to the newest,
    behind zeros that fill the first vector.
    """

    def __init__(self, settings: Settings, format: Format, taps: int, inputs: int, delay: int) -> None:
        self.settings, self.guard = settings, LevelGuard(format.rate)
        self.taps, self.delay = taps, delay
        width = padded(taps)
        self.weights = zeros((inputs, width))
        self.in_use = constant(np.arange(LANES) >= width - taps)
        self.line = DelayLine(inputs, width + delay + 2, format.tick)
        self.signs = DelayLine(inputs, width + delay + 2, format.tick) if settings.sign_of_data else self.line
        self.products = SlidingSums(taps, format.tick)  # u(n).u(n) and u(n).u(n-1)
        self.older_step = self.step = np.float32(0)  # of the two updates still to be applied
        self.older_kept = self.kept = np.float32(1)

    def current_weights(self) -> np.ndarray:
        """(inputs, taps), newest sample first."""
        weights, end = self.weights[:, -self.taps :], self.signs.end - self.delay
        with np.errstate(all="ignore"):  # they may be diverging
            for age, kept, step in (1, self.older_kept, self.older_step), (0, self.kept, self.step):
                weights = kept * weights + step * self.signs.rows[:, end - age - self.taps : end - age]
        return weights[:, ::-1]

    def take_in(self, inputs: np.ndarray, frames: int) -> None:
        self.line.push(inputs, frames)
        if self.settings.sign_of_data:
            self.signs.advance(frames)
            for index in range(len(inputs)):
                signs = self.signs.latest(index, frames, 0)
                for i in range(frames):
                    signs[i] = np.sign(inputs[index, i])
        energies, overlaps = self.products.values[0], self.products.values[1]
        for index in range(len(inputs)):
            new, before = self.line.latest(index, frames, self.delay), self.signs.latest(index, frames, self.delay + 1)
            for i in range(frames):
                energies[i] = new[i] * new[i] + (energies[i] if index else np.float32(0))
                overlaps[i] = new[i] * before[i] + (overlaps[i] if index else np.float32(0))
        self.products.replace_values_by_sums(frames)

    def run(self, signal: np.ndarray, inputs: np.ndarray, copied: np.ndarray) -> None:
        self.take_in(inputs, signal.size)
        settings, width = self.settings, self.weights.shape[1]
        # Each call is compiled in place, so constants strip the common short filters of their branches and loops.
        plain = len(inputs) == 1 and not (settings.guarded or settings.sign_of_error or settings.output_estimate)
        if plain and width == 2 * LANES:
            self.adapt(signal, copied, 1, 2 * LANES, True)
        elif plain:
            self.adapt(signal, copied, 1, width, True)
        else:
            self.adapt(signal, copied, len(inputs), width, False)

    @inlined
    def adapt(self, signal: np.ndarray, copied: np.ndarray, inputs: int, width: int, plain: bool) -> None:
        settings, weights, line, signs = self.settings, self.weights, self.line.rows, self.signs.rows
        mu, eps, leaves, normalised = settings.mu, settings.eps + TINY, settings.kept, settings.normalised
        in_use, energies, overlaps = load(self.in_use, 0), self.products.values[0], self.products.values[1]
        first = self.line.end - self.delay - signal.size + 1 - width
        older_step, older_kept, step, kept = self.older_step, self.older_kept, self.step, self.kept
        for i in range(signal.size):
            sums = more_sums = splat(0)  # two hide the additions' latency
            for index in range(inputs):
                at, lag = index * width, first + i + index * (line.shape[1] - width)  # flat indices
                change = load(signs, at + lag - 2) * in_use * older_step
                sums += _adapt(weights, at, older_kept, change) * load(line, at + lag)
                for vector in range(1, width // LANES):
                    rest = at + vector * LANES
                    change = load(signs, rest + lag - 2) * older_step
                    sums, more_sums = (
                        more_sums + _adapt(weights, rest, older_kept, change) * load(line, rest + lag),
                        sums,
                    )
            energy, estimate = energies[i], kept * total(sums + more_sums) + step * overlaps[i]
            older_step, older_kept, kept = step, kept, leaves
            error = signal[i] - estimate
            if not plain and settings.guarded:
                if self.guard.diverged(signal[i], error) or copied[i]:
                    estimate, error, kept = np.float32(0), signal[i], np.float32(0)
                step = mu * self.guarded_error(error, energy)
            else:
                step = np.sign(error) if not plain and settings.sign_of_error else error
                step *= mu / (eps + energy) if normalised else mu
            signal[i] = estimate if not plain and settings.output_estimate else error
        self.older_step, self.older_kept, self.step, self.kept = older_step, older_kept, step, kept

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
