"""Trains any kind of model, and scores it on frames that had no part in its training."""

import dataclasses
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.cleaning import clean as run_stages
from rtfilter.errors import RtfilterError
from rtfilter.lab.metrics import correlation, mse, snr_db
from rtfilter.preset_files import Preset, save_preset
from rtfilter.stages.fitted import FittedStage
from rtfilter.training.dataset import TEST, Dataset
from rtfilter.training.job import Fit, Job
from rtfilter.training.options import KINDS, Options
from rtfilter.training.pairs import Pair, put_right
from rtfilter.training.progress import Monitor, Progress
from rtfilter.training.wiener import baseline

if TYPE_CHECKING:
    from rtfilter.training.clustering import SelfOrganisingMap
    from rtfilter.training.gmdh import Layer

MIN_GAIN_DB = 1.0  # less than this is hardly heard


class Scores(NamedTuple):
    """On held-out frames. The SNR leaves out the clean signal's offset."""

    snr_db: float
    mse: float
    correlation: float


@dataclasses.dataclass(frozen=True, eq=False)
class Training:
    """A trained stage, and how it does. `baseline` is for the `wiener` filter with the same input options."""

    stage: FittedStage
    options: Options
    history: tuple[Progress, ...]
    before: Scores
    after: Scores
    baseline: Scores
    baseline_stage: FittedStage
    notes: tuple[str, ...]
    layers: "tuple[Layer, ...]" = ()  # of a GMDH network; its output is the last layer's first neuron
    map: "SelfOrganisingMap | None" = None  # behind an RBF network's centres

    @property
    def inputs(self) -> tuple[str, ...]:
        """The network's inputs, such as "x[n-3]" for the signal and "r[n]" for the reference."""
        return self.stage.taps("input", self.stage.training_rate).labels()

    @property
    def description(self) -> str:
        return (
            f"{self.stage.name} trained at {self.stage.training_rate:g} Hz: "
            f"held-out SNR from {self.before.snr_db:.1f} to {self.after.snr_db:.1f} dB"
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Writes a preset, with its weights beside it."""
        return save_preset(Preset((self.stage,), self.description), path, overwrite=overwrite)


def _scores(data: Dataset, output: np.ndarray) -> Scores:
    held_out, offset = data.roles == TEST, data.clean.mean()
    wanted, output = data.clean[held_out] - offset, output[held_out] - offset
    return Scores(snr_db(wanted, output), mse(wanted, output), correlation(wanted, output))


def _options(kind: str | Options, values: dict[str, Any]) -> Options:
    if isinstance(kind, Options):
        return kind.replace(**values)
    if kind not in KINDS:
        raise RtfilterError(f"there is no kind {kind!r:.60}; the kinds are {', '.join(KINDS)}")
    return KINDS[kind]().replace(**values)


def train_pair(
    kind: str | Options,
    pair: Pair,
    *,
    progress: Callable[[Progress], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
    **options: Any,
) -> Training:
    """Like `train`, for a pair from `put_right` or `mix_pair`."""
    chosen, monitor = _options(kind, options), Monitor(progress, cancelled)
    monitor.check()
    job = Job(chosen, pair, monitor)
    fit: Fit = importlib.import_module(f"rtfilter.training.{chosen.name}").fit(chosen, job)
    data, notes = job.data, list(pair.notes)
    # The real stage, so that the figures are those that a user gets.
    before, after = (
        _scores(data, data.noisy),
        _scores(data, run_stages(data.noisy, data.rate, fit.stage, data.reference)),
    )
    monitor.check()
    if len(data.noisy) < pair.noisy.size:
        notes.append(
            f"The pair is long, so {len(data.noisy) / pair.rate:.3g} s of excerpts from all over it were used."
        )
    if after.snr_db < before.snr_db + MIN_GAIN_DB:
        notes.append("The model hardly helps: its inputs say little about the noise, or noisy and clean are swapped.")
    return Training(
        fit.stage,
        chosen,
        tuple(monitor.history),
        before,
        after,
        _scores(data, data.clean + data.scales[0] * job.search.residual),
        baseline(job),
        tuple(notes),
        fit.layers,
        fit.map,
    )


def train(
    kind: str | Options,
    noisy: ArrayLike,
    clean: ArrayLike,
    rate: float,
    reference: ArrayLike | None = None,
    *,
    progress: Callable[[Progress], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
    align: bool = True,
    **options: Any,
) -> Training:
    """Fits a model that turns `noisy` into `clean`. `kind` is a name in `KINDS`, whose class declares the `options`.

    `progress` is called after each layer or epoch. Once `cancelled()` is true, training ends with `Cancelled`.
    `align=False` keeps a delay between the two signals that the model is meant to learn.

    >>> training = train("gmdh", noisy, clean, 2000, layers=10)
    >>> cleaned = rtfilter.clean(another_take, 2000, [training.stage])
    """
    chosen = _options(kind, options)
    return train_pair(
        chosen, put_right(noisy, clean, rate, reference, align=align), progress=progress, cancelled=cancelled
    )
