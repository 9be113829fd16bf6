"""Finds the best linear filter, and the delayed samples that are worth giving to a network."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from rtfilter.stages.fitted import Taps
from rtfilter.training.dataset import TRAINING, VALIDATION, Dataset
from rtfilter.training.least_squares import DelayEquations, Equations, correlations, every_pairing
from rtfilter.training.progress import Monitor

MAX_COLUMNS = 2048  # of a search, which factorises a square matrix of this side
ROWS_PER_COLUMN = 10
COARSER = 4  # each spacing tried is this many times the last
WORTHWHILE = 0.02  # the share of held-out error that a larger model must save
STEADY_S = 5.0  # how long a noise is taken to stay the same
EXACT = 1e-9  # of the noise's power: errors below this are rounding, and all as good
FEW_LAGS, MAX_GATHERED = 32, 1 << 24  # few or uneven lags are simply gathered into columns, of this many samples
SPARSE_TAPS = 128  # each doubling gains up to 3 dB on a steady tone, and makes GMDH four times slower to fit
NEAREST_LAGS, DISTORTING_TAPS = 3, 6
CLEAR_DEPENDENCE, STRONG_SHARE = 6.0, 0.1  # times the typical lag's dependence; and of the strongest one's

NO_TAPS = Taps(np.zeros(0, int), np.zeros(0, int))


class Filter(NamedTuple):
    """A FIR filter that estimates the noise, and its mean square errors."""

    taps: Taps
    weights: np.ndarray
    training: float = np.inf
    validation: float = np.inf

    def residual(self, data: Dataset) -> np.ndarray:
        size = fft.next_fast_len(len(data.target) + data.reach, real=True)
        spectrum = np.zeros(size // 2 + 1, complex)
        for source in np.unique(self.taps.sources):
            own = self.taps.sources == source
            response = np.bincount(self.taps.lags[own], self.weights[own])
            spectrum += fft.rfft(data.sources[source], size) * fft.rfft(response, size)
        return data.target - fft.irfft(spectrum, size)[: len(data.target)]


NO_FILTER = Filter(NO_TAPS, np.zeros(0))


def _nested(taps: Taps, training: Equations, validation: Equations, sizes: Sequence[int]) -> Iterator[Filter]:
    for weights in training.solutions(sizes):
        first = Taps(taps.sources[: len(weights)], taps.lags[: len(weights)])
        yield Filter(first, weights, training.error(weights), validation.error(weights))


def _simplest(filters: Sequence[Filter], rate: float) -> Filter:
    """The smallest filter that is about as good as the best. The first must be the shortest.

    A longer reach into the signal narrows a notch without end, but lets the noise through for longer after each start
    or change, so that is counted too: it fades over the reach, which leaves about a third of its power.
    """
    reaches = np.array([found.taps.lags[found.taps.sources == 0].max(initial=0) for found in filters]) / rate
    errors = np.array([found.validation for found in filters])
    power = errors[0]  # what is left with next to no memory
    errors += power * reaches / (3 * STEADY_S)
    good_enough = np.flatnonzero(errors <= errors.min() * (1 + WORTHWHILE) + EXACT * power).tolist()
    return min((filters[index] for index in good_enough), key=lambda found: len(found.weights))


class LinearSearch:
    """`best` is the Wiener filter: on the `lags` if any are given, or else of the length and spacing that serve best.

    `tried` has every filter that was weighed, and `sparse` the few taps that do most of the work.
    """

    def __init__(self, data: Dataset, sources: list[int], lags: np.ndarray, spacing: int, monitor: Monitor) -> None:
        self.data, self.sources = data, sources
        self.given = every_pairing(sources, lags) if len(lags) else None
        self.tried: list[Filter] = []
        sparse: list[Filter] = []
        for taps, training, validation in self._layouts(lags, spacing):
            monitor.check()
            count = len(taps.lags) // len(sources)
            counts = [count] if self.given else np.unique(np.geomspace(1, count, 2 * count.bit_length()).round())
            dense = list(_nested(taps, training, validation, [int(n) * len(sources) for n in counts]))
            self.tried += dense
            if not self.given:
                needed = len(_simplest(dense, data.rate).weights)
                useful = training.only(range(needed)).most_useful(SPARSE_TAPS)
                few = Taps(taps.sources[useful], taps.lags[useful])
                sparse += _nested(few, training.only(useful), validation.only(useful), range(1, len(useful) + 1))
        self.best = _simplest(self.tried, data.rate)
        self.sparse = _simplest(sparse or self.tried, data.rate).taps

    @functools.cached_property
    def residual(self) -> np.ndarray:
        """What the best filter leaves of the noise, at every frame."""
        return self.best.residual(self.data)

    def _layouts(self, lags: np.ndarray, spacing: int) -> Iterator[tuple[Taps, Equations, Equations]]:
        data, roles = self.data, (TRAINING, VALIDATION)
        if self.given and not spacing and (len(lags) <= FEW_LAGS or lags[-1] >= len(lags)):
            frames = (np.flatnonzero(data.roles == role) for role in roles)
            picks = (rows[:: len(rows) * len(self.given.lags) // MAX_GATHERED + 1] for rows in frames)
            training, validation = (Equations.of(data.delayed(self.given, rows), data.target[rows]) for rows in picks)
            yield self.given, training, validation
            return
        to_train, to_validate = (DelayEquations(data, self.sources, role) for role in roles)
        most = len(lags) or max(min(MAX_COLUMNS, to_train.rows // ROWS_PER_COLUMN) // len(self.sources), 1)
        step = spacing or 1
        while True:
            count = min(most, data.reach // step + 1)
            yield every_pairing(self.sources, np.arange(count) * step), to_train(count, step), to_validate(count, step)
            if spacing or count * step > data.reach:
                return
            step *= COARSER


def _distorting(search: LinearSearch) -> list[tuple[int, int]]:
    """Taps whose size tells the size of what the linear filter leaves. A product of two taps shows in no other way."""
    data = search.data
    chosen = data.roles == TRAINING
    left, sizes = np.abs(search.residual), np.abs(data.sources[search.sources])
    left = (left - left[chosen].mean()) * chosen
    dependence = correlations(left[None], sizes - sizes.mean(axis=1, keepdims=True), data.reach)[0]
    floor = max(CLEAR_DEPENDENCE * np.median(np.abs(dependence)), STRONG_SHARE * dependence.max())
    rows, lags = np.unravel_index(np.argsort(-dependence, axis=None)[:DISTORTING_TAPS], dependence.shape)
    return [(search.sources[row], lag) for row, lag in zip(rows, lags, strict=True) if dependence[row, lag] > floor]


def nonlinear_inputs(search: LinearSearch, most: int) -> Taps:
    """The newest samples, those that show signs of distortion, and up to `most` that a linear filter needs most."""
    nearest = every_pairing(search.sources, np.arange(NEAREST_LAGS))
    useful = list(zip(*search.sparse, strict=True))[:most]
    return Taps(*np.array(sorted({*zip(*nearest, strict=True), *_distorting(search), *useful})).T)
