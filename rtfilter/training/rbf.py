"""Trains a radial basis network: centres first, then widths, then the output weights."""

import math
from typing import NamedTuple

import numpy as np

from rtfilter.engine.jit import compiled
from rtfilter.engine.simd import dot
from rtfilter.stages.rbf import RBF
from rtfilter.training.clustering import k_means, neighbour_widths, self_organising_map, some_of, squared_distances
from rtfilter.training.focus import focused_rows
from rtfilter.training.job import Fit, Job, Rows
from rtfilter.training.lags import WORTHWHILE
from rtfilter.training.least_squares import Equations
from rtfilter.training.options import RBFOptions

OVERLAPS = (1.0, 2.0, 4.0)  # factors on the widths, among which held-out error chooses
GROWTH_ROUNDS, FIRST_SHARE, WORST_SHARE = 6, 0.25, 0.1
LMS_EPOCHS, LMS_FIRST_STEP, LMS_LAST_STEP = 20, 0.5, 0.005  # normalised steps
MAX_CELLS = 1 << 23  # rows times units, which bounds the memory
MAX_EXPONENT = 40.0  # smaller heights would slow the arithmetic down as denormals


class Units(NamedTuple):
    centres: np.ndarray
    widths: np.ndarray

    def columns(self, points: np.ndarray) -> np.ndarray:
        """Each unit's response, then the point itself, then 1."""
        exponents = squared_distances(points.astype(float), self.centres) * (-0.5 / self.widths**2)
        heights = np.exp(np.maximum(exponents, -MAX_EXPONENT), dtype=np.float32)
        return np.column_stack([heights, points, np.ones(len(points), np.float32)])


class Candidate(NamedTuple):
    units: Units
    weights: np.ndarray
    training: float
    validation: float


@compiled
def _lms_pass(columns: np.ndarray, target: np.ndarray, order: np.ndarray, step: float, weights: np.ndarray) -> None:
    for index in order:
        row = columns[index]
        change = np.float32(step * (target[index] - dot(row, weights)) / dot(row, row))
        for k in range(weights.size):
            weights[k] += change * row[k]


class Builder:
    def __init__(self, options: RBFOptions, job: Job, training: Rows, validation: Rows) -> None:
        self.job, self.options = job, options
        self.training, self.validation = (
            Rows(*(part[:: len(part) * options.units // MAX_CELLS + 1] for part in rows))
            for rows in (training, validation)
        )
        steps = len(OVERLAPS) + GROWTH_ROUNDS * options.grow + options.prune + LMS_EPOCHS * (options.solver == "lms")
        self.report = job.monitor.reporter(steps)

    def equations(self, units: Units) -> list[Equations]:
        return [Equations.of(units.columns(rows.inputs), rows.target) for rows in (self.training, self.validation)]

    def solved(self, centres: np.ndarray, overlap: float) -> Candidate:
        units = Units(centres, overlap * neighbour_widths(centres))
        training, validation = self.equations(units)
        weights = training.solve()
        return self.reported(Candidate(units, weights, training.error(weights), validation.error(weights)))

    def reported(self, candidate: Candidate) -> Candidate:
        self.report(candidate.training, candidate.validation)
        return candidate

    def grown(self, best: Candidate, overlap: float) -> Candidate:
        """Adds units among the rows with the largest errors, for as long as that helps."""
        for rounds_left in range(GROWTH_ROUNDS, 0, -1):
            if not (count := math.ceil((self.options.units - len(best.units.centres)) / rounds_left)):
                break
            misses = np.abs(best.units.columns(self.training.inputs) @ best.weights - self.training.target)
            worst = self.training.inputs[misses >= np.quantile(misses, 1 - WORST_SHARE)]
            larger = self.solved(np.vstack([best.units.centres, k_means(worst, count, self.job.random)]), overlap)
            if larger.validation >= best.validation:
                break
            best = larger
        return best

    def pruned(self, full: Candidate) -> Candidate:
        """The fewest units, taken in order of usefulness, that do about as well as any number of them."""
        count, (training, validation) = len(full.units.centres), self.equations(full.units)
        plane = np.arange(count, len(full.weights))
        ranked = [column for column in training.most_useful(len(full.weights)) if column < count]
        training, validation = training.only([*plane, *ranked]), validation.only([*plane, *ranked])
        solutions = training.solutions(range(len(plane) + 1, len(full.weights) + 1))
        errors = np.array([validation.error(weights) for weights in solutions])
        weights = solutions[last := int(np.argmax(errors <= errors.min() * (1 + WORTHWHILE)))]
        units = Units(*(part[ranked[: last + 1]] for part in full.units))
        return self.reported(Candidate(units, np.roll(weights, -len(plane)), training.error(weights), errors[last]))

    def adapted(self, units: Units) -> Candidate:
        """Output weights by normalised LMS, from zero and one row at a time."""
        columns, (training, validation) = units.columns(self.training.inputs), self.equations(units)
        weights, tried = np.zeros(columns.shape[1], np.float32), []
        for step in np.geomspace(LMS_FIRST_STEP, LMS_LAST_STEP, LMS_EPOCHS):
            _lms_pass(columns, self.training.target.copy(), self.job.random.permutation(len(columns)), step, weights)
            found = weights.astype(float)
            tried.append(self.reported(Candidate(units, found, training.error(found), validation.error(found))))
        return min(tried, key=lambda candidate: candidate.validation)


def fit(options: RBFOptions, job: Job) -> Fit:
    taps, projection, training, validation = focused_rows(options, job)
    count, som = max(round(FIRST_SHARE * options.units), 3) if options.grow else options.units, None
    if options.centres == "som":
        som = self_organising_map(training.inputs, (math.isqrt(count), count // math.isqrt(count)), job.random)
    centres = (
        som.centres
        if som
        else (k_means if options.centres == "kmeans" else some_of)(training.inputs, count, job.random)
    )
    builder = Builder(options, job, training, validation)
    # LMS crawls where wide units are nearly alike.
    tried = {
        overlap: builder.solved(centres, overlap) for overlap in OVERLAPS[: 1 if options.solver == "lms" else None]
    }
    overlap, best = min(tried.items(), key=lambda item: item[1].validation)
    best = builder.grown(best, overlap) if options.grow else best
    best = builder.pruned(best) if options.prune else best
    (centres, widths), weights, *_ = builder.adapted(best.units) if options.solver == "lms" else best
    network = {
        "projection": projection,
        "centres": centres,
        "widths": np.repeat(widths[:, None], len(projection), axis=1),
        "heights": weights[: len(centres)],
        "plane": weights[len(centres) :],
    }
    return Fit(RBF(weights=job.weights(taps, **network)), map=som)
