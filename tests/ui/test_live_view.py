"""The Live view on the demo source, as on a machine with no sound devices."""

import csv
import threading

import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QImage
from PyQt6.QtTest import QTest

from benchmarks.window_driver import run_for, run_until, settle
from rtfilter.io import devices
from rtfilter.preset_files import load_preset, preset_names, save_preset, user_folder, user_preset_path
from rtfilter.ui.theme import theme
from tests.sound_servers import no_sound_server  # noqa: F401
from tests.ui.user import CONTROL, LEFT, choose, click, enter, from_menu, plotted_db, press, tone_db


@pytest.fixture(autouse=True)
def no_devices(no_sound_server, monkeypatch):  # noqa: F811
    monkeypatch.setattr("rtfilter.io.portaudio.listing", list)  # hides this machine's own sound cards


@pytest.fixture
def view(open_window):
    view = open_window(preset="hum").views["Live"]
    assert view.live.session, view.banner.text
    return view


def running(view):
    return [stage.name for stage in view.live.session.chain.stages]


def hum_removed_db(view):
    return plotted_db(view.plots.spectrum, "Input", 50) - plotted_db(view.plots.spectrum, "Output", 50)


def test_first_start_without_a_microphone_shows_the_demo_losing_its_hum(open_window):
    view = open_window(clean_microphone=True).views["Live"]
    assert "No microphone" in view.banner.text and not view.panel.clean_microphone.isChecked()
    assert running(view) == ["hum", "speech"] and view.presets.buttons["voice"].isChecked()
    run_until(lambda: hum_removed_db(view) > 25)
    run_until(lambda: view.panel.levels.hum.text().startswith(("Hum at 50.0", "Hum at 49.9")))
    assert view.health["rate"].text() == "Rate 48 kHz" and view.health["dropouts"].text().startswith("Dropouts ")

    press(view.window(), Qt.Key.Key_Space)
    assert view.live.session is None and view.start.text() == "Start"
    click(view.start)
    run_until(lambda: view.live.session.frames)


def test_compare_bypass_and_strength_reach_the_sound(view):
    window, chain = view.window(), view.live.session.chain
    run_until(lambda: hum_removed_db(view) > 25)
    QTest.mousePress(view.compare.hold, LEFT)
    run_until(lambda: abs(hum_removed_db(view)) < 1)
    QTest.mouseRelease(view.compare.hold, LEFT)
    assert not chain.bypass
    QTest.keyPress(window, Qt.Key.Key_C)
    assert chain.bypass
    QTest.keyRelease(window, Qt.Key.Key_C)
    assert not chain.bypass
    for expected in True, False:
        press(window, Qt.Key.Key_B)
        assert chain.bypass == expected
    view.strength.slider.setValue(50)
    run_until(lambda: abs(hum_removed_db(view) - 6) < 0.3)


def test_chain_editor_adds_adjusts_reorders_and_removes_while_audio_runs(view):
    editor, session = view.editor, view.live.session
    press(view.window(), Qt.Key.Key_E)
    from_menu(editor.add_menu, "nlms")
    assert running(view) == ["hum", "nlms"] and view.presets.more.text().startswith("Edited")
    enter(editor.form.fields["mu"], "2.5e-2")
    enter(editor.form.fields["taps"], "48")
    enter(editor.form.fields["taps"], "99999999")
    assert (session.chain.stages[1].mu, session.chain.stages[1].taps) == (0.025, 48)
    click(editor.up)
    assert running(view) == ["nlms", "hum"]

    press(view.window(), Qt.Key.Key_F7)
    run_until(lambda: np.any(view.plots.weights.columns().get("Input 1: Weight", 0)))
    click(editor.form.fields["freeze"])
    click(editor.reset)
    run_until(lambda: not np.any(view.plots.weights.columns()["Input 1: Weight"]))
    for left in ["hum"], []:
        click(editor.remove)
        assert running(view) == left
    run_until(lambda: view.plots.learning.message.text() == "The chain is empty.")
    assert view.live.session is session


def test_user_presets_are_saved_renamed_and_deleted_and_never_replaced_unasked(view):
    editor = view.editor
    click(editor.toggle)
    enter(editor.name, "hum")
    assert "shipped" in editor.banner.text
    enter(editor.name, "Studio")
    click(editor.remove)
    click(editor.save)
    assert "already" in editor.banner.text and load_preset("Studio").stages
    click(editor.banner.action_button)
    assert not load_preset("Studio").stages

    editor.name.setText("Attic")
    click(editor.rename)
    assert "Attic" in preset_names() and "Studio" not in preset_names()
    press(view.window(), Qt.Key.Key_2)
    assert running(view) == ["hum"]
    from_menu(view.presets.menu, "Attic")
    assert running(view) == []
    click(editor.delete)
    assert "Attic" in preset_names()
    click(editor.banner.action_button)
    assert "Attic" not in preset_names()


@pytest.mark.parametrize(
    ("text", "cause"), [("format = 99", "newer"), ('format = 1\n[[stage]]\ntype = "nlms"\ntaps = 1e12', "taps")]
)
def test_a_bad_preset_is_explained_in_place_and_the_sound_goes_on(view, text, cause):
    user_folder().mkdir(parents=True)
    (user_folder() / "bad.toml").write_text(text)
    from_menu(view.presets.menu, "bad")
    assert cause in view.banner.text and "\n" not in view.banner.text
    assert running(view) == ["hum"] and view.presets.buttons["hum"].isChecked()


