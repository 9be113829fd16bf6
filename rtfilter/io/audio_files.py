"""Opens any audio or video file by its content, and writes audio in the format that a name's suffix asks for."""

import contextlib
import io
import sys
from pathlib import Path
from typing import BinaryIO

import soundfile

from rtfilter.errors import RtfilterError
from rtfilter.io.audio.chunks import read_wav_header
from rtfilter.io.audio.encodings import AudioFile as AudioFile
from rtfilter.io.audio.encodings import audio_of
from rtfilter.io.audio.sndfile import FORMATS, SndFile, Unseeking, native_name, write_sndfile
from rtfilter.io.audio.wav_reader import WavFile, describe
from rtfilter.io.audio.wav_writer import write_wav
from rtfilter.io.source import PIPE, Output, PathLike, Write, require_content

WAV_SUFFIXES = (".wav", ".wave", ".bwf", ".rf64")
COMPRESSED_SUFFIXES = (".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".mka")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
AUDIO_SUFFIXES = (*WAV_SUFFIXES, *FORMATS, *COMPRESSED_SUFFIXES, *VIDEO_SUFFIXES)  # read and written
# Formats that are only read, and what they become in a folder.
READ_ONLY_SUFFIXES = dict.fromkeys((".wma", ".amr", ".ac3", ".wv", ".ape", ".mp2"), ".wav")
READ_ONLY_SUFFIXES |= dict.fromkeys((".3gp", ".avi", ".wmv", ".mts", ".mpg"), ".mkv")
_OGG_SERIAL, _OGG_PAGE_BYTES = slice(14, 18), 1 << 16
_UNKNOWN_FRAMES = 1 << 62  # libsndfile gives its largest number


def _suits_sndfile(file: BinaryIO) -> bool:
    """libsndfile keeps the length of Vorbis and the rate of Opus, but stops after the first of chained streams."""
    file.seek(0)
    opening = file.read(_OGG_SERIAL.stop)
    if not opening.startswith(b"OggS"):
        return opening.startswith((b"FORM", b"RIFF", b"RIFX", b"riff", b"caff", b".snd"))
    file.seek(max(file.seek(0, io.SEEK_END) - _OGG_PAGE_BYTES, 0))
    ending = file.read()
    return ending[ending.rfind(b"OggS") :][_OGG_SERIAL] == opening[_OGG_SERIAL]


def open_audio(path: PathLike) -> AudioFile:
    """Opens a file, or with "-" a WAV stream on standard input.

    >>> with open_audio("talk.m4a") as audio:
    ...     second = audio.read(10 * audio.rate, audio.rate)
    ...     peak = max(abs(block).max() for block in audio.blocks())
    """
    path = Path(path)
    if path != PIPE:
        require_content(path)
    with contextlib.ExitStack() as unless_kept:
        file = sys.stdin.buffer if path == PIPE else unless_kept.enter_context(path.open("rb"))
        if (header := read_wav_header(file)) and (info := describe(header)):
            wav = WavFile(path, file, header, info)
            unless_kept.pop_all()
            return wav
        if path == PIPE or not path.is_file():
            name = "standard input" if path == PIPE else path
            raise RtfilterError(f"{name} is not a stream of uncompressed WAV; give ffmpeg `-f wav`, or sox `-t wav`")
        for_sndfile = _suits_sndfile(file)
    if for_sndfile:
        with contextlib.suppress(soundfile.LibsndfileError):
            sound = Unseeking(native_name(path))
            if sound.frames < _UNKNOWN_FRAMES:
                return SndFile(path, sound)
            sound.close()
    from rtfilter.io.audio.media_reader import MediaFile

    return MediaFile(path)


def write_audio(output: Output) -> contextlib.AbstractContextManager[Write]:
    source, suffix = audio_of(output), output.suffix
    if suffix not in AUDIO_SUFFIXES and output.target != PIPE:
        raise RtfilterError(f"cannot write audio to {output.target}; end its name in {', '.join(AUDIO_SUFFIXES)}")
    if output.target == PIPE or suffix in WAV_SUFFIXES:
        return write_wav(output)
    if suffix in FORMATS or (suffix in (".ogg", ".oga") and source.codec not in ("opus", "flac")):
        return write_sndfile(output)
    from rtfilter.io.audio.media_writer import write_media

    return write_media(output)
