"""Compressed audio and the sound of videos, through FFmpeg."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.io.audio.encodings import BITS, LOSSY, AudioFile
from rtfilter.io.source import skip_frames

PREROLL_S = 0.5  # decoded and dropped after a seek, while the decoder's memory fills
GAP_S = 0.05  # a later timestamp means missing audio; less is rounding and jitter
MAX_GAP_S = 600.0  # more is a clock that was set anew
SHORTFALL_S, SHORTFALL_SHARE = 0.2, 0.02  # by which an intact file may fall short of its estimated length
# The speakers in the order of the bits that WAV gives them.
_SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR"
_ENCODINGS = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_32", "flt": "FLOAT", "dbl": "DOUBLE"}


def open_container(path: Path) -> Any:
    """Whatever a file's name or content says, nothing is fetched from a network."""
    return av.open(f"file:{path.absolute()}", options={"protocol_whitelist": "file"}, metadata_errors="replace")


def is_cover(stream: Any) -> bool:
    return bool(stream.disposition & av.stream.Disposition.attached_pic)


def main_audio(container: Any) -> Any:
    """The track that a player would choose."""
    tracks = container.streams.audio
    return next((track for track in tracks if track.disposition & av.stream.Disposition.default), tracks[0])


def speaker_mask(layout: str) -> int:
    names = {channel.name for channel in av.AudioLayout(layout).channels}
    return sum(1 << bit for bit, name in enumerate(_SPEAKERS.split()) if name in names)


def _stored_bits(codec: Any) -> int | None:
    """PyAV widens samples to 16 or 32 bits and does not say from what."""
    setup = codec.extradata or b""
    if codec.name == "flac" and len(setup) >= 34:
        return (int.from_bytes(setup[-34:][12:14]) >> 4 & 31) + 1
    if codec.name == "alac" and len(setup) >= 36:
        return setup[17]
    return 24 if "24" in codec.name else None


class MediaFile(AudioFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._damaged = False
        try:
            self._container = open_container(path)
        except av.FFmpegError as error:
            raise RtfilterError(
                f"{path} is not audio in a known format, or is damaged or truncated ({error.strerror})"
            ) from error
        try:
            self._describe()
        except BaseException:
            self.close()
            raise

    def _describe(self) -> None:
        container = self._container
        if not container.streams.audio:
            raise RtfilterError(f"{self.path} holds no audio")
        stream = main_audio(container)
        codec = stream.codec_context
        if codec is None or (first := next(self._frames(), None)) is None:
            raise RtfilterError(f"{self.path} holds no audio that can be decoded; it is empty, damaged or mislabelled")
        self.rate, self.channels = first.sample_rate, first.layout.nb_channels
        self.layout = "" if "channels" in first.layout.name else first.layout.name
        self.codec, self.bit_rate = codec.codec.canonical_name, codec.bit_rate or 0
        self.has_video = not all(is_cover(video) for video in container.streams.video)
        self.start_s = first.time or 0.0
        lossless = codec.codec.lossless and not (codec.codec.lossy and first.format.name.startswith("flt"))
        encoding = _ENCODINGS.get(first.format.packed.name, LOSSY) if lossless else LOSSY
        bits = _stored_bits(codec) if lossless else None
        if bits:
            encoding = next(name for name in BITS if name.startswith("PCM") and BITS[name] >= bits)
        self.set_encoding(encoding, bits)
        timed = stream.duration is not None  # or else the length is that of the longest track
        seconds = stream.duration * stream.time_base if timed else (container.duration or 0) / av.time_base
        # Elsewhere FFmpeg guesses the length. An MP3 that states it also states its encoder's delay.
        format = container.format.name.split(",")[0]
        stated = format in ("flac", "mov", "matroska") or (format == "mp3" and bool(stream.start_time))
        self._promises = stated and (timed or len(container.streams) == 1)
        self.frames = round(seconds * self.rate) or None
        self._is_mp4 = format == "mov"
        self._stated_exactly = format == "flac"

    def _frames(self) -> Iterator[Any]:
        packets = self._container.demux(main_audio(self._container))
        while True:
            try:
                packet = next(packets, None)
            except av.FFmpegError as error:
                if isinstance(error, OSError):
                    raise
                self.notice(f"{self.path.name} is damaged, and could not be read to its end")
                return
            if packet is None:
                return
            try:
                yield from packet.decode()
            except av.FFmpegError:
                self._damaged = True

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        self._container.close()
        self._container = open_container(self.path)  # a seek to the start would bring back the encoder's delay
        frames, position = self._frames(), 0
        stream, lead_s = main_audio(self._container), PREROLL_S
        while start / self.rate > 2 * lead_s:
            try:
                self._container.seek(int((self.start_s + start / self.rate - lead_s) / stream.time_base), stream=stream)
            except av.FFmpegError:
                first = None
            else:
                first = next(frames := self._frames(), None)
            if first is not None and first.time is not None and self._place(first) <= start - self.rate * PREROLL_S / 2:
                frames, position = itertools.chain([first], frames), self._place(first)
                break
            lead_s *= 4  # some containers land late
            self._container.close()
            self._container = open_container(self.path)
            frames, stream = self._frames(), main_audio(self._container)
        return skip_frames(self._pieces(frames, position), start - position)

    def _place(self, frame: Any) -> int:
        return round((frame.time - self.start_s) * self.rate)

    def _pieces(self, frames: Iterator[Any], position: int) -> Iterator[np.ndarray]:
        self._damaged = False
        for frame in frames:
            if (frame.sample_rate, frame.layout.nb_channels) != (self.rate, self.channels):
                raise RtfilterError(
                    f"{self.path} changes to {frame.sample_rate} Hz and {frame.layout.nb_channels} channels at "
                    f"{position / self.rate:.1f} s; convert it to one format first"
                )
            if (self.has_video or self._damaged or self._stated_exactly) and frame.time is not None:
                gap, least = self._place(frame) - position, GAP_S * self.rate * (not self._stated_exactly)
                if (self._damaged and gap > 0) or least < gap < MAX_GAP_S * self.rate:
                    gap = min(gap, round(MAX_GAP_S * self.rate))
                    self.notice(f"{self.path.name} has damaged or missing stretches, which are filled with silence")
                    for done in range(0, gap, self.block_frames):
                        yield np.zeros((min(self.block_frames, gap - done), self.channels), self.dtype)
                    position += gap
                elif self._damaged:
                    self.notice(f"{self.path.name} has damaged stretches, which are left out")
                self._damaged = False
            samples = self._samples(frame)
            if self._is_mp4 and self.frames and position < self.frames < position + len(samples):
                samples = samples[: self.frames - position]  # the rest is the encoder's padding
            position += len(samples)
            yield samples
        promised = self.frames or 0
        slack = 0 if self._stated_exactly else SHORTFALL_S * self.rate + SHORTFALL_SHARE * promised
        if position < promised - slack and self._promises:
            self.notice_cut_short(position, promised)

    def _samples(self, frame: Any) -> np.ndarray:
        stored = frame.to_ndarray()
        stored = stored.T if frame.format.is_planar else stored.reshape(-1, self.channels)
        samples = stored.astype(self.dtype, order="C")
        if stored.dtype.kind == "u":
            samples -= 128
        if stored.dtype.kind != "f":
            samples *= 2.0 ** (1 - 8 * stored.itemsize)
        return samples

    def close(self) -> None:
        super().close()
        self._container.close()
