"""A trained Takagi-Sugeno fuzzy filter."""

from rtfilter.engine.block import Format
from rtfilter.engine.simd import LANES, load, maximum, splat, store
from rtfilter.engine.vector_math import exp
from rtfilter.stages.fitted import CHUNK, Dense, Network
from rtfilter.stages.gaussians import GaussianNetwork, GaussianStage


class Fuzzy(GaussianStage):
    """Fuzzy rules of the form "if z is near c, the noise is a.z + b" (Takagi and Sugeno, 1985).

    z is a projection of the delayed samples. Memberships are Gaussian, and the rules' answers are averaged by how
    strongly each fires. `rtfilter train fuzzy` finds the rules.
    """

    name = "fuzzy"

    def check_network(self, inputs: int) -> None:
        rules, dimensions = self.check_gaussians(inputs)
        self.weight("consequents", rules, dimensions + 1)

    def network(self, format: Format) -> Network:
        return RuleNetwork(self)


class RuleNetwork(GaussianNetwork):
    def __init__(self, stage: Fuzzy) -> None:
        super().__init__(stage)
        self.consequents = Dense(stage.weights["consequents"][:, :-1], stage.weights["consequents"][:, -1])

    def run(self, channel: int, first: int) -> None:
        self.measure()
        self.consequents.apply(self.projection.rows)
        answers, exponents = self.consequents.rows, self.exponents
        for lane in range(0, CHUNK, LANES):
            strongest = load(exponents, lane)  # taken out, so that the nearest rule fires however far away it is
            for rule in range(len(answers)):
                strongest = maximum(load(exponents, rule * CHUNK + lane), strongest)
            weighted = firing = splat(0)
            for rule in range(len(answers)):
                strength = exp(load(exponents, rule * CHUNK + lane) - strongest)
                weighted += strength * load(answers, rule * CHUNK + lane)
                firing += strength
            store(self.output, lane, weighted / firing)
