"""Trains the time-delay perceptron, and the one with feedback."""

from collections.abc import Callable

import numpy as np

from rtfilter.chain import Chain
from rtfilter.stages.fitted import Taps
from rtfilter.stages.perceptron import MLP, NARX
from rtfilter.training.descent import OPTIMISERS, FeedForward, batches, descend, whitening
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.lags import NO_FILTER
from rtfilter.training.options import MLPOptions, NARXOptions

MAX_ROWS = 30_000
USEFUL_TAPS = 12
BIAS_SPREAD = 0.5  # without it every unit starts odd, and even distortion has no gradient


class Lesson:
    """A perceptron with its examples, whitened and at unit power. `feedback` columns follow the inputs."""

    def __init__(self, job: Job, taps: Taps, options: MLPOptions, feedback: int = 0) -> None:
        self.job, self.options = job, options
        self.frames = job.frames(MAX_ROWS)
        training, validation = (job.rows_at(taps, frames) for frames in self.frames)
        self.whitener, self.size = whitening(training.inputs), float(training.target.std()) or 1.0
        self.training, self.validation = (
            Rows(np.pad(rows.inputs @ self.whitener, ((0, 0), (0, feedback))), rows.target / self.size)
            for rows in (training, validation)
        )
        self.network = FeedForward([len(self.whitener) + feedback, options.hidden, 1], job.random, options.activation)
        self.network.biases[0][:] = job.random.normal(0, BIAS_SPREAD, options.hidden)
        self.network.weights[0][len(self.whitener) :] = 0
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


def _fit_recurrent(options: NARXOptions, job: Job, taps: Taps) -> NARX:
    """Each epoch learns from the outputs that the network itself gives in closed loop.

    Feeding it the true past instead would teach it to lean on something that it never gets in use.
    """
    lesson, data, lags = Lesson(job, taps, options, options.feedback), job.data, np.arange(1, options.feedback + 1)
    sources = np.ascontiguousarray(data.sources.T, np.float32)
    signal, reference = sources[:, 0].copy(), sources[:, 1:].copy() if taps.sources.any() else None

    def weights() -> dict[str, np.ndarray]:
        feedback = lesson.network.weights[0][-len(lags) :] / lesson.size
        return {**lesson.weights(), "feedback_weights": feedback, "feedback_lags_s": lags / data.rate}

    bare = job.weights(taps, NO_FILTER) | {"offsets": 0 * data.offsets, "scales": data.scales**0, "bias": 0.0}

    def closed_loop_errors() -> tuple[float, float]:
        stage = NARX(activation=options.activation, weights=bare | weights())
        output = signal - Chain([stage], data.rate, 1, 0 if reference is None else reference.shape[1]).process(
            signal, reference
        )
        for rows, frames in zip((lesson.training, lesson.validation), lesson.frames, strict=True):
            rows.inputs[:, -len(lags) :] = output[frames[:, None] - lags] / lesson.size
        return lesson.errors()

    lesson.run(closed_loop_errors, job.monitor.reporter(options.epochs))
    return NARX(activation=options.activation, weights=job.weights(taps, **weights()))


def fit(options: MLPOptions, job: Job) -> Fit:
    taps = job.inputs(USEFUL_TAPS)
    if isinstance(options, NARXOptions):
        return Fit(_fit_recurrent(options, job, taps))
    lesson = Lesson(job, taps, options)
    lesson.run(lesson.errors, job.monitor.reporter(options.epochs))
    return Fit(MLP(activation=options.activation, weights=job.weights(taps, **lesson.weights())))
