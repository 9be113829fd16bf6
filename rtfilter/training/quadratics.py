"""Fits a six-coefficient quadratic to every pair of signals at once, from their joint moments."""

import functools

import numpy as np

from rtfilter.engine.arrays import constant, copy, zeros
from rtfilter.engine.jit import compiled, inlined, kernel
from rtfilter.engine.simd import LANES, load, padded, splat, total
from rtfilter.engine.struct import Struct

TERMS, U_POWERS, V_POWERS = 6, (0, 1, 0, 1, 2, 0), (0, 0, 1, 1, 0, 2)
LINEAR_SUPPORT = 1e-5  # the share of held-out error that a linear term must save
COLLINEAR = 1e-6  # of a term's power: less than this beyond the earlier terms is float32's rounding
PIECE = 64 * LANES  # rows summed in float32 before they join a float64 total; a pool of such pieces fits the cache
ONES, TARGET, RESIDUAL, FIRST_SIGNAL = 0, 1, 2, 3  # rows of a pool


@compiled
def _sum_products(pool: np.ndarray, count: int, sums: np.ndarray) -> None:
    """For u and v among the ones and the first `count` signals: the sums of uv times 1, u, uv, uu, target, residual."""
    length = pool.shape[1]
    for start in range(0, length, PIECE):
        for i in range(count + 1):
            for j in range(i + 1):
                left, right = (i + RESIDUAL if i else ONES) * length, (j + RESIDUAL if j else ONES) * length
                uv = uuv = uvv = uuvv = uuuv = uvvv = target = residual = splat(0)
                for row in range(start, min(start + PIECE, length), LANES):
                    u, v = load(pool, left + row), load(pool, right + row)
                    product = u * v
                    with_u, with_v = product * u, product * v
                    uv += product
                    uuv += with_u
                    uvv += with_v
                    uuvv += product * product
                    uuuv += with_u * u
                    uvvv += with_v * v
                    target += product * load(pool, TARGET * length + row)
                    residual += product * load(pool, RESIDUAL * length + row)
                for kind, (forward, backward) in enumerate(
                    ((uv, uv), (uuv, uvv), (uuvv, uuvv), (uuuv, uvvv), (target, target), (residual, residual))
                ):
                    sums[kind, i, j] += total(forward)
                    if i != j:
                        sums[kind, j, i] += total(backward)


