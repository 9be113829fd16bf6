import numpy as np
import pytest
import soundfile

import rtfilter
from rtfilter.lab import signals
from rtfilter.lab.metrics import snr_db
from rtfilter.ui.train_view import TrainView
from tests.sound_servers import RATE as SERVER_RATE
from tests.sound_servers import no_sound_server, pulseaudio  # noqa: F401

RATE, PATIENCE_MS = 2000, 120_000


@pytest.fixture
def view(qtbot):
    view = TrainView()
    qtbot.addWidget(view)
    view.resize(1280, 660)
    view.show()
    view.kind.setCurrentText("wiener")
    yield view
    view.shutdown()


@pytest.fixture
def wav(tmp_path):
    def write(name, samples, rate=RATE):
        soundfile.write(tmp_path / f"{name}.wav", samples, rate, "FLOAT")
        return tmp_path / f"{name}.wav"

    return write


def take(seed):
    steps = signals.steps(8, RATE, seed=seed)
    return steps + signals.tone(8, RATE, 170, phase=seed), steps


def choose_pair(view, noisy, clean):
    view.examples.mode.buttons["pair"].click()
    view.examples.noisy.set_path(noisy)
    view.examples.target.set_path(clean)


def press(qtbot, view, button):
    button.click()
    qtbot.waitUntil(lambda: not view.worker.busy, timeout=PATIENCE_MS)


def test_a_misaligned_pair_becomes_a_preset_that_cleans_another_take(qtbot, view, wav):
    noisy, clean = take(1)
    choose_pair(view, wav("noisy", noisy[:-500]), wav("clean", clean[37:]))
    view.kind.setCurrentText("gmdh")
    view.form.fields["layers"].setValue(4)
    press(qtbot, view, view.train_button)
    assert "37 samples" in view.banner.text
    assert [row[0] for row in view.scores.rows[1:]] == ["Before", "After", "Wiener baseline"]
    assert view.scores.rows[2][1:] == (
        f"{(after := view.trained.after).snr_db:.1f} dB",
        f"{after.mse:.2e}",
        f"{after.correlation:.4f}",
    )
    errors, _, network = (plot.columns() for plot in view.plots.plots)
    assert {"input", "kept", "pruned"} <= set(network) and len(errors["validation"]) == len(view.trained.layers)
    view.name.setText("steps")
    with qtbot.waitSignal(view.preset_saved) as saved, qtbot.waitSignal(view.listen_requested) as heard:
        view.listen_button.click()
    assert saved.args == heard.args == ["steps"]
    noisy, clean = take(2)
    assert snr_db(clean, rtfilter.clean(noisy, RATE, "steps")) > 15


def test_a_noise_at_another_rate_is_mixed_in_at_the_snr_and_the_same_seed_gives_the_same_model(qtbot, view, wav):
    view.examples.clean.set_path(wav("clean", take(1)[1]))
    view.examples.noise.set_path(wav("noise", signals.tone(8, 8000, 170), 8000))
    view.examples.snr.setValue(-10)
    press(qtbot, view, view.train_button)
    first = view.trained
    assert "resampled" in view.banner.text
    assert first.before.snr_db == pytest.approx(-10, abs=3) and first.after.snr_db > 15
    press(qtbot, view, view.train_button)
    assert view.trained is not first and view.trained.stage == first.stage


def test_a_first_try_needs_no_files(qtbot, view):
    press(qtbot, view, view.train_button)
    assert view.trained.after.snr_db > view.trained.before.snr_db + 3
    assert list(view.sounds.buttons) == ["Noisy", "Output", "Clean"]


