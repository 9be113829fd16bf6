"""What the learned stages share: scaled, delayed inputs, and a FIR filter and a network that estimate the noise."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import MAX_RATE, MAX_REFERENCES, MIN_RATE, Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.jit import kernel
from rtfilter.engine.simd import LANES, absolute, load, maximum, minimum, splat, store
from rtfilter.engine.stage import State, WeightedStage
from rtfilter.engine.struct import Struct
from rtfilter.errors import RtfilterError
from rtfilter.stages.resampled import ResampledState, source_row

CHUNK = 4 * LANES  # frames that go through a network side by side
MAX_LAG_S = 2.0
MAX_FIR_TAPS, MAX_INPUTS, MAX_UNITS = 4096, 256, 1024
MIN_SCALE = 1e-30  # its reciprocal still fits float32
MAX_LAG_ERROR = 0.03  # of the least gap between lags: a phase error of 0.1 rad at the top of the band that they resolve
SAME_RATE = 1e-6  # a rate worked out from a column of times may be off by this share
HEADROOM = 2.0  # a network's estimate may be this many times its largest input


class Taps(NamedTuple):
    """Delayed samples. Source 0 is the signal, and the channels of the reference follow."""

    sources: np.ndarray
    lags: np.ndarray  # in samples

    def labels(self) -> tuple[str, ...]:
        names = ["x", *(f"r{n}" if self.sources.max(initial=0) > 1 else "r" for n in range(1, MAX_REFERENCES + 1))]
        return tuple(f"{names[source]}[n{f'-{lag}' if lag else ''}]" for source, lag in zip(*self, strict=True))


@kernel
def weighted_sum(
    weights: np.ndarray,
    bias: float | np.float32,
    values: np.ndarray,
    places: np.ndarray,
    shift: int | np.int64,
    target: np.ndarray,
) -> None:
    """For i below CHUNK, target[i] = bias + the sum over k of weights[k] * values.flat[places[k] + shift + i]."""
    a = b = c = d = splat(bias)
    for k in range(weights.size):
        weight, start = weights[k], places[k] + shift
        a += weight * load(values, start)
        b += weight * load(values, start + LANES)
        c += weight * load(values, start + 2 * LANES)
        d += weight * load(values, start + 3 * LANES)
    store(target, 0, a)
    store(target, LANES, b)
    store(target, 2 * LANES, c)
    store(target, 3 * LANES, d)


class Dense(Struct):
    """A matrix and a bias, applied to the rows of a chunk."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray) -> None:
        self.weights, self.biases = constant(weights), constant(biases)
        self.places = constant(np.arange(weights.shape[1]) * CHUNK, np.int64)
        self.rows = zeros((len(weights), CHUNK))

    def apply(self, rows: np.ndarray) -> None:
        for unit in range(self.biases.size):
            weighted_sum(self.weights[unit], self.biases[unit], rows, self.places, np.int64(0), self.rows[unit])


class Network(Struct):
    """The nonlinear part of a model. This one has nothing to add."""

    def __init__(self, rows: int) -> None:
        self.rows = zeros((rows, CHUNK))  # the inputs come first
        self.output = zeros(CHUNK)

    def run(self, channel: int, first: int) -> None:
        """Turns the inputs into `output`. Frames before `first` have been seen before, and their output is unused."""


