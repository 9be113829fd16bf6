"""Trains the perceptron with feedback in closed loop, by back-propagation through short runs of frames.

Feeding it the true past instead would teach it to lean on something that it never gets in use.
"""

import math
from typing import Any

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.jit import compiled
from rtfilter.stages.perceptron import NARX
from rtfilter.training.dataset import TRAINING, VALIDATION
from rtfilter.training.descent import FeedForward
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.lags import NO_FILTER
from rtfilter.training.mlp import MAX_ROWS, USEFUL_TAPS, Lesson
from rtfilter.training.options import NARXOptions

RUN = 24  # frames through which blame is passed back
MAX_BLAME = 1e3  # an unstable loop would pass it back without bound


@compiled
def _close_loop(
    drives: np.ndarray, loop: np.ndarray, output: np.ndarray, bias: float, logistic: bool, past: np.ndarray
) -> None:
    """Fills `past`, (runs, frames, feedback), from its first frame on. `drives` is what the other inputs give."""
    for run in range(len(past)):
        for frame in range(past.shape[1] - 1):
            fed, later, answer = past[run, frame], past[run, frame + 1], bias
            for unit in range(output.size):
                drive = drives[run, frame, unit]
                for lag in range(fed.size):
                    drive += fed[lag] * loop[lag, unit]
                answer += output[unit] * (
                    1 / (1 + math.exp(-drive)) if logistic else 2 / (1 + math.exp(-drive - drive)) - 1
                )
            later[0] = answer
            for lag in range(1, fed.size):
                later[lag] = fed[lag - 1]


@compiled
def _pass_back(slopes: np.ndarray, blame: np.ndarray) -> None:
    """Adds to each answer's blame that of the later answers which it feeds."""
    for run in range(len(blame)):
        for frame in range(blame.shape[1] - 1, -1, -1):
            blame[run, frame] = min(max(blame[run, frame], -MAX_BLAME), MAX_BLAME)
            for lag in range(min(slopes.shape[2], frame)):
                blame[run, frame - 1 - lag] += blame[run, frame] * slopes[run, frame, lag]


class Recurrent(FeedForward):
    """Its last `feedback` inputs are its own past answers, newest first. Each row is a run of frames."""

    def __init__(self, inputs: int, options: NARXOptions, random: np.random.Generator) -> None:
        super().__init__([inputs + options.feedback, options.hidden, 1], random, options.activation)
        self.feedback = options.feedback
        self.weights[0][inputs:] = 0

    def gradient(self, rows: Rows) -> np.ndarray:
        inputs, split = rows.inputs, rows.inputs.shape[2] - self.feedback
        (direct, loop), output = np.split(self.weights[0], [split]), self.weights[1][:, 0]
        past = inputs[..., split:].copy()
        _close_loop(
            inputs[..., :split] @ direct + self.biases[0], loop, output, float(self.biases[1][0]), self.logistic, past
        )
        inputs[..., split:] = past
        *outputs, answer = self.layers(inputs.reshape(-1, inputs.shape[2]))
        blame = answer.reshape(rows.target.shape) - rows.target
        _pass_back(((self.steepness(outputs[1]) * output) @ loop.T).reshape(past.shape), blame)
        return self.propagate(outputs, blame.reshape(-1, 1) / blame.size)


def fit(options: NARXOptions, job: Job) -> Fit:
    data, taps, lags = job.data, job.inputs(USEFUL_TAPS), np.arange(1, options.feedback + 1)
    run, frames = min(RUN, data.longest_run), []
    for role, most in (TRAINING, MAX_ROWS), (VALIDATION, MAX_ROWS // 3):
        starts = job.random.permutation(data.run_starts(role, run)[::run])
        frames.append(starts[: most // run, None] + np.arange(run))
    lesson = Lesson(job, taps, options, frames, Recurrent(len(taps.lags), options, job.random))
    signal, references = data.sources[0].astype(np.float32), np.array(data.sources[1:].T, np.float32, order="C")
    unscaled: dict[str, Any] = job.weights(taps, NO_FILTER) | {
        "offsets": 0 * data.offsets,
        "scales": data.scales**0,
        "bias": 0.0,
    }

    def weights() -> dict[str, np.ndarray]:
        loop = lesson.network.weights[0][-len(lags) :] / lesson.size
        return {**lesson.weights(), "feedback_weights": loop, "feedback_lags_s": lags / data.rate}

    def errors() -> tuple[float, float]:
        """Runs the real stage over all the data, which also gives each run the past that it starts from."""
        chain = Chain(
            [NARX(activation=options.activation, weights=unscaled | weights())], data.rate, 1, references.shape[1]
        )
        answers = (signal - chain.process(signal, references if references.size else None)) / lesson.size
        for rows, own in zip((lesson.training, lesson.validation), frames, strict=True):
            rows.inputs[..., -len(lags) :] = answers[own[..., None] - lags]
        return lesson.errors()

    lesson.run(errors, job.monitor.reporter(options.epochs))
    return Fit(NARX(activation=options.activation, weights=job.weights(taps, **weights())))
