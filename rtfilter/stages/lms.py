
from rtfilter.engine.arrays import zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import dot
from rtfilter.engine.stage import Readings, Settings, Stage, State


class LMS(Stage):
    """Widrow and Hoff's least mean squares canceller: e = d - w.u, then w += mu e u."""

    name = "lms"
    taps: int = parameter(32, "Length of the filter", low=1, high=16384, unit="samples")
    mu: float = parameter(0.01, "Step size", low=0, high=10, live=True, logarithmic=True)

    @property
    def needs_reference(self) -> bool:
        return True

    def build(self, format: Format) -> State:
        return LMSState(self, format)


class NLMS(LMS):
    name = "nlms"


class LMSState(State):
    def __init__(self, stage: LMS, format: Format) -> None:
        self.settings = Settings(mu=stage.mu)
        self.line = DelayLine(1, stage.taps, format.tick)
        self.weights = zeros((format.channels, stage.taps))

    def process(self, block: Block) -> None:
        self.line.push(block.reference_rows, block.frames)
        for channel in range(block.channels):
            signal, weights = block.channel(channel), self.weights[channel]
            for i in range(block.frames):
                window = self.line.latest(0, weights.size, block.frames - 1 - i)
                signal[i] -= dot(weights, window)
                step = self.settings.mu * signal[i]
                for k in range(weights.size):
                    weights[k] += step * window[k]

    def readings(self) -> Readings:
        return {"weights": self.weights[:, None, ::-1].copy()}
