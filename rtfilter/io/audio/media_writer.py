"""Compressed audio, and videos with new sound, through FFmpeg. A picture's packets are copied, never decoded."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.audio.encodings import BITS, LOSSY, audio_of, choose_encoding, encode
from rtfilter.io.audio.media_reader import is_cover, main_audio, open_container
from rtfilter.io.audio.tags import Tags, copy_tags, current, mime_type, read_tags
from rtfilter.io.audio_files import VIDEO_SUFFIXES
from rtfilter.io.source import Output, Write

_PCM = ("pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_s16be", "pcm_s24be", "pcm_s32be", "pcm_f32be")
_MP4 = "aac", ("alac", "flac", "opus", "mp3", "ac3", "eac3")
_MATROSKA = "matroska", "flac", ("aac", "alac", "opus", "mp3", "ac3", "eac3", *_PCM)
# Suffix: FFmpeg's format, its usual codec, and those that are kept if the source has them.
_FORMATS = {
    ".flac": ("flac", "flac", ()),
    ".mp3": ("mp3", "mp3", ()),
    ".opus": ("opus", "opus", ()),
    ".ogg": ("ogg", "opus", ("flac",)),
    ".oga": ("ogg", "opus", ("flac",)),
    ".aac": ("adts", "aac", ()),
    ".m4a": ("ipod", "aac", ("alac",)),
    ".m4b": ("ipod", "aac", ("alac",)),
    ".mp4": ("mp4", *_MP4),
    ".m4v": ("mp4", *_MP4),
    ".mov": ("mov", "aac", ("alac", "ac3", *_PCM)),
    ".mkv": _MATROSKA,
    ".mka": _MATROSKA,
    ".webm": ("webm", "opus", ()),
}
_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_LOSSLESS = {"flac": ("PCM_16", "PCM_24", "PCM_32"), "alac": ("PCM_16", "PCM_24")}
_MOST_CHANNELS = {"mp3": 2, "ac3": 6, "eac3": 6}
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
# Bits a second for each channel from 44.1 kHz up, at least and at most: generous, as this is a second generation.
_BIT_RATES = {"mp3": (96e3, 160e3), "aac": (96e3, 192e3), "opus": (64e3, 256e3), "ac3": (96e3, 106e3)}
_BIT_RATES["eac3"] = _BIT_RATES["ac3"]


class _Sound:
    """The cleaned track."""

    def __init__(self, output: Output, container: Any, start_s: float) -> None:
        self._output, self._container = output, container
        source, channels = audio_of(output), len(output.channels)
        _, usual, kept = _FORMATS[output.suffix]
        codec = source.codec if source.codec in kept else usual
        if channels > (most := _MOST_CHANNELS.get(codec, len(_LAYOUTS))):
            raise RtfilterError(f"{output.target} can hold {most} channels, not {channels}; write .wav")
        own = source.layout if output.keeps_channels and codec not in ("opus", "aac") else ""
        self._layout = av.AudioLayout(own or _LAYOUTS[channels - 1]).name
        if codec in _BIT_RATES and "LFE" in {channel.name for channel in av.AudioLayout(self._layout).channels}:
            source.notice(f"{codec} takes channel 4 of {channels} for a subwoofer's, and keeps only its bass")
        encoder = av.Codec(_ENCODERS.get(codec, codec), "w")
        rates = sorted(encoder.audio_rates or [source.rate])
        rate = next((rate for rate in rates if rate >= source.rate), rates[-1])
        if rate != source.rate:
            source.notice(f"{codec} cannot hold {source.rate} Hz, so the output is resampled to {rate} Hz")
        self.stream = container.add_stream(encoder.name, rate, layout=self._layout)
        if codec in _BIT_RATES:
            least, most_bits = (bits * channels * min(rate / 44100, 1) ** 0.5 for bits in _BIT_RATES[codec])
            self.stream.bit_rate = round(min(max(source.bit_rate * (source.encoding == LOSSY), least), most_bits))
            self._encoding, self._format = "FLOAT", "flt"
        else:
            self._encoding = choose_encoding(output, _LOSSLESS.get(codec, [source.encoding]))
            self._format = "flt" if self._encoding == "FLOAT" else "s16" if self._encoding == "PCM_16" else "s32"
            formats = {format.name.removesuffix("p"): format for format in encoder.audio_formats or ()}
            self.stream.format = formats[self._format]
            if codec == "flac" and BITS[self._encoding] == 32:
                self.stream.options = {"bits_per_raw_sample": "32", "strict": "experimental"}
        self._rate, self._frame = source.rate, round(start_s * source.rate)

    @property
    def seconds(self) -> float:
        return self._frame / self._rate

    def write(self, samples: np.ndarray) -> None:
        stored = encode(self._output, samples, self._encoding)
        if self._format == "flt" and not np.isfinite(stored).all():
            stored = np.nan_to_num(stored, posinf=0, neginf=0)
        frame = av.AudioFrame.from_ndarray(stored.reshape(1, -1), self._format, self._layout)
        frame.sample_rate, frame.time_base, frame.pts = self._rate, Fraction(1, self._rate), self._frame
        self._frame += len(samples)
        self._container.mux(self.stream.encode(frame))

    def finish(self) -> None:
        self._container.start_encoding()
        self._container.mux(self.stream.encode(None))


def _describe_picture(stream: Any, copy: Any, suffix: str) -> None:
    """What the container says of the picture, and a template leaves out."""
    if stream.average_rate:
        copy.framerate = stream.average_rate
    if stream.sample_aspect_ratio:
        copy.sample_aspect_ratio = stream.sample_aspect_ratio
    codec = stream.codec_context
    # The tag tells kinds of ProRes apart, and Apple's players need hvc1.
    alike = "mov" in stream.container.format.name and (suffix == ".mov" or (codec.name == "hevc" and suffix != ".mkv"))
    if alike or codec.name == "prores":
        copy.codec_tag = codec.codec_tag


class _Remux:
    """Carries a video's other tracks across, in step with the sound."""

    def __init__(self, output: Output, original: Any, container: Any) -> None:
        source, self._container = audio_of(output), container
        self._copies: dict[int, Any] = {}
        original.flags |= av.container.Flags.gen_pts.value  # AVI has none
        for stream in original.streams:
            if stream is main_audio(original):
                self.sound = _Sound(output, container, source.start_s)
                copy = self.sound.stream
            elif stream.type == "video" and is_cover(stream):
                continue  # it comes back with the tags
            elif stream.type == "data" and ("timecode" in stream.metadata or original.chapters()):
                continue  # the muxer writes timecode and chapters anew
            elif (copy := self._copy_of(stream, output)) is None:
                continue
            copy.metadata.update(current(stream.metadata))
            copy.disposition = stream.disposition
        if len(original.streams.audio) > 1:
            source.notice("the main sound track is cleaned; the others are copied as they are")
        self._packets = (packet for packet in original.demux() if packet.stream.index in self._copies and packet.size)

    def _copy_of(self, stream: Any, output: Output) -> Any:
        try:
            if stream.type == "data":
                raise ValueError("FFmpeg drops the description without which a camera's data means nothing")
            self._copies[stream.index] = copy = self._container.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            if stream.type == "video":
                raise RtfilterError(
                    f"{output.target} cannot hold the {stream.codec_context.name} picture as it is; write .mkv"
                ) from error
            output.source.notice(f"track {stream.index + 1} ({stream.type}) cannot be copied, and is left out")
            return None
        if stream.type == "video":
            _describe_picture(stream, copy.codec_context, output.suffix)
        return copy

    def copy_until(self, seconds: float) -> None:
        for packet in self._packets:
            stamp = packet.pts if packet.dts is None else packet.dts
            reached = stamp is not None and stamp * packet.time_base > seconds
            packet.stream = self._copies[packet.stream.index]
            self._container.mux(packet)
            if reached:
                return


