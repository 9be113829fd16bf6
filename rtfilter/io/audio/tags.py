"""Tags, cover pictures and chapters: copied whole between formats that tag alike, and otherwise by common names."""

import base64
import contextlib
import dataclasses
import io
import re
import struct
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import mutagen
from mutagen import aac, flac, id3, mp4, ogg, wave

from rtfilter.io.audio.chunks import Chunk, carried, pack, read_wav_header
from rtfilter.io.audio.encodings import AudioFile
from rtfilter.io.audio.media_reader import is_cover, main_audio, open_container
from rtfilter.io.source import PIPE

# What describes the old encoding or the old loudness.
_STALE = ("major_brand", "minor_version", "compatible_brands", "encoder", "itunsmpb", "duration", "vendor_id")
_STALE_PREFIXES = ("_statistics", "bps", "number_of_", "id3v2_priv")
# FFmpeg's names, as ID3 frames and as Vorbis comments.
_ID3 = {"title": "TIT2", "artist": "TPE1", "album": "TALB", "album_artist": "TPE2", "date": "TDRC", "genre": "TCON"}
_ID3 |= {"track": "TRCK", "disc": "TPOS", "composer": "TCOM", "copyright": "TCOP", "comment": "COMM"}
_VORBIS = {"album_artist": "albumartist", "track": "tracknumber", "disc": "discnumber"}
_PICTURE_COMMENT = "metadata_block_picture"
_UTF8 = 3  # in ID3's numbering


@dataclasses.dataclass
class Tags:
    text: dict[str, str] = dataclasses.field(default_factory=dict)  # by FFmpeg's names
    pictures: list[bytes] = dataclasses.field(default_factory=list)
    chapters: list[Any] = dataclasses.field(default_factory=list)  # as PyAV has them; FFmpeg reads cues as chapters


