"""One module per area, each with `comparisons()`."""

import importlib
import pkgutil

import click

from benchmarks.timing import print_table

AREAS = [module.name for module in pkgutil.iter_modules(__path__)]


@click.command("speed")
@click.argument("areas", nargs=-1, type=click.Choice(AREAS))
def command(areas: tuple[str, ...]) -> None:
    """Times every stage and trainer through each interface, beside the peers."""
    for area in areas or AREAS:
        print(f"### {area}\n")
        comparisons = importlib.import_module(f"{__name__}.{area}").comparisons()
        print_table(["Work", "Ours, ms", "Beside", "Theirs, ms", "Ratio", "Target"], (c.row() for c in comparisons))
