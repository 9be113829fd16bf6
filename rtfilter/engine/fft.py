"""Fourier transforms for kernels: float32, with real and imaginary parts apart, and no allocation."""

import functools
import itertools
import math

import numpy as np
from numba import types

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.fft_steps import (
    RADICES,
    butterfly,
    call_method,
    evens,
    first_reversed,
    odds,
    transpose,
    zip_high,
    zip_low,
)
from rtfilter.engine.jit import c_function, inlined
from rtfilter.engine.simd import LANES, load, padded, store
from rtfilter.engine.struct import Struct


@functools.cache
def _radices(length: int) -> tuple[int, ...] | None:
    """The fewest and most even factors from RADICES, or None if a larger prime divides `length`."""
    if length == 1:
        return ()
    ways = [(r, *rest) for r in RADICES if length % r == 0 and (rest := _radices(length // r)) is not None]
    return min(ways, key=lambda way: (len(way), sum(way)), default=None)


def fast_length(least: int) -> int:
    """The first length from `least` on that fills whole vectors and has only small factors."""
    return next(length for length in itertools.count(padded(least), LANES) if _radices(length) is not None)


def _turns(steps: np.ndarray, period: int) -> np.ndarray:
    return np.exp(-2j * np.pi / period * (steps % period))


def _planar(values: np.ndarray) -> np.ndarray:
    """A table of real parts, then imaginary parts, with its rows filled up to whole vectors."""
    filled = np.pad(np.atleast_2d(values), ((0, 0), (0, -values.shape[-1] % LANES))).ravel()
    return constant(np.concatenate([filled.real, filled.imag]))


@functools.cache
def _plan(length: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the matrix, the passes (radix, groups, source step, span), their twiddles, and the matrix's."""

    def cost(rows: int) -> float:
        columns = length // rows
        sweeps = rows * padded(columns) * math.log2(2 * rows) + columns * padded(rows) * math.log2(2 * columns)
        return sweeps + 2 * padded(rows) * padded(columns) + (length if rows % LANES else 0)

    rows = min((rows for rows in range(2, length + 1) if length % rows == 0), key=cost)
    columns = length // rows
    passes, twiddles = [], []
    for left, step, span in (rows, columns, padded(columns)), (columns, padded(rows), padded(rows)):
        for radix in _radices(left) or ():
            twiddles.append(_turns(np.outer(np.arange(left // radix), np.arange(radix)), left).ravel())
            left //= radix
            passes.append((radix, left, step, span))
            step = span = span * radix
    matrix = _planar(_turns(np.outer(np.arange(rows), np.arange(columns)), length))
    return rows, constant(passes, np.intp), constant(np.concatenate(twiddles).view(float)), matrix


class _ComplexFFT(Struct):
    """Bailey's four steps: transform the columns of a matrix, twiddle, transpose, and transform the columns again.

    Each lane takes one column, so Stockham's passes need no shuffles. They go to and fro between two buffers in `work`,
    which start at LANES and at `spare`; imaginary parts lie `plane` after the real ones.
    """

    def __init__(self, length: int) -> None:
        self.rows, self.passes, self.twiddles, self.matrix_twiddles = _plan(length)
        self.columns = length // self.rows
        self.first_passes = len(_radices(self.rows) or ())
        self.plane = padded(self.rows) * padded(self.columns) + 3 * LANES  # an odd margin spreads the cache's load
        self.spare = LANES + 2 * self.plane
        self.work = zeros(LANES + 4 * self.plane)

    @inlined
    def other(self, buffer: int) -> int:
        return LANES + self.spare - buffer

    @inlined
    def multiply(self, buffer: int, table: np.ndarray, sign: int) -> None:
        """A `sign` of -1 conjugates the buffer first."""
        work, plane, count = self.work, self.plane, table.size // 2
        for i in range(0, count, LANES):
            a, b = load(work, buffer + i), load(work, buffer + plane + i) * sign
            c, d = load(table, i), load(table, count + i)
            store(work, buffer + i, a * c - b * d)
            store(work, buffer + plane + i, a * d + b * c)

    @inlined
    def transform(self, source: int) -> int:
        """Transforms one buffer, and returns the one that holds the result."""
        work, twiddles, plane, rows, columns = self.work, self.twiddles, self.plane, self.rows, self.columns
        height, width = (rows + LANES - 1) & -LANES, (columns + LANES - 1) & -LANES
        target, turn = self.other(source), 0
        for index in range(self.passes.shape[0]):
            radix, groups = self.passes[index, 0], self.passes[index, 1]
            step, span = self.passes[index, 2], self.passes[index, 3]
            for group in range(groups):
                read, write = source + group * step, target + group * radix * span
                for i in range(0, span, LANES):
                    butterfly(work, twiddles, radix, (read + i, groups * step, write + i, span, plane, turn))
                turn += 2 * radix
            source, target = target, source
            if index + 1 == self.first_passes:
                self.multiply(source, self.matrix_twiddles, 1)
                for part in range(2):
                    for row in range(0, height, LANES):
                        for column in range(0, width, LANES):
                            read, write = source + row * width + column, target + column * height + row
                            transpose(work, read + part * plane, width, write + part * plane, height)
                source, target = target, source
        if rows == height:
            return source
        for column in range(columns):  # closes the gaps; each row overwrites the padding of the one before
            for i in range(0, height, LANES):
                read, write = source + column * height + i, target + column * rows + i
                store(work, write, load(work, read))
                store(work, write + plane, load(work, read + plane))
        return target


@functools.cache
def _chirps(length: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Bluestein's method writes a transform of any length as a convolution with a chirp, of a convenient length."""
    if length > 1 and _radices(length) is not None:
        return length, constant([]), constant([])
    longer = fast_length(2 * length)
    index = np.arange(longer)
    chirp = _turns(np.minimum(index, longer - index) ** 2, 2 * length)
    return longer, _planar(chirp * (index < length)), _planar(np.fft.ifft(chirp))


@functools.cache
def _untangling(half: int) -> np.ndarray:
    return _planar(_turns(np.arange(half + 1), 2 * half) * -0.5j)


class _Packed(Struct):
    """Transforms `2 * half` real samples as `half` complex ones: even samples are real parts, odd ones imaginary."""

    def __init__(self, half: int) -> None:
        self.half = half
        length, self.chirp, self.chirp_spectrum = _chirps(half)
        self.core = _ComplexFFT(length)
        self.untangling = _untangling(half)

    def run(self, inverse: int) -> int:
        """Transforms the first buffer of the core, and returns the one that holds the result."""
        core, half, buffer = self.core, self.half, LANES
        work, plane, longer = core.work, core.plane, self.chirp.size // 2
        if inverse:
            buffer = self.untangle(buffer, 1 / half)
        if longer:
            for i in range(half, longer):  # what an earlier call left may not be finite
                work[buffer + i] = work[buffer + plane + i] = 0
            core.multiply(buffer, self.chirp, 1)
        for lap in range(2 if longer else 1):
            buffer = core.transform(buffer)
            if longer:  # conjugates on both sides make the second transform an inverse
                core.multiply(buffer, self.chirp if lap else self.chirp_spectrum, -1)
        if inverse:
            return buffer
        work[buffer + half], work[buffer + plane + half] = work[buffer], work[buffer + plane]
        return self.untangle(buffer, 1.0)

    @inlined
    def untangle(self, source: int, scale: float) -> int:
        """Combines bins k and half - k, which leads from the complex spectrum to the real one, and back."""
        work, table, plane, mirror = self.core.work, self.untangling, self.core.plane, source + self.half + 1 - LANES
        count, target = table.size // 2, self.core.other(source)
        for i in range(0, count, LANES):
            a, b = load(work, source + i) * scale, load(work, source + plane + i) * scale
            c, d = load(work, mirror - i), load(work, mirror + plane - i)
            c, d = first_reversed(c, c) * scale, first_reversed(d, d) * scale
            cosine, sine = load(table, i), load(table, count + i)
            store(work, target + i, (a + c) * 0.5 + (a - c) * cosine - (b + d) * sine)
            store(work, target + plane + i, (b - d) * 0.5 + (a - c) * sine + (b + d) * cosine)
        return target


class RealFFT(Struct):
    """NumPy's `rfft` and `irfft` for any even `size`. Sizes with a prime factor above 7 take about five times longer.

    Arrays are contiguous float32 and may be longer than needed: `size` samples, and `size // 2 + 1` bins.
    The rest of them is neither read nor written, and inputs are left unchanged.
    """

    def __init__(self, size: int) -> None:
        if size < 2 or size % 2:
            raise ValueError(f"the FFT size is {size}; it must be even and positive")
        self.size = int(size)
        self.packed = _Packed(self.size // 2)
        # Reached through a pointer, the transform is compiled and cached once instead of into every caller.
        self.code = c_function(_Packed.run, types.intp(self.packed._numba_type_, types.intp)).address

    def forward(self, samples: np.ndarray, real: np.ndarray, imag: np.ndarray) -> None:
        work, plane, half = self.packed.core.work, self.packed.core.plane, self.packed.half
        whole = half & -LANES
        for i in range(0, whole, LANES):
            a, b = load(samples, 2 * i), load(samples, 2 * i + LANES)
            store(work, LANES + i, evens(a, b))
            store(work, LANES + plane + i, odds(a, b))
        for i in range(whole, half):
            work[LANES + i], work[LANES + plane + i] = samples[2 * i], samples[2 * i + 1]
        result = call_method(self.code, self.packed, 0)
        for i in range(0, whole, LANES):
            store(real, i, load(work, result + i))
            store(imag, i, load(work, result + plane + i))
        for i in range(whole, half + 1):
            real[i], imag[i] = work[result + i], work[result + plane + i]

    def inverse(self, real: np.ndarray, imag: np.ndarray, samples: np.ndarray) -> None:
        """Conjugating, before and after, turns the forward steps into their inverses."""
        work, plane, half = self.packed.core.work, self.packed.core.plane, self.packed.half
        whole = half & -LANES
        for i in range(0, whole, LANES):
            store(work, LANES + i, load(real, i))
            store(work, LANES + plane + i, -load(imag, i))
        for i in range(whole, half + 1):
            work[LANES + i], work[LANES + plane + i] = real[i], -imag[i]
        work[LANES + plane] = work[LANES + plane + half] = 0
        result = call_method(self.code, self.packed, 1)
        for i in range(0, whole, LANES):
            a, b = load(work, result + i), -load(work, result + plane + i)
            store(samples, 2 * i, zip_low(a, b))
            store(samples, 2 * i + LANES, zip_high(a, b))
        for i in range(whole, half):
            samples[2 * i], samples[2 * i + 1] = work[result + i], -work[result + plane + i]
