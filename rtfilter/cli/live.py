"""rtfilter live"""

import math
import signal
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

import click

from rtfilter.cli.options import overwrite_option, preset_option, set_option, strength_option
from rtfilter.cli.output import say
from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    from rtfilter.io.live import LiveSession

REFRESH_S = 0.2
METER_FLOOR_DB = -120
MAX_SECONDS = 1e9
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@click.command()
@click.option("--input", "-i", metavar="DEVICE", help="A name from `rtfilter devices`, or a part of one, or demo.")
@click.option("--output", "-o", metavar="DEVICE", help="Play there, or on `default`. Use headphones: speakers howl.")
@preset_option
@set_option
@strength_option
@click.option(
    "--channel", "channels", type=click.IntRange(1), multiple=True, metavar="N", help="Clean this one. May be repeated."
)
@click.option("--reference", metavar="DEVICE", help="An input that hears the noise alone, or `speakers`.")
@click.option("--reference-channel", type=click.IntRange(1), metavar="N", help="The channel that hears the noise.")
@click.option("--record", metavar="FILE", help="Write the cleaned take to FILE.wav, and the raw one to FILE.raw.wav.")
@overwrite_option
@click.option("--seconds", type=click.FloatRange(0, MAX_SECONDS, min_open=True), metavar="S", help="Stop after this.")
@click.option("--virtual-mic", is_flag=True, help='Offer a "Clean microphone" to other programs.')
@click.option("--listen", type=click.Choice(["output", "input", "removed"]), default="output", help="What to play.")
@click.option("--rate", type=click.IntRange(1), metavar="HZ", help="The sampling rate, if not the input's own.")
@click.option("--block", type=click.IntRange(16, 8192), metavar="FRAMES", help="Larger is safer, smaller is sooner.")
@click.option("--quiet", "-q", is_flag=True, help="Print only notices and errors.")
def live(
    output: str | None,
    strength: float,
    reference: str | None,
    reference_channel: int | None,
    record: str | None,
    overwrite: bool,
    seconds: float | None,
    virtual_mic: bool,
    listen: Any,
    quiet: bool,
    **setup: Any,
) -> None:
    """Cleans a microphone as you speak, until Ctrl-C. Nothing plays unless an output is named."""
    if reference and reference_channel:
        raise click.UsageError("give --reference or --reference-channel, not both")
    if seconds is not None and math.isnan(seconds):
        raise click.UsageError("--seconds must be a number above 0")
    from rtfilter.io.live import LiveSession
    from rtfilter.io.recorder import take_paths

    if record is not None:
        take_paths(record, overwrite)
    _show("Getting ready; the first start compiles, and takes longer", quiet)
    session = LiveSession(reference=reference_channel or reference, **setup)
    session.chain.strength, session.listen = strength, listen
    stop = threading.Event()
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in STOP_SIGNALS}
    try:
        session.monitor(output)  # outputs first, so that none of the input passes while they compile
        session.set_virtual_microphone(virtual_mic)
        session.start()
        if record is not None and not stop.is_set():
            session.start_recording(record, overwrite=overwrite, seconds=seconds, steady=False)
        if not quiet:
            say(_opening(session))
        _attend(session, stop, seconds, quiet)
    finally:
        session.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    _sum_up(session, quiet)


def _opening(session: "LiveSession") -> str:
    uses = [
        use
        for use in (
            session.take and f"recording to {session.take.path}",
            session.output and f"playing on {session.output.label}",
            session.virtual_microphone and f'choose "{session.virtual_microphone}" in other programs',
        )
        if use
    ]
    stages = ", ".join(stage.name for stage in session.chain.stages) or "no stages"
    plan = "; ".join(map(str, uses)) or "nothing is played or kept without --output, --record or --virtual-mic"
    return f"Cleaning {session.input.label} at {session.rate:g} Hz ({stages}); {plan}. Ctrl-C stops."


def _attend(session: "LiveSession", stop: threading.Event, seconds: float | None, quiet: bool) -> None:
    """Reports until it is time to stop. A take that ends early does not end a call."""
    deadline, notices, lost = time.monotonic() + (seconds or math.inf), set[str](), set[str]()
    while not stop.is_set():
        health, take = session.health(), session.take
        current = {health.notice, *(str(readings.get("notice", "")) for readings in _readings(session))}
        if take and take.finished:
            if not (take.problem and session.virtual_microphone):
                return
            current.add(f"The take has ended, because {take.problem}.")
        if not session.recording and time.monotonic() >= deadline:
            return
        for notice in current - notices - {""}:
            say(notice)
        for role in lost - health.lost.keys():
            say(f"The {role} is back.")
        notices, lost = current, set(health.lost)
        _show(_status(session), quiet)
        time.sleep(REFRESH_S)


def _show(line: str, quiet: bool) -> None:
    """On a terminal only, where the next line replaces it."""
    if sys.stderr.isatty() and not quiet:
        click.echo(f"\r{line}\033[K\r", nl=False, err=True)


def _readings(session: "LiveSession") -> list[dict[str, Any]]:
    return [session.chain.readings(index) for index in range(len(session.chain.stages))]


def _status(session: "LiveSession") -> str:
    health = session.health()
    before, after = (
        10 * math.log10(max(float((part.astype(float) ** 2).mean()), 10 ** (METER_FLOOR_DB / 10)))
        for part in session.recent(math.ceil(REFRESH_S * session.rate))
    )
    return (
        f"{session.frames / session.rate:6.0f} s  in {before:4.0f} dB  out {after:4.0f} dB  "
        f"{health.latency_s * 1000:3.0f} ms  load {health.load:3.0%}, worst {health.worst_load:3.0%}  "
        f"dropouts {health.dropouts}"
    )


def _sum_up(session: "LiveSession", quiet: bool) -> None:
    health, take = session.health(), session.take
    parts = [
        f"{take.path} and {take.raw_path}: {take.seconds:.1f} s" if take else f"{session.frames / session.rate:.1f} s"
    ]
    for readings in _readings(session):
        if "frequency_hz" in readings:
            parts.append(f"hum at {readings['frequency_hz']:.2f} Hz" if readings["frequency_hz"] else "no hum found")
    parts += [f"dropouts {health.dropouts}", f"resets {health.resets}"]
    if not quiet:
        say(", ".join(parts))
    if take and take.gap_seconds:
        say(f"The disk fell behind, so {take.gap_seconds:.1f} s of the take are silence.")
    if take and take.problem:
        raise RtfilterError(f"the take ended early, because {take.problem}; {take.path} holds {take.seconds:.1f} s")
