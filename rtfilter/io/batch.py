"""Cleaning many files, on threads, processes or whatever joblib is set to use, such as a Dask cluster."""

import contextlib
import dataclasses
import functools
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, NamedTuple

from rtfilter.errors import RtfilterError
from rtfilter.io.audio_files import READ_ONLY_SUFFIXES
from rtfilter.io.file_cleaning import Cancelled, Summary, clean_file
from rtfilter.io.file_options import Options
from rtfilter.io.signal_files import SIGNAL_SUFFIXES, is_table
from rtfilter.io.source import PathLike, require_content
from rtfilter.preset_files import load_preset

TEXT_OPENING_BYTES, PROSE_LETTERS = 1 << 16, 4  # text with more letters for each digit is not a table


class Job(NamedTuple):
    source: Path
    target: Path


@dataclasses.dataclass(frozen=True)
class Outcome:
    source: Path
    target: Path
    status: str  # "cleaned", "skipped" (done before), "failed" or "cancelled"
    summary: Summary | None = None
    error: str = ""

    def as_json(self) -> dict[str, Any]:
        names = {"source": str(self.source), "target": str(self.target), "status": self.status}
        return names | (self.summary.as_json() if self.summary else {}) | ({"error": self.error} if self.error else {})


def report_beside(target: Path) -> Path:
    return target.with_name(target.name + ".png")


def _is_recording(path: Path) -> bool:
    """Not the data file of a WFDB record, nor a transcript or a README."""
    suffix = path.suffix.lower()
    if suffix == ".txt" and path.is_file():
        with contextlib.suppress(OSError), path.open("rb") as file:  # cleaning it will report the error
            opening = file.read(TEXT_OPENING_BYTES)
            return len(re.findall(rb"[A-Za-z]", opening)) <= PROSE_LETTERS * len(re.findall(rb"\d", opening))
    return suffix in SIGNAL_SUFFIXES and not (suffix == ".dat" and path.with_suffix(".hea").exists())


