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
        links, coefficients = stage.weights["links"].astype(np.int64), stage.weights["coefficients"]
        self.places, self.curved = constant(links * CHUNK, np.int64), constant(coefficients[:, 3:].any(axis=1), bool)
        self.terms = constant(np.hstack([coefficients, stage.weights["ranges"][links].reshape(-1, 4)]))

    def run(self, channel: int, first: int) -> None:
        rows, places, curved, terms = self.rows, self.places, self.curved, self.terms
        own, start = (len(rows) - len(places)) * CHUNK, first - first % LANES
        for neuron in range(len(places)):
            left, right, a, b, c = (
                places[neuron, 0],
                places[neuron, 1],
                terms[neuron, 0],
                terms[neuron, 1],
                terms[neuron, 2],
            )
            if curved[neuron]:
                d, e, f = terms[neuron, 3], terms[neuron, 4], terms[neuron, 5]
                u_low, u_high, v_low, v_high = terms[neuron, 6], terms[neuron, 7], terms[neuron, 8], terms[neuron, 9]
                for lane in range(start, CHUNK, LANES):
                    u, v = load(rows, left + lane), load(rows, right + lane)
                    p, q = minimum(maximum(u, u_low), u_high), minimum(maximum(v, v_low), v_high)
                    store(rows, own + lane, a + b * u + c * v + p * (d * q + e * p) + f * q * q)
            else:
                for lane in range(start, CHUNK, LANES):
                    store(rows, own + lane, a + b * load(rows, left + lane) + c * load(rows, right + lane))
            own += CHUNK
        copy(rows[len(rows) - 1], self.output)
