"""Folders of recordings, decoded once into a scratch file so that memory does not grow with them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.io.audio_files import AUDIO_SUFFIXES, READ_ONLY_SUFFIXES, open_audio
from rtfilter.stages.speech import MIN_RATE

PIECE_S = 12.0  # several clips long, and short enough to read whole for each of them
MIN_PIECE_S = 0.05
PAUSE_SHARE = 0.03  # of the peak in a file's typical loud piece: a piece below it holds no speech
VALIDATION_SHARE = 0.1
TRIES = 2  # the loudest of this many excerpts of speech is taken, so that pauses are not learned as speech
_STORED = np.dtype(np.float16)  # each piece is scaled to a peak of one, where this rounds 70 dB down


class Piece(NamedTuple):
    start: int  # in the scratch file, in bytes
    frames: int
    rate: int


class Pool:
    """Pieces of speech or of noise to draw excerpts from, each as often as its length deserves."""

    def __init__(self, scratch: IO[bytes], pieces: list[Piece], tries: int) -> None:
        self._scratch, self._pieces, self._tries = scratch, pieces, tries
        self._ends = np.cumsum([piece.frames / piece.rate for piece in pieces])

    @property
    def seconds(self) -> float:
        return float(self._ends[-1])

    def excerpt(self, seconds: float, random: np.random.Generator) -> np.ndarray:
        """Mono, at its file's own rate. A piece that runs out starts again."""
        piece = self._pieces[np.searchsorted(self._ends, random.uniform(0, self.seconds))]
        self._scratch.seek(piece.start)
        samples = np.frombuffer(self._scratch.read(piece.frames * _STORED.itemsize), _STORED).astype(np.float32)
        starts, frames = random.integers(piece.frames, size=self._tries), round(seconds * piece.rate)
        return max((np.resize(np.roll(samples, -start), frames) for start in starts), key=lambda x: x @ x)


def find_recordings(source: Path) -> list[Path]:
    """The audio and video in a folder and those below it, without hidden files. A single file stands for itself."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise RtfilterError(f"there is no folder {source}")
    found = [
        path
        for path in sorted(source.rglob("*"))
        if path.suffix.lower() in (*AUDIO_SUFFIXES, *READ_ONLY_SUFFIXES)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(source).parts)
    ]
    if not found:
        raise RtfilterError(f"there is no audio in {source}; it needs files such as WAV, FLAC, MP3, Opus or M4A")
    return found


def _store(path: Path, scratch: IO[bytes], on_piece: Callable[[], object]) -> Iterator[tuple[Piece, float]]:
    """Appends a file's pieces to the scratch file, and yields each with its peak."""
    with open_audio(path) as audio:
        if audio.rate < MIN_RATE:
            raise RtfilterError(f"{path} is sampled at {audio.rate} Hz; training speech needs {MIN_RATE} or more")
        for block in audio.blocks(round(PIECE_S * audio.rate)):
            on_piece()
            mono = np.nan_to_num(block, posinf=0, neginf=0).mean(axis=1, dtype=float)
            mono -= mono.mean()
            if len(mono) >= MIN_PIECE_S * audio.rate and (peak := np.abs(mono).max()):
                start = scratch.tell()
                scratch.write((mono / peak).astype(_STORED).tobytes())
                yield Piece(start, len(mono), audio.rate), peak


def load_pools(source: Path, scratch: IO[bytes], is_speech: bool, on_piece: Callable[[], object]) -> tuple[Pool, Pool]:
    """One pool to train on and one to validate with, which share no sample and are the same on every call."""
    pieces = []
    for path in find_recordings(source):
        if stored := list(_store(path, scratch, on_piece)):
            least = PAUSE_SHARE * np.percentile([peak for _, peak in stored], 90) if is_speech else 0
            pieces += [piece for piece, peak in stored if peak >= least]
    if not pieces:
        raise RtfilterError(f"the audio in {source} is silent, or shorter than {MIN_PIECE_S} s")
    if len(pieces) * VALIDATION_SHARE < 1:  # too few to spare one, so each gives its end
        training = [piece._replace(frames=round(piece.frames * (1 - VALIDATION_SHARE))) for piece in pieces]
        held_out = [
            Piece(piece.start + kept.frames * _STORED.itemsize, piece.frames - kept.frames, piece.rate)
            for piece, kept in zip(pieces, training, strict=True)
        ]
    else:
        every = round(1 / VALIDATION_SHARE)
        held_out, training = pieces[::every], [piece for index, piece in enumerate(pieces) if index % every]
    tries = TRIES if is_speech else 1
    return Pool(scratch, training, tries), Pool(scratch, held_out, tries)
