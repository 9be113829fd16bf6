"""Peak memory and time of `rtfilter clean` on a long file, beside a one-minute file."""

import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.recordings import clean_command, write_recording
from benchmarks.timing import print_table

SHORT_S, TINY_S = 60, 1
ALLOWED_MB = 50
# A child's peak starts from its parent's size, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, used.ru_utime + used.ru_stime)
"""


def _measure(source: Path, preset: str) -> tuple[float, float]:
    """Peak resident memory in MB, and CPU seconds."""
    command = clean_command(source, source.with_stem("out"), preset)
    megabytes, seconds = map(float, subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split())
    return megabytes, seconds


@click.command("memory")
@click.option("--hours", type=click.FloatRange(0.1), default=3.0, show_default=True)
@click.option("--rate", type=int, default=48000, show_default=True)
@click.option("--channels", type=int, default=1, show_default=True)
@click.option("--preset", default="voice", show_default=True)
@click.option("--format", "suffix", type=click.Choice(["wav", "flac"]), default="wav", show_default=True)
def command(hours: float, rate: int, channels: int, preset: str, suffix: str) -> None:
    """Shows that memory is flat and time is proportional to length. Needs 0.7 GB of disk per hour and channel."""
    lengths = SHORT_S, hours * 360, hours * 3600
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"in.{suffix}")
        write_recording(path, TINY_S, rate, channels)
        start_up = min(_measure(path, preset)[1] for _ in range(3))  # the first run may compile
        results = [_measure(write_recording(path, seconds, rate, channels), preset) for seconds in lengths]
    rows = (
        [f"{length / 60:g}", f"{peak:.1f}", f"{cpu:.2f}", f"{(cpu - start_up) / (length - TINY_S) * 3600:.1f}"]
        for length, (peak, cpu) in zip(lengths, results, strict=True)
    )
    print_table(["Minutes", "Peak memory, MB", "CPU, s", "CPU s per hour, after start-up"], rows)
    if (growth := results[-1][0] - results[0][0]) > ALLOWED_MB:
        raise click.ClickException(
            f"the long file took {growth:.0f} MB more than the short one; {ALLOWED_MB} are allowed"
        )
