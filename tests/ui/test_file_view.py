import threading
import tracemalloc

import numpy as np
import pytest
import soundfile
from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtTest import QTest

import rtfilter
from benchmarks.window_driver import run_until, settle
from benchmarks.window_driver import view as open_view
from rtfilter.io import file_pass
from rtfilter.io.preview import CLEANED
from rtfilter.lab import signals
from tests.ui.user import CONTROL, LEFT, choose, click, drop, enter, plotted_db, press, tone_db

RATE, SECONDS = 16000, 6


@pytest.fixture
def view(open_window):
    view = open_view(open_window(running=False), "File")
    click(view.presets.buttons["hum"])
    return view


def write(path, samples, rate=RATE):
    soundfile.write(path, samples, rate, "FLOAT")
    return path


@pytest.fixture
def noisy(tmp_path):
    return write(tmp_path / "talk.wav", signals.speech(SECONDS, RATE) + signals.hum(SECONDS, RATE, 50))


@pytest.fixture
def held(monkeypatch):
    """Holds up all cleaning after its first piece, from `clear` until `set`."""
    go_on, pieces = threading.Event(), file_pass.Pass.pieces

    def slow_pieces(run):
        for piece in pieces(run):
            yield piece
            go_on.wait()

    monkeypatch.setattr(file_pass.Pass, "pieces", slow_pieces)
    go_on.set()
    yield go_on
    go_on.set()


def export(view, answer, path):
    answer(path)
    press(view.window(), Qt.Key.Key_S, CONTROL)
    return soundfile.read(path, dtype="float32")[0]


def drag(timeline, start, end):
    box, viewport = timeline.item.getViewBox(), timeline.view.viewport()
    first, last = (timeline.view.mapFromScene(box.mapViewToScene(QPointF(at, 0))) for at in (start, end))
    QTest.mousePress(viewport, LEFT, pos=first)
    QTest.mouseRelease(viewport, LEFT, pos=last)
    settle(timeline.window())


def test_a_dropped_recording_shows_before_and_after_and_exports_what_it_shows(view, noisy, answer, tmp_path):
    drop(view.window(), noisy)
    assert plotted_db(view.plots.spectrum, "Original", 50) - plotted_db(view.plots.spectrum, "Cleaned", 50) > 20
    assert view.panel.levels.hum.text().startswith(("Hum at 50.", "Hum at 49.9"))
    view.strength.slider.setValue(80)
    settle(view.window())
    exported = export(view, answer, tmp_path / "clean.wav")
    expected = rtfilter.clean(soundfile.read(noisy, dtype="float32")[0], RATE, "hum", strength=0.8)
    np.testing.assert_array_equal(exported, expected)
    np.testing.assert_array_equal(view.preview.signals(0, len(expected))[CLEANED, 0], expected)


def test_the_recording_itself_is_never_overwritten(view, noisy, answer):
    drop(view.window(), noisy)
    before = noisy.read_bytes()
    export(view, answer, noisy)
    assert "never overwritten" in view.banner.text and noisy.read_bytes() == before


def test_only_a_dragged_selection_is_cleaned(view, noisy, answer, tmp_path):
    drop(view.window(), noisy)
    drag(view.timeline, 5, 2)
    assert view.timeline.selection == pytest.approx((2, 5), abs=0.02)
    click(view.panel.clean_only)
    original, exported = soundfile.read(noisy, dtype="float32")[0], export(view, answer, tmp_path / "part.wav")
    changed, inside = np.flatnonzero(exported != original) / RATE, slice(3 * RATE, 4 * RATE)
    assert changed[[0, -1]] == pytest.approx([2, 5], abs=0.03)
    assert tone_db(original[inside], 50, RATE) - tone_db(exported[inside], 50, RATE) > 20


