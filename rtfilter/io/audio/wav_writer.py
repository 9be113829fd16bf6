"""WAV to a file or a pipe: libsndfile can write neither a stream, nor cues, nor turn to RF64 on the way."""

import contextlib
import io
import struct
import sys
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import soundfile

from rtfilter.atomic import whole_file
from rtfilter.io.audio.chunks import UNSTATED, Chunk, carried, pack, read_wav_header
from rtfilter.io.audio.encodings import BITS, audio_of, choose_encoding, encode
from rtfilter.io.audio.wav_reader import WavFile
from rtfilter.io.source import PIPE, Output, Write

MAX_RIFF_BYTES = UNSTATED - 1
_ENCODINGS = [name for name in BITS if name != "PCM_S8"]
_DS64 = struct.Struct("<QQQI")  # RF64's sizes of the file and the samples, its frames, and an empty table


class _WavWriter:
    def __init__(self, output: Output) -> None:
        source = audio_of(output)
        self._output, self._rate = output, source.rate
        self._rf64 = output.suffix == ".rf64"
        self._closing: list[Chunk] = []
        if isinstance(source, WavFile):
            self._opening, self._closing = carried(source.header.chunks), carried(source.closing_chunks)
            self._rf64 |= source.header.kind != b"RIFF" and output.target != PIPE
        else:
            from rtfilter.io.audio.tags import wav_chunks

            self._opening = wav_chunks(source)
        self._twin = source if isinstance(source, WavFile) and output.keeps_channels else None
        self._encoding = source.encoding if self._twin else choose_encoding(output, _ENCODINGS)
        self._format = self._twin.header.format if self._twin else self._new_format()
        self._frame_bytes = struct.unpack_from("<H", self._format, 12)[0]
        self._data_bytes = 0
        # Room for RF64's sizes, unless the file is certain to be small.
        self._room = self._rf64 or not isinstance(source, WavFile) or source.frames is None
        self._room |= (source.frames or 0) * self._frame_bytes > MAX_RIFF_BYTES // 2

    def _new_format(self) -> bytes:
        output, empty = self._output, io.BytesIO()
        layout = audio_of(output).layout if output.keeps_channels and len(output.channels) > 2 else ""
        soundfile.write(
            empty, np.zeros((0, len(output.channels))), self._rate, self._encoding, format="WAVEX" if layout else "WAV"
        )
        empty.seek(0)
        header = read_wav_header(empty)
        assert header
        if not layout:
            return header.format
        from rtfilter.io.audio.media_reader import speaker_mask

        return header.format[:20] + struct.pack("<I", speaker_mask(layout)) + header.format[24:]

    def _header(self, data_bytes: int | None) -> bytes:
        """With None, that of a stream, whose tags must all come first."""
        frames = (data_bytes or 0) // self._frame_bytes
        chunks = [(b"fmt ", self._format)]
        if data_bytes is None:
            unstated = struct.pack("<I", UNSTATED)
            return b"RIFF" + unstated + b"WAVE" + pack(chunks + self._opening + self._closing) + b"data" + unstated
        if not self._encoding.startswith("PCM"):
            chunks.append((b"fact", struct.pack("<I", min(frames, UNSTATED))))
        room = pack([(b"JUNK", bytes(_DS64.size))] if self._room else [])
        body = pack(chunks + self._opening) + b"data"
        size = 8 + len(room) + len(body) + data_bytes + data_bytes % 2 + len(pack(self._closing))
        kind = b"RIFF"
        if self._rf64 or size > MAX_RIFF_BYTES:
            room = pack([(b"ds64", _DS64.pack(size, data_bytes, frames, 0))])
            kind, size, data_bytes = b"RF64", UNSTATED, UNSTATED
        return kind + struct.pack("<I", size) + b"WAVE" + room + body + struct.pack("<I", data_bytes)

    def begin(self, file: BinaryIO) -> None:
        self._file = file
        file.write(self._header(None if self._output.target == PIPE else 0))

    def write(self, samples: np.ndarray) -> None:
        stored = encode(self._output, samples, self._encoding, self._twin.bits if self._twin else None)
        if stored.itemsize * stored.shape[1] == self._frame_bytes:
            data = stored.astype(stored.dtype.newbyteorder("<"), copy=False).data
        else:
            soundfile.write(packed := io.BytesIO(), stored, self._rate, self._encoding, "LITTLE", "RAW")
            data = packed.getbuffer()
        self._data_bytes += self._file.write(data)

    def finish(self) -> None:
        self._file.write(bytes(self._data_bytes % 2) + pack(self._closing))
        self._file.seek(0)
        self._file.write(self._header(self._data_bytes))


@contextlib.contextmanager
def write_wav(output: Output) -> Iterator[Write]:
    writer = _WavWriter(output)
    if output.target == PIPE:
        writer.begin(sys.stdout.buffer)
        yield writer.write
        sys.stdout.buffer.flush()
        return
    with whole_file(output.target, output.overwrite) as partial, partial.open("wb") as file:
        writer.begin(file)
        yield writer.write
        writer.finish()
