"""A trained autoencoder on overlapping frames."""

import itertools

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import Block, Format
from rtfilter.engine.delay import DelayLine
from rtfilter.engine.simd import LANES, load, store
from rtfilter.engine.stage import State
from rtfilter.engine.struct import Struct
from rtfilter.engine.vector_math import tanh
from rtfilter.stages.fitted import CHUNK, FittedStage, FittedState, weighted_sum

OVERLAP = 4  # frames that cover each sample
MAX_LAYERS, MAX_WIDTH = 8, 2048


class Autoencoder(FittedStage):
    """Maps noisy frames to clean ones through narrower tanh layers (Vincent et al., 2010), and overlaps the results.

    With a shortcut, the frames come from a Wiener filter and the network adds a correction to them. The delay is a
    frame less one sample. `rtfilter train autoencoder` finds the weights.
    """

    name = "autoencoder"

    @property
    def depth(self) -> int:
        return next(index for index in itertools.count(1) if f"weights_{index}" not in self.weights)

    def check_network(self, inputs: int) -> None:
        width = frame = self.units("weights_0", None, most=MAX_WIDTH)
        self.require(self.depth <= MAX_LAYERS, "weights_0", f"be followed by fewer than {MAX_LAYERS} layers")
        for layer in range(self.depth):
            self.weight(f"weights_{layer}", width, None)
            width = self.units(f"biases_{layer}", most=MAX_WIDTH)
            self.weight(f"weights_{layer}", None, width)
        self.weight(f"biases_{self.depth - 1}", frame)
        self.require(np.isin(self.weight("shortcut"), (0, 1)), "shortcut", "be 0 or 1")

    def rescales_to(self, rate: float) -> bool:
        return False

    def state(self, format: Format) -> State:
        return AutoencoderState(self, format)


class Layer(Struct):
    def __init__(self, weights: np.ndarray, biases: np.ndarray, squashes: bool) -> None:
        """`weights` is (inputs, outputs). It is kept in strips of CHUNK outputs, each of which is read in order."""
        spare = -len(biases) % CHUNK
        strips = np.pad(weights, ((0, 0), (0, spare))).reshape(len(weights), -1, CHUNK).transpose(1, 0, 2)
        self.strips, self.biases = constant(strips), constant(np.pad(biases, (0, spare)))
        self.places = constant(np.arange(len(weights)) * CHUNK, np.int64)
        self.squashes = squashes
        self.outputs = zeros(len(biases) + spare)

    def apply(self, inputs: np.ndarray) -> np.ndarray:
        inputs, outputs = inputs[: self.places.size], self.outputs
        for strip in range(len(self.strips)):
            weighted_sum(inputs, np.float32(0), self.strips[strip], self.places, np.int64(0), outputs[strip * CHUNK :])
        for unit in range(0, outputs.size, LANES):
            drive = load(outputs, unit) + load(self.biases, unit)
            store(outputs, unit, tanh(drive) if self.squashes else drive)
        return outputs


class AutoencoderState(State):
    def __init__(self, stage: Autoencoder, format: Format) -> None:
        weights, frame = stage.weights, len(stage.weights["weights_0"])
        self.filter = FittedState(stage, format, stage.network(format))
        self.layers = [
            Layer(weights[f"weights_{layer}"], weights[f"biases_{layer}"], layer < stage.depth - 1)
            for layer in range(stage.depth)
        ]
        self.latency, self.hop = frame - 1, max(frame // OVERLAP, 1)
        window, phases = np.hanning(frame + 2)[1:-1], np.arange(frame) % self.hop
        self.window = constant(window / np.bincount(phases, window)[phases])
        self.scale, self.shortcut = float(weights["scales"][0]), float(weights["shortcut"])
        self.centre = float(weights["offsets"][0]) - stage.resting_removal
        self.line = DelayLine(format.channels, frame, format.tick)
        self.sums = zeros((format.channels, frame + self.hop))  # the last hop stays zero
        self.phase = 0

    def process(self, block: Block) -> None:
        self.filter.process(block)
        frames, phase = block.frames, self.phase
        self.line.advance(frames)
        for channel in range(block.channels):
            signal, scaled, sums = block.channel(channel), self.line.latest(channel, frames, 0), self.sums[channel]
            for i in range(frames):
                scaled[i] = (signal[i] - self.centre) / self.scale
            delayed, phase = self.line.latest(channel, frames, self.latency), self.phase
            for i in range(frames):
                if not phase:
                    self.add_frame(self.line.latest(channel, self.window.size, frames - 1 - i), sums)
                signal[i] = self.centre + self.scale * (self.shortcut * delayed[i] + sums[phase])
                phase = phase + 1 if phase + 1 < self.hop else 0
        self.phase = phase

    def add_frame(self, values: np.ndarray, sums: np.ndarray) -> None:
        for layer in self.layers:
            values = layer.apply(values)
        window, later = self.window, sums[self.hop :]
        for i in range(window.size):
            sums[i] = later[i] + window[i] * values[i]
