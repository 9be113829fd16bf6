import csv

import numpy as np
import pytest
from PyQt6.QtCore import Qt

from rtfilter.lab import signals
from rtfilter.lab.plot_data import Image, Panel, Series
from rtfilter.ui.lab_plots import PanelPlot
from rtfilter.ui.lab_view import FRAMES, LabView
from rtfilter.ui.plots import Plot
from tests.sound_servers import no_sound_server, pulseaudio  # noqa: F401

PATIENCE_MS = 120_000


@pytest.fixture
def view(qtbot):
    view = LabView()
    qtbot.addWidget(view)
    view.resize(1280, 660)
    yield view
    view.shutdown()


def settle(qtbot, view):
    qtbot.waitUntil(lambda: not (view.worker.busy or view.exporter.busy), timeout=PATIENCE_MS)


def open_demo(qtbot, view, name):
    view.select(name)
    view.show()
    settle(qtbot, view)


def drawn(plot):
    """The points on the screen, where `columns` would give the whole result."""
    return Plot.columns(plot)


def test_a_hidden_lab_does_no_work_and_a_shown_one_animates(qtbot, view):
    assert not view.worker.busy and view.result is None
    open_demo(qtbot, view, "adaline")
    assert "plane" in view.paragraph.text() and view.play_button.text() == "Pause"
    qtbot.waitUntil(lambda: 0 < view.position.value() < FRAMES)
    view.hide()
    paused_at = view.position.value()
    qtbot.wait(120)
    assert view.position.value() == paused_at


def test_the_slider_shows_part_of_the_path_while_the_export_holds_all(qtbot, view, tmp_path):
    open_demo(qtbot, view, "adaline")
    qtbot.mouseClick(view.play_button, Qt.MouseButton.LeftButton)
    view.position.setValue(FRAMES // 5)
    bowl = view.plots.plots[1]
    assert len(drawn(bowl)["path of LMS: Weight 2"]) == 800
    bowl.export_csv(tmp_path / "bowl.csv")
    with (tmp_path / "bowl.csv").open() as file:
        assert sum(bool(row["path of LMS"]) for row in csv.DictReader(file)) == 4001


def test_a_control_reruns_the_demo_and_is_remembered_until_defaults(qtbot, view):
    open_demo(qtbot, view, "prediction")
    before = view.figures.rows
    view.form.fields["series"].setCurrentText("tones")
    settle(qtbot, view)
    assert view.figures.rows != before
    view.select("adaline")
    open_demo(qtbot, view, "prediction")
    assert view.form.value.series == "tones"
    view.defaults_button.click()
    settle(qtbot, view)
    assert view.figures.rows == before


def test_an_ecg_file_needs_its_rate_and_is_then_used(qtbot, view, tmp_path):
    mother = signals.ecg(8, 250, 66)
    np.savetxt(tmp_path / "leads.txt", np.column_stack([mother + 0.2 * signals.ecg(8, 250, 128, seed=1), mother]))
    view.file.set_path(tmp_path / "leads.txt")
    open_demo(qtbot, view, "fetal-ecg")
    assert "rate" in view.banner.text and view.result is None and not view.export_button.isEnabled()
    view.file.rate_field.setValue(250)
    settle(qtbot, view)
    assert not view.banner.text
    assert view.result.figures["Baby's heart rate"].value == pytest.approx(128, rel=0.02)


def test_plots_with_and_without_a_legend_share_the_height(qtbot, view):
    open_demo(qtbot, view, "fetal-ecg")
    qtbot.waitUntil(lambda: np.ptp([plot.height() for plot in view.plots.plots]) <= 1)


def test_export_asks_before_it_replaces(qtbot, view, tmp_path):
    open_demo(qtbot, view, "prediction")
    (tmp_path / "prediction-1.csv").write_text("mine")
    view.export(tmp_path)
    settle(qtbot, view)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    view.banner.action_button.click()
    settle(qtbot, view)
    assert (tmp_path / "prediction.png").exists() and (tmp_path / "prediction-1.csv").read_text() != "mine"


def test_a_cancelled_demo_says_so_and_runs_again(qtbot, view):
    view.select("prediction")
    view.show()
    view.progress.cancel_button.click()
    settle(qtbot, view)
    assert view.result is None and "cancelled" in view.plots.plots[0].message.text()
    view.banner.action_button.click()
    settle(qtbot, view)
    assert view.result is not None


def test_a_sound_reaches_the_speakers_and_stops_with_the_tab(pulseaudio, qtbot, view):  # noqa: F811
    open_demo(qtbot, view, "pilot")
    assert not view.sounds.player.playing
    view.sounds.buttons["Microphone"].click()
    qtbot.waitUntil(lambda: view.sounds.player.position > 0, timeout=PATIENCE_MS)
    assert signals.rms(pulseaudio.record("spk.monitor", 1)) > 0.02
    view.hide()
    qtbot.waitUntil(lambda: not view.sounds.player.playing)
    assert not view.sounds.buttons["Microphone"].isChecked()


def test_a_missing_output_is_explained_in_place(no_sound_server, qtbot, view):  # noqa: F811
    open_demo(qtbot, view, "pilot")
    view.sounds.player.device = "no such speakers"
    view.sounds.buttons["Output"].click()
    qtbot.waitUntil(lambda: bool(view.banner.text), timeout=PATIENCE_MS)
    assert "no such speakers" in view.banner.text and not view.sounds.buttons["Output"].isChecked()


def test_long_waveforms_keep_their_peaks_and_bars_and_images_export_their_numbers(qtbot):
    plot, wave = PanelPlot(), np.zeros(100_000)
    qtbot.addWidget(plot)
    wave[54_321] = 7
    plot.set_panel(Panel("", "x", "y", [Series("wave", np.arange(len(wave)), wave)]))
    assert drawn(plot)["wave: most"].max() == 7 and len(drawn(plot)["x"]) < 2000
    plot.set_panel(
        Panel("", "x", "y", [Series("bar", np.arange(2), np.array([3, 4]), style="bars")], x_names=["a", "b"])
    )
    assert {name: list(values) for name, values in plot.columns().items()} == {"x": ["a", "b"], "bar": [3, 4]}
    plot.set_panel(
        Panel("", "x", "y", image=Image(np.array([0, 1]), np.array([5, 6]), np.array([[1, 2], [3, 4]]), (0, 4)))
    )
    assert list(zip(*plot.columns().values(), strict=True)) == [(0, 5, 1), (0, 6, 3), (1, 5, 2), (1, 6, 4)]
