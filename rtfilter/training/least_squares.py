"""Least squares through the normal equations, for any columns and for delay lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from rtfilter.stages.fitted import Taps
from rtfilter.training.dataset import Dataset

RIDGE = 1e-7  # of the mean column's power: keeps the gain finite in bands that the data leaves empty


class Equations(NamedTuple):
    """Means over the rows of: columns times columns, columns times the target, and the target squared."""

    gram: np.ndarray
    cross: np.ndarray
    power: float

    @classmethod
    def of(cls, columns: np.ndarray, target: np.ndarray) -> "Equations":
        columns, target, rows = np.asarray(columns, float), np.asarray(target, float), len(target)
        return cls(columns.T @ columns / rows, target @ columns / rows, float(target @ target) / rows)

    def only(self, columns: np.ndarray | Sequence[int]) -> "Equations":
        return Equations(self.gram[np.asarray(columns)[:, None], columns], self.cross[columns], self.power)

    def ridged(self, ridge: float = RIDGE) -> np.ndarray:
        gram = self.gram.copy()
        gram[np.diag_indices_from(gram)] += ridge * (gram.diagonal().mean() or 1.0)
        return gram

    def solutions(self, sizes: Sequence[int], ridge: float = RIDGE) -> list[np.ndarray]:
        """The best weights for the first so many columns, from one factorisation."""
        lower = linalg.cholesky(self.ridged(ridge), lower=True, overwrite_a=True, check_finite=False)
        return [linalg.cho_solve((lower[:size, :size], True), self.cross[:size], check_finite=False) for size in sizes]

    def solve(self, ridge: float = RIDGE) -> np.ndarray:
        return self.solutions([len(self.cross)], ridge)[0]

    def error(self, weights: np.ndarray) -> float:
        """The mean square error that these weights for the first columns leave."""
        size = len(weights)
        return max(float(self.power + weights @ (self.gram[:size, :size] @ weights - 2 * self.cross[:size])), 0.0)

    def most_useful(self, most: int) -> np.ndarray:
        """Columns in the order in which each cuts the error most (orthogonal least squares; Chen et al., 1989)."""
        ridge = RIDGE * (self.gram.diagonal().mean() or 1.0)
        left, cross = self.gram.diagonal() + ridge, self.cross.copy()
        basis, chosen = np.zeros((min(most, len(cross)), len(cross))), list[int]()
        for step in range(len(basis)):
            gains = cross**2 / np.maximum(left, ridge)
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            length = np.sqrt(max(left[best], ridge))
            basis[step] = (self.gram[best] - basis[:step, best] @ basis[:step]) / length
            cross -= basis[step] * (cross[best] / length)
            left -= basis[step] ** 2
        return np.array(chosen)


def every_pairing(sources: Sequence[int], lags: np.ndarray) -> Taps:
    """Each source at each lag, lag by lag."""
    return Taps(np.tile(sources, len(lags)), np.repeat(lags, len(sources)))


def correlations(leading: np.ndarray, lagging: np.ndarray, reach: int) -> np.ndarray:
    """[a, b, lag] is the sum over n of leading[a, n] * lagging[b, n - lag]."""
    size = fft.next_fast_len(leading.shape[1] + reach, real=True)
    spectra = fft.rfft(lagging, size).conj()
    return np.array([fft.irfft(fft.rfft(row, size) * spectra, size)[:, : reach + 1] for row in leading])


class DelayEquations:
    """The exact normal equations of evenly spaced taps over the frames of one role, without forming their columns.

    One more step of delay only moves the ends of each stretch, so each diagonal follows from its first entry.
    """

    def __init__(self, data: Dataset, sources: Sequence[int], role: int) -> None:
        self.data, self.sources, self.role = data, sources, role
        chosen, signals = data.roles == role, data.sources[list(sources)]
        self.rows = int(chosen.sum())
        self.sums = correlations(np.vstack([signals, data.target]) * chosen, signals, data.reach)
        self.power = float(np.mean(data.target[chosen] ** 2))

    def __call__(self, count: int, spacing: int) -> Equations:
        """Columns are in the order of `every_pairing`."""
        width, lags = len(self.sources), np.arange(count) * spacing
        first_rows = self.sums[:, :, lags].transpose(0, 2, 1).reshape(width + 1, -1)
        gram = np.zeros((count * width, count * width))
        taps = every_pairing(self.sources, lags[:-1])
        for edges, sign in zip(self.data.stretches(self.role), (1, -1), strict=True) if count > 1 else ():
            passed = self.data.delayed(taps, (edges[:, None] - np.arange(1, spacing + 1)).ravel())
            gram[width:, width:] += (sign * passed.T) @ passed
        gram[:width], gram[:, :width] = first_rows[:width], first_rows[:width].T
        for row in range(width, len(gram)):
            gram[row, width:] += gram[row - width, :-width]
        gram /= self.rows
        return Equations(gram, first_rows[width] / self.rows, self.power)
