"""Fits a six-coefficient quadratic to every pair of signals at once, from their joint moments."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.jit import compiled
from rtfilter.engine.simd import LANES, load, padded, splat, total

POWERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)])  # of u and v in each term
LINEAR_TERMS = (1, 2)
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

    def equations(self, count: int, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's normal equations for the target and for the residual: (6, 6, pairs), (2, 6, pairs) and (2, 1)."""
        sums = np.zeros((6, count + 1, count + 1))
        _sum_products(self._padded, count, sums)
        uv, uuv, uuvv, uuuv, *aims = sums / self.rows
        u, v = left + 1, right + 1
        moments = np.zeros((5, 5, len(u)))
        for table, a, b in (moments, u, v), (moments.transpose(1, 0, 2), v, u):
            table[1:, 0] = uv[a, 0], uv[a, a], uuv[a, a], uuvv[a, a]
            table[1:4, 1] = uv[a, b], uuv[a, b], uuuv[a, b]
        moments[0, 0], moments[2, 2] = 1, uuvv[u, v]
        gram = moments[POWERS[:, None, 0] + POWERS[:, 0], POWERS[:, None, 1] + POWERS[:, 1]]
        one = np.zeros_like(u)
        cross = np.array(aims)[:, [one, u, v, u, u, v], [one, one, one, v, u, v]]
        return gram, cross, np.array([[np.square(aim).mean(dtype=float)] for aim in (self.target, self.residual)])


def _inverse(gram: np.ndarray) -> np.ndarray:
    """Inverts each matrix term by term. A term that repeats the earlier ones gets a row and a column of zeros."""
    inverse = np.zeros_like(gram)
    for term in range(len(gram)):
        direction = -np.einsum("ijp,jp->ip", inverse, gram[term])
        direction[term] = 1
        novelty = np.einsum("ip,ip->p", direction, gram[term])
        usable = novelty > COLLINEAR * gram[term, term]
        inverse += direction[:, None] * (direction * usable / np.where(usable, novelty, 1))
    return inverse


def fit_pairs(
    training: Pool, validation: Pool, count: int, support: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fits every pair of the first `count` signals to the target, and to the residual.

    Returns the pairs' left and right signals, their coefficients (2, 6, pairs) and their held-out errors (2, pairs).
    A term is dropped unless it saves its share of the held-out error: `support` for the constant and the products.
    """
    left, right = np.triu_indices(count, min(count - 1, 1))
    gram, cross, _ = training.equations(count, left, right)
    held_gram, held_cross, held_power = validation.equations(count, left, right)

    def held_out(weights: np.ndarray) -> np.ndarray:
        pull = np.einsum("ijp,ajp->aip", held_gram, weights) - 2 * held_cross
        return np.abs(held_power + np.einsum("aip,aip->ap", weights, pull))

    inverse = np.repeat(_inverse(gram)[None], 2, axis=0)
    weights = np.einsum("aijp,ajp->aip", inverse, cross)
    errors = held_out(weights)
    for term in 5, 4, 3, 0, 2, 1:
        column, pivot = inverse[:, term].copy(), inverse[:, term, term]
        direction = column / np.where(pivot > 0, pivot, np.inf)[:, None]
        without = weights - direction * weights[:, term, None]
        errors_without = held_out(without)
        drop = errors >= errors_without * (1 - (LINEAR_SUPPORT if term in LINEAR_TERMS else support))
        weights, errors = np.where(drop[:, None], without, weights), np.where(drop, errors_without, errors)
        inverse -= (direction * drop[:, None])[:, :, None] * column[:, None]
        inverse[:, :, term] *= ~drop[:, None]  # exactly, so that later steps cannot bring the term back
    return left, right, weights, errors