def test_a_take_is_written_twice_and_opens_in_the_file_view(view, tmp_path, answer):
    window = view.window()
    run_until(lambda: hum_removed_db(view) > 25)
    press(window, Qt.Key.Key_R, CONTROL)
    assert window.tabs.tabText(0) == "Live ●" and not view.panel.input.isEnabled()
    run_until(lambda: view.live.session.take.seconds > 0.6)
    click(view.record)
    file, take = window.views["File"], view.live.session.take
    cleaned, raw = soundfile.read(take.path)[0], soundfile.read(take.raw_path)[0]
    assert take.path.parent == tmp_path / "takes" and tone_db(raw, 50) - tone_db(cleaned, 50) > 20
    assert file.isVisible() and str(take.path) in file.banner.text
    np.testing.assert_allclose(file.preview.signals(0, len(raw))[:2, 0], [raw, cleaned], atol=1e-6)

    answer(tmp_path / "export.wav")
    click(file.export)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "export.wav")[0], cleaned)


def test_lost_takes_closing_the_window_keeps_the_take_whole(view):
    click(view.start)
    click(view.record)  # which starts the input too
    session = view.live.session
    seconds = run_until(lambda: session.take.seconds > 0.2 and session.take.seconds)
    view.window().close()
    assert session.take.finished
    assert soundfile.info(session.take.path).duration == soundfile.info(session.take.raw_path).duration >= seconds


def test_record_says_so_while_it_must_wait_and_stop_closes_the_take(view):
    go_on = threading.Event()
    view.live.worker.queue(lambda job: go_on.wait())  # as when a preset compiles
    view.record.click()
    waiting = view.record.text()
    go_on.set()
    session = view.live.session
    run_until(lambda: session.take and session.take.seconds)
    click(view.start)
    assert waiting == "Wait…" and session.take.finished and view.window().views["File"].preview.complete


def test_a_takes_folder_that_cannot_be_written_is_explained(view, tmp_path):
    (tmp_path / "takes").write_text("a file, not a folder")
    click(view.record)
    assert "takes" in view.banner.text and not view.live.recording and view.record.text() == "Record"


def test_export_every_live_plot_as_picture_and_numbers(view, tmp_path, answer):
    plots = view.plots
    from_menu(view.presets.menu, "nlms")
    pages = {
        "signal": [plots.waveform, plots.spectrum],
        "spectrogram": plots.spectrograms,
        "filter": [plots.learning, plots.weights, plots.response],
    }
    for page, shown in pages.items():
        click(plots.pages.buttons[page])
        for plot in shown:
            run_until(plot.export_button.isEnabled)
            for entry, name in ("Picture (PNG)…", "plot.png"), ("Numbers (CSV)…", "plot.csv"):
                answer(tmp_path / name)
                from_menu(plot.export_menu, entry)
            assert QImage(str(tmp_path / "plot.png")).width() >= plot.width()
            heading, *rows = csv.reader((tmp_path / "plot.csv").read_text().splitlines())
            assert heading[0] == plot.x_label and np.isfinite(np.array(rows, float)).all()


def test_hidden_views_do_no_work(view, monkeypatch):
    reads, session = [], view.live.session
    view.window().show_tab("File")
    settle(view.window())
    monkeypatch.setattr(session, "read", lambda *span, read=session.read: reads.append(span) or read(*span))
    run_for(0.2)
    assert not reads
    view.window().show_tab("Live")
    run_until(lambda: reads)


def test_settings_and_unsaved_edits_come_back(view, open_window):
    window = view.window()
    click(view.editor.toggle)
    from_menu(view.editor.add_menu, "nlms")
    view.strength.slider.setValue(70)
    from_menu(window.view_button.menu(), "Dark")
    press(window, Qt.Key.Key_P, CONTROL)
    window.close()
    theme().set("system")

    again = open_window().views["Live"]
    assert running(again) == ["hum", "nlms"] and again.live.session.chain.strength == 0.7
    assert theme().dark and theme().projector


def test_devices_a_remembered_microphone_that_is_absent_is_not_replaced_silently(open_window):
    view = open_window(preset="hum", input="PulseAudio: <b>usb</b>").views["Live"]
    assert view.live.session is None and "not connected" in view.banner.text
    assert view.panel.input.currentText() == "Not connected: <b>usb</b>"
    choose(view.panel.input, devices.DEMO.label)
    assert view.live.session.input == devices.DEMO and not view.banner.text


def test_listening_and_calls_say_what_is_missing(view):
    click(view.panel.listen.buttons["output"])
    assert "no sound output" in view.banner.text and view.panel.listen.value is None
    click(view.panel.clean_microphone)
    assert view.banner.text and not view.panel.clean_microphone.isChecked()


def test_train_view_sends_its_preset_to_the_live_view(view):
    window = view.window()
    press(window, Qt.Key.Key_3, CONTROL)
    save_preset("nlms", user_preset_path("mine"))
    window.views["Train"].listen_requested.emit("mine")
    settle(window)
    assert view.isVisible() and running(view) == ["nlms"] and view.live.listen is None
    save_preset("hum", user_preset_path("mine"), overwrite=True)
    window.views["Train"].preset_saved.emit("mine")
    settle(window)
    assert running(view) == ["hum"]