class Pool:
    """The signals that a layer may pair, over the rows of one role. Its first signals are the network's inputs."""

    def __init__(self, inputs: np.ndarray, target: np.ndarray, room: int) -> None:
        self.rows = len(target)
        self._padded = zeros((FIRST_SIGNAL + inputs.shape[1] + room, padded(self.rows)))
        self._padded[ONES, : self.rows] = 1
        self.target, self.residual = self._padded[TARGET, : self.rows], self._padded[RESIDUAL, : self.rows]
        self.padded_signals = self._padded[FIRST_SIGNAL:]
        self.signals = self.padded_signals[:, : self.rows]
        self.target[:] = self.residual[:] = target
        self.signals[: inputs.shape[1]] = inputs.T

    def moments(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The means of `_sum_products`, and the powers of the target and the residual."""
        sums = np.zeros((6, count + 1, count + 1))
        _sum_products(self._padded, count, sums)
        aims = self._padded[TARGET : RESIDUAL + 1]
        return sums / self.rows, np.vecdot(aims, aims).astype(float) / self.rows


@kernel
def _equations(moments: np.ndarray, u: int, v: int, table: np.ndarray, gram: np.ndarray, cross: np.ndarray) -> None:
    """The normal equations of signals u and v, counted from 1. `table[a, b]` gets the mean of u^a v^b."""
    m = moments
    table[1, 0], table[2, 0], table[3, 0], table[4, 0] = m[0, u, 0], m[0, u, u], m[1, u, u], m[2, u, u]
    table[0, 1], table[0, 2], table[0, 3], table[0, 4] = m[0, v, 0], m[0, v, v], m[1, v, v], m[2, v, v]
    table[1, 1], table[2, 1], table[1, 2], table[2, 2] = m[0, u, v], m[1, u, v], m[1, v, u], m[2, u, v]
    table[0, 0], table[3, 1], table[1, 3] = 1, m[3, u, v], m[3, v, u]
    for i in range(TERMS):
        for j in range(TERMS):
            gram[i, j] = table[U_POWERS[i] + U_POWERS[j], V_POWERS[i] + V_POWERS[j]]
    for aim in range(2):
        for i, (a, b) in enumerate(((0, 0), (u, 0), (v, 0), (u, v), (u, u), (v, v))):
            cross[aim, i] = m[4 + aim, a, b]


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5]


@inlined
def _add_outer(matrix: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for i in range(TERMS):
        scaled = factor * vector[i]
        for j in range(TERMS):
            matrix[i, j] += scaled * vector[j]


class PairFitter(Struct):
    """Room for the equations of one pair at a time: training first, then validation."""

    def __init__(self, support: float) -> None:
        self.shares = constant([support, LINEAR_SUPPORT, LINEAR_SUPPORT, support, support, support], float)
        self.grams, self.crosses = zeros((2, TERMS, TERMS), float), zeros((2, 2, TERMS), float)
        self.inverses, self.table = zeros((2, TERMS, TERMS), float), zeros((5, 5), float)
        self.direction, self.trial = zeros(TERMS, float), zeros(TERMS, float)

    def fit(
        self,
        training: np.ndarray,
        validation: np.ndarray,
        powers: np.ndarray,
        pairs: np.ndarray,
        weights: np.ndarray,
        errors: np.ndarray,
    ) -> None:
        for pair in range(len(pairs)):
            for role, moments in enumerate((training, validation)):
                _equations(
                    moments, pairs[pair, 0] + 1, pairs[pair, 1] + 1, self.table, self.grams[role], self.crosses[role]
                )
            self.invert()
            for aim in range(2):
                errors[aim, pair] = self.solve(aim, powers[aim], weights[aim, pair])

    def invert(self) -> None:
        """Term by term, once for each aim. A term that repeats the earlier ones gets a row and a column of zeros."""
        gram, inverse, direction = self.grams[0], self.inverses[0], self.direction
        for i in range(TERMS):
            for j in range(TERMS):
                inverse[i, j] = 0
        for term in range(TERMS):
            for i in range(TERMS):
                direction[i] = -_dot(inverse[i], gram[term])
            direction[term] = 1
            novelty = _dot(direction, gram[term])
            if novelty > COLLINEAR * gram[term, term]:
                _add_outer(inverse, 1 / novelty, direction)
        for i in range(TERMS):
            copy(inverse[i], self.inverses[1, i])

    def solve(self, aim: int, power: float, weights: np.ndarray) -> float:
        """Fits all the terms, then tries without each in turn. Returns the held-out error."""
        inverse, direction, trial = self.inverses[aim], self.direction, self.trial
        for i in range(TERMS):
            weights[i] = _dot(inverse[i], self.crosses[0, aim])
        error = self.held_out(aim, power, weights)
        for term in 5, 4, 3, 0, 2, 1:
            pivot = inverse[term, term]
            if pivot <= 0:
                continue
            for i in range(TERMS):
                direction[i] = inverse[i, term]
                trial[i] = weights[i] - direction[i] * (weights[term] / pivot)
            trial[term] = 0
            without = self.held_out(aim, power, trial)
            if error >= without * (1 - self.shares[term]):
                error = without
                copy(trial, weights)
                _add_outer(inverse, -1 / pivot, direction)
                for i in range(TERMS):
                    inverse[term, i] = 0  # exactly, so that later steps cannot bring the term back
        return error

    @inlined
    def held_out(self, aim: int, power: float, weights: np.ndarray) -> float:
        for i in range(TERMS):
            power += weights[i] * (_dot(self.grams[1, i], weights) - 2 * self.crosses[1, aim, i])
        return abs(power)

    def fit_all(self, training: Pool, validation: Pool, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fits every pair of the first `count` signals to the target, and to the residual.

        Returns the pairs, (pairs, 2), their coefficients, (2, pairs, 6), and their held-out errors, (2, pairs).
        A term is dropped unless it saves its share of the held-out error: `support` for the constant and the products.
        """
        pairs = _pairs(count)
        weights, errors = np.zeros((2, len(pairs), TERMS)), np.zeros((2, len(pairs)))
        compiled(self.fit)(training.moments(count)[0], *validation.moments(count), pairs, weights, errors)
        return pairs, weights, errors


@functools.lru_cache(maxsize=8)
def _pairs(count: int) -> np.ndarray:
    """A lone signal is paired with itself."""
    return np.column_stack(np.triu_indices(count, min(count - 1, 1)))
