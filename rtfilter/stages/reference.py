"""The canceller to use when there is a reference: it has no step size to choose."""

import math

import numpy as np

from rtfilter.engine.arrays import copy, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.fft import fast_length
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import LANES
from rtfilter.engine.stage import Readings, Rehearsal, Settings, Stage, State
from rtfilter.errors import RtfilterError
from rtfilter.stages.reference_channel import Canceller
from rtfilter.stages.reference_spectra import Layout
from rtfilter.stages.self_reference import CopyDetector

LATENCY_S, BLOCK_S = 0.010, 0.008  # what the block leaves of the latency is the lead
PATH_S = 0.256  # holds 120 ms of path wherever the delay finder puts its onset
LEAST_PARTITIONS = 4  # the delay finder is only sure to within a block either way
LOOK_AHEAD_S = 6.0
MOST_BINS = 1 << 23  # of history, over all channels and references: under a gigabyte, with the copy kept for resets


class Reference(Stage):
    """Takes out whatever a linear filter can predict from the references, also while somebody talks.

    A partitioned-block frequency-domain Kalman filter (Enzner and Vary 2006): in each bin, w += P x* e / (P |x|^2 + N),
    where P is the uncertainty of the weight and N the power of the error. It finds the bulk delay, the levels and the
    drift between two clocks by itself, starts again when the path changes, and is stable at every setting.
    """

    name = "reference"
    taps: int = parameter(0, "Length of the filter; 0 is 256 ms", low=0, high=262144, unit="samples")
    block: int = parameter(
        0, "Samples filtered at a time, which sets the latency; 0 is up to 8 ms", low=0, high=4096, unit="samples"
    )
    max_delay: float = parameter(
        0.3, "Longest delay from the reference to the signal that is searched", low=0, high=2, unit="s"
    )
    freeze: bool = parameter(False, "Stop adapting, and go on cancelling", live=True)

    @property
    def needs_reference(self) -> bool:
        return True

    @property
    def look_ahead_s(self) -> float:
        return LOOK_AHEAD_S

    def build(self, format: Format) -> State:
        automatic = _automatic_block(format.rate)
        block, lead = self.block or automatic, int(LATENCY_S * format.rate) + 1 - automatic
        partitions = max(math.ceil((self.taps or PATH_S * format.rate) / block), LEAST_PARTITIONS)
        lags = partitions + math.ceil(self.max_delay * format.rate / block)
        layout = Layout(format.rate, format.references, block, min(lead, block), partitions, lags)
        if format.channels * format.references * lags * layout.width > MOST_BINS:
            raise RtfilterError(
                f"reference would need too much memory for {format.channels} channels and {format.references} "
                f"references at {format.rate:g} Hz; use fewer, lower taps or max_delay, or a block of {LANES} or more"
            )
        return ReferenceState(self, format, layout)


def _automatic_block(rate: float) -> int:
    """The longest within BLOCK_S that transforms quickly."""
    most = int(BLOCK_S * rate)
    return next((size for size in range(most, 2 * LANES, -1) if fast_length(size) == size), most)


class ReferenceState(State):
    """Gathers samples into blocks for the cancellers, and hands their output back."""

    def __init__(self, stage: Reference, format: Format, layout: Layout) -> None:
        self.settings = Settings(adapt=not stage.freeze)
        self.latency = layout.block - 1 + layout.lead
        self.size, self.lead, self.filled = layout.block, layout.lead, 0
        self.detector = CopyDetector(format)
        self.cancellers = [Canceller(layout) for _ in range(format.channels)]
        self.signal = zeros((format.channels, layout.lead + layout.block))
        self.references = zeros((format.references, layout.block))
        self.output = zeros((format.channels, layout.block))

    def process(self, block: Block) -> None:
        self.detector.update(block)
        start, size, lead = 0, self.size, self.lead
        while start < block.frames:
            filled = self.filled
            end = min(start + size - filled, block.frames)
            self.filled = (filled + end - start) % size
            for index in range(block.references):
                copy(block.reference(index)[start:end], self.references[index, filled:])
            for channel in range(block.channels):
                samples, signal, output = block.channel(channel)[start:end], self.signal[channel], self.output[channel]
                copy(samples, signal[lead + filled :])
                copy(output[filled + 1 : filled + 1 + samples.size], samples)
                if not self.filled:  # the sample that completes a block is answered with the first of its output
                    cancel = not self.detector.copied[channel, end - 1]
                    self.cancellers[channel].run(signal[:size], self.references, output, cancel, self.settings.adapt)
                    copy(signal[size:], signal)
                    samples[samples.size - 1] = output[0]
            start = end

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        rehearse(signal, reference)
        for canceller in self.cancellers:
            canceller.rewind(len(signal))
        self.signal[:] = self.output[:] = self.filled = 0

    def readings(self) -> Readings:
        coherence = float(np.mean([canceller.coherence() for canceller in self.cancellers]))
        weights = np.array([canceller.path.weights.response() for canceller in self.cancellers])
        drift = float(np.median([canceller.path.drift.speed for canceller in self.cancellers])) / self.size
        return {"coherence": coherence, "weights": weights, "drift_ppm": drift * 1e6, **self.detector.readings()}
