"""Trains the time-delay perceptron."""

from collections.abc import Callable, Sequence

import numpy as np

from rtfilter.stages.fitted import Taps
from rtfilter.stages.perceptron import MLP
from rtfilter.training.descent import OPTIMISERS, FeedForward, batches, descend, whitening
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.options import MLPOptions

MAX_ROWS = 30_000
USEFUL_TAPS = 12
BIAS_SPREAD = 0.5  # without it every unit starts odd, and even distortion has no gradient


class Lesson:
    """A perceptron with its examples, whitened and at unit power. A given network may have further inputs."""

    def __init__(
        self,
        job: Job,
        taps: Taps,
        options: MLPOptions,
        frames: Sequence[np.ndarray],
        network: FeedForward | None = None,
    ) -> None:
        self.job, self.options, inputs = job, options, len(taps.lags)
        training, validation = (job.rows_at(taps, own) for own in frames)
        self.whitener, self.size = whitening(training.inputs.reshape(-1, inputs)), float(training.target.std()) or 1.0
        self.network = network or FeedForward([inputs, options.hidden, 1], job.random, options.activation)
        widened = np.pad(self.whitener, ((0, 0), (0, len(self.network.weights[0]) - inputs)))
        self.training, self.validation = (Rows(x @ widened, target / self.size) for x, target in (training, validation))
        self.network.biases[0][:] = job.random.normal(0, BIAS_SPREAD, options.hidden)
        self.network.weights[1][:] = 0  # so that it starts no worse than the shortcut alone

    def errors(self) -> tuple[float, float]:
        return self.size**2 * self.network.error(self.training), self.size**2 * self.network.error(self.validation)

    def run(self, errors: Callable[[], tuple[float, float]], report: Callable[[float, float], object]) -> None:
        network, options = self.network, self.options
        optimiser = OPTIMISERS[options.optimiser](network.parameters.size, options.learning_rate, options.momentum)
        descend(network, optimiser, options.epochs, lambda: batches(self.training, self.job.random), errors, report)

    def weights(self) -> dict[str, np.ndarray]:
        (hidden, output), biases = self.network.weights, self.network.biases
        return {
            "hidden_weights": (self.whitener @ hidden[: len(self.whitener)]).T,
            "hidden_biases": biases[0],
            "output_weights": self.size * output[:, 0],
            "output_bias": self.size * biases[1][0],
        }


def fit(options: MLPOptions, job: Job) -> Fit:
    taps = job.inputs(USEFUL_TAPS)
    lesson = Lesson(job, taps, options, job.frames(MAX_ROWS))
    lesson.run(lesson.errors, job.monitor.reporter(options.epochs))
    return Fit(MLP(activation=options.activation, weights=job.weights(taps, **lesson.weights())))