def current(metadata: dict[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in metadata.items()
        if name.lower() not in _STALE and not name.lower().startswith(_STALE_PREFIXES)
    }


def read_tags(source: AudioFile) -> Tags:
    if source.path == PIPE or not source.path.is_file():
        return Tags()
    with contextlib.suppress(av.FFmpegError), open_container(source.path) as container:
        own = main_audio(container).metadata if container.format.name == "ogg" else {}
        text = current(own | container.metadata)
        text = {name.lower() if name.lower() in _ID3 else name: value for name, value in text.items()}
        covers = [stream for stream in container.streams.video if is_cover(stream)]
        pictures, packets = list[bytes](), container.demux()
        while len(pictures) < len(covers) and (packet := next(packets, None)) and packet.stream in covers:
            pictures.append(bytes(packet))  # they come first
        return Tags(text, pictures, container.chapters())
    return Tags()


def mime_type(picture: bytes) -> str:
    return "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"


def _flac_picture(data: bytes) -> flac.Picture:
    picture = flac.Picture()
    picture.data, picture.mime, picture.type = data, mime_type(data), id3.PictureType.COVER_FRONT
    return picture


def _add_id3(frames: id3.ID3, tags: Tags) -> None:
    for name, value in tags.text.items():
        frames.add(id3.Frames[_ID3.get(name, "TXXX")](encoding=_UTF8, text=value, desc="" if name in _ID3 else name))
    for number, picture in enumerate(tags.pictures):
        frames.add(id3.APIC(encoding=_UTF8, mime=mime_type(picture), desc=str(number or ""), data=picture))


def _seconds(chapter: Any) -> Fraction:
    return max(chapter["start"] * chapter["time_base"], Fraction(0))


def wav_chunks(source: AudioFile) -> list[Chunk]:
    """Another format's tags as INFO and ID3, its timecode as bext, and its chapters as cues."""
    tags, chunks = read_tags(source), list[Chunk]()
    if tags.text:
        options = {"write_bext": str(int("time_reference" in tags.text)), "fflags": "+bitexact"}
        with av.open(empty := io.BytesIO(), "w", "wav", container_options=options) as container:
            container.metadata.update(tags.text)
            container.add_stream("pcm_s16le", source.rate)
            container.start_encoding()
        empty.seek(0)
        header = read_wav_header(empty)
        chunks += carried(header.chunks if header else [])
    if tags.text or tags.pictures:
        _add_id3(frames := id3.ID3(), tags)
        frames.save(stored := io.BytesIO(), padding=lambda _: 0)
        chunks.append((b"id3 ", stored.getvalue()))
    if tags.chapters:
        cues, labels = struct.pack("<I", len(tags.chapters)), []
        for number, chapter in enumerate(tags.chapters, 1):
            frame = min(round(_seconds(chapter) * source.rate), 0xFFFFFFFF)
            cues += struct.pack("<II4sIII", number, frame, b"data", 0, 0, frame)
            labels.append((b"labl", struct.pack("<I", number) + chapter["metadata"].get("title", "").encode() + b"\0"))
        chunks += [(b"cue ", cues), (b"LIST", b"adtl" + pack(labels))]
    return chunks


def _is_vorbis(file: Any) -> bool:
    return isinstance(file, flac.FLAC | ogg.OggFileType)


def _load(path: Path) -> Any:
    """None for a format without tags that mutagen knows, and for tags too damaged to read."""
    with contextlib.suppress(mutagen.MutagenError), path.open("rb") as file:
        return mutagen.File(file) if path.is_file() else None
    return None


def _set_pictures(target: Any, pictures: list[flac.Picture]) -> None:
    if isinstance(target, flac.FLAC):
        target[_PICTURE_COMMENT] = []
        for picture in pictures:
            target.add_picture(picture)
    elif pictures:
        target.tags[_PICTURE_COMMENT] = [base64.b64encode(picture.write()).decode() for picture in pictures]


def _copy_alike(source: Any, target: Any, same_channels: bool) -> bool:
    if _is_vorbis(source) and _is_vorbis(target):
        mask = "waveformatextensible_channel_mask"
        own = [pair for pair in target.tags if pair[0].lower() == mask and not (same_channels and mask in source.tags)]
        target.tags[:] = own + [pair for pair in source.tags if pair[0].lower() != mask or same_channels]
        if isinstance(source, flac.FLAC):
            _set_pictures(target, source.pictures)
        elif isinstance(target, flac.FLAC):
            with contextlib.suppress(ValueError, mutagen.MutagenError):
                stored = source.tags.get(_PICTURE_COMMENT, [])
                _set_pictures(target, [flac.Picture(base64.b64decode(picture)) for picture in stored])
        if isinstance(source, flac.FLAC) and isinstance(target, flac.FLAC):
            target.metadata_blocks += [block for block in source.metadata_blocks if isinstance(block, flac.CueSheet)]
    elif any(isinstance(source.tags, kind) and isinstance(target.tags, kind) for kind in (id3.ID3, mp4.MP4Tags)):
        target.tags.clear()
        target.tags.update({name: value for name, value in source.tags.items() if "iTunSMPB" not in name})
    else:
        return False
    return True


def _copy_by_name(tags: Tags, target: Any) -> None:
    if _is_vorbis(target):
        for name, value in tags.text.items():
            if re.fullmatch(r"[ -<>-}]+", name):  # what Vorbis allows
                target.tags[_VORBIS.get(name, name)] = value
        for number, chapter in enumerate(tags.chapters):
            minutes, seconds = divmod(round(float(_seconds(chapter)), 3), 60)
            target.tags[f"CHAPTER{number:03}"] = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
            target.tags[f"CHAPTER{number:03}NAME"] = chapter["metadata"].get("title", "")
        _set_pictures(target, [_flac_picture(picture) for picture in tags.pictures])
    elif isinstance(target.tags, id3.ID3):
        target.tags.delall("TXXX")  # where FFmpeg puts comments
        _add_id3(target.tags, tags)
    elif isinstance(target.tags, mp4.MP4Tags) and tags.pictures:
        kinds = {"image/png": mp4.MP4Cover.FORMAT_PNG, "image/jpeg": mp4.MP4Cover.FORMAT_JPEG}
        target.tags["covr"] = [mp4.MP4Cover(picture, kinds[mime_type(picture)]) for picture in tags.pictures]


def copy_tags(source: AudioFile, path: Path) -> None:
    """Completes the tags of a file that has just been written."""
    if source.path == PIPE or (target := _load(path)) is None or isinstance(target, aac.AAC):
        return
    original, options = _load(source.path) if source.path.is_file() else None, {}
    if target.tags is None:
        target.add_tags()
    same_channels = getattr(target.info, "channels", None) == source.channels
    is_wav = isinstance(original, wave.WAVE)  # whose ID3 chunk is only a part of its tags
    if original is None or original.tags is None or is_wav or not _copy_alike(original, target, same_channels):
        _copy_by_name(read_tags(source), target)
    elif isinstance(target.tags, id3.ID3) and original.tags.version < (2, 4):  # which many players need
        target.tags.update_to_v23()
        options = {"v2_version": 3}
    if len(target.tags) or isinstance(target, flac.FLAC):
        try:
            target.save(path, **options)
        except mutagen.MutagenError as error:
            raise error.__context__ if isinstance(error.__context__, OSError) else OSError(str(error)) from error
