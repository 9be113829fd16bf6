"""rtfilter train"""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rtfilter.cli.declared import declared_options
from rtfilter.cli.options import overwrite_option
from rtfilter.cli.output import printable, say
from rtfilter.cli.train_speech import speech
from rtfilter.errors import RtfilterError
from rtfilter.training.options import KINDS, Options
from rtfilter.training.progress import Progress

if TYPE_CHECKING:
    import numpy as np

    from rtfilter.training.pairs import Pair
    from rtfilter.training.trainer import Training

MAX_SAMPLES = 1 << 24  # read of a file: six minutes at 48 kHz, and sixteen times what training can use
BAR_STEPS = 100


@dataclasses.dataclass(frozen=True)
class Files:
    noisy: str | None
    clean: str
    reference: str | None
    reference_channel: int | None
    noise: str | None
    snr: float | None
    rate: float | None
    align: bool

    def __post_init__(self) -> None:
        if (self.noisy is None) == (self.noise is None):
            raise click.UsageError("Give either --noisy, or --noise to be mixed with the clean recording.")
        if self.snr is not None and self.noise is None:
            raise click.UsageError("--snr is for mixing; give --noise in place of --noisy.")
        references = (self.reference is not None) + (self.reference_channel is not None)
        if references > (self.noisy is not None):
            raise click.UsageError("Give one of --reference and --reference-channel, and only with --noisy.")


class Recording(NamedTuple):
    samples: "np.ndarray"
    rate: float


def _read(path: str, files: Files, main: Recording | None = None) -> Recording:
    """The opening of a file. The others are brought to the `main` one's rate, so that bounds them too."""
    from rtfilter.io.signal_files import open_signal

    with open_signal(path, files.rate) as source:
        growth = max(main.rate / source.rate, 1) if main else 1
        samples = source.read(0, int(MAX_SAMPLES / growth) // source.channels)
        if len(source.read(len(samples), 1)):
            say(f"{path} is long, so only its first {len(samples) / source.rate:.0f} s are used.")
        return Recording(samples, source.rate)


def _split_reference(noisy: "np.ndarray", clean: "np.ndarray", channel: int) -> "tuple[np.ndarray, ...]":
    import numpy as np

    if not channel <= noisy.shape[1] >= 2:
        raise RtfilterError(
            f"the reference channel is {channel}, and the noisy file has {noisy.shape[1]} channels; "
            "it must be one of at least two"
        )
    clean = np.delete(clean, channel - 1, axis=1) if clean.shape[1] == noisy.shape[1] else clean
    return np.delete(noisy, channel - 1, axis=1), clean, noisy[:, channel - 1]


def _pair(files: Files, seed: int) -> "Pair":
    from rtfilter.training.pairs import mix_pair, put_right

    main = _read(files.clean if files.noisy is None else files.noisy, files)
    other = _read(files.clean if files.noise is None else files.noise, files, main)
    if files.noise is not None:
        return mix_pair(main.samples, other.samples, files.snr or 0.0, main.rate, other.rate, seed)
    noisy, clean = main.samples, other.samples
    reference, reference_rate = (None, None) if files.reference is None else _read(files.reference, files, main)
    if files.reference_channel:
        noisy, clean, reference = _split_reference(noisy, clean, files.reference_channel)
    return put_right(
        noisy, clean, main.rate, reference, clean_rate=other.rate, reference_rate=reference_rate, align=files.align
    )


def _train(options: Options, pair: "Pair") -> "Training":
    from rtfilter.training.trainer import train_pair

    with click.progressbar(
        length=BAR_STEPS, label=options.name, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:

        def advance(step: Progress) -> None:
            bar.label = f"{options.name}: loss {step.training:.2e}, validation {step.validation:.2e}"
            bar.update(BAR_STEPS * step.step // step.steps - bar.pos)

        training = train_pair(options, pair, progress=advance)
        bar.update(BAR_STEPS - bar.pos)
    return training


def _report(training: "Training") -> None:
    for note in training.notes:
        say(note)
    if training.layers:
        neurons = sum(neuron.used for layer in training.layers for neuron in layer.neurons)
        click.echo(f"{len(training.inputs)} inputs, {len(training.layers)} layers, {neurons} neurons after pruning")
    click.echo(f"{'Held out':12}{'SNR, dB':>9}{'MSE':>12}{'Correlation':>13}")
    rows = {"noisy": training.before, "wiener": training.baseline, training.stage.name: training.after}
    for name, scores in rows.items():
        click.echo(f"{name:12}{scores.snr_db:9.1f}{scores.mse:12.3g}{scores.correlation:13.4f}")


def _command(kind: type[Options]) -> click.Command:
    @click.command(kind.name, help=kind.__doc__)
    @click.option("--noisy", metavar="FILE", help="The recording with its noise: audio or a table.")
    @click.option("--clean", required=True, metavar="FILE", help="The same take without the noise.")
    @click.option(
        "--output", "-o", required=True, type=click.Path(path_type=Path), metavar="PRESET", help="The preset to write."
    )
    @click.option("--reference", metavar="FILE", help="A second input that hears the noise alone.")
    @click.option(
        "--reference-channel", type=click.IntRange(1), metavar="N", help="The noisy file's channel that does so."
    )
    @click.option("--noise", metavar="FILE", help="In place of --noisy: a noise to mix with the clean recording.")
    @click.option("--snr", type=float, metavar="DB", help="The signal-to-noise ratio of that mix.  [default: 0]")
    @click.option("--rate", type=float, metavar="HZ", help="The sampling rate of tables with no time column.")
    @click.option("--align/--no-align", default=True, help="Line the pair up, or keep a delay that is to be learned.")
    @overwrite_option
    @declared_options(kind)
    def command(output: Path, overwrite: bool, **values: Any) -> None:
        files = Files(**{field.name: values.pop(field.name) for field in dataclasses.fields(Files)})
        options = kind(**values)

        from rtfilter.atomic import require_writable
        from rtfilter.preset_files import preset_path

        require_writable(preset_path(output), overwrite)
        training = _train(options, _pair(files, options.seed))
        _report(training)
        click.echo(printable(f"Wrote {training.save(output, overwrite=overwrite)}. Use it with --preset."))

    return command


@click.group(commands=[*map(_command, KINDS.values()), speech])
def train() -> None:
    """Trains a filter on your own recordings, and saves it as a preset."""
