import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
import soundfile

from rtfilter import clean
from rtfilter.errors import RtfilterError
from rtfilter.io import batch
from rtfilter.io.batch import clean_files, plan
from tests.files.recordings import NOTHING, hummed, rtfilter

RATE = 8000
NAMES = ["a.wav", "day 2/a.wav", "day 2/late/b.WAV"]


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        Path("takes", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(Path("takes", name), hummed(2, RATE, seed)[1], RATE, "FLOAT")


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def assert_all_cleaned():
    for name in NAMES:
        noisy, result = (soundfile.read(Path(folder, name), dtype="float32")[0] for folder in ("takes", "out"))
        np.testing.assert_array_equal(result, clean(noisy, RATE, "hum"))


def test_a_folder_is_mirrored_past_a_bad_file_and_resumed():
    for name in "bad.wav", "notes.pdf", "transcript.txt", "._a.wav":
        Path("takes", name).write_text("no audio")
    command = "clean", "takes", "-o", "out", "-p", "hum", "--jobs", 2, "--json"
    result = rtfilter(*command)
    assert (result.exit_code, files_in("out")) == (1, NAMES)
    assert "bad.wav" in result.stderr.splitlines()[-2]
    assert "3 cleaned, 1 failed" in result.stderr
    assert_all_cleaned()
    Path("takes/bad.wav").unlink()
    Path("out/a.wav").unlink()
    result = rtfilter(*command, "--resume")
    assert result.exit_code == 0
    assert [told["status"] for told in json.loads(result.stdout)] == ["cleaned", "skipped", "skipped"]


def test_an_output_folder_within_the_input_and_circular_links_are_not_followed():
    Path("takes/day 2/again").symlink_to(Path("takes").absolute())
    for _ in range(2):
        clean_files(plan(["takes"], "takes/out"), preset=NOTHING, resume=True)
    assert files_in("takes/out") == NAMES


def test_two_inputs_never_map_to_one_output(monkeypatch):
    soundfile.write("takes/a.flac", np.zeros(9), RATE)
    for jobs in plan(["takes/a.wav", "takes/day 2/a.wav"], "out"), plan(["takes"], "out", ".mp3"):
        with pytest.raises(RtfilterError, match="would both be written"):
            clean_files(jobs, overwrite=True)
    monkeypatch.setattr(batch, "_ignores_case", lambda path: True)
    with pytest.raises(RtfilterError, match="would both be written"):
        clean_files([("takes/a.wav", "out/take.wav"), ("takes/a.flac", "out/TAKE.wav")])
    assert not Path("out").exists()


def test_no_input_is_overwritten_by_anothers_output():
    Path("link").symlink_to("takes")
    for jobs in plan(["takes"], "link"), [("takes/a.wav", "takes/day 2/a.wav"), ("takes/day 2/a.wav", "b.wav")]:
        with pytest.raises(RtfilterError, match="never overwritten"):
            clean_files(jobs, overwrite=True)


def test_progress_reaches_the_end_and_cancel_keeps_what_is_finished():
    shares, cancel = [], threading.Event()
    outcomes = clean_files(plan(["takes"], "out"), preset=NOTHING, finished=lambda _: cancel.set(), cancel=cancel)
    assert [outcome.status for outcome in outcomes] == ["cleaned", "cancelled", "cancelled"]
    assert files_in("out") == NAMES[:1]
    clean_files(plan(["takes"], "out"), preset=NOTHING, jobs=2, resume=True, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_tables_run_in_processes_beside_audio():
    np.save("takes/lead.npy", noisy := hummed(2, RATE)[1])
    clean_files(plan(["takes"], "out"), preset="hum", rate=RATE, jobs=2)
    assert_all_cleaned()
    np.testing.assert_array_equal(np.load("out/lead.npy"), clean(noisy, RATE, "hum"))


def test_one_rate_does_not_override_the_time_columns_of_a_folder():
    Path("tables").mkdir()
    Path("tables/timed.csv").write_text("t,x\n0,1\n0.002,5\n0.004,2\n")
    Path("tables/untimed.txt").write_text("1\n5\n2\n")
    result = rtfilter("clean", "tables", "-o", "out", "--rate", 1000, "--json")
    assert [told["rate"] for told in json.loads(result.stdout)] == [500, 1000]


def test_the_same_call_runs_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        outcomes = clean_files(plan(["takes"], "out"), preset="hum", jobs=-1)
        assert all(client.run(lambda: "rtfilter.stages.hum" in __import__("sys").modules).values())
    assert [round(outcome.summary.hum_hz) for outcome in outcomes] == [50] * 3
    assert_all_cleaned()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("source", "number"), [("takes/long.wav", "SIGTERM"), ("takes", "SIGINT")])
def test_ctrl_c_leaves_no_half_written_file(source, number):
    header = bytearray(Path("takes/a.wav").read_bytes())
    at = header.index(b"data") + 4
    with Path("takes/long.wav").open("wb") as file:  # sparse: hours of silence that take no room
        file.write(header[:at] + (1 << 30).to_bytes(4, "little"))
        file.truncate(1 << 30)
    command = [sys.executable, "-m", "rtfilter", "clean", source, "-o", "out/", "-p", "hum", "-j", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(size > 1 << 20 for size in partial_sizes()):
            time.sleep(0.02)
        process.send_signal(getattr(signal, number))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode
    assert set(files_in("out")) <= set(NAMES)


def partial_sizes():
    for path in Path("out").glob(".*"):
        try:
            yield path.stat().st_size
        except FileNotFoundError:
            continue
