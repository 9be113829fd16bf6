"""Trained time-delay perceptrons, without and with feedback."""

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.block import Format
from rtfilter.engine.parameters import parameter
from rtfilter.engine.simd import LANES, load, padded, splat, store, total
from rtfilter.engine.vector_math import tanh
from rtfilter.stages.fitted import CHUNK, MAX_INPUTS, Dense, FittedStage, Network


class MLP(FittedStage):
    """A time-delay perceptron with one hidden layer (Rumelhart, Hinton and Williams, 1986): y = x - v.f(W u + b) - c.

    u holds delayed samples of the signal, of a reference, or of both. `rtfilter train mlp` finds the weights.
    """

    name = "mlp"
    activation: str = parameter("tanh", "The curve f that the network was trained with", choices=("tanh", "logistic"))

    def check_network(self, inputs: int) -> None:
        units = self.units("hidden_weights", inputs)
        self.weight("hidden_biases", units)
        self.weight("output_weights", units)
        self.weight("output_bias")

    @property
    def slope(self) -> float:
        """The kernels use tanh for both curves, since logistic(a) = (1 + tanh(a / 2)) / 2."""
        return 1.0 if self.activation == "tanh" else 0.5

    def network(self, format: Format) -> Network:
        return Perceptron(self)


class NARX(MLP):
    """A perceptron whose inputs include its own past outputs (Narendra and Parthasarathy, 1990).

    The hidden units saturate, so the loop cannot run away. `rtfilter train narx` finds the weights.
    """

    name = "narx"

    def check_network(self, inputs: int) -> None:
        super().check_network(inputs)
        count = self.units("feedback_weights", len(self.weights["hidden_weights"]), most=MAX_INPUTS)
        self.require_lags("feedback_lags_s", count)
        self.require(self.lags("feedback", self.training_rate) >= 1, "feedback_lags_s", "be a sample or more")

    def network(self, format: Format) -> Network:
        return RecurrentPerceptron(self, format)


class Perceptron(Network):
    def __init__(self, stage: MLP) -> None:
        weights, slope = stage.weights, stage.slope
        super().__init__(weights["hidden_weights"].shape[1])
        self.hidden = Dense(slope * weights["hidden_weights"], slope * weights["hidden_biases"])
        outputs = weights["output_weights"].astype(float)
        self.output_weights = constant(np.pad(slope * outputs, (0, padded(len(outputs)) - len(outputs))))
        self.output_bias = float(weights["output_bias"] + (1 - slope) * outputs.sum())

    def run(self, channel: int, first: int) -> None:
        self.hidden.apply(self.rows)
        sums, weights = self.hidden.rows, self.output_weights
        for lane in range(0, CHUNK, LANES):
            output = splat(self.output_bias)
            for unit in range(len(sums)):
                output += weights[unit] * tanh(load(sums, unit * CHUNK + lane))
            store(self.output, lane, output)


class RecurrentPerceptron(Perceptron):
    def __init__(self, stage: NARX, format: Format) -> None:
        super().__init__(stage)
        feedback = stage.slope * stage.weights["feedback_weights"]
        self.feedback = constant(np.pad(feedback, ((0, 0), (0, self.output_weights.size - feedback.shape[1]))))
        self.lags = constant(np.maximum(stage.lags("feedback", format.rate), 1), np.int64)
        self.past = zeros((format.channels, 1 << int(self.lags.max()).bit_length()))  # rings
        self.now = zeros(format.channels, np.int64)
        self.by_frame = zeros((CHUNK, self.output_weights.size))

    def run(self, channel: int, first: int) -> None:
        self.hidden.apply(self.rows)
        sums, by_frame, lags, past = self.hidden.rows, self.by_frame, self.lags, self.past[channel]
        width, mask, now = by_frame.shape[1], past.size - 1, self.now[channel]
        for unit in range(len(sums)):
            for i in range(first, CHUNK):
                by_frame[i, unit] = sums[unit, i]
        for i in range(first, CHUNK):
            output = splat(0)
            for unit in range(0, width, LANES):
                drive = load(by_frame, i * width + unit)
                for k in range(lags.size - 1, -1, -1):  # the newest last, since it is the last to be ready
                    drive += past[(now - lags[k]) & mask] * load(self.feedback, k * width + unit)
                output += load(self.output_weights, unit) * tanh(drive)
            past[now] = self.output[i] = self.output_bias + total(output)
            now = (now + 1) & mask
        self.now[channel] = now
