"""Timing and reporting that all benchmarks share."""

import dataclasses
import math
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import rtfilter


def cpu_time() -> float:
    """Of this process and its finished children, so that peers that are programs count too."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_seconds(work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = cpu_time) -> float:
    """The least of several runs, which leaves out compiling and other programs' interference."""
    best = math.inf
    for _ in range(repeats):
        start = clock()
        work()
        best = min(best, clock() - start)
    return best


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Seconds for the same work, ours and a peer's. `target` is the least ratio wanted, peer over ours."""

    what: str
    ours: float
    peer: str = ""
    theirs: float | None = None  # None where there is no peer, or it is not installed
    target: float | None = None

    def row(self) -> list[str]:
        ours, target = f"{self.ours * 1000:.4g}", f"{self.target:.3g}" if self.target else ""
        if self.theirs is None:
            return [self.what, ours, self.peer, "not installed" if self.peer else "", "", target]
        ratio = self.theirs / self.ours
        missed = " **missed**" if self.target and ratio < self.target else ""
        return [self.what, ours, self.peer, f"{self.theirs * 1000:.4g}", f"{ratio:.3g}", target + missed]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, row by row as the figures come."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def streaming_seconds(preset: Any, rate: int, signal: Any, reference: Any = None, block: int | None = None) -> float:
    """CPU time of `Chain.process` over a signal, whole or in blocks."""
    chain, size = rtfilter.Chain(preset, rate), block or len(signal)
    cuts = [slice(start, start + size) for start in range(0, len(signal), size)]
    pieces = [(signal[cut], None if reference is None else reference[cut]) for cut in cuts]

    def work() -> None:
        for piece in pieces:
            chain.process(*piece)

    return best_seconds(work)
