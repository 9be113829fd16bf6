"""rtfilter clean"""

import contextlib
import json
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rtfilter.cli.options import overwrite_option, preset_option, set_option, strength_option
from rtfilter.cli.output import say

if TYPE_CHECKING:
    from rtfilter.io.batch import Job, Outcome
    from rtfilter.io.file_summary import Summary

BAR_STEPS = 1000
BESIDE = "beside the output"  # the value of a bare --report
INTERRUPTED = 130  # the shell's status for Ctrl-C


class _Time(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with contextlib.suppress(ValueError):
            parts = [float(part) for part in str(value).removesuffix("s").split(":")]
            if len(parts) <= 3 and all(0 <= part < math.inf for part in parts):
                return sum(part * 60**place for place, part in enumerate(reversed(parts)))
        self.fail(f"{value!r} is not a time; write seconds (75.5) or minutes and seconds (1:15.5)", param, ctx)


@click.command()
@click.argument("inputs", nargs=-1, required=True, metavar="IN...")
@click.option("--output", "-o", required=True, metavar="OUT", help="A file, a folder, or - for a WAV stream.")
@preset_option
@set_option
@strength_option
@click.option("--reference", metavar="FILE", help="A recording of the noise alone, started at the same moment.")
@click.option(
    "--reference-channel", type=click.IntRange(1), metavar="N", help="The channel that hears the noise; it is left out."
)
@click.option("--from", "start", type=_Time(), help="Clean only from here on: seconds, or minutes:seconds.")
@click.option("--to", "end", type=_Time(), help="Clean only up to here.")
@click.option("--noise-profile", metavar="FILE", help="A sample of the noise, for the spectral preset.")
@click.option("--noise-from", type=_Time(), help="The start of a stretch of noise alone, in that sample or the input.")
@click.option("--noise-to", type=_Time(), help="The end of that stretch.")
@click.option("--rate", type=float, metavar="HZ", help="The sampling rate of a table with no time column.")
@click.option(
    "--column", "columns", multiple=True, metavar="NAME|N", help="A table's column to clean. May be repeated."
)
@click.option("--decimal", type=click.Choice([".", ","]), help="A table's decimal mark, if it could be either.")
@click.option("--format", "suffix", metavar="SUFFIX", help="The format of audio written to a folder, such as flac.")
@click.option("--jobs", "-j", type=click.IntRange(-1), default=1, metavar="N", help="Files at once; 0 for every core.")
@click.option("--resume", is_flag=True, help="Skip files whose output exists.")
@overwrite_option
@click.option(
    "--report",
    is_flag=False,
    flag_value=BESIDE,
    metavar="[PICTURE]",
    help="Draw before and after, by default to OUT.png.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the hum found and the levels as JSON.")
@click.option("--quiet", "-q", is_flag=True, help="Print only notices and errors.")
def clean(
    inputs: tuple[str, ...],
    output: str,
    suffix: str | None,
    jobs: int,
    resume: bool,
    report: str | None,
    as_json: bool,
    quiet: bool,
    **given: Any,
) -> None:
    """Cleans audio files, videos, tables or whole folders. IN may be - for a WAV stream."""
    from rtfilter.io.batch import Job, plan, report_beside

    options = _as_options(**given)
    many = len(inputs) > 1 or Path(inputs[0]).is_dir()
    to_folder = output != "-" and (Path(output).is_dir() or output.endswith(("/", os.sep)) or not Path(output).suffix)
    _check_usage(inputs, output, many, to_folder, suffix, report)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    suffix = suffix and "." + suffix.lstrip(".").lower()
    work = plan(inputs, output, suffix) if many or to_folder else [Job(Path(inputs[0]), Path(output))]
    if many:
        options["default_rate"] = options.pop("rate")  # one rate must not override what several files say
        outcomes = _clean_many(work, quiet, jobs=jobs or -1, resume=resume, reports=bool(report), **options)
        if as_json:
            click.echo(json.dumps([outcome.as_json() for outcome in outcomes], indent=2))
        sys.exit(_sum_up(outcomes, quiet))
    picture = report_beside(work[0].target) if report == BESIDE else report
    outcome = _clean_one(work[0], quiet, resume, report=picture, **options)
    if as_json:
        click.echo(json.dumps(outcome.as_json(), indent=2), err=output == "-")


def _as_options(
    start: float | None,
    end: float | None,
    noise_from: float | None,
    noise_to: float | None,
    reference_channel: int | None,
    **same: Any,
) -> dict[str, Any]:
    channel = None if reference_channel is None else reference_channel - 1
    return {"selection": (start, end), "noise_stretch": (noise_from, noise_to), "reference_channel": channel, **same}


def _check_usage(
    inputs: tuple[str, ...], output: str, many: bool, to_folder: bool, suffix: str | None, report: str | None
) -> None:
    from rtfilter.io.audio_files import AUDIO_SUFFIXES
    from rtfilter.io.signal_files import SIGNAL_SUFFIXES

    names_a_file = output == "-" or (not to_folder and Path(output).suffix.lower() in SIGNAL_SUFFIXES)
    writable = not suffix or "." + suffix.lstrip(".").lower() in AUDIO_SUFFIXES
    for wrong, message in (
        ("-" in inputs and (many or to_folder), "a stream (-) must be the only input, and needs a file or - as output"),
        (inputs == ("-",) and sys.stdin.isatty(), "- reads a WAV stream; pipe one in"),
        (output == "-" and sys.stdout.isatty(), "-o - writes a WAV stream; pipe it to another program"),
        (many and names_a_file, f"several recordings cannot be written to {output}; name a folder"),
        (suffix and not (many or to_folder), "--format is for folders; a file's format follows from its name"),
        (not writable, f"cannot write the format {suffix}; choose from {', '.join(AUDIO_SUFFIXES)}"),
        (many and report not in (None, BESIDE), "each recording gets its own picture; give --report no name"),
        (output == "-" and report == BESIDE, "name the picture of a stream: --report PICTURE.png"),
    ):
        if wrong:
            raise click.UsageError(message)


@contextlib.contextmanager
def _progress_bar(label: str, quiet: bool) -> Iterator[Callable[[float], None]]:
    hidden = quiet or not sys.stderr.isatty()
    with click.progressbar(length=BAR_STEPS, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield lambda share: bar.update(round(share * BAR_STEPS) - bar.pos)


def _tell(target: Path, summary: "Summary", quiet: bool) -> None:
    if not quiet:
        say(f"{target}: {summary}")
    for notice in summary.notices:
        say(f"{target}: note: {notice}")


def _clean_one(job: "Job", quiet: bool, resume: bool, **options: Any) -> "Outcome":
    from rtfilter.io.batch import Outcome
    from rtfilter.io.file_cleaning import clean_file

    if resume and job.target.is_file():
        if not quiet:
            say(f"{job.target}: done before")
        return Outcome(*job, "skipped")
    with _progress_bar(job.source.name, quiet) as show:
        summary = clean_file(*job, progress=lambda done, length: show(done / length if length else 0), **options)
    _tell(job.target, summary, quiet)
    return Outcome(*job, "cleaned", summary)


def _clean_many(work: list["Job"], quiet: bool, **options: Any) -> list["Outcome"]:
    from rtfilter.io.batch import clean_files

    cancel = threading.Event()

    def stop(number: int, frame: object) -> None:
        """The workers get to remove their partial files, unless the user insists."""
        cancel.set()
        signal.signal(number, signal.default_int_handler)

    def tell(outcome: "Outcome") -> None:
        if outcome.summary:
            _tell(outcome.target, outcome.summary, quiet)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with _progress_bar(f"{len(work)} files", quiet) as show:
            return clean_files(work, progress=show, finished=tell, cancel=cancel, **options)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _sum_up(outcomes: list["Outcome"], quiet: bool) -> int:
    """Returns the exit status."""
    statuses = [outcome.status for outcome in outcomes]
    for outcome in outcomes:
        if outcome.error:
            named = str(outcome.source) in outcome.error
            say(f"Error: {outcome.error}" if named else f"Error: {outcome.source}: {outcome.error}")
    status = INTERRUPTED if "cancelled" in statuses else int("failed" in statuses)
    if status or not quiet:
        counts = ", ".join(f"{statuses.count(name)} {name}" for name in dict.fromkeys(sorted(statuses)))
        say(counts + ("; --resume goes on from here" if status else ""))
    return status
