"""The least-squares FIR filter."""

import numpy as np

from rtfilter.engine.block import Format
from rtfilter.engine.stage import Readings, State
from rtfilter.stages.fitted import FittedStage, FittedState


class Wiener(FittedStage):
    """The FIR filter with the least square error on a training pair (Wiener, 1949): y = x - w.u.

    u holds delayed samples of the signal, of a reference, or of both. `rtfilter train wiener` finds w.
    """

    name = "wiener"

    def state(self, format: Format) -> State:
        return WienerState(self, format)


class WienerState(FittedState):
    def __init__(self, stage: Wiener, format: Format) -> None:
        super().__init__(stage, format, stage.network(format))
        self._stage, self._format = stage, format

    def readings(self) -> Readings:
        taps, scales = self._stage.taps("fir", self._format.rate), self._stage.weights["scales"].astype(float)
        sources, rows = np.unique(taps.sources, return_inverse=True)
        response = np.zeros((len(sources), taps.lags.max(initial=0) + 1))
        np.add.at(response, (rows, taps.lags), self.fir_weights * scales[0] / scales[taps.sources])
        return {"weights": np.tile(response, (self._format.channels, 1, 1))}
