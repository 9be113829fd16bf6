"""rtfilter demo"""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rtfilter.cli.options import overwrite_option
from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    from rtfilter.lab.demo import Demo

TEXT_WIDTH = 100


@click.command()
@click.argument("name", required=False)
@click.option(
    "--out",
    "-o",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="FOLDER",
    help="Where the files go; by default, here.",
)
@click.option("--set", "settings", multiple=True, metavar="CONTROL=VALUE", help="Change a control. May be repeated.")
@click.option("--controls", is_flag=True, help="List the demo's controls, and do not run it.")
@click.option(
    "--input",
    "-i",
    "own",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Your own recording, for the ECG demos.",
)
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="Its sampling rate, if it is a table with no time column.",
)
@overwrite_option
def demo(
    name: str | None,
    folder: Path,
    settings: tuple[str, ...],
    controls: bool,
    own: Path | None,
    rate: float | None,
    overwrite: bool,
) -> None:
    """Run a classic experiment, and write its picture, numbers and sounds.

    With no NAME, lists the demos.
    """
    from rtfilter.atomic import require_writable
    from rtfilter.lab.catalogue import DEMOS, demo_class
    from rtfilter.lab.export import export

    if name is None:
        return _table({name: each.title for name, each in DEMOS.items()})
    chosen = _with_settings(demo_class(name)(), settings)
    if controls:
        return _table(
            {
                f"{key}={_text(getattr(chosen, key))}": f"{each.help} ({each.expected})"
                for key, each in chosen.parameters().items()
            }
        )
    require_writable(folder / f"{chosen.name}.png", overwrite)
    if own:
        chosen = _with_recording(chosen, own, rate)
    elif rate:
        raise RtfilterError("--rate is the rate of your own recording; name that with --input")
    click.echo(f"{chosen.title}\n\n{textwrap.fill(chosen.what_to_look_for(), TEXT_WIDTH)}\n")
    result = chosen.run()
    _table({what: str(figure) for what, figure in result.figures.items()})
    picture, *others = export(chosen, result, folder, overwrite=overwrite)
    click.echo(f"\nWrote {picture} and {len(others)} more files beside it.")


def _table(rows: dict[str, str]) -> None:
    width = max(map(len, rows))
    click.echo("\n".join(f"{left:{width}}  {right}" for left, right in rows.items()))


def _text(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _with_settings(chosen: "Demo", settings: tuple[str, ...]) -> "Demo":
    changes = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        key = key.strip().lower().removeprefix(f"{chosen.name}.").replace("-", "_")
        if not equals or key not in chosen.parameters():
            raise RtfilterError(
                f"the setting {setting!r:.60} must be CONTROL=VALUE; {chosen.name} has {', '.join(chosen.parameters())}"
            )
        changes[key] = value
    return chosen.replace(**changes)


def _with_recording(chosen: "Demo", path: Path, rate: float | None) -> "Demo":
    from rtfilter.lab.recording import RecordingDemo, read_recording

    if not isinstance(chosen, RecordingDemo):
        raise RtfilterError(f"{chosen.name} generates its own signals; --input is for ecg-hum and fetal-ecg")
    recording = read_recording(path, rate)
    for note in recording.notes:
        click.echo(note, err=True)
    return chosen.replace(recording=recording)
