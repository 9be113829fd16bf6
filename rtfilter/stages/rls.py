"""The recursive least squares canceller."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Settings, State
from rtfilter.errors import RtfilterError
from rtfilter.stages.adaptive import AdaptiveStage, Regressor, add_scaled, inner

MAX_WEIGHTS = 512  # the work grows with the square
MAX_GROWTH = 1e6  # of P over its start; forgetting inflates it without end where the reference is silent or a tone


class RLS(AdaptiveStage):
    """Recursive least squares: k = P u / (forgetting + u.P u), w += k e, P = (P - k u.P) / forgetting.

    P starts as I / delta. It converges in about twice `taps` samples whatever the reference's colour, and remembers
    1 / (1 - forgetting) samples, which should be many times `taps`. Forgetting pauses once P has grown a millionfold.
    Haykin, Adaptive Filter Theory.
    """

    name = "rls"
    taps: int = parameter(32, "Length of the filter", low=1, high=MAX_WEIGHTS, unit="samples", logarithmic=True)
    forgetting: float = parameter(0.9999, "Weight of the past at each sample", low=0.5, high=1, live=True)
    delta: float = parameter(0.01, "Regularisation at the start", low=1e-9, high=1e9, logarithmic=True)

    def build(self, format: Format) -> State:
        if self.taps * format.references > MAX_WEIGHTS:
            raise RtfilterError(
                f"rls has {self.taps} taps on {format.references} references; it takes {MAX_WEIGHTS} weights in all"
            )
        return RLSState(self, format)


class RLSState(State):
    """In float64, since P loses its positive definiteness in float32. All channels share it."""

    def __init__(self, stage: RLS, format: Format) -> None:
        self.settings = Settings(forgetting=np.float64(stage.forgetting), freeze=stage.freeze)
        self.regressor = Regressor(stage.taps, format)
        size = self.regressor.size
        self.weights = self.regressor.new_weights(format.channels)
        self.u, self.gain = zeros(size, np.float64), zeros(size, np.float64)
        # P is scale * inverse, so that forgetting costs one multiplication and the matrix stays exactly symmetric.
        self.inverse, self.scale = zeros((size, size), np.float64), np.float64(1 / stage.delta)
        np.fill_diagonal(self.inverse, 1)
        self.max_trace = np.float64(MAX_GROWTH * size / stage.delta)

    def process(self, block: Block) -> None:
        self.regressor.push(block)
        for i in range(block.frames):
            self.regressor.fill(self.u, block.frames - 1 - i)
            step = 0.0 if self.settings.freeze else self.update_inverse()
            for channel in range(block.channels):
                error = block.signal_rows[channel, i] - inner(self.weights[channel], self.u)
                block.signal_rows[channel, i] = error
                add_scaled(self.weights[channel], step * error, self.gain)

    def update_inverse(self) -> float:
        """Leaves k as `gain` times the number returned."""
        u, gain, inverse, forgetting = self.u, self.gain, self.inverse, self.settings.forgetting
        for row in range(u.size):
            gain[row] = inner(inverse[row], u)
        root = np.sqrt(self.scale / (forgetting + self.scale * inner(gain, u)))
        for row in range(u.size):
            gain[row] *= root
        trace = 0.0
        for row in range(u.size):
            add_scaled(inverse[row], -gain[row], gain)
            trace += inverse[row, row]
        if self.scale * trace < self.max_trace:
            self.scale /= forgetting
        if trace < 1e-30:  # long before the matrix underflows
            for row in range(u.size):
                for column in range(u.size):
                    inverse[row, column] *= 2.0**100
            self.scale *= 2.0**-100
        return root

    def readings(self) -> Readings:
        return self.regressor.readings(self.weights)
