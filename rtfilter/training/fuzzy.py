"""Trains Takagi-Sugeno rules by Jang's hybrid method (1993): consequents by least squares, premises by gradient."""

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.stages.fuzzy import Fuzzy
from rtfilter.training.clustering import k_means, neighbour_widths
from rtfilter.training.descent import Adam, batches, descend, views
from rtfilter.training.focus import focused_rows
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.least_squares import Equations
from rtfilter.training.options import FuzzyOptions
from rtfilter.training.rbf import MAX_CELLS, MAX_EXPONENT

MAX_CONSEQUENTS = 2048
LEARNING_RATE = 0.003
RIDGE = 1e-5  # rules that seldom fire must not get wild consequents
MAX_LOG_WIDTH = 7.0  # either way: from a point to a membership that ignores its input


class Rules:
    def __init__(self, centres: np.ndarray) -> None:
        rules, dimensions = centres.shape
        self._shapes = [centres.shape, centres.shape, (rules, dimensions + 1)]
        self.parameters = np.zeros(rules * (3 * dimensions + 1), np.float32)
        self.centres, self.log_widths, self.consequents = views(self.parameters, self._shapes)
        self.centres[:], self.log_widths[:] = centres, np.log(neighbour_widths(centres))[:, None]

    @property
    def widths(self) -> np.ndarray:
        return np.exp(np.clip(self.log_widths, -MAX_LOG_WIDTH, MAX_LOG_WIDTH))

    def firing(self, points: np.ndarray) -> np.ndarray:
        """Each rule's share, (points, rules)."""
        precision, points = self.widths.astype(float) ** -2, points.astype(float)
        pull = precision * self.centres
        exponents = pull @ points.T - 0.5 * (precision @ (points * points).T + np.vecdot(pull, self.centres)[:, None])
        strengths = np.exp(np.maximum(exponents - exponents.max(axis=0), -MAX_EXPONENT), dtype=np.float32)
        return (strengths / strengths.sum(axis=0)).T

    def answers(self, points: np.ndarray) -> np.ndarray:
        return points @ self.consequents[:, :-1].T + self.consequents[:, -1]

    def error(self, rows: Rows) -> float:
        output = np.vecdot(self.firing(rows.inputs), self.answers(rows.inputs))
        return float(np.square(output - rows.target).mean(dtype=float))

    def solve(self, rows: Rows) -> None:
        terms = np.pad(rows.inputs, ((0, 0), (0, 1)), constant_values=1).astype(float)
        columns = np.einsum("nr,nd->nrd", self.firing(rows.inputs), terms, order="C").reshape(len(terms), -1)
        self.consequents[:] = Equations.of(columns, rows.target).solve(RIDGE).reshape(self.consequents.shape)

    def gradient(self, rows: Rows) -> np.ndarray:
        """Of half the mean square error, for the premises."""
        shares, answers, widths = self.firing(rows.inputs), self.answers(rows.inputs), self.widths
        output = np.vecdot(shares, answers)[:, None]
        blame = (output - rows.target[:, None]) * shares * (answers - output) / len(output)
        offsets = (rows.inputs[:, None] - self.centres) / widths
        gradient = np.zeros_like(self.parameters)
        centres, log_widths, _ = views(gradient, self._shapes)
        centres[:] = np.einsum("nr,nrd->rd", blame, offsets) / widths
        log_widths[:] = np.einsum("nr,nrd,nrd->rd", blame, offsets, offsets)
        return gradient


def fit(options: FuzzyOptions, job: Job) -> Fit:
    taps, projection, training, validation = focused_rows(options, job)
    if (columns := options.rules * (len(projection) + 1)) > MAX_CONSEQUENTS:
        raise RtfilterError(
            f"fuzzy would have {columns} consequent weights; it may have up to {MAX_CONSEQUENTS}, "
            "so use fewer rules or taps, or focus"
        )
    size, stride = float(training.target.std()) or 1.0, len(training.target) * columns // MAX_CELLS + 1
    training, validation = (
        Rows(rows.inputs[::stride], rows.target[::stride] / size) for rows in (training, validation)
    )
    rules = Rules(k_means(training.inputs, options.rules, job.random))

    def errors() -> tuple[float, float]:
        rules.solve(training)
        return size**2 * rules.error(training), size**2 * rules.error(validation)

    optimiser, report = Adam(rules.parameters.size, LEARNING_RATE), job.monitor.reporter(options.epochs)
    descend(rules, optimiser, options.epochs, lambda: batches(training, job.random), errors, report)
    network = {"centres": rules.centres, "widths": rules.widths, "consequents": size * rules.consequents}
    return Fit(Fuzzy(weights=job.weights(taps, projection=projection, **network)))
