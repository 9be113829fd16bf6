"""What a trainer is given, and what it hands back."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.stages.fitted import MAX_FIR_TAPS, MAX_INPUTS, FittedStage, Taps
from rtfilter.training.dataset import TRAINING, VALIDATION, Dataset
from rtfilter.training.lags import NO_FILTER, NO_TAPS, Filter, LinearSearch, nonlinear_inputs
from rtfilter.training.options import NetworkOptions, Options
from rtfilter.training.pairs import Pair
from rtfilter.training.progress import Monitor

if TYPE_CHECKING:
    from rtfilter.training.clustering import SelfOrganisingMap
    from rtfilter.training.gmdh import Layer

PEAK_MARGIN = 1.5  # other takes have somewhat higher peaks


@dataclasses.dataclass(frozen=True)
class Fit:
    stage: FittedStage
    layers: "tuple[Layer, ...]" = ()
    map: "SelfOrganisingMap | None" = None


class Rows(NamedTuple):
    """Examples for a network: float32 inputs, (rows, inputs), and what it should answer."""

    inputs: np.ndarray
    target: np.ndarray


def _sources(options: Options, pair: Pair) -> list[int]:
    references = [] if pair.reference is None else list(range(1, pair.reference.shape[1] + 1))
    if options.inputs in ("reference", "both") and not references:
        raise RtfilterError(f"inputs is {options.inputs}, but there is no reference; give one, or use inputs=signal")
    return {"auto": references or [0], "signal": [0], "reference": references, "both": [0, *references]}[options.inputs]


class Job:
    def __init__(self, options: Options, pair: Pair, monitor: Monitor) -> None:
        self.options, self.monitor, self.random = options, monitor, np.random.default_rng(options.seed)
        sources = _sources(options, pair)
        lags = np.unique(options.lags) if options.lags else np.arange(options.taps) * (options.spacing or 1)
        most = MAX_FIR_TAPS if options.name in ("wiener", "autoencoder") else MAX_INPUTS
        if len(lags) * len(sources) > most:
            raise RtfilterError(
                f"{options.name} would have {len(lags) * len(sources)} inputs; it may have up to {most}"
            )
        self.data = Dataset(pair, int(lags[-1]) if len(lags) else None)
        monitor.unit = float(self.data.scales[0]) ** 2
        self.search = LinearSearch(self.data, sources, lags, options.spacing, monitor)
        shortcut = isinstance(options, NetworkOptions) and options.shortcut
        self.filter = self.search.best if shortcut else NO_FILTER
        self.target = self.search.residual if shortcut else self.data.target  # what the network is to estimate

    def inputs(self, most: int) -> Taps:
        """The lags that the options give, or else up to about `most` that serve best."""
        return self.search.given or nonlinear_inputs(self.search, most)

    def frames(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `most` training frames, and a third as many validation frames."""
        return self.data.frames(TRAINING, most, self.random), self.data.frames(VALIDATION, most // 3, self.random)

    def rows(self, taps: Taps, most: int) -> tuple[Rows, Rows]:
        training, validation = self.frames(most)
        return self.rows_at(taps, training), self.rows_at(taps, validation)

    def rows_at(self, taps: Taps, frames: np.ndarray) -> Rows:
        return Rows(self.data.delayed(taps, frames).astype(np.float32), self.target[frames].astype(np.float32))

    def weights(self, inputs: Taps = NO_TAPS, filter: Filter | None = None, /, **network: np.ndarray) -> dict[str, Any]:
        """All that a `FittedStage` holds."""
        data, filter = self.data, filter or self.filter
        return {
            "rate": data.rate,
            "offsets": data.offsets,
            "scales": data.scales,
            "bias": data.bias,
            "peak": PEAK_MARGIN * np.abs(self.target[data.roles == TRAINING]).max(),
            "fir_sources": filter.taps.sources,
            "fir_lags_s": filter.taps.lags / data.rate,
            "fir_weights": filter.weights.astype(np.float32),
            "input_sources": inputs.sources,
            "input_lags_s": inputs.lags / data.rate,
            **network,
        }
