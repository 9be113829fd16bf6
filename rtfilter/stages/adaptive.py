"""What the sample-by-sample adaptive filters share."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Stage
from rtfilter.engine.struct import Struct


class AdaptiveStage(Stage):
    """Outputs the error e = d - w.u, where d is the signal and u the reference's last samples. Weights start at 0."""

    freeze: bool = parameter(False, "Keep the weights as they are", live=True)

    @property
    def needs_reference(self) -> bool:
        return True

    @property
    def takes_raw_values(self) -> bool:
        return True


class Regressor(Struct):
    """The vector u in float64, for the filters that solve equations: each reference's last `taps`, end to end."""

    def __init__(self, taps: int, format: Format) -> None:
        self.taps = taps
        self.line = DelayLine(format.references, taps, format.tick)
        self.size = taps * format.references

    def push(self, block: Block) -> None:
        self.line.push(block.reference_rows, block.frames)

    def fill(self, u: np.ndarray, delay: int) -> None:
        for index in range(self.line.rows.shape[0]):
            copy(self.line.latest(index, self.taps, delay), u[index * self.taps :])

    def new_weights(self, channels: int) -> np.ndarray:
        return zeros((channels, self.size), np.float64)

    def readings(self, weights: np.ndarray) -> Readings:
        return {"weights": weights.reshape(len(weights), -1, self.taps)[..., ::-1].copy()}


@inlined
def inner(a: np.ndarray, b: np.ndarray) -> float:
    result = 0.0
    for k in range(a.size):
        result += a[k] * b[k]
    return result


@inlined
def add_scaled(target: np.ndarray, scale: float, values: np.ndarray) -> None:
    for k in range(target.size):
        target[k] += scale * values[k]
