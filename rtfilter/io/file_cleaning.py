"""Cleaning one file into another, in flat memory."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rtfilter.atomic import require_writable
from rtfilter.errors import RtfilterError
from rtfilter.io.file_options import Options
from rtfilter.io.file_pass import Pass, open_pass
from rtfilter.io.file_summary import LevelMeter
from rtfilter.io.file_summary import Summary as Summary
from rtfilter.io.signal_files import write_signal
from rtfilter.io.source import PIPE, Output, PathLike, Write


class Cancelled(Exception):
    """The caller asked to stop. No output is left behind."""


def _require_separate(target: Path, inputs: Sequence[Path]) -> None:
    """Compares the files themselves, so links and other spellings of a name count too."""
    for path in inputs:
        if PIPE not in (path, target) and target.exists() and path.exists() and target.samefile(path):
            raise RtfilterError(f"the output {target} is the input {path}, which is never overwritten; name another")


def clean_file(
    source: PathLike,
    target: PathLike,
    *,
    report: PathLike | None = None,
    progress: Callable[[float, float | None], object] | None = None,
    cancel: threading.Event | None = None,
    **keywords: Any,
) -> Summary:
    """Cleans audio, a video's sound or a table. The keywords are the fields of `Options`; "-" is a WAV stream.

    `report` names a before/after picture. `progress` gets the seconds done, and the length if that is known.
    Setting `cancel` raises `Cancelled`. The target appears only once it is whole.

    >>> summary = clean_file("talk.wav", "clean.wav", preset="hum", selection=(12.5, None))
    """
    options, source, target = Options(**keywords), Path(source), Path(target)
    for path in [target, *([Path(report)] if report else [])]:
        _require_separate(path, [source, *options.other_inputs()])
        if path != PIPE:
            require_writable(path, options.overwrite)
    with open_pass(source, options) as run:
        recording = run.source
        output = Output(recording, target, run.channels, options.overwrite)
        meter, picture = LevelMeter(centred=recording.is_table), None
        if report:
            from rtfilter.io.file_report import Report

            picture = Report(Path(report), recording)
        with _writing(output) as write:
            for original, cleaned, selected in run.pieces():
                if cancel and cancel.is_set():
                    raise Cancelled
                write(cleaned)
                if selected:
                    meter.add(original, cleaned)
                if picture:
                    picture.add(original, cleaned)
                if progress:
                    length = recording.frames and max(recording.frames, run.frames) / recording.rate
                    progress(run.frames / recording.rate, length)
        summary = _summary(run, output, meter)
    if picture:
        picture.save(summary, options.overwrite)
    return summary


@contextlib.contextmanager
def _writing(output: Output) -> Iterator[Write]:
    try:
        with write_signal(output) as write:
            yield write
    except BrokenPipeError:
        raise
    except OSError as error:  # which names the hidden partial file, or none
        raise RtfilterError(f"cannot write {output.target}: {error.strerror or error}") from error


def _summary(run: Pass, output: Output, meter: LevelMeter) -> Summary:
    source, chain = output.source, run.cleaner.chain
    for index in range(len(chain.stages)):
        if notice := chain.readings(index).get("notice"):
            source.notice(notice)
    if not run.frames:
        source.notice(f"{source.path.name} holds no samples")
    if output.clipped:
        source.notice(f"{output.clipped} samples were clipped to the range that the output can hold")
    if chain.resets:
        source.notice(f"a stage ran away and was reset {chain.resets} times; the input passed unchanged meanwhile")
    return Summary(
        source.path,
        output.target,
        tuple(stage.name for stage in chain.stages),
        source.rate,
        len(output.channels),
        run.frames,
        *run.hum,
        meter.levels(),
        output.clipped,
        chain.resets,
        tuple(source.notices),
    )
