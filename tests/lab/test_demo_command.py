import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from matplotlib.image import imread

from rtfilter.cli.main import main
from rtfilter.lab import signals
from rtfilter.lab.catalogue import DEMOS

NAMES = (
    "adaline system-id prediction pilot ecg-hum fetal-ecg gmdh-sine gmdh-car equaliser nonlinear autoencoder pca "
    "hopfield som"
)


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", *map(str, arguments)], catch_exceptions=False)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def figures(folder, name):
    return {row["figure"]: float(row["value"]) for row in table(folder / f"{name}-figures.csv")}


def test_no_name_lists_all_fourteen_and_each_says_what_to_look_for():
    assert [line.split()[0] for line in demo().output.splitlines()] == NAMES.split()
    assert all(len(each.what_to_look_for()) > 200 for each in DEMOS.values())


def test_controls_are_listed_with_their_ranges():
    assert "from 0.001 to 0.5" in demo("adaline", "--controls").output


def test_a_demo_needs_no_screen_and_no_qt(tmp_path):
    code = "import sys; sys.modules['PyQt6'] = None; from rtfilter.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", code, "demo", "adaline", "--out", tmp_path / "new"], check=True)
    assert imread(tmp_path / "new/adaline.png").std() > 0.05


def test_the_files_hold_the_numbers_and_sounds_behind_the_figures(tmp_path):
    assert demo("pilot", "--out", tmp_path, "--set", "snr=-20", "--set", "pilot.algorithm=rls").exit_code == 0
    measured, held_out = figures(tmp_path, "pilot"), table(tmp_path / "pilot-1.csv")[7 * 8000 :]
    output, voice = (np.array([row[name] for row in held_out], float) for name in ("output", "the voice alone"))
    assert measured["Held-out SNR before"] == pytest.approx(-20, abs=2)
    assert measured["Held-out SNR after"] == pytest.approx(20 * np.log10(voice.std() / (output - voice).std()), abs=0.1)
    sound, rate = soundfile.read(tmp_path / "pilot-microphone.wav")
    assert rate == 8000 and np.abs(sound).max() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("name, plot, heading", [("gmdh-car", 4, "Frequency (Hz)"), ("nonlinear", 3, "Model")])
def test_spectrograms_and_bars_are_drawn_and_written(tmp_path, name, plot, heading):
    assert demo(name, "--out", tmp_path).exit_code == 0
    picture = imread(tmp_path / f"{name}.png")
    corner = picture[len(picture) // 2 :, picture.shape[1] // 2 :, 0]
    assert np.mean(corner < 0.5) > 0.1
    assert heading in table(tmp_path / f"{name}-{plot}.csv")[0]


@pytest.mark.parametrize("existing", ["prediction.png", "prediction-2.csv"])
def test_nothing_is_overwritten_unasked(tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    refusal = demo("prediction", "--out", tmp_path)
    assert refusal.exit_code == 1 and "--overwrite" in refusal.output
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(existing, "mine")]
    assert demo("prediction", "--out", tmp_path, "--overwrite").exit_code == 0
    assert (tmp_path / existing).read_bytes() != b"mine"


def test_the_users_own_ecg_is_used_with_a_time_column_or_a_rate(tmp_path):
    mother, baby = signals.ecg(8, 250, 66), signals.ecg(8, 250, 128, seed=1)
    columns = np.column_stack([signals.times(8, 250), mother + 0.2 * baby, mother])
    np.savetxt(tmp_path / "timed.csv", columns, delimiter=",", header="t,abdomen,chest", comments="")
    np.savetxt(tmp_path / "bare.txt", columns[:, 1:])
    for arguments in ["timed.csv"], ["bare.txt", "--rate", 250]:
        assert demo("fetal-ecg", "-fo", tmp_path, "--input", tmp_path / arguments[0], *arguments[1:]).exit_code == 0
        assert figures(tmp_path, "fetal-ecg")["Baby's heart rate"] == pytest.approx(128, rel=0.02)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["nonesuch"], "the demos are adaline"),
        (["adaline", "--set", "mu=9"], "from 0.001 to 0.5"),
        (["adaline", "--set", "speed=1"], "adaline has seed, mu"),
        (["ecg-hum", "--set", "recording=x"], "CONTROL=VALUE"),
        (["adaline", "--input", "x.csv"], "generates its own"),
        (["ecg-hum", "--input", "absent.csv"], "no file absent.csv"),
        (["ecg-hum", "--rate", 250], "--input"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(tmp_path, arguments, cause):
    refusal = demo(*arguments, "--out", tmp_path / "out")
    assert refusal.exit_code == 1 and cause in refusal.output and refusal.output.count("\n") == 1
    assert not list(tmp_path.iterdir())
