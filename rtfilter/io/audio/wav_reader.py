"""WAV from a file or a pipe. libsndfile decodes the samples; the length is worked out here, as headers often lie."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from rtfilter.errors import RtfilterError
from rtfilter.io.audio.chunks import UNSTATED, Chunk, WavHeader, pack, read_chunks
from rtfilter.io.audio.encodings import BITS, FLOATS, AudioFile
from rtfilter.io.source import PIPE, skip_frames

EXTENSIBLE = 0xFFFE
_SOX_UNSTATED = 0x7FFFF000  # SoX gives this, less a part of a frame, as the size of a stream; arecord gives 2 GiB
_PLAIN = {"PCM_16": "<i2", "PCM_32": "<i4", "FLOAT": "<f4", "DOUBLE": "<f8"}  # NumPy is faster at these


def describe(header: WavHeader) -> "soundfile._SoundFileInfo | None":
    """What libsndfile makes of the format, if its samples can be decoded frame by frame."""
    body = b"WAVE" + pack([(b"fmt ", header.format), (b"data", bytes(header.frame_bytes))])
    try:
        info = soundfile.info(io.BytesIO(pack([(b"RIFF", body)])))
    except soundfile.LibsndfileError:
        return None
    sample_bytes = 1 if info.subtype in ("ULAW", "ALAW") else BITS.get(info.subtype, 0) // 8
    return info if sample_bytes and header.frame_bytes == sample_bytes * info.channels else None


class WavFile(AudioFile):
    def __init__(self, path: Path, file: BinaryIO, header: WavHeader, info: "soundfile._SoundFileInfo") -> None:
        super().__init__(path)
        self._file, self.header = file, header
        self.rate, self.channels = info.samplerate, info.channels
        tag, bits = struct.unpack_from("<H12xH", header.format)
        self.speakers = 0  # a bit for each place
        if tag == EXTENSIBLE:
            bits, self.speakers = struct.unpack_from("<HI", header.format, 18)
            self.layout = hex(self.speakers) if self.speakers.bit_count() == self.channels else ""
        self.set_encoding(info.subtype, bits if info.subtype[:3] == "PCM" and 8 < bits < BITS[info.subtype] else None)
        self.closing_chunks: list[Chunk] = []
        stated = header.data_bytes
        unstated = stated == UNSTATED or _SOX_UNSTATED - header.frame_bytes < stated <= 1 << 31
        self._first_byte = file.tell() if path != PIPE and path.is_file() else None
        self._begun = False
        if self._first_byte is None:
            self.frames = None if unstated or not stated else stated // header.frame_bytes
        else:
            self.frames = self._measure(self._first_byte, unstated) // header.frame_bytes

    def _measure(self, first_byte: int, unstated: bool) -> int:
        """The bytes of samples. A recorder that crashed, or passed 4 GiB, leaves more than its header states."""
        stated, present = self.header.data_bytes, self._file.seek(0, io.SEEK_END) - first_byte
        if stated > present:
            if not unstated:
                self.notice_cut_short(present // self.header.frame_bytes, stated // self.header.frame_bytes)
            return present
        stated += (present - stated) >> 32 << 32
        self._file.seek(first_byte + stated)
        self.closing_chunks = read_chunks(self._file)
        self._file.seek(first_byte + stated)
        beyond = present - stated
        if self.closing_chunks or beyond <= max(self.header.frame_bytes, 8) or self._file.read(3) in (b"ID3", b"TAG"):
            return stated
        if stated and not unstated and self.header.riff_bytes + 8 >= first_byte + present:
            return stated  # the header accounts for the rest, as something other than samples
        if not unstated:
            self.notice(f"{self.path.name} holds more audio than its header states; all of it is read")
        return present

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        if self._first_byte is not None:
            self._file.seek(self._first_byte + start * self.header.frame_bytes)
            return self._from(start)
        if self._begun:
            raise RtfilterError("a pipe can be read only once, from start to end; save it to a file first")
        self._begun = True
        return skip_frames(self._from(0), start)

    def _from(self, position: int) -> Iterator[np.ndarray]:
        size = self.header.frame_bytes
        while self.frames is None or position < self.frames:
            wanted = self.block_frames if self.frames is None else min(self.block_frames, self.frames - position)
            data = self._file.read(wanted * size)
            if not (frames := len(data) // size):
                break
            position += frames
            yield self._samples(data[: frames * size])
        if self.frames is not None and position < self.frames:
            self.notice_cut_short(position, self.frames)

    def _samples(self, data: bytes) -> np.ndarray:
        if self.encoding not in _PLAIN:
            shape = {"samplerate": self.rate, "channels": self.channels, "subtype": self.encoding, "endian": "LITTLE"}
            samples = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", **shape)[0]
        else:
            samples = np.frombuffer(data, _PLAIN[self.encoding]).reshape(-1, self.channels).astype(self.dtype)
            if self.encoding not in FLOATS:
                samples *= 2.0 ** (1 - BITS[self.encoding])
        if self.bits < BITS[self.encoding] and (samples * 2.0 ** (self.bits - 1) % 1).any():
            self.bits = BITS[self.encoding]  # the header calls bits unused that are not
        return samples

    def close(self) -> None:
        super().close()
        if self.path != PIPE:
            self._file.close()
