"""Gradient descent with early stopping, and the layered network that perceptrons and autoencoders both are."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from rtfilter.training.job import Rows

BATCH = 128
MAX_GRADIENT = 2.0  # in length, for targets of about unit power: one outlier must not throw the weights far
PATIENCE, MIN_PATIENCE = 0.3, 10  # the share of the epochs, and their least number, that may pass with no gain
WHITENING_FLOOR = 1e-4  # of the strongest direction's power: weaker ones are not amplified further


class Model(Protocol):
    parameters: np.ndarray  # flat float32, changed in place

    def gradient(self, rows: Rows) -> np.ndarray: ...


class Momentum:
    def __init__(self, size: int, rate: float, momentum: float) -> None:
        self.rate, self.momentum, self.average = rate, momentum, np.zeros(size, np.float32)

    def step(self, gradient: np.ndarray) -> np.ndarray:
        """What to take from the parameters."""
        self.average *= self.momentum
        self.average += self.rate * gradient
        return self.average


class DeltaBarDelta(Momentum):
    """Extended delta-bar-delta (Minai and Williams, 1990): each weight has its own rate and momentum.

    They rise by a step while its gradient keeps its sign, most on plateaus, and fall by a share when it turns.
    """

    RISE, FALL, MEMORY, MOST = 0.1, 0.05, 0.7, 5.0  # MOST: the ceiling, in units of the first rate

    def __init__(self, size: int, rate: float, momentum: float) -> None:
        super().__init__(size, rate, momentum)
        self.trend, self.shares = np.zeros(size, np.float32), np.ones((2, size), np.float32)

    def step(self, gradient: np.ndarray) -> np.ndarray:
        agreement = self.trend * gradient
        self.shares += self.RISE * np.exp(-np.abs(self.trend)) * (agreement > 0) - self.FALL * self.shares * (
            agreement < 0
        )
        np.minimum(self.shares, [[self.MOST], [1.0]], out=self.shares)
        self.trend += (1 - self.MEMORY) * (gradient - self.trend)
        self.average *= self.momentum * self.shares[1]
        self.average += self.rate * self.shares[0] * gradient
        return self.average


class Adam(Momentum):
    """Kingma and Ba, 2015."""

    POWER_MEMORY, FLOOR = 0.999, 1e-16

    def __init__(self, size: int, rate: float, momentum: float = 0.9) -> None:
        super().__init__(size, rate, momentum)
        self.power, self.steps = np.zeros(size, np.float32), 0

    def step(self, gradient: np.ndarray) -> np.ndarray:
        self.steps += 1
        self.power *= self.POWER_MEMORY
        self.power += (1 - self.POWER_MEMORY) * (gradient * gradient + self.FLOOR)
        unbiased = (1 - self.momentum) / (1 - self.momentum**self.steps) * math.sqrt(1 - self.POWER_MEMORY**self.steps)
        return unbiased * super().step(gradient) / np.sqrt(self.power)


OPTIMISERS = {"momentum": Momentum, "delta-bar-delta": DeltaBarDelta, "adam": Adam}


def batches(rows: Rows, random: np.random.Generator) -> Iterator[Rows]:
    order = random.permutation(len(rows.target))
    inputs, target = rows.inputs[order], rows.target[order]
    size = max(BATCH // target[0].size, 1)  # a row may be a whole run of frames
    return (Rows(inputs[i : i + size], target[i : i + size]) for i in range(0, len(order), size))


def descend(
    model: Model,
    optimiser: Momentum,
    epochs: int,
    epoch: Callable[[], Iterator[Rows]],
    errors: Callable[[], tuple[float, float]],
    report: Callable[[float, float], object],
) -> None:
    """Leaves the model at its least validation error. Steps shrink along a half cosine.

    `epoch` gives one pass of batches. `errors` gives the training and validation error, before and after each pass.
    """
    best, least, stale = model.parameters.copy(), math.inf, 0
    for done in range(epochs + 1):
        training, validation = errors()
        if done:
            report(training, validation)
        best, least, stale = (
            (model.parameters.copy(), validation, 0) if validation < least else (best, least, stale + 1)
        )
        if done == epochs or stale > max(PATIENCE * epochs, MIN_PATIENCE):
            break
        pace = (1 + math.cos(math.pi * done / epochs)) / 2
        for batch in epoch():
            gradient = model.gradient(batch)
            gradient *= MAX_GRADIENT / max(math.sqrt(gradient @ gradient), MAX_GRADIENT)
            model.parameters -= pace * optimiser.step(gradient)
    model.parameters[:] = best


def views(flat: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    """Arrays of these shapes that share the flat one's memory."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]


def whitening(inputs: np.ndarray) -> np.ndarray:
    """A matrix that makes rows uncorrelated and of unit power. Neighbouring samples are too alike for plain descent."""
    powers, directions = np.linalg.eigh(inputs.T.astype(float) @ inputs / len(inputs))
    return (directions / np.sqrt(powers + WHITENING_FLOOR * (powers[-1] or 1.0))).astype(np.float32)


class FeedForward:
    """Dense layers of these sizes; the last is linear. `weights[k]` is (inputs, outputs)."""

    def __init__(self, sizes: Sequence[int], random: np.random.Generator, activation: str = "tanh") -> None:
        shapes = [shape for fan in itertools.pairwise(sizes) for shape in (fan, fan[1:])]
        self.parameters = np.zeros(sum(map(math.prod, shapes)), np.float32)
        self._gradient = np.zeros_like(self.parameters)
        parts, self._slopes = views(self.parameters, shapes), views(self._gradient, shapes)
        self.weights, self.biases, self.logistic = parts[::2], parts[1::2], activation == "logistic"
        for weights in self.weights:
            weights[:] = random.standard_normal(weights.shape) * (1 + self.logistic) / math.sqrt(len(weights))

    def layers(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, and every layer's outputs."""
        outputs = [inputs]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            drive = outputs[-1] @ weights + biases
            if len(outputs) < len(self.weights):
                drive = 0.5 + 0.5 * np.tanh(0.5 * drive) if self.logistic else np.tanh(drive)
            outputs.append(drive)
        return outputs

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.layers(inputs)[-1]

    def error(self, rows: Rows) -> float:
        return float(np.square(self(rows.inputs).reshape(rows.target.shape) - rows.target).mean(dtype=float))

    def steepness(self, outputs: np.ndarray) -> np.ndarray:
        """The derivative of the activation, given its value."""
        return outputs * (1 - outputs) if self.logistic else 1 - outputs * outputs

    def gradient(self, rows: Rows) -> np.ndarray:
        """Of half the mean square error, by back-propagation."""
        *outputs, answer = self.layers(rows.inputs)
        return self.propagate(outputs, (answer - rows.target.reshape(answer.shape)) / answer.size)

    def propagate(self, outputs: list[np.ndarray], blame: np.ndarray) -> np.ndarray:
        """The gradient, given what went into each layer and the loss's derivative by each answer."""
        for layer in reversed(range(len(outputs))):
            np.matmul(outputs[layer].T, blame, out=self._slopes[2 * layer])
            blame.sum(axis=0, out=self._slopes[2 * layer + 1])
            if layer:
                blame = np.dot(blame, self.weights[layer].T) * self.steepness(outputs[layer])
        return self._gradient
