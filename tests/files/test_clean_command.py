import json
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from matplotlib import image

from rtfilter import clean
from rtfilter.io.file_cleaning import Cancelled, clean_file
from tests.files.recordings import NOTHING, chirps, hummed, level_db, needs, rtfilter

RATE = 8000
CLEAN, NOISY = hummed(4, RATE)


@pytest.fixture(autouse=True)
def noisy_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", NOISY, RATE, "FLOAT")


def cleaned(*arguments, source="in.wav"):
    result = rtfilter("clean", source, "-o", "out.wav", "--overwrite", *arguments)
    assert result.exit_code == 0, result.output
    return soundfile.read("out.wav", dtype="float32")[0], result


def test_a_file_gets_what_the_api_gives_and_json_tells_the_hum_and_levels():
    samples, result = cleaned("--preset", "hum", "--json")
    np.testing.assert_array_equal(samples, clean(NOISY.astype(np.float32), RATE, "hum"))
    told = json.loads(result.stdout)
    assert told["hum_hz"] == pytest.approx(50, abs=0.05)
    assert told["levels"]["input_rms_db"] == pytest.approx(level_db(NOISY), abs=0.01)
    assert told["levels"]["output_rms_db"] == pytest.approx(level_db(CLEAN), abs=1)


def test_hum_that_stops_is_still_reported():
    soundfile.write("once.wav", np.concatenate([NOISY, CLEAN]), RATE, "FLOAT")
    assert clean_file("once.wav", "out.wav", preset="hum").hum_hz == pytest.approx(50, abs=0.05)


def test_no_hum_is_reported_as_none():
    soundfile.write("quiet.wav", CLEAN, RATE, "FLOAT")
    result = cleaned("--preset", "hum", "--json", source="quiet.wav")[1]
    assert json.loads(result.stdout)["hum_hz"] is None
    assert "no hum" in result.stderr


def test_strength_scales_what_is_removed():
    whole, half = cleaned("-p", "hum")[0], cleaned("-p", "hum", "--strength", 0.5)[0]
    np.testing.assert_allclose(NOISY - half, (NOISY - whole) / 2, atol=1e-6)


def test_only_the_selection_changes_and_its_edges_do_not_click():
    samples, start, end = cleaned("-p", "hum", "--from", 1.005, "--to", "0:03.005")[0], 8040, 24040
    original = NOISY.astype(np.float32)
    np.testing.assert_array_equal(samples[:start], original[:start])
    np.testing.assert_array_equal(samples[end:], original[end:])
    assert level_db((samples - CLEAN)[start + 200 : end - 200]) < level_db(NOISY) - 30
    assert np.abs(np.diff(samples - original)).max() < 0.02  # a hard edge, at the hum's crest, would step by 0.2


def reference_scene():
    noise = soxr.resample(0.1 * np.random.default_rng(1).standard_normal(2 * RATE), RATE / 2, RATE)
    return noise, CLEAN + 0.5 * np.roll(noise, 3)


def test_a_reference_channel_cancels_and_is_left_out():
    noise, noisy = reference_scene()
    soundfile.write("two.wav", np.column_stack([noise, noisy]), RATE, "FLOAT")
    samples = cleaned("-p", "nlms", "--reference-channel", 1, source="two.wav")[0]
    assert samples.shape == CLEAN.shape
    assert level_db(samples[-RATE:]) < level_db(noisy) - 12


@pytest.mark.parametrize(
    ("rate", "seconds", "notice"), [(22050, 4, "resampled"), (RATE, 3, "ends 1.00 s early"), (RATE, 5, "longer")]
)
def test_a_reference_at_another_rate_or_length_is_fitted_and_reported(rate, seconds, notice):
    noise, noisy = reference_scene()
    soundfile.write("noisy.wav", noisy, RATE, "FLOAT")
    soundfile.write("noise.wav", soxr.resample(np.resize(noise, seconds * RATE), RATE, rate), rate, "FLOAT")
    samples, result = cleaned("-p", "nlms", "--reference", "noise.wav", source="noisy.wav")
    assert samples.shape == CLEAN.shape
    assert level_db(samples[2 * RATE : 3 * RATE]) < level_db(noisy) - 12
    assert notice in result.stderr


