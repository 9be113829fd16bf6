"""rtfilter devices"""

import dataclasses
import json

import click

from rtfilter.cli.output import printable


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the list as JSON.")
def devices(as_json: bool) -> None:
    """Lists the inputs and outputs that `rtfilter live` can use."""
    from rtfilter.io.devices import input_devices, output_devices

    groups = {"inputs": input_devices(), "outputs": output_devices()}
    if as_json:
        click.echo(
            json.dumps({title: list(map(dataclasses.asdict, found)) for title, found in groups.items()}, indent=2)
        )
        return
    width = max(len(device.label) for found in groups.values() for device in found)
    for title, found in groups.items():
        click.echo(f"{title.capitalize()}{'' if found else ': none'}")
        for device in found:
            details = f"{device.channels:>2} ch {device.rate:>6g} Hz  {device.key}"
            click.echo(printable(f"{'*' if device.is_default else ' '} {device.label:<{width}}  {details}"))
    if len(groups["inputs"]) == 1:
        click.echo("No microphone was found; `rtfilter doctor` says what is missing.")
    else:
        click.echo("* is the default. Give --input and --output a name, or any part of one that fits a single device.")
