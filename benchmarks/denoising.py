"""Quality, latency and cost of the single-microphone denoisers, beside the peers."""

from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import rtfilter
from benchmarks.denoising_peers import PEERS, Peer
from benchmarks.timing import print_table, streaming_seconds
from rtfilter.io.audio_files import open_audio
from rtfilter.lab import metrics
from rtfilter.training.speech_corpus import find_recordings

TIMED_S = 20  # of the noisy recordings, end to end


class Pair(NamedTuple):
    clean: np.ndarray
    noisy: np.ndarray
    rate: int


def _read(path: Path) -> tuple[np.ndarray, int]:
    with open_audio(path) as audio:
        return np.concatenate(list(audio.blocks())).mean(axis=1, dtype=np.float32), audio.rate


def read_pairs(folder: Path) -> list[Pair]:
    """Mono, matched by name whatever the format, and cut to the shorter of the two."""
    clean, noisy = (
        {path.relative_to(folder / kind).with_suffix(""): path for path in find_recordings(folder / kind)}
        for kind in ("clean", "noisy")
    )
    if alone := sorted(clean.keys() ^ noisy.keys()):
        raise rtfilter.RtfilterError(f"{alone[0]} is in only one of {folder / 'clean'} and {folder / 'noisy'}")
    pairs = []
    for name in clean:
        (spoken, rate), (heard, heard_rate) = _read(clean[name]), _read(noisy[name])
        if rate != heard_rate:
            raise rtfilter.RtfilterError(f"{name} is clean at {rate} Hz and noisy at {heard_rate}; they must be equal")
        pairs.append(Pair(spoken[: len(heard)], heard[: len(spoken)], rate))
    return pairs


def _ours(preset: str, rate: int) -> Peer:
    return Peer(
        f"rtfilter `{Path(preset).stem}`",
        True,
        1000 * rtfilter.Chain(preset, rate).latency / rate,
        lambda x, rate: rtfilter.clean(x, rate, preset),
        lambda x, rate: streaming_seconds(preset, rate, x, block=rate // 100),
    )


def _quality(pairs: list[Pair], outputs: list[np.ndarray]) -> list[str]:
    scores = [
        (metrics.pesq(clean, output, rate), metrics.stoi(clean, output, rate), metrics.si_sdr_db(clean, output))
        for (clean, _, rate), output in zip(pairs, outputs, strict=True)
    ]
    return [f"{mean:.{digits}f}" for mean, digits in zip(np.mean(scores, axis=0), (2, 3, 1), strict=True)]


def _row(peer: Peer | None, pairs: list[Pair]) -> list[str]:
    if peer is None:
        return ["unprocessed", *_quality(pairs, [pair.noisy for pair in pairs]), "", ""]
    if not peer.installed:
        return [peer.name, "not installed", "", "", "", ""]
    rate = pairs[0].rate
    timed = np.resize(np.concatenate([pair.noisy for pair in pairs if pair.rate == rate]), TIMED_S * rate)
    quality = _quality(pairs, [peer.clean(pair.noisy, pair.rate) for pair in pairs])
    latency = "whole file" if peer.latency_ms is None else f"{peer.latency_ms:.0f}"
    return [peer.name, *quality, latency, f"{1000 * peer.seconds(timed, rate) / TIMED_S:.3g}"]


@click.command("denoising")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--preset", "presets", multiple=True, default=("voice", "speech", "spectral"), show_default=True)
@click.option("--peers/--no-peers", default=True, help="Whether to run the other denoisers too.")
def command(folder: Path, presets: tuple[str, ...], peers: bool) -> None:
    """Scores denoisers on the recordings of equal name in FOLDER/clean and FOLDER/noisy, each from a fresh state."""
    try:
        pairs = read_pairs(folder)
        denoisers = [None, *(_ours(preset, pairs[0].rate) for preset in presets), *(PEERS if peers else ())]
        header = ["Denoiser", "PESQ", "STOI", "SI-SDR, dB", "Latency, ms", "CPU, ms per s"]
        print_table(header, (_row(denoiser, pairs) for denoiser in denoisers))
    except rtfilter.RtfilterError as error:
        raise click.ClickException(str(error)) from None
