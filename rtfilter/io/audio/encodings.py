"""How samples are stored, under libsndfile's names for it."""

from collections.abc import Collection

import numpy as np

from rtfilter.io.source import Output, Source

# Bits of a decoded sample; for mu-law and A-law, those of the linear sample that they expand to.
BITS = {
    "PCM_U8": 8,
    "PCM_S8": 8,
    "ULAW": 16,
    "ALAW": 16,
    "PCM_16": 16,
    "PCM_24": 24,
    "PCM_32": 32,
    "FLOAT": 32,
    "DOUBLE": 64,
}
FLOATS = {"FLOAT": np.float32, "DOUBLE": np.float64}
LOSSY = ""
LOSSY_BITS = 24  # to store decoded lossy audio: finer than any codec, and every program opens it
FLOAT32_BITS = 24


class AudioFile(Source):
    """Audio, which also says how it was stored."""

    rate: int
    encoding = LOSSY  # or a key of BITS
    bits = LOSSY_BITS  # those in use, which may be fewer than the encoding has
    codec = ""  # FFmpeg's name, for compressed audio
    bit_rate = 0
    layout = ""  # FFmpeg's name for the speakers' places, where the file gives them
    has_video = False
    start_s = 0.0  # of the first sample, on the picture's clock

    def set_encoding(self, encoding: str, bits: int | None = None) -> None:
        self.encoding = encoding if encoding in BITS else LOSSY
        self.bits = bits or BITS.get(encoding, LOSSY_BITS)
        self.dtype = np.float64 if encoding in ("PCM_32", "DOUBLE") else np.float32


def audio_of(output: Output) -> AudioFile:
    assert isinstance(output.source, AudioFile)
    return output.source


def choose_encoding(output: Output, offered: Collection[str]) -> str:
    """The source's own encoding, or else the smallest that holds it, or else the largest."""
    source = audio_of(output)
    wanted = FLOAT32_BITS if source.encoding in FLOATS else source.bits  # few programs open FLAC of 32 bits
    linear = [name for name in BITS if name in offered and name.startswith("PCM")]
    encoding = next((name for name in linear if BITS[name] >= wanted), linear[-1] if linear else LOSSY)
    encoding = source.encoding if source.encoding in offered else encoding
    if source.encoding != LOSSY and (
        BITS[encoding] != source.bits or (source.encoding in FLOATS) != (encoding in FLOATS)
    ):
        kind = "floating-point " if source.encoding in FLOATS else ""
        source.notice(f"the {source.bits}-bit {kind}samples are stored as {BITS[encoding]}-bit integers")
    return encoding


def encode(output: Output, samples: np.ndarray, encoding: str, bits: int | None = None) -> np.ndarray:
    """Floats, or int16 or int32 at full scale with `bits` in use, as libsndfile and FFmpeg take them."""
    if encoding in FLOATS:
        return np.ascontiguousarray(samples, FLOATS[encoding])
    bits, width = bits or BITS[encoding], 16 if BITS[encoding] <= 16 else 32
    full_scale = 2.0 ** (bits - 1)
    with np.errstate(over="ignore"):
        scaled = np.multiply(samples, full_scale, dtype=np.float64 if bits > FLOAT32_BITS else None)
    counts = output.whole_numbers(scaled, -full_scale, full_scale - 1).astype(f"int{width}", order="C")
    return counts << (width - bits) if bits < width else counts
