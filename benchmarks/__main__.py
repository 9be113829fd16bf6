"""python -m benchmarks: every benchmark is a module here with a click `command`."""

import importlib

import click

COMMANDS = ("speed", "cancelling", "denoising", "models", "memory", "soak")


class _Benchmarks(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"benchmarks.{cmd_name}").command if cmd_name in COMMANDS else None


if __name__ == "__main__":
    _Benchmarks(help="Measures rtfilter beside its peers.")()
