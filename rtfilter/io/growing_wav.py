"""A WAV file that is whole after every append. libsndfile, through soundfile, writes the header only on closing."""

import os
import struct
from pathlib import Path

import numpy as np

SAMPLE_BYTES, IEEE_FLOAT = 4, 3  # float32, so that a take neither clips nor is rounded
RIFF_LIMIT = 0xFFFFFFFF
_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHHH 4sII 4sI")


class GrowingWav:
    """Past 4 GiB it becomes RF64 (EBU Tech 3306) in place: a JUNK chunk keeps room for the 64-bit sizes."""

    def __init__(self, path: Path, rate: float, channels: int) -> None:
        self.frames = 0
        self._rate, self._channels, self._frame_bytes = round(rate), channels, SAMPLE_BYTES * channels
        self._file = path.open("xb", buffering=0)
        try:
            self._write(0, self._header())
        except OSError:
            self._file.close()
            path.unlink()
            raise

    def _header(self) -> bytes:
        data = self.frames * self._frame_bytes
        riff = _HEADER.size - 8 + data
        if riff < RIFF_LIMIT:
            opening, sizes = (b"RIFF", riff, b"WAVE", b"JUNK", 28, 0, 0, 0, 0), (self.frames, data)
        else:
            opening, sizes = (b"RF64", RIFF_LIMIT, b"WAVE", b"ds64", 28, riff, data, self.frames, 0), (RIFF_LIMIT,) * 2
        layout = self._channels, self._rate, self._rate * self._frame_bytes, self._frame_bytes, 8 * SAMPLE_BYTES
        return _HEADER.pack(*opening, b"fmt ", 18, IEEE_FLOAT, *layout, 0, b"fact", 4, sizes[0], b"data", sizes[1])

    def _write(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        while data:
            data = data[self._file.write(data) :]

    def append(self, samples: np.ndarray) -> None:
        """Takes (frames, channels). The header follows the samples, so it never claims more than there is."""
        self._write(_HEADER.size + self.frames * self._frame_bytes, samples.astype("<f4", copy=False).tobytes())
        self.frames += len(samples)
        self._write(0, self._header())

    def sync(self) -> None:
        """Against a power cut. A killed process loses nothing that `append` has taken."""
        os.fsync(self._file.fileno())

    def close(self, frames: int) -> None:
        """Keeps the first `frames`, and so drops any piece that a full disk cut short."""
        with self._file:
            self.frames = frames
            self._file.truncate(_HEADER.size + frames * self._frame_bytes)
            self._write(0, self._header())
