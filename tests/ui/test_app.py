"""Starting the application, its look, and its building blocks."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QAbstractButton, QComboBox, QLabel, QSlider

from benchmarks.window_driver import run_until, settle
from rtfilter.errors import RtfilterError
from rtfilter.stages import REGISTRY, stage_class
from rtfilter.ui.main_window import TABS
from rtfilter.ui.meters import Meter
from rtfilter.ui.parameter_form import ParameterForm
from rtfilter.ui.plots import Plot
from rtfilter.ui.settings import Settings, settings_folder
from rtfilter.ui.tasks import Worker
from rtfilter.ui.theme import DARK, LIGHT, theme
from tests.ui.user import click, press

# Viénot, Brettel and Mollon's simulation of the two common kinds of colour blindness, on linear RGB.
DICHROMATS = {
    "protanopia": [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]],
    "deuteranopia": [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]],
}


def python(code, **environment):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | environment
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=180)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_one_line(tmp_path):
    done = python("from rtfilter.cli.main import main; main([])", XDG_RUNTIME_DIR=str(tmp_path))
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "no display" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="xcb")
def test_a_broken_xcb_library_is_named_in_one_line(tmp_path):
    (tmp_path / "libxcb-cursor.so.0").touch()
    code = "from rtfilter.cli.main import main; main([])"
    done = python(code, DISPLAY=str(tmp_path / "display"), LD_LIBRARY_PATH=str(tmp_path))
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "libxcb-cursor" in done.stderr


def test_the_window_is_painted_before_anything_heavy_is_imported():
    code = """
import os, sys
from rtfilter.ui.app import run
from rtfilter.ui.main_window import MainWindow
def report(window, event):
    print(sorted({"numba", "numpy", "scipy"} & set(sys.modules)), flush=True)
    os._exit(0)
MainWindow.paintEvent = report
run()
"""
    assert python(code, QT_QPA_PLATFORM="offscreen").stdout == "[]\n"


@pytest.mark.parametrize("content", [b"\xff{", b"[1]", b'{"strength": "loud", "preset": 3, "new": 1}'])
def test_damaged_settings_give_the_defaults(content):
    settings_folder().mkdir(parents=True)
    (settings_folder() / "window.json").write_bytes(content)
    assert Settings.load() == Settings()


def test_a_remembered_preset_that_is_gone_gives_way_to_voice(open_window):
    view = open_window(running=False, preset="gone").views["Live"]
    assert "'gone'" in view.banner.text and view.presets.buttons["voice"].isChecked()


def test_every_tab_fits_1280x720_and_can_be_reached_by_keyboard(open_window):
    window = open_window(running=False, projector=True)
    click(window.views["Live"].editor.toggle)
    for number, name in enumerate(TABS[:3]):
        press(window, Qt.Key(Qt.Key.Key_1 + number), Qt.KeyboardModifier.ControlModifier)
        assert window.views[name].isVisible()
        assert window.minimumSizeHint().width() <= 1280 and window.minimumSizeHint().height() <= 660
    window.show_tab("Live")
    settle(window)
    reached = set()
    for _ in range(100):
        window.focusNextChild()
        reached.add(window.focusWidget())
    live = window.views["Live"]
    controls = {
        each for each in live.findChildren((QAbstractButton, QComboBox)) if each.isVisible() and each.isEnabled()
    }
    groups = {each.group() for each in reached if isinstance(each, QAbstractButton)} - {None}  # arrows move within one
    assert all(each in reached or each.group() in groups for each in controls) and live.findChild(QSlider) in reached


def test_labels_never_guess_at_markup(open_window):
    window = open_window(running=False)
    window.show_tab("File")
    settle(window)
    assert Qt.TextFormat.AutoText not in {label.textFormat() for label in window.findChildren(QLabel)}


def test_plots_follow_the_system_theme_and_projector_mode(qtbot):
    qtbot.addWidget(plot := Plot())
    plot.set_curve("input", [0, 1], [0, 1], "input")
    theme().set("system", projector=True)
    for scheme, colours in (Qt.ColorScheme.Dark, DARK), (Qt.ColorScheme.Light, LIGHT):
        theme().follow_system(scheme)
        pen = plot.item.items[0].opts["pen"]
        assert (pen.color().name(), pen.width()) == (colours.series[1], 3)
        assert plot.grab().toImage().pixelColor(20, 5).name() == colours.card
    theme().set("system")


@pytest.mark.parametrize("colours", [LIGHT, DARK], ids=["light", "dark"])
@pytest.mark.parametrize("eyes", DICHROMATS)
def test_curves_that_are_drawn_together_differ_for_colour_blind_users(colours, eyes):
    def seen(name):
        return np.clip(DICHROMATS[eyes] @ np.array(QColor(name).getRgbF()[:3]) ** 2.2, 0, 1) ** (1 / 2.2)

    output, input, _, removed = colours.series[:4]
    for pair in [*itertools.combinations((input, output, colours.card), 2), (input, removed)]:
        assert np.linalg.norm(seen(pair[0]) - seen(pair[1])) > 0.4


def test_a_users_text_stays_text_in_a_legend_and_a_spreadsheet(qtbot, tmp_path):
    qtbot.addWidget(plot := Plot("Plot", "x", "y"))
    plot.set_curve("=<b>1", [1, 2], [3, 4.5])
    plot.export_csv(tmp_path / "plot.csv")
    assert (tmp_path / "plot.csv").read_text().splitlines() == ["x,'=<b>1: y", "1.0,3.0", "2.0,4.5"]
    assert any("=&lt;b&gt;1" in label.text() for label in plot.findChildren(QLabel))
    with pytest.raises(RtfilterError, match="exists"):
        plot.export_csv(tmp_path / "plot.csv")


def test_meters_mark_a_clip(qtbot):
    qtbot.addWidget(meter := Meter("Input", "input"))
    meter.show_samples(np.array([0.1, -0.5]))
    assert meter.level_db == pytest.approx(-6.02, abs=0.01) and not meter.clipped
    meter.show_samples(np.array([32767 / 32768]))
    assert meter.clipped


def test_every_stage_gets_a_form_that_shows_its_defaults_exactly(qtbot):
    qtbot.addWidget(form := ParameterForm())
    for name in REGISTRY:
        try:
            stage = stage_class(name)()
        except RtfilterError:  # it needs training
            continue
        form.set_value(stage)
        assert list(form.fields) == list(stage.parameters())
        for parameter, slider in form.sliders.items():
            assert form.fields[parameter].value() == getattr(stage, parameter)
            slider.setValue(slider.maximum() // 2 + 1)
            assert form.banner.text or getattr(form.value, parameter) == stage.parameters()[parameter].kind(
                form.fields[parameter].value()
            )


def test_a_cancelled_job_delivers_nothing_and_a_failure_is_one_line(qapp):
    worker, results = Worker(), []
    worker.failed.connect(results.append)

    def endless(job):
        while True:
            job.report()

    def fail(job):
        raise RtfilterError("two\nlines")

    worker.start(endless, results.append)
    worker.start(lambda job: 7, results.append)
    worker.queue(fail)
    run_until(lambda: not worker.busy)
    worker.shutdown()
    assert results == [7, "two lines"]
