"""Tells a table's signals from its clocks, counters and labels, and finds its rate."""

import re
from collections.abc import Sequence

import numpy as np

STEADY_SHARE = 0.8  # of rows that repeat the step before: counters and labels do, anything with hum in it does not
RISING_SHARE = 0.98  # of steps that do not fall, in a clock that is now and then set back
ROWS_TO_JUDGE = 32  # fewer may rise or stand still by chance
GAP_STEPS, SHORT_STEPS = 1.5, 0.45  # of a usual step; rounding makes steps differ by up to a factor of two
JUMP_STEPS = 10  # of the opening's longest step: a pause, or a clock that was set
MAX_GAP_S = 10.0  # of a pause that is bridged; the hum's phase is lost by then anyway

_TIME = {
    "t",
    "ts",
    "time",
    "times",
    "timestamp",
    "timestamps",
    "datetime",
    "date",
    "elapsed",
    "zeit",
    "temps",
    "tiempo",
}
_COUNTERS = {"index", "idx", "counter", "row", "seq", "sequence", "packet", "id"}
_LABELS = {"label", "labels", "marker", "markers", "event", "events", "trigger", "annotation", "annotations"}
_LABELS |= {"class", "flag", "flags", "status", "subject", "trial", "epoch"}
_UNITS = {
    1e-9: {"ns", "nanos", "nanoseconds"},
    1e-6: {"us", "µs", "μs", "usec", "micros", "microseconds"},
    1e-3: {"ms", "msec", "millis", "millisecond", "milliseconds"},
    1.0: {"s", "sec", "secs", "second", "seconds"},
    60.0: {"min", "minutes"},
}


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()))


def time_unit(name: str) -> float | None:
    """In seconds."""
    return next((unit for unit, words in _UNITS.items() if words & _words(name)), None)


def names_no_signal(name: str) -> bool:
    return bool(_words(name) & (_COUNTERS | _LABELS))


def _steps(column: np.ndarray) -> np.ndarray:
    return np.diff(column[np.isfinite(column)])


def find_clock(opening: np.ndarray, names: Sequence[str], stamped: Sequence[int]) -> int | None:
    """The column that gives the time. `stamped` are those written as hours, minutes and seconds."""
    ranked = []
    for place, name in enumerate(names):
        steps = _steps(opening[:, place])
        if not len(steps) or np.mean(steps >= 0) < RISING_SHARE or not steps.max() > 0 or names_no_signal(name):
            continue
        coarse = np.mean(steps > 0) < 0.5
        if place in stamped or time_unit(name):
            ranked.append((coarse, 0, place))
        elif _words(name) & _TIME:
            ranked.append((coarse, 1, place))
        elif not coarse and np.median(steps) < 1 and len(steps) >= ROWS_TO_JUDGE:
            ranked.append((coarse, 2, place))
    return min(ranked)[-1] if ranked else None


class ColumnSurvey:
    """Sees every row, since a lead may be flat or unplugged for a long time before it carries a signal."""

    def __init__(self, width: int) -> None:
        self._steps, self._steady, self._falls = np.zeros((3, width))
        self.present = np.zeros(width)

    def add(self, values: np.ndarray) -> None:
        self.present += np.isfinite(values).sum(axis=0)
        for place, column in enumerate(values.T):
            steps = _steps(column)
            if len(steps) > 1:
                self._steps[place] += len(steps) - 1
                self._steady[place] += np.isclose(steps[1:], steps[:-1], rtol=1e-6, atol=0).sum()
                self._falls[place] += (steps[1:] < 0).sum()

    def looks_like_signal(self, place: int) -> bool:
        steps = self._steps[place]
        if steps < ROWS_TO_JUDGE:
            return bool(self.present[place])
        return self._steady[place] < STEADY_SHARE * steps and self._falls[place] > (1 - RISING_SHARE) * steps


class Clock:
    """Follows a time column, to find the usual step and the rows that were dropped."""

    def __init__(self, opening: np.ndarray) -> None:
        steps = _steps(opening)
        self._usual, self._longest = float(np.quantile(steps, 0.9)), float(steps.max())
        self._last, self._rows = np.nan, 0
        self._even, self._all = np.zeros(2), np.zeros(2)  # number and sum of steps: without gaps, and without jumps
        self._least, self._most = np.inf, -np.inf
        self._gaps: list[tuple[int, float]] = []
        self._breaks = 0
        self.uneven = self.set_back = False

    def add(self, times: np.ndarray) -> None:
        if not len(times):
            return
        with np.errstate(invalid="ignore"):
            steps = np.diff(times, prepend=self._last)
        jump = ~(np.abs(steps) <= JUMP_STEPS * self._longest)
        self.set_back |= bool((steps[jump] < 0).any())
        self.uneven |= not self._usual > 0 or bool((steps[~jump] < SHORT_STEPS * self._usual).any())
        gap = np.isfinite(steps) & (steps > GAP_STEPS * self._usual)
        even = steps[~jump & ~gap]
        self._even += len(even), even.sum()
        self._all += np.count_nonzero(~jump), steps[~jump].sum()
        self._least, self._most = even.min(initial=self._least), even.max(initial=self._most)
        self._breaks += int(np.count_nonzero(jump | gap))
        if not self.uneven:
            self._gaps += [(self._rows + row, steps[row]) for row in np.flatnonzero(gap).tolist()]
        self._last, self._rows = times[-1], self._rows + len(times)

    def rate(self, unit: float) -> float | None:
        """A whole number of Hz, if the rounding of the times allows that."""
        count, span = self._all if self.uneven else self._even
        if not span > 0:
            return None
        rate = float(count / span / unit)
        rounding = self._longest if self.uneven else (self._most - self._least) * self._breaks
        return float(round(rate)) if rate >= 1 and abs(rate - round(rate)) <= rate * (rounding / span + 1e-6) else rate

    def gaps(self, rate: float) -> np.ndarray:
        """For each gap, the row after it and the number of samples missing."""
        if self.uneven or not self._gaps:
            return np.zeros((0, 2), int)
        rows, lengths = np.array(self._gaps).T
        missing = np.minimum(np.rint(lengths * self._even[0] / self._even[1]) - 1, round(MAX_GAP_S * rate))
        return np.column_stack([rows, missing]).astype(int)
