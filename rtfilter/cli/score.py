"""rtfilter score"""

import json
from typing import TYPE_CHECKING

import click

from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    import numpy as np

CODEC_PADDING_S = 0.1  # lengths that differ by less are cut to the shorter
LOWEST_SPEECH_RATE = 8000
_LABELS = {"snr_db": "SNR {:.2f} dB", "si_sdr_db": "SI-SDR {:.2f} dB", "pesq": "PESQ {:.3f}", "stoi": "STOI {:.3f}"}


def _read_pair(clean: str, output: str, rate: float | None) -> "tuple[np.ndarray, np.ndarray, float]":
    """Both of one shape, without the frames that are missing from either."""
    import numpy as np

    from rtfilter.io.signal_files import read_signal

    truth, rate = read_signal(clean, rate)
    result, result_rate = read_signal(output, default_rate=rate)
    if abs(result_rate / rate - 1) > 1e-4:
        raise RtfilterError(f"{clean} is at {rate:g} Hz and {output} at {result_rate:g} Hz; resample one of them")
    if truth.shape[1] not in (1, result.shape[1]):
        raise RtfilterError(f"{clean} has {truth.shape[1]} channels and {output} {result.shape[1]}; they must be equal")
    if abs(len(truth) - len(result)) > CODEC_PADDING_S * rate:
        raise RtfilterError(
            f"{clean} lasts {len(truth) / rate:.2f} s and {output} {len(result) / rate:.2f} s; they must be equal"
        )
    truth, result = np.broadcast_arrays(truth[: len(result)], result[: len(truth)])
    present = np.isfinite(truth).all(axis=1) & np.isfinite(result).all(axis=1)
    return truth[present], result[present], rate


@click.command()
@click.argument("clean")
@click.argument("output")
@click.option("--rate", type=float, metavar="HZ", help="The sampling rate of tables with no time column.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
def score(clean: str, output: str, rate: float | None, as_json: bool) -> None:
    """Scores OUTPUT against the CLEAN signal: SNR and SI-SDR, and for speech PESQ and STOI."""
    from rtfilter.io.signal_files import is_table
    from rtfilter.lab import metrics

    truth, result, rate = _read_pair(clean, output, rate)
    scores = {"snr_db": metrics.snr_db(truth, result), "si_sdr_db": metrics.si_sdr_db(truth, result)}
    if rate >= LOWEST_SPEECH_RATE and not is_table(clean):
        for name, measure in ("pesq", metrics.pesq), ("stoi", metrics.stoi):
            try:
                scores[name] = measure(truth, result, rate)
            except RtfilterError as error:
                click.echo(f"No {name.upper()}: {error}", err=True)
    lines = (_LABELS[name].format(value) for name, value in scores.items())
    click.echo(json.dumps(scores, indent=2) if as_json else "\n".join(lines))
