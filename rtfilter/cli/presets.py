"""rtfilter presets"""

import click

from rtfilter.errors import RtfilterError


@click.command()
@click.argument("name", required=False)
def presets(name: str | None) -> None:
    """List the presets, or show the stages and parameters of the preset NAME."""
    from rtfilter.preset_files import load_preset, preset_names

    if name is not None:
        preset = load_preset(name)
        click.echo(preset.description)
        for stage in preset.stages:
            click.echo()
            for key, declared in stage.parameters().items():
                click.echo(f"{f'{stage.name}.{key} = {getattr(stage, key)}':<32} {declared.help} ({declared.expected})")
        return
    paths = preset_names()
    for name, path in paths.items():
        try:
            description = load_preset(path).description
        except RtfilterError as error:  # one damaged file must not hide the others
            description = str(error)
        click.echo(f"{name:<{max(map(len, paths))}}  {description}")