def test_seeking_selecting_and_zooming_by_mouse_and_keyboard(view, noisy):
    window, timeline = view.window(), view.timeline
    drop(window, noisy)
    drag(timeline, 1, 1)
    press(window, Qt.Key.Key_I)
    view.transport.slider.setValue(view.transport.slider.maximum() // 2)
    press(window, Qt.Key.Key_Right)
    press(window, Qt.Key.Key_O)
    assert timeline.selection == pytest.approx((1, 3.12), abs=0.02)
    enter(view.panel.start, "2")
    enter(view.panel.end, "2.01")
    press(window, Qt.Key.Key_Z)
    samples = soundfile.read(noisy, start=2 * RATE, frames=RATE // 100)[0]
    np.testing.assert_allclose(timeline.columns()["Original: Amplitude"], samples)
    press(window, Qt.Key.Key_0)
    press(window, Qt.Key.Key_Escape)
    assert timeline.span == (0, SECONDS) and timeline.selection is None


def test_a_marked_stretch_becomes_the_noise_profile(view, tmp_path):
    noise = signals.noise(SECONDS, RATE, level=0.02)
    drop(view.window(), write(tmp_path / "hiss.wav", noise + np.pad(signals.speech(4, RATE), (2 * RATE, 0))))
    drag(view.timeline, 0.2, 1.8)
    click(view.panel.profile)
    (stage,) = view.model.stages
    assert stage.name == "spectral" and stage.weights
    assert np.std(view.preview.signals(0, RATE)[CLEANED]) < 0.4 * np.std(noise)


def test_export_every_view_runs_from_a_file_with_a_reference_channel(view, tmp_path):
    noise, plots = signals.noise(SECONDS, RATE, level=0.1), view.plots
    drop(view.window(), write(tmp_path / "two.wav", np.column_stack([0.5 * np.roll(noise, 9), noise])))
    view.model.edit([rtfilter.NLMS(taps=32, mu=0.01)], 0)
    settle(view.window())
    assert "under Reference" in view.banner.text and view.presets.buttons["hum"].isChecked()
    choose(view.panel.reference, "Channel 2")
    assert view.model.stages[0].name == "nlms" and view.preview.channels == 1 and not view.banner.text

    click(plots.pages.buttons["spectrogram"])
    before, after = (np.median(plot.columns()["Level (dB)"]) for plot in plots.spectrograms)
    assert before - after > 15
    click(plots.pages.buttons["filter"])
    weights, curve = plots.weights.columns()["Input 1: Weight"], plots.learning.columns()["Cleaned: Mean square (dB)"]
    assert weights.argmax() == 9 and weights.max() == pytest.approx(0.5, abs=0.05) and curve[-1] < -50
    assert np.median(plots.response.columns()["Input 1: Gain (dB)"]) == pytest.approx(-6, abs=0.5)
    for plot in view.timeline, *plots.plots:
        plot.export_csv(tmp_path / "numbers.csv", overwrite=True)
        assert len((tmp_path / "numbers.csv").read_text().splitlines()) > 32


def test_a_table_starts_on_hum_and_asks_for_its_rate_in_place(view, noisy, tmp_path):
    click(view.presets.buttons["voice"])
    np.savetxt(tmp_path / "ecg.txt", 2e6 + 1000 * (signals.ecg(10, 500) + signals.tone(10, 500, 50)))
    drop(view.window(), tmp_path / "ecg.txt")
    assert "under Rate" in view.banner.text and view.preview is None
    enter(view.panel.rate, "500")
    assert view.presets.buttons["hum"].isChecked() and not view.banner.text
    assert plotted_db(view.plots.spectrum, "Original", 50) - plotted_db(view.plots.spectrum, "Cleaned", 50) > 15
    drop(view.window(), noisy)
    assert view.presets.buttons["voice"].isChecked() and view.preview.rate == RATE
    drop(view.window(), write(tmp_path / "sensor.wav", signals.ecg(5, 500), 500))
    assert view.presets.buttons["hum"].isChecked() and view.preview.rate == 500


def test_numerics_odd_recordings_are_drawn_on_every_page(view, tmp_path):
    noise = signals.noise(0.5, RATE)
    for number, samples in enumerate([noise[:1], 0 * noise, 1e30 * noise, np.where(noise > 0.1, np.nan, noise)]):
        drop(view.window(), write(tmp_path / f"{number}.wav", samples))
        for page in view.plots.pages.buttons.values():
            click(page)
        assert not view.banner.text
        for plot in view.timeline, view.plots.spectrum, view.plots.spectrograms[1], view.plots.learning:
            assert np.isfinite(list(plot.columns().values())).all() and plot.columns()


def test_bad_files_are_explained_in_place(view, noisy, tmp_path):
    cases = {"empty.wav": (b"", "empty"), "<b>text.wav": (b"not sound" * 99, "<b>text.wav")}
    for name, (content, cause) in cases.items():
        drop(view.window(), noisy)
        (tmp_path / name).write_bytes(content)
        drop(view.window(), tmp_path / name)
        assert cause in view.banner.text and "Unexpected" not in view.banner.text
        assert view.preview is None and not view.export.isEnabled()
    (tmp_path / "cut.wav").write_bytes(noisy.read_bytes()[:100_000])
    drop(view.window(), tmp_path / "cut.wav")
    assert "truncated" in view.banner.text and view.preview.seconds == pytest.approx(1.56, abs=0.01)


def test_memory_a_long_file_is_shown_while_it_is_read_and_never_held(view, held, tmp_path):
    path, minute = tmp_path / "long.wav", signals.noise(60, RATE)
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for _ in range(10):
            file.write(minute)
    view.model.edit([], 0)
    held.clear()
    view.open([path])
    run_until(view.timeline.columns)
    assert view.preview.frames < view.preview.length and view.timeline.span == (0, 600)
    tracemalloc.start()
    held.set()
    settle(view.window())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert view.preview.complete and peak < 4 * view.preview.frames / 2  # half of one copy in float32


def test_a_batch_carries_on_past_a_bad_file_and_keeps_what_exists(view, noisy, tmp_path):
    (tmp_path / "cleaned").mkdir()
    for path in tmp_path / "bad.wav", tmp_path / "old.wav", tmp_path / "cleaned" / "old.wav":
        path.write_bytes(b"keep me")
    drop(view.window(), tmp_path / "bad.wav", noisy, tmp_path / "old.wav")
    click(view.batch.start)
    results = [view.batch.list.topLevelItem(row).text(1).partition(":")[0] for row in range(3)]
    assert results == ["Failed", "Cleaned", "Skipped"] and (tmp_path / "cleaned" / "old.wav").read_bytes() == b"keep me"
    before, after = (soundfile.read(path)[0] for path in (noisy, tmp_path / "cleaned" / noisy.name))
    assert tone_db(before, 50, RATE) - tone_db(after, 50, RATE) > 20


def test_a_batch_holds_up_closing_and_cancel_leaves_no_file(view, noisy, held, tmp_path):
    window = view.window()
    drop(window, noisy, write(tmp_path / "other.wav", signals.noise(SECONDS, RATE)))
    held.clear()
    view.batch.start.click()
    run_until(lambda: list(tmp_path.glob("cleaned/.*")))
    assert not window.close() and "still running" in window.banner.text
    view.batch.cancel.click()
    held.set()
    settle(window)
    assert view.batch.banner.text == "2 cancelled." and not list((tmp_path / "cleaned").iterdir())
