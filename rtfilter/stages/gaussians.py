"""Gaussian bumps over a projection of the delay vector: RBF units, and the premises of fuzzy rules."""

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.simd import LANES, load, splat, store
from rtfilter.stages.fitted import CHUNK, MAX_INPUTS, Dense, FittedStage, Network

MIN_WIDTH = 1e-6  # of scaled inputs, whose deviation is about 1


class GaussianStage(FittedStage):
    def check_gaussians(self, inputs: int) -> tuple[int, int]:
        """Returns the number of bumps and of dimensions."""
        dimensions = self.units("projection", inputs, most=MAX_INPUTS)
        count = self.units("centres", dimensions)
        self.require(self.weight("widths", count, dimensions) >= MIN_WIDTH, "widths", f"be at least {MIN_WIDTH:g}")
        return count, dimensions


class GaussianNetwork(Network):
    def __init__(self, stage: GaussianStage) -> None:
        projection, centres = stage.weights["projection"], stage.weights["centres"]
        super().__init__(projection.shape[1])
        self.projection = Dense(projection, np.zeros(len(projection)))
        self.centres, self.sharpness = constant(centres), constant(np.sqrt(0.5) / stage.weights["widths"])
        self.exponents = zeros((len(centres), CHUNK))

    def measure(self) -> None:
        """Fills `exponents` with the logarithm of each bump's height at each frame."""
        self.projection.apply(self.rows)
        points, centres, sharpness, exponents = self.projection.rows, self.centres, self.sharpness, self.exponents
        for unit in range(len(centres)):
            a = b = c = d = splat(0)
            for axis in range(len(points)):
                scale, start = sharpness[unit, axis], axis * CHUNK
                shift = scale * centres[unit, axis]
                e, f = scale * load(points, start) - shift, scale * load(points, start + LANES) - shift
                g, h = scale * load(points, start + 2 * LANES) - shift, scale * load(points, start + 3 * LANES) - shift
                a, b, c, d = a - e * e, b - f * f, c - g * g, d - h * h
            for index, exponent in enumerate((a, b, c, d)):
                store(exponents, unit * CHUNK + index * LANES, exponent)
