import json
import struct
import subprocess

import av
import numpy as np
import pytest
import soundfile

from rtfilter.errors import RtfilterError
from rtfilter.io.audio import wav_writer
from rtfilter.io.audio.chunks import pack
from rtfilter.io.audio_files import open_audio
from rtfilter.io.file_cleaning import clean_file
from rtfilter.io.signal_files import read_signal
from tests.files.recordings import NOTHING, add_sound, chirps, encode, level_db, needs, rewrite

RATE = 16000
LOSSLESS = [
    *(
        ("wav", "WAV", subtype)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
    ),
    ("wav", "WAVEX", "PCM_24"),
    ("wav", "RF64", "PCM_16"),
    *(("aiff", "AIFF", subtype) for subtype in ("PCM_S8", "PCM_24", "FLOAT")),
    ("flac", "FLAC", "PCM_16"),
    ("flac", "FLAC", "PCM_24"),
    ("caf", "CAF", "PCM_32"),
    ("w64", "W64", "PCM_16"),
    ("au", "AU", "ULAW"),
]
LOSSY = [("mp3", "libmp3lame"), ("m4a", "aac"), ("opus", "libopus"), ("webm", "libopus")]


@pytest.mark.parametrize(("suffix", "format", "subtype"), LOSSLESS)
def test_bit_depth_format_and_every_sample_are_kept(tmp_path, suffix, format, subtype):
    source, target = tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    soundfile.write(source, np.random.default_rng(1).uniform(-1, 1, (40001, 3)), RATE, subtype, format=format)
    summary = clean_file(source, target, preset=NOTHING)
    info = soundfile.info(target)
    assert (info.format, info.subtype, info.samplerate) == (format, subtype, RATE)
    np.testing.assert_array_equal(soundfile.read(target)[0], soundfile.read(source)[0])
    assert not summary.notices


def test_big_endian_and_adpcm_wavs_open(tmp_path):
    for subtype, endian in ("FLOAT", "BIG"), ("MS_ADPCM", "FILE"):
        soundfile.write(tmp_path / "in.wav", chirps(5000, RATE), RATE, subtype, endian)
        clean_file(tmp_path / "in.wav", tmp_path / "out.wav", preset=NOTHING, overwrite=True)
        np.testing.assert_array_equal(*(soundfile.read(tmp_path / name)[0] for name in ("in.wav", "out.wav")))


def test_twenty_bit_wav_stays_twenty_bit(tmp_path):
    counts = np.random.default_rng(2).integers(-(1 << 19), 1 << 19, 100).astype("<i4") << 4
    format = struct.pack("<HHIIHH", 1, 1, RATE, 3 * RATE, 3, 20)
    body = pack([(b"fmt ", format), (b"data", counts[:, None].view(np.uint8)[:, :3].tobytes())])
    (tmp_path / "in.wav").write_bytes(pack([(b"RIFF", b"WAVE" + body)]))
    rewrite(tmp_path / "in.wav", tmp_path / "out.wav", lambda block: block * 0.7)
    written = soundfile.read(tmp_path / "out.wav", dtype="int32")[0] >> 8
    assert format in (tmp_path / "out.wav").read_bytes()
    assert not (written % 16).any()
    np.testing.assert_allclose(written, counts * 0.7, atol=9)


def test_flac_of_32_bits_and_unknown_length(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.random.default_rng(3).uniform(-1, 1, 9000), RATE, "PCM_32")
    clean_file(tmp_path / "in.wav", tmp_path / "a.flac", preset=NOTHING)
    data = bytearray((tmp_path / "a.flac").read_bytes())
    data[22:26] = bytes(4)  # the number of samples
    (tmp_path / "a.flac").write_bytes(data)
    clean_file(tmp_path / "a.flac", tmp_path / "b.flac", preset=NOTHING)
    with open_audio(tmp_path / "b.flac") as result:
        assert (result.bits, result.frames) == (32, 9000)
        np.testing.assert_array_equal(result.read()[:, 0], soundfile.read(tmp_path / "in.wav")[0])


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "ogg", "opus", "mp4"])
def test_lossy_output_keeps_rate_length_and_alignment(tmp_path, suffix):
    samples = chirps(20011, RATE, 2)
    soundfile.write(tmp_path / "in.wav", samples, RATE)
    clean_file(tmp_path / "in.wav", tmp_path / f"once.{suffix}", preset=NOTHING)
    clean_file(tmp_path / f"once.{suffix}", tmp_path / f"twice.{suffix}", preset=NOTHING)
    result, rate = read_signal(tmp_path / f"twice.{suffix}")
    assert (rate, result.shape) == (RATE, samples.shape)
    assert level_db(result - samples) < level_db(samples) - 18


