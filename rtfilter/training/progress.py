"""Reporting how training goes, and stopping it."""

import functools
from collections.abc import Callable
from typing import NamedTuple


class Cancelled(Exception):
    """Training was stopped at the caller's request."""


class Progress(NamedTuple):
    """The mean square errors, in the signal's units, after an epoch, a layer or another step of at most `steps`."""

    step: int
    steps: int
    training: float
    validation: float


class Monitor:
    """Trainers report in the units of the scaled data; `unit` is the power that 1 stands for."""

    def __init__(
        self, progress: Callable[[Progress], object] | None = None, cancelled: Callable[[], bool] | None = None
    ) -> None:
        self.unit, self._progress, self._cancelled = 1.0, progress, cancelled
        self.history: list[Progress] = []

    def check(self) -> None:
        if self._cancelled and self._cancelled():
            raise Cancelled("training was cancelled")

    def reporter(self, steps: int) -> Callable[[float, float], None]:
        return functools.partial(self.report, steps)

    def report(self, steps: int, training: float, validation: float) -> None:
        step = len(self.history) + 1
        self.history.append(
            Progress(step, max(step, steps), self.unit * float(training), self.unit * float(validation))
        )
        if self._progress:
            self._progress(self.history[-1])
        self.check()
