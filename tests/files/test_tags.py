import struct

import av
import mutagen
import pytest
import soundfile
from mutagen import flac, id3, mp4

from rtfilter.io.audio.chunks import pack
from rtfilter.io.file_cleaning import clean_file
from tests.files.recordings import NOTHING, PICTURE, chirps, encode, rewrite

RATE = 16000
TITLE = "Süße Töne"


def tagged(folder, suffix):
    path = folder / f"in.{suffix}"
    if suffix == "m4a":
        encode(path, "aac", chirps(RATE, RATE), RATE)
    else:
        soundfile.write(path, chirps(RATE, RATE), RATE)
    file = mutagen.File(path)
    if file.tags is None:
        file.add_tags()
    if suffix == "m4a":
        file.tags.update({"©nam": TITLE, "covr": [mp4.MP4Cover(PICTURE, 14)], "----:com.apple.iTunes:Mood": b"calm"})
    elif suffix in ("flac", "ogg"):
        file.tags.update({"title": TITLE, "artist": ["One", "Two"], "mood": "calm"})
        if suffix == "flac":
            picture = flac.Picture()
            picture.data, picture.mime = PICTURE, "image/png"
            file.add_picture(picture)
    else:
        for frame in id3.TIT2(text=TITLE), id3.APIC(mime="image/png", data=PICTURE), id3.POPM(email="a", rating=7):
            file.tags.add(frame)
    file.save()
    return path


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "mp3", "m4a"])
def test_tags_are_kept_whole_in_the_same_format(tmp_path, suffix):
    source = tagged(tmp_path, suffix)
    clean_file(source, tmp_path / f"out.{suffix}", preset=NOTHING)
    before, after = mutagen.File(source), mutagen.File(tmp_path / f"out.{suffix}")
    assert dict(after.tags) == dict(before.tags)
    assert getattr(after, "pictures", None) == getattr(before, "pictures", None)


@pytest.mark.parametrize("source", ["flac", "mp3", "m4a"])
@pytest.mark.parametrize("target", ["wav", "aiff", "flac", "ogg", "opus", "mp3", "m4a", "mka"])
def test_title_and_cover_follow_into_another_format(tmp_path, source, target):
    clean_file(tagged(tmp_path, source), tmp_path / f"out.{target}", preset=NOTHING)
    with av.open(str(tmp_path / f"out.{target}")) as container:
        tags = {
            name.lower(): value for name, value in (container.streams.audio[0].metadata | container.metadata).items()
        }
        assert tags["title"] == TITLE
        assert [bytes(packet) for packet in container.demux(container.streams.video) if packet.size] == [PICTURE]


@pytest.fixture
def broadcast(tmp_path):
    """A WAV with timecode before its samples, and a cue after an odd number of bytes of them."""
    bext = b"Scene 4".ljust(338, b"\0") + struct.pack("<Q", 123456789) + bytes(256)
    cue = struct.pack("<III4sIII", 1, 1, 4000, b"data", 0, 0, 4000)
    label = b"adtl" + pack([(b"labl", struct.pack("<I", 1) + b"Door\0")])
    chunks = [(b"bext", bext), (b"iXML", b"<BWFXML/>"), (b"cue ", cue), (b"LIST", label)]
    format = (b"fmt ", struct.pack("<HHIIHH", 1, 3, RATE, 9 * RATE, 9, 24))
    body = pack([format, *chunks[:2], (b"data", bytes(9 * 8001)), *chunks[2:]])
    (tmp_path / "in.wav").write_bytes(pack([(b"RIFF", b"WAVE" + body)]))
    return tmp_path / "in.wav", chunks


@pytest.mark.parametrize("channels", [[0, 1, 2], [0, 2]])
def test_cues_and_broadcast_timecode_are_kept_byte_for_byte(tmp_path, broadcast, channels):
    source, chunks = broadcast
    rewrite(source, tmp_path / "out.wav", lambda block: block + 0.25, channels)
    written = (tmp_path / "out.wav").read_bytes()
    assert all(pack([chunk]) in written for chunk in chunks)
    assert struct.unpack_from("<I", written, 4)[0] == len(written) - 8
    assert soundfile.read(tmp_path / "out.wav")[0].tolist() == [[0.25] * len(channels)] * 8001


def test_cues_and_timecode_survive_a_trip_through_flac(tmp_path, broadcast):
    clean_file(broadcast[0], tmp_path / "out.flac", preset=NOTHING)
    clean_file(tmp_path / "out.flac", tmp_path / "out.wav", preset=NOTHING)
    with av.open(str(tmp_path / "out.wav")) as container:
        (chapter,) = container.chapters()
        assert (chapter["start"] * chapter["time_base"], chapter["metadata"]["title"]) == (0.25, "Door")
        assert container.metadata["time_reference"] == "123456789"
