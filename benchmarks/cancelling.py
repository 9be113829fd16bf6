"""Output SNR of the hum and reference cancellers, beside the peers."""

from pathlib import Path

import click

from benchmarks import hum_quality, reference_quality


@click.command("cancelling")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", default=3, show_default=True, help="How many draws of each scene.")
@click.option("--first-seed", default=0, show_default=True)
def command(data: Path, seeds: int, first_seed: int) -> None:
    """Prints the hum table and the reference table for scenes mixed from the recordings in DATA."""
    for tables in hum_quality, reference_quality:
        tables.report(data, range(first_seed, first_seed + seeds))
