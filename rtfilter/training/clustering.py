"""Places centres among points, (points, dimensions): by k-means, or by a self-organising map."""

import dataclasses

import numpy as np
from scipy import sparse

MAX_POINTS = 8192  # more would hardly move the centres
K_MEANS_ROUNDS = 15
MAP_PACE, LAST_RADIUS = 0.6, 0.4  # the share of the way that a node moves in an epoch; in grid steps
LEAST_WIDTH = 1e-3  # of scaled inputs, for centres that coincide


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = points @ (-2 * centres.T)
    distances += np.vecdot(points, points)[:, None]
    distances += np.vecdot(centres, centres)
    return np.maximum(distances, 0, out=distances)


def some_of(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` points at random."""
    return np.asarray(points, float)[random.permutation(len(points))[:count]]


def _gathered(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The sum and the number of the points nearest to each centre, and their mean square distance."""
    distances, index = squared_distances(points, centres), np.arange(len(points))
    nearest = distances.argmin(axis=1)
    members = sparse.coo_array((np.ones(len(points)), (nearest, index)), (len(centres), len(points)))
    return members @ points, np.bincount(nearest, minlength=len(centres)), float(distances[index, nearest].mean())


def k_means(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Lloyd's algorithm, from centres that k-means++ has spread out."""
    points = some_of(points, MAX_POINTS, random)
    centres, gaps = np.zeros((min(count, len(points)), points.shape[1])), np.full(len(points), np.inf)
    for index in range(len(centres)):
        chances = np.cumsum(gaps) if index else np.arange(1, len(points) + 1)
        centres[index] = points[np.searchsorted(chances, random.uniform() * chances[-1])]
        gaps = np.minimum(gaps, squared_distances(points, centres[index, None])[:, 0])
    for _ in range(K_MEANS_ROUNDS):
        sums, counts, _ = _gathered(points, centres)
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, None]
    return centres


@dataclasses.dataclass(frozen=True, eq=False)
class SelfOrganisingMap:
    """`history` is (epochs + 1, rows, columns, dimensions). `errors`: each map's mean square distance to the data."""

    history: np.ndarray
    errors: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.history.shape[1], self.history.shape[2]

    @property
    def centres(self) -> np.ndarray:
        return self.history[-1].reshape(-1, self.history.shape[-1])


def self_organising_map(
    points: np.ndarray, shape: tuple[int, int], random: np.random.Generator, epochs: int = 30
) -> SelfOrganisingMap:
    """Kohonen's batch map: each node moves towards the points won by it and by its neighbours, whose circle shrinks."""
    points = some_of(points, MAX_POINTS, random)
    grid = np.indices(shape).reshape(2, -1).T.astype(float)
    apart = squared_distances(grid, grid)
    history, errors = [points[random.integers(len(points), size=len(grid))]], []
    for radius in np.geomspace(max(shape) / 2, LAST_RADIUS, epochs):
        sums, counts, error = _gathered(points, history[-1])
        exponents = np.where(counts > 0, -0.5 * apart / radius**2, -np.inf)
        pull = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        history.append(history[-1] + MAP_PACE * (pull @ sums / (pull @ counts)[:, None] - history[-1]))
        errors.append(error)
    errors.append(_gathered(points, history[-1])[2])
    return SelfOrganisingMap(np.reshape(history, (epochs + 1, *shape, -1)), np.array(errors))


def neighbour_widths(centres: np.ndarray) -> np.ndarray:
    """The root mean square distance from each centre to its two nearest (Moody and Darken, 1989)."""
    nearest = np.sort(squared_distances(centres, centres))[:, 1:3]
    return np.maximum(np.sqrt(nearest.mean(axis=1)), LEAST_WIDTH) if nearest.size else np.ones(1)