def test_a_noise_profile_comes_from_a_file_or_a_stretch():
    whine = chirps(RATE, RATE)[:, 0] * 0.1 + CLEAN[:RATE]
    soundfile.write("noise.wav", whine, RATE, "FLOAT")
    soundfile.write("whine.wav", np.concatenate([CLEAN, whine, whine]), RATE, "FLOAT")
    from_file = cleaned("--noise-profile", "noise.wav", source="whine.wav")[0]
    np.testing.assert_array_equal(cleaned("--noise-from", 4, "--noise-to", 5, source="whine.wav")[0], from_file)
    unaided = cleaned("-p", "spectral", source="whine.wav")[0]
    assert level_db(from_file[4 * RATE : 5 * RATE]) < level_db(unaided[4 * RATE : 5 * RATE]) - 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.wav -o out.wav", "no file missing.wav"),
        ("in.wav -o out.xyz", "end its name in .wav"),
        ("in.wav -o out.wav -p nlms", "--reference FILE"),
        ("in.wav -o out.wav --reference missing.wav", "no file missing.wav"),
        ("in.wav -o out.wav --reference-channel 2", "one channel"),
        ("in.wav -o out.wav -p nlms --reference in.wav --set nlms.taps=1000000000", "taps"),
        ("in.wav -o out.wav -p nothing", "no preset"),
        ("in.wav -o out.wav --from 9", "after in.wav ends"),
        ("in.wav -o out.wav --from 2 --to 1", "forwards"),
        ("in.wav -o out.wav --from soon", "not a time"),
        ("in.wav -o out.wav -p hum --noise-profile in.wav", "spectral"),
        ("in.wav -o out.wav -p hum --report out.doc", ".png"),
        ("in.wav -o in.wav --overwrite", "never overwritten"),
        ("in.wav -o . --overwrite", "never overwritten"),
        ("in.wav in.wav -o out.wav", "name a folder"),
        ("- -o out.wav", "-f wav"),
    ],
)
def test_a_mistake_is_refused_in_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    result = rtfilter("clean", *arguments.split(), input=b"no audio")
    assert result.exit_code
    assert cause in result.stderr
    assert len(result.stderr.strip().splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["in.wav"]


def test_nothing_is_overwritten_unasked_and_an_input_not_even_through_a_link(tmp_path):
    (tmp_path / "out.wav").write_text("precious")
    assert "exists" in rtfilter("clean", "in.wav", "-o", "out.wav").stderr
    assert (tmp_path / "out.wav").read_text() == "precious"
    (tmp_path / "hard.wav").hardlink_to("in.wav")
    (tmp_path / "soft.wav").symlink_to("in.wav")
    for arguments in "in.wav -o hard.wav", "soft.wav -o in.wav", "out.wav --reference in.wav -o soft.wav":
        assert "never overwritten" in rtfilter("clean", "--overwrite", *arguments.split()).stderr


def test_one_file_goes_into_a_folder_in_another_format():
    assert rtfilter("clean", "in.wav", "-o", "new/", "-p", "hum", "--format", "flac").exit_code == 0
    assert soundfile.info("new/in.flac").frames == len(NOISY)


def test_the_report_shows_before_and_after(tmp_path):
    (tmp_path / "in.wav").rename("$x_^$.wav")  # not a formula
    cleaned("-p", "hum", "--report", source="$x_^$.wav")
    pixels = (image.imread("out.wav.png")[..., :3] * 255).round()
    before, after = ((pixels == colour).all(axis=-1).sum() for colour in ([230, 159, 0], [0, 114, 178]))
    assert before > 5 * after > 5000


@needs("ffmpeg")
@needs("sox")
@pytest.mark.parametrize(
    ("feed", "drain"),
    [
        ("ffmpeg -v error -i in.wav -c:a pcm_s24le -f wav -", "sox -V1 -t wav - out.wav"),
        ("sox -V1 in.wav -t f32 - | sox -V1 -t f32 -r 8000 -c 1 - -t wav -", "ffmpeg -v error -i - -c:a copy out.wav"),
    ],
)
def test_pipes_with_ffmpeg_and_sox(feed, drain):
    expected = clean(NOISY, RATE, "hum")
    command = f'{feed} | "{sys.executable}" -m rtfilter clean - -o - -p hum --json -q | {drain}'
    done = subprocess.run(command, shell=True, capture_output=True, check=True)
    assert json.loads(done.stderr)["frames"] == len(NOISY)
    np.testing.assert_allclose(soundfile.read("out.wav")[0], expected, atol=1e-4)


def test_a_wav_needs_none_of_the_slow_libraries():
    slow = "{'av', 'mutagen', 'joblib', 'matplotlib', 'soxr', 'sounddevice', 'PyQt6'}"
    code = "import sys; from rtfilter.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
    code += f"print(*{slow} & set(sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", code, "clean", "in.wav", "-o", "out.wav", "-p", "hum"], capture_output=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, b"")