class FittedStage(WeightedStage):
    """A fixed filter that `rtfilter train` has fitted. It subtracts its estimate of the noise from each channel.

    The sources are centred by `offsets` and divided by `scales`; the estimate is in units of the signal's scale.
    """

    def check(self) -> None:
        if not self.weights:
            return
        offsets = self.weight("offsets", None)
        self.require(1 <= len(offsets) <= 1 + MAX_REFERENCES, "offsets", f"be 1 to {1 + MAX_REFERENCES} numbers")
        self.require(self.weight("scales", len(offsets)) >= MIN_SCALE, "scales", f"be at least {MIN_SCALE:g}")
        self.require(MIN_RATE <= self.training_rate <= MAX_RATE, "rate", f"be from {MIN_RATE} to {MAX_RATE} Hz")
        self.require(self.weight("peak") >= 0, "peak", "not be negative")
        self.weight("bias")
        for part, most in ("fir", MAX_FIR_TAPS), ("input", MAX_INPUTS):
            sources = self.weight(f"{part}_sources", None)
            self.require(np.isin(sources, range(len(offsets))), f"{part}_sources", f"be from 0 to {len(offsets) - 1}")
            self.require(len(sources) <= most, f"{part}_sources", f"number at most {most}")
            self.require_lags(f"{part}_lags_s", len(sources))
        self.weight("fir_weights", len(self.weights["fir_sources"]))
        self.check_network(len(self.weights["input_sources"]))

    def check_network(self, inputs: int) -> None:
        """Vouches for the weights of the nonlinear part."""

    def require(self, condition: bool | np.ndarray, name: str, demand: str) -> None:
        if not np.all(condition):
            raise RtfilterError(f"the {self.name} weights {name!r} must {demand}")

    def require_lags(self, name: str, count: int | None) -> None:
        lags = self.weight(name, count)
        self.require((lags >= 0) & (lags <= MAX_LAG_S), name, f"be from 0 to {MAX_LAG_S:g} s")

    def units(self, name: str, *shape: int | None, most: int = MAX_UNITS) -> int:
        """The length of the named array, which has a row of this shape for each unit."""
        count = len(self.weight(name, None, *shape))
        self.require(1 <= count <= most, name, f"have 1 to {most} rows")
        return count

    @property
    def training_rate(self) -> float:
        return float(self.weight("rate"))

    @property
    def resting_removal(self) -> float:
        """How far the clean signal's offset lies below the noisy one's."""
        return float(self.weights["bias"]) * float(self.weights["scales"][0])

    @property
    def references(self) -> int:
        """How many channels of the reference the model reads."""
        return max(int(self.weights.get(f"{part}_sources", np.zeros(0)).max(initial=0)) for part in ("fir", "input"))

    @property
    def needs_reference(self) -> bool:
        return self.references > 0

    @property
    def takes_raw_values(self) -> bool:
        return True

    def lags(self, part: str, rate: float) -> np.ndarray:
        return np.rint(self.weights[f"{part}_lags_s"].astype(float) * rate).astype(np.int64)

    def taps(self, part: str, rate: float) -> Taps:
        return Taps(self.weights[f"{part}_sources"].astype(np.int64), self.lags(part, rate))

    def rescales_to(self, rate: float) -> bool:
        """Whether the lags can simply be rounded to this rate. Adjacent lags describe one band and nothing above it."""
        lags_s = [np.ravel(values) for name, values in self.weights.items() if name.endswith("_lags_s")]
        lags = np.unique(np.concatenate([[0.0], *lags_s])) * rate
        gap = np.diff(lags).min(initial=np.inf)
        return bool(gap * self.training_rate / rate > 1.5 and np.abs(lags - np.rint(lags)).max() <= MAX_LAG_ERROR * gap)

    def build(self, format: Format) -> State:
        if not self.weights:
            raise RtfilterError(
                f"the {self.name} stage has no weights; make them with `rtfilter train {self.name}` and use its preset"
            )
        if format.references < self.references:
            raise RtfilterError(
                f"this {self.name} model reads {self.references} reference channels, and there are {format.references}"
            )
        if math.isclose(format.rate, self.training_rate, rel_tol=SAME_RATE) or self.rescales_to(format.rate):
            return self.state(format)
        inner = dataclasses.replace(format, rate=self.training_rate, references=self.references)
        return ResampledState(self.state(inner), inner, format, self.weights["offsets"], self.resting_removal)

    def state(self, format: Format) -> State:
        return FittedState(self, format, self.network(format))

    def network(self, format: Format) -> Network:
        return Network(len(self.weights["input_sources"]))


class FittedState(State):
    def __init__(self, stage: FittedStage, format: Format, network: Network) -> None:
        fir, inputs = stage.taps("fir", format.rate), stage.taps("input", format.rate)
        reach = max(fir.lags.max(initial=0), inputs.lags.max(initial=0))
        self.line = DelayLine(format.channels + stage.references, reach + CHUNK, format.tick)
        sources = np.r_[np.zeros(format.channels, int), 1 : stage.references + 1]
        self.offsets = constant(stage.weights["offsets"][sources])
        self.gains = constant(1 / stage.weights["scales"].astype(float)[sources])
        self.fir_places, self.input_places = self._places(fir, format), self._places(inputs, format)
        self.fir_weights = constant(stage.weights["fir_weights"])
        self.scale = float(stage.weights["scales"][0])
        self.bias, self.peak = float(stage.weights["bias"]), float(stage.weights["peak"])
        self.network = network
        self.estimate, self.loudest = zeros(CHUNK), zeros(CHUNK)

    def _places(self, taps: Taps, format: Format) -> np.ndarray:
        """Where each tap of each channel lies in the flattened delay line, relative to the present."""
        rows = np.where(taps.sources, format.channels + taps.sources - 1, np.arange(format.channels)[:, None])
        return constant(rows * self.line.rows.shape[1] - taps.lags, np.int64)

    def process(self, block: Block) -> None:
        line, frames = self.line, block.frames
        line.advance(frames)
        for row in range(self.gains.size):
            source = source_row(block, row)
            scaled, offset, gain = line.latest(row, frames, 0), self.offsets[row], self.gains[row]
            for i in range(frames):
                scaled[i] = (source[i] - offset) * gain
        for channel in range(block.channels):
            for start in range(0, frames, CHUNK):
                end = min(start + CHUNK, frames)
                first = CHUNK - (end - start)  # a short chunk reaches back, so that nothing is read past the present
                shift = line.end - frames + end - CHUNK
                weighted_sum(self.fir_weights, self.bias, line.rows, self.fir_places[channel], shift, self.estimate)
                if self.input_places.size:
                    self.add_network(channel, shift, first)
                signal, estimate, scale = block.channel(channel)[start:end], self.estimate[first:], self.scale
                for i in range(signal.size):
                    signal[i] -= scale * estimate[i]

    def add_network(self, channel: int, shift: int, first: int) -> None:
        """Adds the network's output, limited to what training saw or to the size of its inputs, whichever is more."""
        history, places, rows = self.line.rows, self.input_places[channel], self.network.rows
        for lane in range(0, CHUNK, LANES):
            loudest = splat(0)
            for k in range(places.size):
                value = load(history, places[k] + shift + lane)
                store(rows, k * CHUNK + lane, value)
                loudest = maximum(absolute(value), loudest)
            store(self.loudest, lane, loudest)
        self.network.run(channel, first)
        for lane in range(0, CHUNK, LANES):
            limit = maximum(HEADROOM * load(self.loudest, lane), self.peak)
            limited = minimum(maximum(load(self.network.output, lane), -limit), limit)
            store(self.estimate, lane, load(self.estimate, lane) + limited)
