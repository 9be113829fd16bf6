import subprocess
import sys
import tempfile

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import rtfilter
from rtfilter.cli.main import main
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.stages.speech import shipped_weights
from rtfilter.training import Cancelled
from rtfilter.training.speech_corpus import load_pools
from rtfilter.training.speech_trainer import train_speech
from tests.speech.scenes import RATE, noisy_speech

TINY = {"batch": 2, "clip_s": 0.5}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    clean, noise = tmp_path_factory.mktemp("clean"), tmp_path_factory.mktemp("noise")
    (clean / "below").mkdir()
    soundfile.write(clean / "a.flac", signals.speech(6, 16000, seed=1), 16000)
    soundfile.write(clean / "below" / "b.WAV", np.outer(signals.speech(6, 44100, seed=2), [1, 0.5]), 44100)
    soundfile.write(noise / "hiss.ogg", signals.noise(3, 22050, slope=0.5), 22050)
    for stray in "notes.txt", "._a.wav":
        (clean / stray).write_text("not audio")
    return clean, noise


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def command(folders, output, *options):
    tiny = ["--batch", "2", "--clip-s", "0.5"]
    arguments = ["train", "speech", "--clean", folders[0], "--noise", folders[1], "-o", output, *tiny, *options]
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_short_run_from_scratch_learns(torch, folders, tmp_path):
    training = train_speech(*folders, tmp_path / "new", from_scratch=True, steps=40, **TINY)
    assert training.best.validation < 0.9 * training.history[0].validation
    clean, noisy = noisy_speech(snr_db=0)
    assert snr_db(clean, rtfilter.clean(noisy, RATE, training.path)) > 3


def test_a_stopped_run_resumes_to_the_same_weights(torch, folders, tmp_path):
    whole, seen = train_speech(*folders, tmp_path / "whole", steps=3, **TINY), []
    with pytest.raises(Cancelled):
        train_speech(*folders, tmp_path / "cut", steps=3, progress=seen.append, cancelled=lambda: len(seen) > 1, **TINY)
    with pytest.raises(rtfilter.RtfilterError, match="--resume"):
        train_speech(*folders, tmp_path / "cut", steps=3, **TINY)
    with pytest.raises(rtfilter.RtfilterError, match="resume with the same"):
        train_speech(*folders, tmp_path / "cut", steps=3, resume=True, seed=1, **TINY)
    resumed = train_speech(*folders, tmp_path / "cut", steps=3, resume=True, **TINY)
    assert resumed.history[1:] == whole.history[1:]
    assert resumed.preset == whole.preset


def test_fine_tuning_that_does_harm_keeps_the_starting_weights(torch, folders, tmp_path):
    result = command(folders, tmp_path / "mine", "--steps", "1", "--learning-rate", "0.1")
    assert "validation loss" in result.output
    assert "No step beat" in result.output
    hum, speech = rtfilter.load_preset(tmp_path / "mine.toml").stages
    assert hum.name == "hum"
    for name, values in shipped_weights().items():
        np.testing.assert_array_equal(speech.weights[name], values)
    assert "exists" in command(folders, tmp_path / "mine").output


def test_minutes_end_a_run(torch, folders, tmp_path):
    assert train_speech(*folders, tmp_path / "quick", minutes=1e-9, **TINY).history[-1].step == 1


def test_a_damaged_checkpoint_is_refused(torch, folders, tmp_path):
    (tmp_path / "mine.checkpoint").write_text("not a checkpoint")
    assert "damaged" in command(folders, tmp_path / "mine", "--resume").output


def test_without_pytorch_the_error_says_what_to_install(folders, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = command(folders, tmp_path / "mine")
    assert result.exit_code == 1
    assert "pip install torch" in result.output


def test_the_command_and_the_stage_load_without_pytorch():
    script = "import sys, rtfilter.cli.train_speech, rtfilter.training.speech_trainer; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_missing_input_is_named(folders, tmp_path):
    assert "no audio in" in command((folders[0], tmp_path), tmp_path / "mine").output
    assert "no folder" in command((tmp_path / "nowhere", folders[1]), tmp_path / "mine").output
    assert "no checkpoint" in command(folders, tmp_path / "mine", "--resume").output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seconds", [5, 130])
def test_validation_shares_no_sound_with_training(seconds, tmp_path):
    rate, random = 8000, np.random.default_rng(0)
    rising = np.sin(np.pi * 3000 / seconds * signals.times(seconds, rate) ** 2)  # its pitch tells the time
    soundfile.write(tmp_path / "sweep.wav", rising / 2, rate)
    with tempfile.TemporaryFile() as scratch:
        pools = load_pools(tmp_path, scratch, False, lambda: None)
        spectra = [sum(np.abs(np.fft.rfft(pool.excerpt(12, random))) ** 2 for _ in range(60)) for pool in pools]
    training, validation = (spectrum / spectrum.sum() for spectrum in spectra)
    assert np.minimum(training, validation).sum() < 0.03
    assert sum(pool.seconds for pool in pools) == pytest.approx(seconds)


def test_silent_recordings_are_refused(tmp_path):
    soundfile.write(tmp_path / "muted.wav", np.zeros(RATE), RATE)
    with tempfile.TemporaryFile() as scratch, pytest.raises(rtfilter.RtfilterError, match="silent"):
        load_pools(tmp_path, scratch, True, lambda: None)