def _has_camera_keys(output: Output, tags: Tags) -> bool:
    """Phones name their tags like com.apple.quicktime.make, in a form that excludes the usual one."""
    in_mp4 = _FORMATS[output.suffix][0] in ("mp4", "mov")
    return in_mp4 and audio_of(output).has_video and any(name.startswith("com.") for name in tags.text)


def _create(output: Output, partial: Path, tags: Tags) -> Any:
    format, source = _FORMATS[output.suffix][0], audio_of(output)
    options = {}
    if format in ("ipod", "mp4", "mov") and not source.has_video:
        options["movie_timescale"] = str(source.rate)  # or the length is rounded to milliseconds
    if _has_camera_keys(output, tags):
        options["movflags"] = "use_metadata_tags"
    container = av.open(f"file:{partial.absolute()}", "w", format, container_options=options)
    if format not in ("flac", "ogg", "opus"):  # which get theirs afterwards
        container.metadata.update(tags.text)
        container.set_chapters(tags.chapters)
        for number, picture in enumerate(tags.pictures if format == "matroska" else ()):
            mime = mime_type(picture)
            container.add_attachment(f"cover{number or ''}.{mime.removeprefix('image/')}", mime, picture)
    return container


@contextlib.contextmanager
def write_media(output: Output) -> Iterator[Write]:
    source, written = audio_of(output), False
    tags = read_tags(source)

    def write(samples: np.ndarray) -> None:
        nonlocal written
        written = True
        sound.write(samples)
        if remux:
            remux.copy_until(sound.seconds)

    with whole_file(output.target, output.overwrite) as partial:
        try:
            with contextlib.ExitStack() as files:
                container, remux = files.enter_context(_create(output, partial, tags)), None
                if source.has_video and output.suffix in VIDEO_SUFFIXES:
                    remux = _Remux(output, files.enter_context(open_container(source.path)), container)
                sound = remux.sound if remux else _Sound(output, container, 0.0)
                yield write
                if not written:
                    raise RtfilterError(f"{source.path} holds no samples, and {output.suffix} needs some; write .wav")
                sound.finish()
                if remux:
                    remux.copy_until(np.inf)
        except av.FFmpegError as error:
            raise RtfilterError(f"cannot write {output.target}: {error.strerror}") from error
        if output.suffix != ".mov" and not _has_camera_keys(output, tags):
            copy_tags(source, partial)
