"""What every demo is: declared controls, a paragraph for the class, and a run that gives plots, figures and sounds."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from rtfilter.engine.parameters import Declared, parameter
from rtfilter.lab.plot_data import Panel

Progress = Callable[[float], None]  # takes the share done; raising in it cancels the run
PLAYBACK_PEAK = 0.5


class Figure(NamedTuple):
    """A measured number."""

    value: float
    unit: str = ""

    def __str__(self) -> str:
        number = f"{self.value:z.1f}" if self.unit in ("dB", "%", "a minute", "degrees") else f"{self.value:.4g}"
        return f"{number} {self.unit}".rstrip()


class Sounds(NamedTuple):
    signals: Mapping[str, np.ndarray]
    rate: float

    def playable(self, name: str) -> np.ndarray:
        """A sound at a safe level. All get the same gain, so that they can be compared."""
        centred = {name: sound - sound.mean() for name, sound in self.signals.items()}
        loudest = max(float(np.abs(sound).max()) for sound in centred.values())
        return (centred[name] * (PLAYBACK_PEAK / (loudest or 1))).astype(np.float32)


class Result(NamedTuple):
    panels: Sequence[Panel]
    figures: Mapping[str, Figure]
    sounds: Sounds | None = None


class Demo(Declared):
    """The fields are the controls. A subclass's docstring is shown to the class: it says what to look for.

    A `live` control gets a slider in the window, which suits a demo that runs in a moment.
    """

    title: ClassVar[str]

    seed: int = parameter(0, "Picks the random signals", low=0, high=1_000_000)

    @classmethod
    def what_to_look_for(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    def run(self, progress: Progress | None = None) -> Result:
        return self.experiment(progress or (lambda share: None))

    def experiment(self, progress: Progress) -> Result:
        raise NotImplementedError

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def take_seed(self, take: int) -> int:
        """A seed for each signal of a run, shared with no other run: take 0 is learned from, and take 1 is held out."""
        return 100 * self.seed + take
