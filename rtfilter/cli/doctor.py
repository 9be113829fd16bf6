"""rtfilter doctor"""

import platform
import sys
from importlib import metadata

import click

from rtfilter.cli.output import printable

COLOURS = {"ok": "green", "note": "yellow", "missing": "red"}


@click.command()
def doctor() -> None:
    """Says what is missing on this machine, and the command that fixes it. Exits with 1 if something is."""
    from rtfilter.io.diagnosis import diagnose

    click.echo(f"rtfilter {metadata.version('rtfilter')}, Python {platform.python_version()}, {platform.platform()}")
    healthy = True
    for verdict, what, detail, fix in diagnose():
        click.echo(f"{click.style(f'{verdict:<8}', COLOURS[verdict])} {what}: {printable(detail)}")
        if fix:
            click.echo(f"{'':<8} Run: {fix}")
        healthy &= verdict != "missing"
    sys.exit(not healthy)
