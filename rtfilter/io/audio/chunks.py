"""The chunks of WAV and AIFF files. Tags, cues and timecode are copied as they are, since no library keeps them all."""

import dataclasses
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

Chunk = tuple[bytes, bytes]  # name and content

UNSTATED = 0xFFFFFFFF  # the size that streams and RF64 give
MAX_CHUNK_BYTES = 32 << 20  # room for any cover picture
# What describes the old samples or their place in the file, and would be wrong beside the new ones.
_NOT_CARRIED = {b"fmt ", b"fact", b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR", b"PEAK", b"levl", b"MD5 "}
_NOT_CARRIED |= {b"COMM", b"FVER", b"SSND", b"data"}


def pack(chunks: Iterable[Chunk], order: str = "<") -> bytes:
    return b"".join(name + struct.pack(order + "I", len(data)) + data + bytes(len(data) % 2) for name, data in chunks)


def carried(chunks: Iterable[Chunk]) -> list[Chunk]:
    return [chunk for chunk in chunks if chunk[0] not in _NOT_CARRIED]


def _is_name(name: bytes) -> bool:
    return len(name) == 4 and all(32 <= letter < 127 for letter in name)


def _walk(file: BinaryIO, order: str) -> Iterator[tuple[bytes, int]]:
    """Names and sizes. The caller moves past each content."""
    while len(head := file.read(8)) == 8:
        if not head[0]:  # the padding after an odd size, which some writers leave out
            head = head[1:] + file.read(1)
        if len(head) < 8 or not _is_name(head[:4]):
            return
        yield head[:4], struct.unpack(order + "I", head[4:])[0]


def read_chunks(file: BinaryIO, order: str = "<") -> list[Chunk]:
    """The whole chunks from here to the end of a file, but for the samples."""
    chunks = []
    for name, size in _walk(file, order):
        if name in (b"data", b"SSND") or size > MAX_CHUNK_BYTES:
            file.seek(size, 1)
        elif len(content := file.read(size)) == size:
            chunks.append((name, content))
    return chunks


def aiff_chunks(path: Path) -> list[Chunk] | None:
    with path.open("rb") as file:
        return read_chunks(file, ">") if file.read(12)[8:] in (b"AIFF", b"AIFC") else None


@dataclasses.dataclass
class WavHeader:
    kind: bytes  # RIFF or RF64
    chunks: list[Chunk]  # those before the samples
    riff_bytes: int
    data_bytes: int

    @property
    def format(self) -> bytes:
        return dict(self.chunks)[b"fmt "]

    @property
    def frame_bytes(self) -> int:
        return int.from_bytes(self.format[12:14], "little")


def read_wav_header(file: BinaryIO) -> WavHeader | None:
    """Reads, without seeking, up to the first sample. None if this is no little-endian WAV."""
    opening, chunks = file.read(12), list[Chunk]()
    if opening[:4] not in (b"RIFF", b"RF64", b"BW64") or opening[8:] != b"WAVE":
        return None
    for name, size in _walk(file, "<"):
        if name == b"data":
            named = dict(chunks)
            if size == UNSTATED and b"ds64" in named:
                size = int.from_bytes(named[b"ds64"][8:16], "little")
            riff_bytes = int.from_bytes(opening[4:8], "little")
            return WavHeader(opening[:4], chunks, riff_bytes, size) if b"fmt " in named else None
        if size > MAX_CHUNK_BYTES:
            break
        chunks.append((name, file.read(size)))
    return None
