"""`rtfilter train speech`."""

from pathlib import Path
from typing import Any

import click

from rtfilter.cli.declared import declared_options
from rtfilter.cli.options import overwrite_option
from rtfilter.cli.output import say
from rtfilter.training.progress import Progress
from rtfilter.training.speech_options import SpeechOptions

_PATH = click.Path(path_type=Path)


def _show(report: Progress) -> None:
    training = f"training loss {report.training:.4f}, " if report.step else ""
    say(f"step {report.step} of {report.steps}: {training}validation loss {report.validation:.4f}")


@click.command("speech")
@click.option("--clean", required=True, type=_PATH, metavar="FOLDER", help="Recordings of speech with no noise.")
@click.option("--noise", required=True, type=_PATH, metavar="FOLDER", help="Recordings of noise with no speech.")
@click.option("--output", "-o", required=True, type=_PATH, metavar="PRESET", help="The preset to write.")
@click.option(
    "--start", default="voice", show_default=True, metavar="NAME|FILE", help="The preset whose speech stage is trained."
)
@click.option("--resume", is_flag=True, help="Carry on from the checkpoint beside the output.")
@overwrite_option
@declared_options(SpeechOptions)
def speech(clean: Path, noise: Path, output: Path, **options: Any) -> None:
    """The neural speech denoiser, fine-tuned on your own noise or trained from scratch. Needs PyTorch."""
    from rtfilter.training.speech_trainer import checkpoint_path, train_speech

    try:
        training = train_speech(clean, noise, output, progress=_show, notice=say, **options)
    except KeyboardInterrupt:
        if checkpoint_path(output).exists():
            say("Stopped. To carry on from the last validation, run the same command with --resume.")
        raise
    first, best = training.history[0], training.best
    if best.step:
        say(f"The validation loss fell from {first.validation:.4f} to {best.validation:.4f}, at step {best.step}.")
    else:
        say("No step beat the starting weights, so they are kept. Try more steps, or more recordings.")
    say(f"Wrote {training.path}. Use it with --preset.")
