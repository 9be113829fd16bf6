"""Online principal components: keeps the part of the signal that lies in its strongest subspace."""

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import inlined
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import dot
from rtfilter.engine.stage import Readings, Rehearsal, Settings, Stage, State
from rtfilter.errors import RtfilterError

AVERAGING_S = 1.0  # for the offset and the power: slow beside any tone worth keeping
LOOK_AHEAD_S = 4.0
LEAST_POWER = 1e-30


class PCA(Stage):
    """Hebbian learning of the signal subspace of the delay vector u: y = W u, then W += mu y r' / |u|^2.

    r is what the components leave of u: all of them in Oja's subspace rule (1989); for each row, those up to its own
    in Sanger's (1989), which sorts the rows into the principal components. The output is the input less r, averaged
    over every place that a sample takes in u, so it is `taps` - 1 samples late. Each steady tone needs two components.
    It is stable for every mu allowed.
    """

    name = "pca"
    taps: int = parameter(32, "Length of the delay vector", low=2, high=1024, unit="samples")
    components: int = parameter(4, "Dimensions that are kept", low=1, high=64)
    rule: str = parameter("sanger", "The learning rule", choices=("sanger", "oja"), live=True)
    mu: float = parameter(0.01, "Step size, relative to the power", low=0, high=0.5, live=True, logarithmic=True)
    freeze: bool = parameter(False, "Stop learning", live=True)

    def check(self) -> None:
        if self.components > self.taps:
            raise RtfilterError(f"pca.components is {self.components}; it may be up to pca.taps, which is {self.taps}")

    @property
    def look_ahead_s(self) -> float:
        return LOOK_AHEAD_S

    def build(self, format: Format) -> State:
        return PCAState(self, format)


@inlined
def _add(target: np.ndarray, factor: np.float32, source: np.ndarray) -> None:
    for k in range(target.size):
        target[k] += factor * source[k]


class PCAState(State):
    def __init__(self, stage: PCA, format: Format) -> None:
        self.settings = Settings(mu=0.0 if stage.freeze else stage.mu, sanger=stage.rule == "sanger")
        self.latency = stage.taps - 1
        self.dry, self.centred, self.removed = (DelayLine(format.channels, stage.taps, format.tick) for _ in range(3))
        self.basis = zeros((format.channels, stage.components, stage.taps))
        # A start with some of every frequency in it: Hebbian learning never finds what it is orthogonal to.
        self.basis[:] = np.linalg.qr(np.random.default_rng(0).standard_normal((stage.taps, stage.components)))[0].T
        self.offset, self.power = zeros(format.channels, np.float64), zeros(format.channels, np.float64)
        self.frames, self.averaged = 0, round(AVERAGING_S * format.rate)
        self.left, self.outputs = zeros(stage.taps), zeros(stage.components)

    def process(self, block: Block) -> None:
        frames, taps = block.frames, self.left.size
        self.dry.push(block.signal_rows, frames)
        self.centred.advance(frames)
        self.removed.advance(frames)
        for channel in range(block.channels):
            signal, centred = block.channel(channel), self.centred.latest(channel, frames, 0)
            removed, dry = (
                self.removed.latest(channel, frames + taps - 1, 0),
                self.dry.latest(channel, frames, taps - 1),
            )
            for i in range(frames):
                self.offset[channel] += (signal[i] - self.offset[channel]) / min(self.frames + i + 1, self.averaged)
                centred[i], removed[i + taps - 1] = signal[i] - self.offset[channel], 0
            for i in range(frames):
                vector = self.centred.latest(channel, taps, frames - 1 - i)
                power = dot(vector, vector)
                if power < np.inf:
                    self.power[channel] += (power - self.power[channel]) / min(self.frames + i + 1, self.averaged)
                    self.learn(self.basis[channel], vector, max(power, self.power[channel], LEAST_POWER))
                    _add(removed[i : i + taps], np.float32(1 / taps), self.left)
                signal[i] = dry[i] - removed[i]
        self.frames += frames

    def learn(self, basis: np.ndarray, vector: np.ndarray, power: float) -> None:
        """Updates the basis, and puts what it does not hold of the vector in `left`."""
        left, outputs, step = self.left, self.outputs, self.settings.mu / power
        copy(vector, left)
        for row in range(len(basis)):
            outputs[row] = dot(basis[row], vector)
        for row in range(len(basis)):
            _add(left, -outputs[row], basis[row])
            if self.settings.sanger:
                _add(basis[row], np.float32(step * outputs[row]), left)
        if not self.settings.sanger:
            for row in range(len(basis)):
                _add(basis[row], np.float32(step * outputs[row]), left)

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        rehearse(signal, reference)
        for line in self.dry, self.centred, self.removed:
            line.rows[:] = 0

    def readings(self) -> Readings:
        return {"weights": self.basis[:, :, ::-1].copy()}
