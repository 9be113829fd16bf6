"""What adaptive filters should do with Gaussian input, if successive input vectors were independent.

`powers` are the eigenvalues of the input's correlation matrix, and `errors` the squared weight error along each
eigenvector. Feuer and Weinstein, 1985, for LMS; Bershad, 1986, for NLMS; Haykin, Adaptive Filter Theory, for RLS.
"""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """For the update w += g e u: the means of g u_i^2, of g^2 u_i^2 u_j^2 and of g^2 u_i^2."""

    pull: np.ndarray
    spread: np.ndarray
    noise_gain: np.ndarray


def lms_moments(powers: np.ndarray, mu: float) -> Moments:
    return Moments(mu * powers, mu**2 * (np.outer(powers, powers) + 2 * np.diag(powers**2)), mu**2 * powers)


def nlms_moments(powers: np.ndarray, mu: float) -> Moments:
    """1 / |u|^2 is the integral of exp(-s |u|^2) over s, and under that weight u is still Gaussian."""
    log_s, step = np.linspace(-15, 15, 600, retstep=True)
    s = np.exp(log_s) / powers.sum()
    shrink = 1 / (1 + 2 * np.outer(s, powers))
    weight, shrunk = step * s * np.sqrt(shrink.prod(axis=1)), powers * shrink
    pairs = shrunk.T * (weight * s) @ shrunk
    return Moments(mu * weight @ shrunk, mu**2 * (pairs + 2 * np.diag(np.diag(pairs))), mu**2 * (weight * s) @ shrunk)


def learning_curve(moments: Moments, powers: np.ndarray, errors: np.ndarray, noise: float, samples: int) -> np.ndarray:
    """The mean square error at each sample. It is held at a million once it has diverged that far."""
    curve = np.full(samples, 1e6)
    for sample in range(samples):
        if (error := noise + powers @ errors) > curve[sample]:
            break
        curve[sample] = error
        errors = errors * (1 - 2 * moments.pull) + moments.spread @ errors + noise * moments.noise_gain
    return curve


def rls_learning_curve(taps: int, noise: float, samples: int) -> np.ndarray:
    """With no forgetting. There is no mean, so NaN, until there are more equations than weights."""
    spare = np.arange(samples) - taps - 1.0
    return noise * (1 + taps / np.where(spare > 0, spare, np.nan))


def lms_load(powers: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """LMS settles at the noise divided by 1 - load, and diverges in the mean square where the load reaches 1."""
    steps = np.multiply.outer(mu, powers)
    return np.sum(steps / np.maximum(1 - steps, 1e-12), axis=-1) / 2


def lms_limit(powers: np.ndarray) -> float:
    """The step at which the load reaches 1: somewhat below 2 / trace."""
    steps = np.linspace(0, 2 / powers.sum(), 2001)
    return float(steps[np.argmax(lms_load(powers, steps) >= 1)])
