"""A trained GMDH network."""

import numpy as np

from rtfilter.engine.arrays import constant, copy
from rtfilter.engine.block import Format
from rtfilter.engine.simd import LANES, load, maximum, minimum, store
from rtfilter.stages.fitted import CHUNK, FittedStage, Network

MAX_NEURONS = 16384


class GMDH(FittedStage):
    """A polynomial network grown by the group method of data handling (Ivakhnenko, 1971).

    Each neuron joins two delayed samples or earlier neurons: a + b u + c v + d u v + e u^2 + f v^2. The last one
    estimates the noise. In the three products u and v are held to the range that training saw, so louder input is
    extrapolated along a line. `rtfilter train gmdh` grows the network.
    """

    name = "gmdh"

    def check_network(self, inputs: int) -> None:
        neurons, links = self.units("links", 2, most=MAX_NEURONS), self.weights["links"]
        earlier = (links >= 0) & (links < inputs + np.arange(neurons)[:, None])
        self.require(links.dtype.kind in "iu" and earlier, "links", "be whole numbers that name earlier nodes")
        self.weight("coefficients", neurons, 6)
        self.weight("ranges", inputs + neurons, 2)

    def network(self, format: Format) -> Network:
        return PolynomialNetwork(self)


class PolynomialNetwork(Network):
    def __init__(self, stage: GMDH) -> None:
        super().__init__(len(stage.weights["ranges"]))
        self.links = constant(stage.weights["links"], np.int64)
        self.coefficients, self.ranges = constant(stage.weights["coefficients"]), constant(stage.weights["ranges"])

    def run(self, channel: int, first: int) -> None:
        rows, ranges, links, coefficients = self.rows, self.ranges, self.links, self.coefficients
        inputs = len(rows) - len(links)
        for neuron in range(len(links)):
            left, right, terms = links[neuron, 0], links[neuron, 1], coefficients[neuron]
            a, b, c, d, e, f = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
            u_low, u_high, v_low, v_high = ranges[left, 0], ranges[left, 1], ranges[right, 0], ranges[right, 1]
            for lane in range(0, CHUNK, LANES):
                u, v = load(rows, left * CHUNK + lane), load(rows, right * CHUNK + lane)
                value = a + b * u + c * v
                if d or e or f:
                    u, v = minimum(maximum(u, u_low), u_high), minimum(maximum(v, v_low), v_high)
                    value += u * (d * v + e * u) + f * v * v
                store(rows, (inputs + neuron) * CHUNK + lane, value)
        copy(rows[len(rows) - 1], self.output)
