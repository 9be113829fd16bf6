"""The affine projection canceller."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Settings, State
from rtfilter.stages.adaptive import AdaptiveStage, Regressor, add_scaled, inner


class AffineProjection(AdaptiveStage):
    """Affine projection: w += mu U (U'U + eps I)^-1 E, with the last `order` vectors u in U and their errors in E.

    Order 1 is NLMS; higher orders converge faster on a coloured reference. Stable for 0 < mu < 2.
    Ozeki and Umeda, 1984.
    """

    name = "apa"
    taps: int = parameter(64, "Length of the filter", low=1, high=4096, unit="samples", logarithmic=True)
    order: int = parameter(4, "Past samples that each step satisfies", low=1, high=32)
    mu: float = parameter(0.1, "Step size", low=0, high=4, live=True, logarithmic=True)
    eps: float = parameter(1e-3, "Regularisation", low=1e-12, high=1e9, live=True, logarithmic=True)

    def build(self, format: Format) -> State:
        return AffineProjectionState(self, format)


class AffineProjectionState(State):
    def __init__(self, stage: AffineProjection, format: Format) -> None:
        self.settings = Settings(mu=np.float64(0 if stage.freeze else stage.mu), eps=np.float64(stage.eps))
        self.regressor = Regressor(stage.taps, format)
        self.signal = DelayLine(format.channels, stage.order, format.tick)
        self.weights = self.regressor.new_weights(format.channels)
        # Rows are reused in turn: `newest` holds this sample's u.
        self.vectors, self.newest = zeros((stage.order, self.regressor.size), np.float64), 0
        self.gram, self.factor = (zeros((stage.order, stage.order), np.float64) for _ in range(2))
        self.errors = zeros(stage.order, np.float64)

    def process(self, block: Block) -> None:
        vectors, errors, order = self.vectors, self.errors, self.errors.size
        self.regressor.push(block)
        self.signal.push(block.signal_rows, block.frames)
        for i in range(block.frames):
            self.newest = newest = (self.newest + 1) % order
            self.regressor.fill(vectors[newest], block.frames - 1 - i)
            for row in range(order):
                self.gram[row, newest] = self.gram[newest, row] = inner(vectors[row], vectors[newest])
            self.factorise()
            for channel in range(block.channels):
                weights, wanted = self.weights[channel], self.signal.latest(channel, order, block.frames - 1 - i)
                for row in range(order):
                    errors[row] = wanted[(row - newest - 1) % order] - inner(weights, vectors[row])
                block.signal_rows[channel, i] = errors[newest]
                self.solve()
                for row in range(order):
                    add_scaled(weights, self.settings.mu * errors[row], vectors[row])

    def factorise(self) -> None:
        """Gaussian elimination of U'U + eps I, with the multipliers left below the diagonal."""
        factor, eps = self.factor, self.settings.eps
        for row in range(len(factor)):
            copy(self.gram[row], factor[row])
            factor[row, row] += eps
            for above in range(row):
                factor[row, above] /= factor[above, above]
                add_scaled(factor[row, above + 1 :], -factor[row, above], factor[above, above + 1 :])
            factor[row, row] = max(factor[row, row], eps)  # true in exact arithmetic

    def solve(self) -> None:
        factor, errors = self.factor, self.errors
        for row in range(errors.size):
            errors[row] -= inner(factor[row, :row], errors)
        for row in range(errors.size - 1, -1, -1):
            errors[row] = (errors[row] - inner(factor[row, row + 1 :], errors[row + 1 :])) / factor[row, row]

    def readings(self) -> Readings:
        return self.regressor.readings(self.weights)
