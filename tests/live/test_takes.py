import errno
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import rtfilter
from rtfilter.cli.main import main
from rtfilter.engine.jit import compiled
from rtfilter.engine.ring import Ring
from rtfilter.errors import RtfilterError
from rtfilter.io.demo_source import demo_loop
from rtfilter.io.growing_wav import GrowingWav
from rtfilter.io.live import RECORDING_LATENCY_S, LiveSession
from rtfilter.io.recorder import Recorder, take_paths
from tests.live.signals import HUM_HZ, hum_is_gone, hummy, level_db, live_command, seconds_in
from tests.sound_servers import PATIENCE_S, RATE, wait_for


def frames_by_other_programs(path, sox=True):
    """By each of those that is installed."""
    counts = {soundfile.info(path).frames}
    probe = ["ffprobe", "-v", "error", "-show_entries", "stream=duration_ts", "-of", "csv=p=0"]
    for command in ["soxi", "-s"], probe:
        if shutil.which(command[0]) and (sox or command is probe):
            counts.add(int(subprocess.run([*command, path], capture_output=True, check=True).stdout))
    return counts


def test_the_hum_is_gone_from_a_take_recorded_on_a_real_sound_server(sound_server, tmp_path):
    sound_server.play(hummy())
    for _ in range(3):  # a stall of the machine breaks the hum's phase, and the canceller then has to lock anew
        arguments = "live", "--input", "pulse", "--preset", "hum", "--seconds", "3", "-f", "--record"
        result = CliRunner().invoke(main, [*arguments, str(tmp_path / "take.wav")])
        assert result.exit_code == 0, result.output
        (cleaned, rate), (raw, _) = (soundfile.read(tmp_path / name) for name in ("take.wav", "take.raw.wav"))
        assert rate == RATE and cleaned.shape == raw.shape == (3 * RATE,)
        assert all(level_db(raw, hz) > -4 for hz in HUM_HZ)
        if hum_is_gone(cleaned[2 * RATE :]):
            assert "hum at 50.0" in result.output or "hum at 49.9" in result.output
            return
    pytest.fail("the hum stayed")


def test_lost_takes_a_kill_loses_at_most_a_second_and_other_programs_open_the_file(tmp_path):
    take = tmp_path / "take.wav"
    with live_command("--input", "demo", "--preset", "hum", "--record", take) as process:
        wait_for(lambda: seconds_in(take))
        started = time.monotonic() - seconds_in(take)
        wait_for(lambda: seconds_in(take) > 1.5)
        process.kill()
        killed = time.monotonic()
    for path in take, tmp_path / "take.raw.wav":
        (frames,) = frames_by_other_programs(path)
        assert frames / RATE > killed - started - 1
        assert soundfile.read(path)[0][-RATE // 2 :].any()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_finish_the_take(number, tmp_path):
    take = tmp_path / "take.wav"
    with live_command("--input", "demo", "--preset", "hum", "--record", take) as process:
        wait_for(lambda: seconds_in(take))
        process.send_signal(number)
        assert process.wait(PATIENCE_S) == 0
        assert f"{seconds_in(take):.1f} s" in process.stderr.read()
    assert seconds_in(take) == seconds_in(tmp_path / "take.raw.wav")


def test_lost_takes_a_full_disk_keeps_what_was_written(tmp_path):
    take, room = tmp_path / "take.wav", 4 * RATE * 3 // 4 + 1
    with live_command("--input", "demo", "--preset", "hum", "--record", take) as process:
        wait_for(take.exists)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))  # writes fail there as on a full disk
        assert process.wait(PATIENCE_S) == 1
        assert "the disk refused more" in process.stderr.read().splitlines()[-1]
    (frames,) = frames_by_other_programs(take) | frames_by_other_programs(tmp_path / "take.raw.wav")
    assert frames >= RATE // 2 - 100


def test_lost_takes_past_4_gib_the_file_becomes_rf64(tmp_path):
    path, ramp = tmp_path / "long.wav", np.linspace(-1, 1, 2000, dtype=np.float32).reshape(-1, 2)
    wav = GrowingWav(path, RATE, 2)
    wav.frames = start = (1 << 32) // 8 - 1500  # skips ahead, so that the file is sparse
    for count, format in (1, "WAV"), (2, "RF64"):
        wav.append(ramp)
        assert soundfile.info(path).format == format
        assert frames_by_other_programs(path, sox=False) == {start + count * len(ramp)}  # sox would read it all
    wav.close(wav.frames)
    assert np.array_equal(soundfile.read(path, start=start, dtype="float32")[0], np.vstack([ramp, ramp]))
    path.unlink()


def test_a_disk_that_hangs_too_long_leaves_a_gap_that_is_filled_and_reported(tmp_path):
    ring, samples = Ring(2, 1000, 5), np.random.default_rng(0).normal(size=(2, 8000)).astype(np.float32)
    recorder = Recorder(ring, take_paths(tmp_path / "take"), start=0, seconds=8)
    compiled(ring.push)(samples)
    recorder.allow(8000)
    take = recorder.wait()
    assert (take.seconds, take.gap_seconds, take.finished, take.problem) == (8, 3, True, "")
    for path, row in (take.raw_path, 0), (take.path, 1):
        assert np.array_equal(soundfile.read(path)[0], np.r_[np.zeros(3000), samples[row, 3000:]])


def test_takes_stay_aligned_and_in_time_through_changes_of_preset_and_bypass(tmp_path):
    with LiveSession("demo", "hum") as session:
        session.chain.change("spectral")
        session.chain.change("hum")
        wait_for(lambda: session.frames > RATE // 5)
        session.start_recording(tmp_path / "take.wav")
        for change in lambda: session.chain.change("spectral"), lambda: setattr(session.chain, "bypass", True):
            change()
            wait_for(lambda end=session.frames + RATE // 3: session.frames > end)
        take = session.stop_recording()
        assert session.chain.latency < RECORDING_LATENCY_S * RATE
    source, raw, cleaned = demo_loop(float(RATE))[:, 0], soundfile.read(take.raw_path)[0], soundfile.read(take.path)[0]
    start = np.argmin(np.abs(source[:-1] - raw[0]) + np.abs(source[1:] - raw[1]))
    assert raw == pytest.approx(source.take(np.arange(start, start + len(raw)), mode="wrap"), abs=1e-6)
    assert cleaned[-2000:] == pytest.approx(raw[-2000:], abs=1e-6)
    assert not np.allclose(cleaned[: RATE // 2], raw[: RATE // 2], atol=1e-3)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_the_voice_preset_fits_within_the_latency_of_a_take(rate):
    assert rtfilter.Chain("voice", rate).latency <= RECORDING_LATENCY_S * rate


@pytest.mark.parametrize("existing", ["take.wav", "take.raw.wav"])
def test_nothing_is_overwritten_unasked(existing, tmp_path):
    (tmp_path / existing).write_text("precious")
    result = CliRunner().invoke(main, ["live", "--input", "demo", "--record", str(tmp_path / "take.wav")])
    assert result.exit_code == 1 and f"{existing} exists" in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_take_that_cannot_start_leaves_nothing_behind(tmp_path, monkeypatch):
    def no_room(self, offset, data):
        if ".raw" in self._file.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(GrowingWav, "_write", no_room)
    with pytest.raises(RtfilterError, match="No space left"):
        Recorder(Ring(2, 1000, 1), take_paths(tmp_path / "take.wav"), 0)
    assert not list(tmp_path.iterdir())
