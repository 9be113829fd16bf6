"""Lines for the terminal."""

import sys

import click


def printable(line: str) -> str:
    """Names come from files and devices, so their control codes are not passed on."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def say(line: str) -> None:
    """Writes to standard error, wiping any progress line first."""
    click.echo(("\r\033[K" if sys.stderr.isatty() else "") + printable(line), err=True)