@pytest.mark.parametrize("suffix", ["flac", "ogg", "opus", "m4a"])
def test_surround_channels_keep_their_places(tmp_path, suffix):
    samples = chirps(24000, 48000, 6) * [1, 1, 1, 0, 1, 1]
    soundfile.write(tmp_path / "in.wav", samples, 48000)
    clean_file(tmp_path / "in.wav", target := tmp_path / f"out.{suffix}", preset=NOTHING)
    with av.open(str(target)) as container:
        packed = av.AudioResampler("flt")
        played = [part.to_ndarray() for frame in container.decode(audio=0) for part in packed.resample(frame)]
    for result in read_signal(target)[0], np.hstack(played).reshape(-1, 6):
        assert level_db(result[:20000] - samples[:20000]) < level_db(samples) - 15


def test_phones_lossless_m4a_stays_lossless(tmp_path):
    source = encode(tmp_path / "in.m4a", "alac", chirps(9000, RATE, 2), RATE)
    clean_file(source, tmp_path / "out.m4a", preset=NOTHING)
    np.testing.assert_array_equal(read_signal(tmp_path / "out.m4a")[0], read_signal(source)[0])


@pytest.mark.parametrize(
    ("suffix", "codec"), [*LOSSY[:3], ("flac", "flac"), ("wav", "pcm_s16le"), ("aif", "pcm_s16be")]
)
def test_a_stretch_read_by_position_is_that_of_the_whole(tmp_path, suffix, codec):
    with open_audio(encode(tmp_path / f"in.{suffix}", codec, chirps(4 * RATE, RATE), RATE)) as audio:
        whole = audio.read()
        for start in 50001, 0, 700, 30000, 31000, len(whole) - 10, len(whole) + 5:
            np.testing.assert_allclose(audio.read(start, 1000), whole[start : start + 1000], atol=0.01)
        assert [len(block) for block in audio.blocks(400, 100, 1000)] == [400, 400, 100]


def test_chained_ogg_is_read_to_its_end(tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.ogg", chirps(RATE, RATE), RATE)
    (tmp_path / "in.ogg").write_bytes((tmp_path / "a.ogg").read_bytes() + (tmp_path / "b.ogg").read_bytes())
    assert len(read_signal(tmp_path / "in.ogg")[0]) == pytest.approx(2 * RATE, abs=1024)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32"])
def test_integer_output_never_wraps_and_clipping_is_counted(tmp_path, subtype):
    soundfile.write(tmp_path / "in.wav", [0.75, -0.75, 0.25, 0.5, -0.5], RATE, subtype)
    output = rewrite(tmp_path / "in.wav", tmp_path / "out.wav", lambda block: 2 * block)
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0], [1, -1, 0.5, 1, -1], atol=0.01)
    assert output.clipped == 3


def test_clipping_is_reported(tmp_path):
    soundfile.write(tmp_path / "in.wav", [0.5, 1.5, -2], RATE, "FLOAT")
    summary = clean_file(tmp_path / "in.wav", tmp_path / "out.flac", preset=NOTHING)
    assert summary.clipped == 2
    assert any("2 samples were clipped" in notice for notice in summary.notices)


def test_wav_turns_to_rf64_past_its_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(wav_writer, "MAX_RIFF_BYTES", 10000)
    soundfile.write(tmp_path / "in.wav", chirps(9000, RATE), RATE)
    clean_file(tmp_path / "in.wav", tmp_path / "out.wav", preset=NOTHING)
    assert soundfile.info(tmp_path / "out.wav").format == "RF64"
    np.testing.assert_array_equal(*(soundfile.read(tmp_path / name)[0] for name in ("in.wav", "out.wav")))


