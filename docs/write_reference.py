"""Writes docs/stages.md and docs/cli.md from the declarations: python docs/write_reference.py"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from rtfilter.cli.main import main
from rtfilter.preset_files import SHIPPED, load_preset
from rtfilter.stages import REGISTRY, stage_class

NOTE = "<!-- Written by docs/write_reference.py from the declarations in the source. -->\n"


def stages_page() -> Iterator[str]:
    yield f"{NOTE}\n# Stages and presets\n"
    yield "A preset is a list of stages; [the Python API](api.md#preset-files) gives the file format.\n"
    yield "| Preset | Stages | What it is |\n|---|---|---|"
    for path in sorted(SHIPPED.glob("*.toml"), key=lambda path: path.stem):
        preset = load_preset(path)
        yield f"| `{path.stem}` | {', '.join(stage.name for stage in preset.stages)} | {preset.description} |"
    yield "\nSet a parameter with `--set STAGE.PARAMETER=VALUE`. Changing a live one keeps what was learned."
    for name in REGISTRY:
        kind = stage_class(name)
        yield f"\n## {name}\n\n`rtfilter.{kind.__name__}`. {inspect.getdoc(kind)}"
        if kind.parameters():
            yield "\n| Parameter | Default | Accepts | Live | Meaning |\n|---|---|---|---|---|"
        for key, declared in kind.parameters().items():
            live = "yes" if declared.live else ""
            yield f"| `{key}` | `{declared.default!r}` | {declared.expected} | {live} | {declared.help} |"


def _help(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=110, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _help(command.get_command(context, child), child, context)


def command_line_page() -> Iterator[str]:
    yield f"{NOTE}\n# Command line\n"
    yield "Channels count from 1. Nothing is overwritten without `--overwrite`. An error is one line on standard error,"
    yield "with a non-zero exit. See [files](files.md), [live audio](live.md), [training](training.md) and"
    yield "[the lab](lab.md) for examples."
    yield from _help(main, "rtfilter", None)


PAGES = {"stages.md": stages_page, "cli.md": command_line_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        Path(__file__).with_name(file).write_text("\n".join(page()) + "\n", "utf-8")
