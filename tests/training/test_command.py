import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner

import rtfilter
from benchmarks.model_scenes import distorted, stepped
from rtfilter.cli.main import main
from rtfilter.lab.metrics import snr_db
from rtfilter.training import KINDS


def run(line):
    return CliRunner().invoke(main, line.split())


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noisy, clean, rate, reference = distorted(1, 1)
    both = np.column_stack([reference, noisy])
    for name, samples in {"noisy": noisy, "clean": clean, "reference": reference, "both": both}.items():
        soundfile.write(f"{name}.wav", samples, rate)


@pytest.mark.parametrize(
    "inputs", ["--noisy noisy.wav --reference reference.wav", "--noisy both.wav --reference-channel 1"]
)
def test_a_trained_preset_cleans_a_16_bit_file(inputs):
    result = run(f"train gmdh {inputs} --clean clean.wav --lags 0,1,2,3 -o mine")
    assert result.exit_code == 0, result.output
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["4", "Held", "noisy", "wiener", "gmdh", "Wrote"]
    assert run("clean noisy.wav --reference reference.wav --preset mine.toml -o out.wav").exit_code == 0
    assert snr_db(soundfile.read("clean.wav")[0], soundfile.read("out.wav")[0]) > 15


def test_tables_in_counts_train_with_a_rate():
    for name, samples in zip(("noisy", "clean"), stepped(5, 1), strict=False):
        np.savetxt(f"{name}.csv", np.round(2048 + 4000 * samples), fmt="%d")
    assert run("train wiener --noisy noisy.csv --clean clean.csv --rate 2000 -o mine.toml").exit_code == 0
    assert run("clean noisy.csv --rate 2000 --preset mine.toml -o out.csv").exit_code == 0
    assert snr_db(np.loadtxt("clean.csv") - 2048, np.loadtxt("out.csv") - 2048) > 15


def test_a_noise_at_another_rate_is_mixed_in_and_the_kinds_options_apply():
    soundfile.write("hiss.wav", soxr.resample(soundfile.read("reference.wav")[0], 8000, 11025), 11025)
    result = run(
        "train mlp --clean clean.wav --noise hiss.wav --snr 5 --hidden 3 --epochs 2 --no-shortcut -o mine.toml"
    )
    assert "resampled from 11025" in result.stderr
    weights = rtfilter.load_preset("mine.toml").stages[0].weights
    assert (len(weights["hidden_weights"]), len(weights["fir_weights"])) == (3, 0)


def test_memory_pitfall_only_the_opening_of_a_long_file_is_read(monkeypatch):
    monkeypatch.setattr("rtfilter.cli.train.MAX_SAMPLES", 4000)
    assert "noisy.wav is long" in run("train wiener --noisy noisy.wav --clean clean.wav -o mine").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--noisy absent.wav -o noisy.wav", "noisy.wav exists"),
        ("--noisy absent.wav -o mine", "absent.wav"),
        ("-o mine", "either --noisy"),
        ("--noisy noisy.wav --snr 3 -o mine", "--snr is for mixing"),
        ("--noisy noisy.wav --reference-channel 1 -o mine", "at least two"),
        ("--noisy noisy.wav --layers 0 -o mine", "from 1 to 128"),
        ("--noisy clean.wav -o mine", "are the same"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(arguments, message, tmp_path):
    result = run(f"train gmdh --clean clean.wav {arguments}")
    assert result.exit_code != 0
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_help_lists_every_declared_option(kind):
    text = run(f"train {kind} --help").stdout
    assert all(
        len(re.findall(rf"^  (-., )?--{name.replace('_', '-')} ", text, re.MULTILINE)) == 1
        for name in KINDS[kind].parameters()
    )


def test_the_command_loads_no_numpy_until_it_runs():
    code = "import sys, rtfilter.cli.train; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
