"""The space in which RBF networks and fuzzy rules measure distance.

Bumps cannot cover more than a few dimensions, so the delay vector is projected on the directions along which the
noise changes most. A small perceptron's mean squared gradient shows them.
"""

import numpy as np

from rtfilter.stages.fitted import Taps
from rtfilter.training.job import Job, Rows
from rtfilter.training.mlp import MAX_ROWS, USEFUL_TAPS, Lesson
from rtfilter.training.options import LocalOptions, MLPOptions

PROBE = MLPOptions(hidden=24, optimiser="adam", epochs=20, learning_rate=0.01)
MAX_DIMENSIONS = 8
LEAST_SLOPE = 0.003  # of the steepest direction's mean square: a flatter one costs less than -25 dB to leave out


def _steepest(job: Job, taps: Taps) -> np.ndarray:
    lesson = Lesson(job, taps, PROBE, job.frames(MAX_ROWS))
    lesson.run(lesson.errors, lambda *_: job.monitor.check())
    network = lesson.network
    hidden = network.layers(lesson.training.inputs)[1]
    gradients = (network.steepness(hidden) * network.weights[1].T) @ network.weights[0].T
    slopes, directions = np.linalg.eigh(gradients.T.astype(float) @ gradients)
    shares = slopes[::-1] / slopes[-1] if slopes[-1] > 0 else np.ones(len(slopes))  # nothing learned: the strongest
    count = min(int(np.sum(shares >= LEAST_SLOPE)), MAX_DIMENSIONS)
    return (lesson.whitener @ directions[:, ::-1][:, :count] * np.sqrt(shares[:count])).T.astype(np.float32)


def focused_rows(options: LocalOptions, job: Job) -> tuple[Taps, np.ndarray, Rows, Rows]:
    """The taps, the projection (dimensions, taps), and the projected training and validation rows."""
    taps = job.inputs(USEFUL_TAPS)
    projection = _steepest(job, taps) if options.focus else np.eye(len(taps.lags), dtype=np.float32)
    training, validation = (Rows(rows.inputs @ projection.T, rows.target) for rows in job.rows(taps, MAX_ROWS))
    return taps, projection, training, validation
