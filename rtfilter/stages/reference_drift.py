"""Follows the delay that creeps in when the signal and the reference have separate clocks."""

import numpy as np

from rtfilter.engine.struct import Struct
from rtfilter.stages.reference_spectra import Layout

TYPICAL_DRIFT, MOST_DRIFT = 100e-6, 1000e-6  # between two crystals
JITTER_S = 1e-6  # by which the delay wanders in a second
WANDER = 3e-6  # by which the drift does
SURE = 3.0  # deviations from zero, from which a drift counts as real


class DriftTracker(Struct):
    """A Kalman filter on how late the signal is against the prediction, in samples, and on its `speed` per block."""

    def __init__(self, layout: Layout) -> None:
        self.most_speed = np.float64(MOST_DRIFT * layout.block)
        self.jitter = np.float64((JITTER_S * layout.rate) ** 2 * layout.block_s)
        self.wander = np.float64((WANDER * layout.block) ** 2 * layout.block_s)
        self.speed = self.delay_variance = self.covariance = np.float64(0)
        self.speed_variance = self.prior = np.float64((TYPICAL_DRIFT * layout.block) ** 2)

    def step(self, pull: float, information: float, doubt: float) -> float:
        """Returns the delay to add to the filter, given a measurement of `pull / information`.

        `doubt` is the share of the first uncertainty about the speed that comes back.
        """
        scale = 1 / (1 + information * self.delay_variance)
        correction = self.delay_variance * scale * pull
        self.speed = min(max(self.speed + self.covariance * scale * pull, -self.most_speed), self.most_speed)
        self.speed_variance -= self.covariance**2 * scale * information
        self.covariance *= scale
        self.delay_variance = self.delay_variance * scale + 2 * self.covariance + self.speed_variance + self.jitter
        self.covariance += self.speed_variance
        self.speed_variance = min(self.speed_variance + self.wander + doubt * self.prior, self.prior)
        return correction + self.speed

    def rewind(self, blocks: int) -> float:
        """In Python: returns the delay gathered over so many blocks, and allows for its error."""
        self.delay_variance += self.speed_variance * blocks**2
        return float(self.speed * blocks) if self.speed**2 > SURE**2 * self.speed_variance else 0.0