def test_a_wav_that_overran_4_gib_is_read_whole(tmp_path):
    soundfile.write(path := tmp_path / "in.wav", np.zeros(100), RATE)
    with path.open("r+b") as file:  # sparse, so it takes no room
        file.seek((1 << 32) - 2, 2)
        file.write(struct.pack("<h", 1 << 14))
    with open_audio(path) as audio:
        assert audio.frames == (1 << 31) + 100
        assert audio.read(audio.frames - 2).tolist() == [[0], [0.5]]
    path.unlink()


@pytest.mark.parametrize("stated", [0, 2000])
def test_a_wav_whose_recorder_crashed_is_read_whole(tmp_path, stated):
    soundfile.write(path := tmp_path / "in.wav", chirps(5000, RATE), RATE)
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", 36 + stated), struct.pack("<I", stated)
    path.write_bytes(data)
    summary = clean_file(path, tmp_path / "out.wav", preset=NOTHING)
    assert soundfile.info(tmp_path / "out.wav").frames == 5000
    assert "more audio than its header" in summary.notices[0]


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3"])
def test_a_truncated_file_is_cleaned_as_far_as_it_goes_and_reported(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"in.{suffix}", chirps(4 * RATE, RATE), RATE)
    whole = read_signal(path)[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
    summary = clean_file(path, tmp_path / "out.wav", preset=NOTHING)
    assert RATE < summary.frames < 3 * RATE
    np.testing.assert_allclose(read_signal(tmp_path / "out.wav")[0][:RATE], whole[:RATE], atol=1e-6)
    assert any("truncated" in notice for notice in summary.notices)


def test_an_mp3_of_unstated_length_is_not_taken_for_truncated(tmp_path):
    samples = np.concatenate([np.zeros(2 * RATE), np.random.default_rng(5).uniform(-0.3, 0.3, 2 * RATE)])
    soundfile.write(path := tmp_path / "in.mp3", samples, RATE)
    path.write_bytes(path.read_bytes().replace(b"Xing", bytes(4), 1))
    with open_audio(path) as audio:
        assert audio.frames > 1.2 * len(audio.read())
        assert not audio.notices


def test_damage_inside_a_flac_leaves_the_rest_in_place(tmp_path):
    soundfile.write(path := tmp_path / "in.flac", np.random.default_rng(4).uniform(-1, 1, 4 * RATE), RATE)
    whole, data = read_signal(path)[0], bytearray(path.read_bytes())
    data[60000:70000] = bytes(10000)
    path.write_bytes(data)
    with open_audio(path) as audio:
        np.testing.assert_array_equal(audio.read()[-RATE:], whole[-RATE:])
        assert len(audio.read()) == len(whole)
        assert "damaged" in audio.notices[0]


def test_a_mislabelled_file_is_read_by_its_content(tmp_path):
    soundfile.write(tmp_path / "in.wav", chirps(3000, RATE), RATE, format="FLAC")
    clean_file(tmp_path / "in.wav", tmp_path / "out.wav", preset=NOTHING)
    assert soundfile.info(tmp_path / "out.wav").format == "WAV"
    np.testing.assert_array_equal(*(soundfile.read(tmp_path / name)[0] for name in ("in.wav", "out.wav")))


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "m4a", "ogg", "aiff", "mp4", "csv", "npy", "edf"])
@pytest.mark.parametrize("content", [b"", b"RIFF\x24\0\0\0WAVEfmt ", b"<html>Not found</html>\n" * 50])
def test_what_is_no_recording_is_refused_by_name_and_leaves_nothing(tmp_path, suffix, content):
    (source := tmp_path / f"in.{suffix}").write_bytes(content)
    with pytest.raises(RtfilterError, match=f"in.{suffix}"):
        clean_file(source, tmp_path / f"out.{suffix}", preset=NOTHING)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("frames", [0, 1])
def test_the_shortest_files_keep_their_length(tmp_path, frames):
    soundfile.write(tmp_path / "in.wav", np.zeros(frames), RATE)
    clean_file(tmp_path / "in.wav", tmp_path / "out.wav", preset="hum")
    assert soundfile.info(tmp_path / "out.wav").frames == frames


