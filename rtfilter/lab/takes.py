"""Generated takes: a demo trains on one, and is judged on another."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rtfilter import training
from rtfilter.cleaning import clean
from rtfilter.lab.demo import Figure, Progress
from rtfilter.lab.metrics import snr_db
from rtfilter.lab.plot_data import Panel, Series
from rtfilter.lab.signals import times
from rtfilter.preset_files import PresetLike


def by_steps(progress: Progress) -> Callable[[training.Progress], None]:
    """What a trainer reports to."""
    return lambda now: progress(now.step / now.steps)


def share_of(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda share: progress((index + share) / count)


class Take(NamedTuple):
    noisy: np.ndarray
    clean: np.ndarray
    rate: float
    reference: np.ndarray | None = None

    def train(self, kind: str, progress: Progress, **options: Any) -> "training.Training":
        """Any delay between the noisy and the clean signal is meant."""
        return training.train(kind, *self, align=False, progress=by_steps(progress), **options)

    def cleaned_by(self, preset: PresetLike) -> np.ndarray:
        return clean(self.noisy, self.rate, preset, self.reference)

    def snr(self, output: np.ndarray) -> Figure:
        return Figure(snr_db(self.clean, output), "dB")

    def before_and_after(self, output: np.ndarray) -> dict[str, Figure]:
        return {"Held-out SNR before": self.snr(self.noisy), "Held-out SNR after": self.snr(output)}

    def waveforms(self, title: str, output: np.ndarray, seconds: float) -> Panel:
        """The take's ending, where no filter is still starting up."""
        t = times(seconds, self.rate)
        waves = [
            Series("noisy", t, self.noisy[-len(t) :], "orange"),
            Series("clean", t, self.clean[-len(t) :], "ink"),
            Series("output", t, output[-len(t) :]),
        ]
        return Panel(title, "Time (s)", "Value", waves, wide=True)