def _recordings_in(folder: Path, output: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Leaves out hidden files, the output folder, and links that lead in a circle."""
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if path.resolve() not in above | {output}:
                yield from _recordings_in(path, output, above)
        elif _is_recording(path):
            yield path


def plan(sources: Iterable[PathLike], folder: PathLike, suffix: str | None = None) -> list[Job]:
    """Mirrors files and folders into `folder`. `suffix`, such as ".flac", changes the format of audio."""
    sources, folder = [Path(source) for source in sources], Path(folder)
    if folder.exists() and not folder.is_dir():
        raise RtfilterError(f"{folder} is a file; several recordings need a folder")
    jobs = []
    for source in sources:
        if source.is_dir():
            mirror = folder / source.resolve().name if len(sources) > 1 else folder
            jobs += [Job(path, mirror / path.relative_to(source)) for path in _recordings_in(source, folder.resolve())]
        else:
            jobs.append(Job(source, folder / source.name))
    if not jobs:
        raise RtfilterError(f"there is no audio, video or table in {', '.join(map(str, sources))}")
    return [Job(source, _in_format(target, suffix)) for source, target in dict.fromkeys(jobs)]


def _in_format(target: Path, suffix: str | None) -> Path:
    if suffix and not is_table(target):
        return target.with_suffix(suffix)
    return target.with_name(target.name + READ_ONLY_SUFFIXES.get(target.suffix.lower(), ""))


def _ignores_case(path: Path) -> bool:
    folder = next(parent for parent in path.parents if parent.is_dir())
    with tempfile.NamedTemporaryFile(prefix=".rtfilter-", dir=folder) as probe:
        return (folder / Path(probe.name).name.upper()).exists()


def _identity(path: Path) -> tuple[int, int] | None:
    return ((status := path.stat()).st_dev, status.st_ino) if path.exists() else None


def _require_distinct(jobs: Sequence[Job], other_inputs: Sequence[Path]) -> None:
    inputs = {_identity(path): path for path in [*other_inputs, *(job.source for job in jobs)]}
    taken: dict[str, list[tuple[Path, Path]]] = {}
    for source, target in jobs:
        if (identity := _identity(target)) and identity in inputs:
            raise RtfilterError(
                f"the output {target} is the input {inputs[identity]}, which is never overwritten; name another folder"
            )
        place = target.resolve()
        alike = taken.setdefault(str(place).casefold(), [])
        for other, other_place in alike:
            if other_place == place or _ignores_case(place):
                raise RtfilterError(f"{other} and {source} would both be written to {target}; clean them separately")
        alike.append((source, place))


def _clean(index: int, job: Job, reports: bool, keywords: dict[str, Any]) -> tuple[int, Outcome]:
    try:
        if keywords.get("cancel") and keywords["cancel"].is_set():
            raise Cancelled
        summary = clean_file(*job, report=report_beside(job.target) if reports else None, **keywords)
    except (Cancelled, KeyboardInterrupt):  # Ctrl-C reaches worker processes too
        if keywords.get("cancel"):
            keywords["cancel"].set()
        return index, Outcome(*job, "cancelled")
    except Exception as error:  # whatever is wrong with one file, the others are still wanted
        cause = str(error) if isinstance(error, RtfilterError | OSError) else f"{type(error).__name__}: {error}"
        return index, Outcome(*job, "failed", error=" ".join(cause.splitlines()))
    return index, Outcome(*job, "cleaned", summary)


class _Progress:
    """Adds up the shares done of all files, from any thread."""

    def __init__(self, files: int, tell: Callable[[float], object] | None) -> None:
        self._shares, self._done, self._tell, self._lock = [0.0] * files, 0.0, tell, threading.Lock()

    def __call__(self, index: int, seconds: float = 1.0, length: float | None = 1.0) -> None:
        if self._tell and length:
            with self._lock:
                self._done += seconds / length - self._shares[index]
                self._shares[index] = seconds / length
                self._tell(min(self._done / len(self._shares), 1.0))


def clean_files(
    files: Iterable[tuple[PathLike, PathLike]],
    *,
    jobs: int = 1,
    resume: bool = False,
    reports: bool = False,
    progress: Callable[[float], object] | None = None,
    finished: Callable[[Outcome], object] | None = None,
    cancel: threading.Event | None = None,
    **keywords: Any,
) -> list[Outcome]:
    """Cleans (source, target) pairs, `jobs` at a time (-1: on every core), and returns their outcomes in order.

    The keywords are those of `clean_file`. `resume` skips targets that exist, and `reports` puts a picture beside
    each. `progress` gets the share done, from any thread; `finished` gets each outcome in the caller's thread.
    After `cancel` is set no file is begun, and those under way in this process are dropped.

    >>> outcomes = clean_files(plan(["takes"], "cleaned"), jobs=4, preset="voice")
    """
    import joblib

    work, options = [Job(Path(source), Path(target)) for source, target in files], Options(**keywords)
    _require_distinct(work, options.other_inputs())
    if options.preset is not None:  # a bad one fails once, and a cluster needs no copy of its file
        keywords |= {"preset": load_preset(options.preset).with_settings(options.settings), "settings": ()}
    for name in "reference", "noise_profile":
        if keywords.get(name) is not None:
            require_content(path := Path(keywords[name]))
            keywords[name] = path.absolute()  # workers may run in another folder
    cancel, advance = cancel or threading.Event(), _Progress(len(work), progress)
    outcomes = [Outcome(*job, "skipped" if resume and job.target.is_file() else "cancelled") for job in work]
    waiting = [index for index, outcome in enumerate(outcomes) if outcome.status != "skipped"]
    for index in set(range(len(work))).difference(waiting):
        advance(index)
    # Kernels and codecs let go of the GIL, so threads spare audio a start-up per worker. Parsing text does not.
    prefer = "processes" if any(is_table(work[index].source) for index in waiting) else "threads"
    backend = joblib.parallel.get_active_backend(prefer=prefer)[0]
    local = jobs == 1 or getattr(backend, "supports_sharedmem", False)

    def tasks() -> Iterator[Any]:
        for index in waiting:
            if cancel.is_set():
                return
            shared = {"cancel": cancel, "progress": functools.partial(advance, index)} if local else {}
            job = work[index] if local else Job(*(path.absolute() for path in work[index]))
            yield joblib.delayed(_clean)(index, job, reports, keywords | shared)

    parallel = joblib.Parallel(jobs, prefer=prefer, return_as="generator_unordered", batch_size=1)
    try:
        for index, outcome in parallel(tasks()):
            outcomes[index] = outcome = dataclasses.replace(outcome, **work[index]._asdict())
            if outcome.status != "cancelled":
                advance(index)
                if finished:
                    finished(outcome)
    except BrokenExecutor as error:
        if not cancel.is_set():  # or else Ctrl-C caught a worker while it was starting
            raise RtfilterError("a worker was killed, perhaps for lack of memory; resume with fewer jobs") from error
    except BaseException:
        cancel.set()
        raise
    return outcomes