def test_the_loss_is_drawn_while_training_and_cancelling_keeps_the_last_model(qtbot, view, wav):
    choose_pair(view, *map(wav, ("noisy", "clean"), take(1)))
    press(qtbot, view, view.train_button)
    first, losses = view.trained, []

    def cancel_at_the_first_loss():
        if view.worker.busy and (columns := view.plots.plots[0].columns()):
            losses.append(columns)
            view.progress.cancel_button.click()
        return not view.worker.busy

    view.kind.setCurrentText("mlp")
    view.form.fields["epochs"].setValue(10_000)
    view.form.fields["hidden"].setValue(512)
    view.train_button.click()
    assert not view.train_button.isEnabled()
    qtbot.waitUntil(cancel_at_the_first_loss, timeout=PATIENCE_MS)
    assert {"training", "validation"} <= set(losses[0])
    assert view.trained is first and view.train_button.isEnabled() and view.save_button.isVisible()


def test_examples_that_cannot_serve_are_refused_with_the_cause(qtbot, view, wav):
    choose_pair(view, wav("noisy", signals.noise(8, RATE)), None)
    press(qtbot, view, view.train_button)
    assert "both recordings" in view.banner.text
    view.examples.target.set_path(wav("clean", signals.noise(8, RATE, seed=1)))
    press(qtbot, view, view.train_button)
    assert "same take" in view.banner.text and view.trained is None and not view.save_button.isVisible()


def test_saving_never_replaces_a_preset_unasked_and_refuses_bad_names(qtbot, view, wav):
    rtfilter.save_preset("hum", rtfilter.preset_files.user_preset_path("mine"))
    choose_pair(view, *map(wav, ("noisy", "clean"), take(1)))
    press(qtbot, view, view.train_button)
    for name, cause in {"../up": "cannot name", "voice": "shipped", "mine": "replace"}.items():
        view.name.setText(name)
        with qtbot.assertNotEmitted(view.preset_saved):
            view.save_button.click()
        assert cause in view.banner.text
    assert rtfilter.load_preset("mine").stages[0].name == "hum"
    view.banner.action_button.click()
    assert rtfilter.load_preset("mine").stages == (view.trained.stage,)


def test_with_no_microphone_the_room_says_so(no_sound_server, qtbot, view, monkeypatch):  # noqa: F811
    monkeypatch.setattr("rtfilter.io.portaudio.listing", list)
    view.examples.mode.buttons["room"].click()
    qtbot.waitUntil(lambda: "no microphone" in view.examples.room_note.text(), timeout=PATIENCE_MS)
    assert not view.examples.record_button.isEnabled()


def test_a_long_file_is_cut_with_a_note_and_a_noise_alone_is_not_repeated(qtbot, view, wav, monkeypatch):
    monkeypatch.setattr("rtfilter.lab.recording.LONGEST_S", 3.0)
    view.examples.noise.set_path(wav("fan", signals.tone(8, 8000, 170), 8000))
    press(qtbot, view, view.train_button)
    assert view.banner.text == "Only the first 3 s of fan.wav are used."
    assert view.trained.stage.training_rate == 8000


def test_the_room_is_recorded_from_a_microphone_and_learned(pulseaudio, qtbot, view, wav, monkeypatch):  # noqa: F811
    monkeypatch.setattr("rtfilter.ui.train_examples.ROOM_S", 1.0)
    examples = view.examples
    examples.mode.buttons["room"].click()
    press(qtbot, view, view.train_button)
    assert "ecord the room first" in view.banner.text
    qtbot.waitUntil(examples.record_button.isEnabled, timeout=PATIENCE_MS)
    assert examples.microphone.currentText() == "Test microphone"
    press(qtbot, view, examples.record_button)
    assert "muted" in view.banner.text and examples.room is None
    pulseaudio.play(signals.tone(20, SERVER_RATE, 300))
    press(qtbot, view, examples.record_button)
    assert np.abs(np.fft.rfft(examples.room.samples[:, 0])).argmax() == pytest.approx(300, abs=3)
    examples.clean.set_path(wav("clean", take(1)[1]))
    press(qtbot, view, view.train_button)
    assert view.trained.after.snr_db > view.trained.before.snr_db + 10
