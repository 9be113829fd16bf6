"""The `rtfilter` command."""

import importlib
import sys
from typing import Any

import click

from rtfilter.errors import RtfilterError

COMMANDS = ("clean", "live", "train", "demo", "score", "devices", "presets", "doctor")  # each in its own module


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(importlib.import_module(f"rtfilter.cli.{cmd_name}"), cmd_name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """Whatever the user can mend ends in one line, without a traceback or a usage text."""
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(" ".join(error.format_message().split())) from None
        except BrokenPipeError:
            raise
        except (RtfilterError, OSError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None


@click.group(
    "rtfilter", cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="rtfilter")
@click.pass_context
def main(context: click.Context) -> None:
    """Removes hum and noise from live audio, recordings and sensor data. With no command, opens the app."""
    if context.invoked_subcommand is None:
        sys.exit(importlib.import_module("rtfilter.ui.app").run())
