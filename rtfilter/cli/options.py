"""Options that several commands share."""

import click

preset_option = click.option(
    "--preset",
    "-p",
    metavar="NAME|FILE",
    help="The chain to run (see `rtfilter presets`). The default suits the input.",
)
set_option = click.option(
    "--set", "settings", multiple=True, metavar="STAGE.PARAM=VALUE", help="Change a parameter. May be repeated."
)
strength_option = click.option(
    "--strength", type=click.FloatRange(0, 1), default=1.0, help="The share of the noise found that is taken out."
)
overwrite_option = click.option("--overwrite", "--force", "-f", is_flag=True, help="Replace files that exist.")
