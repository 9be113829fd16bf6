"""A trained radial basis network."""

from rtfilter.engine.arrays import constant
from rtfilter.engine.block import Format
from rtfilter.engine.simd import LANES, load, store
from rtfilter.engine.vector_math import exp
from rtfilter.stages.fitted import CHUNK, Dense, Network
from rtfilter.stages.gaussians import GaussianNetwork, GaussianStage


class RBF(GaussianStage):
    """A Gaussian radial basis network (Moody and Darken, 1989): y = x - sum of h exp(-|z - c|^2 / 2 s^2) - a.z - b.

    z is a projection of the delayed samples. `rtfilter train rbf` finds the centres c, widths s and heights h.
    """

    name = "rbf"

    def check_network(self, inputs: int) -> None:
        units, dimensions = self.check_gaussians(inputs)
        self.weight("heights", units)
        self.weight("plane", dimensions + 1)

    def network(self, format: Format) -> Network:
        return RadialNetwork(self)


class RadialNetwork(GaussianNetwork):
    def __init__(self, stage: RBF) -> None:
        super().__init__(stage)
        self.heights = constant(stage.weights["heights"])
        self.plane = Dense(stage.weights["plane"][None, :-1], stage.weights["plane"][-1:])

    def run(self, channel: int, first: int) -> None:
        self.measure()
        self.plane.apply(self.projection.rows)
        heights, exponents = self.heights, self.exponents
        for lane in range(0, CHUNK, LANES):
            output = load(self.plane.rows, lane)
            for unit in range(heights.size):
                output += heights[unit] * exp(load(exponents, unit * CHUNK + lane))
            store(self.output, lane, output)