def test_absurd_channel_counts_are_refused(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.zeros((10, 500)), RATE)
    with pytest.raises(RtfilterError, match="500 channels"):
        clean_file(tmp_path / "in.wav", tmp_path / "out.wav")


def make_video(path, codec, start_s=0.0, gap_s=0.0):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "Holiday"
        picture = container.add_stream("libx264", 10, width=32, height=32)
        sound = container.add_stream(codec, 48000, layout="mono")
        sound.metadata["language"] = "fin"
        for shade in range(0, 250, 10):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), shade, np.uint8))))
        first, second = np.split(chirps(2 * 49152, 48000), 2)
        add_sound(container, sound, first, 48000, round(start_s * 48000))
        add_sound(container, sound, second, 48000, round((start_s + gap_s) * 48000) + len(first))
        container.mux(picture.encode(None) + sound.encode(None))
    return path


def watch(path):
    """The picture's packets with their times, and the sound laid out on the picture's clock."""
    with av.open(str(path)) as container:
        packets = [(float(p.pts * p.time_base), bytes(p)) for p in container.demux(video=0) if p.size]
    origin, sound = min(packets)[0], np.zeros(4 * 48000)
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            if (place := round((frame.time - origin) * 48000)) >= 0:
                samples = frame.to_ndarray()[0]
                sound[place : place + len(samples)] = samples / (32768 if samples.dtype == np.int16 else 1)
        tags = container.metadata.get("title"), container.streams.audio[0].metadata.get("language")
    return [(round(time - origin, 3), data) for time, data in packets], sound, tags


@pytest.mark.parametrize(
    ("source", "codec", "target", "start_s", "gap_s"),
    [
        ("mp4", "aac", "mp4", 0, 0),
        ("mp4", "aac", "mp4", 0.3, 0),
        ("mp4", "aac", "mkv", 0, 0),
        ("mov", "pcm_s16le", "mov", 0.25, 0),
        ("mkv", "libopus", "mkv", 0.2, 0),
        ("mkv", "pcm_s16le", "mp4", 0, 0.5),
    ],
)
def test_phones_video_keeps_its_picture_untouched_and_in_sync(tmp_path, source, codec, target, start_s, gap_s):
    original = make_video(tmp_path / f"in.{source}", codec, start_s, gap_s)
    rewrite(original, tmp_path / f"out.{target}", lambda block: -block)
    (picture, sound, tags), (new_picture, new_sound, new_tags) = watch(original), watch(tmp_path / f"out.{target}")
    assert new_picture == picture
    assert new_tags == tags == ("Holiday", "fin")
    match = np.fft.irfft(np.fft.rfft(-new_sound) * np.fft.rfft(sound).conj())
    assert min(match.argmax(), len(match) - match.argmax()) <= 48  # Matroska counts in milliseconds
    assert match.max() > 0.7 * sound @ sound


@needs("ffmpeg")
def test_a_cameras_timecode_keys_chapters_and_other_tracks_are_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "marks").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=5\ntitle=One\n")
    make = (
        "-f lavfi -i testsrc=d=0.5:s=32x32 -f lavfi -i sine=d=0.5 -i marks -map 0 -map 1 -map 1 -c:v prores -c:a alac"
    )
    keys = "-timecode 01:00:00:00 -metadata com.apple.quicktime.make=Apple -movflags use_metadata_tags"
    subprocess.run(f"ffmpeg -v error {make} {keys} in.mov".split(), check=True)
    clean_file("in.mov", "out.mov", preset=NOTHING)
    show = "stream=codec_name,codec_tag_string:stream_tags=timecode:chapter_tags:format_tags=com.apple.quicktime.make"
    before, after = (
        json.loads(subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", "-show_entries", show, name]))
        for name in ("in.mov", "out.mov")
    )
    assert after == before
    assert len(after["streams"]) == 5


def test_the_sound_of_a_video_can_be_written_alone(tmp_path):
    clean_file(make_video(tmp_path / "in.mov", "pcm_s16le"), tmp_path / "out.wav", preset=NOTHING)
    np.testing.assert_allclose(read_signal(tmp_path / "out.wav")[0], chirps(2 * 49152, 48000), atol=1e-4)