def test_progress_rises_to_the_length_and_cancelling_leaves_nothing(tmp_path):
    soundfile.write("in.wav", np.zeros(20 * RATE), RATE)
    seen, cancel = [], threading.Event()
    with pytest.raises(Cancelled):
        clean_file("in.wav", "out.wav", preset=NOTHING, progress=lambda *_: cancel.set(), cancel=cancel)
    assert [path.name for path in tmp_path.iterdir()] == ["in.wav"]
    clean_file("in.wav", "out.wav", preset=NOTHING, progress=lambda *told: seen.append(told))
    assert len(seen) > 1
    assert seen == sorted(seen)
    assert seen[-1] == (20, 20)


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "ogg", "m4a"])
def test_a_full_disk_leaves_no_half_written_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    clean_file("in.wav", f"fits.{suffix}", preset=NOTHING)
    size, limits = (tmp_path / f"fits.{suffix}").stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    (tmp_path / f"fits.{suffix}").unlink()
    for room in 10, size // 2, size - 20:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(ValueError, match=f"cannot write out.{suffix}: File too large"):
                clean_file("in.wav", f"out.{suffix}", preset=NOTHING)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [path.name for path in tmp_path.iterdir()] == ["in.wav"]


@pytest.mark.parametrize(("suffix", "frames"), [("wav", 200_000), ("flac", 200_000), ("npy", 400_000), ("csv", 13_000)])
def test_memory_does_not_depend_on_the_files_length(suffix, frames):
    peaks = []
    for length in 100, frames, 4 * frames:
        samples, name = np.resize(NOISY, length), f"long.{suffix}"
        writers = {"npy": np.save, "csv": lambda *what: np.savetxt(*what, "%.4f")}
        writers.get(suffix, lambda *what: soundfile.write(*what, RATE))(name, samples)
        tracemalloc.start()
        clean_file(name, f"out.{suffix}", preset="hum", default_rate=500, overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3 * frames * 4 / 2 + 300_000  # half of what the further samples take as float32


def test_score_gives_snr_and_si_sdr():
    soundfile.write("clean.wav", speech := chirps(RATE, RATE), RATE, "FLOAT")
    error = np.random.default_rng(2).standard_normal(speech.shape)
    soundfile.write("out.wav", 0.5 * (speech + error * 0.1 * speech.std()), RATE, "FLOAT")
    scores = json.loads(rtfilter("score", "clean.wav", "out.wav", "--json").stdout)
    assert scores["snr_db"] == pytest.approx(6, abs=0.2)
    assert scores["si_sdr_db"] == pytest.approx(20, abs=0.2)
    assert "4.00 s" in rtfilter("score", "clean.wav", "in.wav").stderr


def test_score_adds_pesq_and_stoi_or_says_what_to_install(monkeypatch):
    from rtfilter.lab.signals import speech

    pytest.importorskip("pesq")
    soundfile.write("clean.wav", speech(2, 16000), 16000)
    monkeypatch.setitem(sys.modules, "pystoi", None)
    result = rtfilter("score", "clean.wav", "clean.wav")
    assert "PESQ 4.6" in result.stdout
    assert "pip install" in result.stderr
