"""The formats that libsndfile serves best: AIFF, CAF, AU, Wave64, unusual WAVs, and writing Vorbis."""

import contextlib
import io
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.audio.chunks import UNSTATED, aiff_chunks, carried, pack
from rtfilter.io.audio.encodings import BITS, AudioFile, audio_of, choose_encoding, encode
from rtfilter.io.source import Output, Write

FORMATS = {".aif": "AIFF", ".aiff": "AIFF", ".aifc": "AIFF", ".caf": "CAF", ".au": "AU", ".w64": "W64"}
VORBIS_COMPRESSION = 0.3  # Vorbis quality 7, generous, as this is often a second generation
VORBIS_FRAMES = 4096  # at a time: the encoder puts what it is given on the stack
# Ogg orders surround channels differently: for each of its places, the channel of a WAV file.
_VORBIS_ORDER = {3: [0, 2, 1], 5: [0, 2, 1, 3, 4], 6: [0, 2, 1, 4, 5, 3], 7: [0, 2, 1, 5, 6, 4, 3]}
_VORBIS_ORDER[8] = [0, 2, 1, 6, 7, 4, 5, 3]


class Unseeking(soundfile.SoundFile):
    """soundfile seeks after every read, which restarts a decoder, unless it believes that it cannot."""

    def seekable(self) -> bool:
        return False


def native_name(path: Path) -> str | bytes:
    """soundfile cannot encode a name that is not valid text."""
    return str(path.absolute()) if os.name == "nt" else os.fsencode(path.absolute())


class SndFile(AudioFile):
    def __init__(self, path: Path, file: Unseeking) -> None:
        super().__init__(path)
        self._file, self.rate, self.channels, self.frames = file, file.samplerate, file.channels, file.frames
        self.set_encoding(file.subtype.replace("ALAC", "PCM").replace("PCM_20", "PCM_24"))
        self._fresh = True
        self._order: list[int] | None = None
        if file.format == "OGG":
            self.codec = file.subtype.lower()
            if self.channels in _VORBIS_ORDER:
                self._order = np.argsort(_VORBIS_ORDER[self.channels]).tolist()
            self.bit_rate = round(8 * path.stat().st_size * self.rate / max(file.frames, 1))
        common = dict(aiff_chunks(path) or []).get(b"COMM", b"") if file.format == "AIFF" else b""
        if (promised := int.from_bytes(common[2:6])) > file.frames:
            self.notice_cut_short(file.frames, promised)

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        try:
            if start or not self._fresh:
                self._file.seek(min(start, self._file.frames))
            self._fresh = False
            while len(block := self._file.read(self.block_frames, np.dtype(self.dtype).name, always_2d=True)):
                yield block.take(self._order, axis=1) if self._order else block
        except soundfile.LibsndfileError as error:
            raise RtfilterError(f"{self.path} is damaged: {error.error_string}") from error

    def close(self) -> None:
        super().close()
        self._file.close()


class _Checked(io.FileIO):
    """Keeps the error of a failed write, which libsndfile would swallow or leave unnamed."""

    error: OSError | None = None

    def write(self, data: object) -> int:
        rest = memoryview(data)  # type: ignore[arg-type]
        size = len(rest)
        try:
            while len(rest):
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def check(self) -> None:
        if self.error:
            raise self.error


@contextlib.contextmanager
def write_sndfile(output: Output) -> Iterator[Write]:
    from rtfilter.io.audio.tags import copy_tags, read_tags

    source, format, channels = audio_of(output), FORMATS.get(output.suffix, "OGG"), len(output.channels)
    vorbis = format == "OGG"
    encoding = "VORBIS" if vorbis else choose_encoding(output, set(BITS) & set(soundfile.available_subtypes(format)))
    chunks = aiff_chunks(source.path) if format == "AIFF" and source.path.is_file() else None

    def write(samples: np.ndarray) -> None:
        if vorbis:
            samples = np.nan_to_num(samples[:, _VORBIS_ORDER.get(channels, slice(None))], posinf=0, neginf=0)
            for start in range(0, len(samples), VORBIS_FRAMES):
                sound.write(samples[start : start + VORBIS_FRAMES])
        else:
            sound.write(encode(output, samples, encoding))
        file.check()
        if format == "AIFF" and file.tell() > UNSTATED - len(closing):
            raise RtfilterError(f"{output.target} would pass 4 GiB, which AIFF cannot; write .wav or .flac")

    closing = pack(carried(chunks or []), ">")
    with whole_file(output.target, output.overwrite) as partial:
        with _Checked(partial, "w+") as file:
            level = VORBIS_COMPRESSION if vorbis else None
            with Unseeking(file, "w", source.rate, channels, encoding, format=format, compression_level=level) as sound:
                if format == "CAF":
                    for name, value in read_tags(source).text.items():
                        if name in ("title", "artist", "album", "comment", "date", "genre", "copyright") and value:
                            setattr(sound, name, value)
                yield write
            if closing:
                file.write(bytes(file.seek(0, io.SEEK_END) % 2) + closing)
                size = file.tell() - 8
                file.seek(4)
                file.write(struct.pack(">I", size))
            file.check()
        if chunks is None and format != "CAF":
            copy_tags(source, partial)
