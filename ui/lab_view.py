"""The Lab tab: the classic experiments, animated, with their controls."""

from pathlib import Path

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QHideEvent, QShowEvent
from PyQt6.QtWidgets import QSlider, QWidget

from rtfilter.lab.catalogue import DEMOS
from rtfilter.lab.demo import Demo, Result
from rtfilter.lab.export import export, targets
from rtfilter.lab.recording import RecordingDemo, read_recording
from rtfilter.ui.dialogs import ask_folder
from rtfilter.ui.keys import add_key
from rtfilter.ui.lab_parts import SIDE_WIDTH, FileChooser, SoundButtons, Table
from rtfilter.ui.lab_plots import PanelGrid
from rtfilter.ui.parameter_form import ParameterForm
from rtfilter.ui.tasks import Job, ProgressNote, Worker
from rtfilter.ui.widgets import Banner, button, card, column, combo, label, row, scrolling

FRAME_MS, FRAMES = 40, 125  # an animation takes five seconds


class LabView(QWidget):
    """Runs the chosen demo when it is first shown, and again whenever a control changes."""

    def __init__(self) -> None:
        super().__init__()
        self.result: Result | None = None
        self._shown_demo: Demo | None = None  # what gave the result
        self._edited: dict[str, Demo] = {}
        self._stale = True
        self.worker, self.exporter, self._timer = Worker(self), Worker(self), QTimer(self)
        self._timer.timeout.connect(self._advance)
        self.chooser = combo("Demo")
        for name, demo in DEMOS.items():
            self.chooser.addItem(demo.title, name)
        self.form, self.file = ParameterForm(), FileChooser("Your own ECG", "None: a generated one is used")
        self.figures, self.sounds, self.plots = Table(), SoundButtons(columns=1), PanelGrid()
        self.paragraph, self.banner = label(wrap=True), Banner()
        self.play_button = button("Replay", self._play_or_pause, "primary", "Run the animation")
        self.play_button.setMinimumWidth(90)
        add_key(self.play_button, "Space")
        self.position = QSlider(Qt.Orientation.Horizontal)
        self.position.setAccessibleName("Position in the animation")
        self.position.setRange(0, FRAMES)
        self.export_button = button("Export all…", self._ask_export, tip="Save the picture, numbers and sounds")
        self._figures_card = card(label("Measured", "heading"), self.figures)
        self._sounds_card = card(label("Listen", "heading"), self.sounds)
        self.defaults_button = button("Defaults", self._restore_defaults, "flat")
        controls = card(row(label("Controls", "heading"), None, self.defaults_button), self.form, self.file)
        side = scrolling(column(controls, self._sounds_card, self._figures_card, None))
        side.setFixedWidth(SIDE_WIDTH)
        self.progress = ProgressNote(self.worker)
        heading = card(row((self.chooser, 3), self.play_button, (self.position, 2), self.export_button), self.paragraph)
        self.setLayout(row(side, (column(heading, self.banner, (self.plots, 1), self.progress), 1), margin=10))
        self.chooser.currentIndexChanged.connect(self._choose)
        self.form.changed.connect(self.run)
        self.file.changed.connect(self.run)
        self.position.valueChanged.connect(lambda frame: self.plots.set_progress(frame / FRAMES))
        self.position.actionTriggered.connect(self._pause)
        self.progress.cancelled.connect(self._cancelled)
        self.sounds.failed.connect(self.banner.show_error)
        self._choose()

    def select(self, name: str) -> None:
        self.chooser.setCurrentIndex(self.chooser.findData(name))

    def _choose(self) -> None:
        name = self.chooser.currentData()
        self.form.set_value(self._edited.get(name) or DEMOS[name]())
        self.paragraph.setText(DEMOS[name].what_to_look_for())
        self.file.setVisible(issubclass(DEMOS[name], RecordingDemo))
        self._show_nothing("Running the experiment…")
        self.run()

    def _restore_defaults(self) -> None:
        self.form.set_value(type(self.form.value)())
        self.run()

    def run(self) -> None:
        self._stale = not self.isVisible()
        if self._stale:
            return
        demo, path, rate = self.form.value, self.file.path, self.file.rate
        self._edited[demo.name] = demo
        self.banner.clear()

        def work(job: Job) -> tuple[Demo, Result, tuple[str, ...]]:
            if path and isinstance(demo, RecordingDemo):
                recording = read_recording(path, rate)
                return demo, demo.replace(recording=recording).run(job.report), recording.notes
            return demo, demo.run(job.report), ()

        self.worker.start(work, lambda outcome: self._show(*outcome), "Running the experiment", self._fail)

    def _show(self, demo: Demo, result: Result, notes: tuple[str, ...]) -> None:
        first_run = self.result is None
        self._set_result(demo, result)
        self.plots.set_panels(result.panels)
        if notes:
            self.banner.show_note(" ".join(notes))
        if first_run and self.isVisible():  # after a change of a control, its effect should show at once
            self._play_or_pause()

    def _set_result(self, demo: Demo | None, result: Result | None) -> None:
        self._shown_demo, self.result = demo, result
        self._pause()
        self.position.setValue(FRAMES)
        self.play_button.setText("Replay")
        self.figures.set_rows([(name, str(figure)) for name, figure in result.figures.items()] if result else [])
        self.sounds.set_sounds(result.sounds if result else None)
        self._figures_card.setVisible(result is not None)
        self._sounds_card.setVisible(bool(self.sounds.buttons))
        for widget in self.play_button, self.position, self.export_button:
            widget.setEnabled(result is not None)

    def _show_nothing(self, why: str) -> None:
        self._set_result(None, None)
        self.plots.set_message(why)

    def _fail(self, message: str) -> None:
        self._show_nothing("The experiment could not run.")
        self.banner.show_error(message)

    def _cancelled(self) -> None:
        self._show_nothing("The experiment was cancelled.")
        self.banner.show_note("Cancelled.", "Run again", self.run)

    def _play_or_pause(self) -> None:
        if self._timer.isActive():
            return self._pause()
        self.position.setValue(self.position.value() % FRAMES)
        self.play_button.setText("Pause")
        self._timer.start(FRAME_MS)

    def _pause(self) -> None:
        self._timer.stop()
        self.play_button.setText("Replay" if self.position.sliderPosition() == FRAMES else "Play")

    def _advance(self) -> None:
        self.position.setValue(self.position.value() + 1)
        if self.position.value() == FRAMES:
            self._pause()

    def _ask_export(self) -> None:
        if folder := ask_folder(self, "Export the demo to a folder", Path.cwd()):
            self.export(folder)

    def export(self, folder: Path, overwrite: bool = False) -> None:
        """Writes what `rtfilter demo` writes, and asks before it replaces anything."""
        demo, result = self._shown_demo, self.result
        if demo is None or result is None:
            return

        def written(paths: list[Path]) -> None:
            self.banner.show_note(f"Wrote {len(paths)} files to {folder}.")

        if not overwrite and any(path.exists() for path in targets(demo, result, folder)):
            message = f"{folder} already holds files of this demo."
            return self.banner.show_error(message, "Replace them", lambda: self.export(folder, True))
        self.exporter.queue(
            lambda job: export(demo, result, folder, overwrite=overwrite), written, failed=self.banner.show_error
        )

    def showEvent(self, event: QShowEvent | None) -> None:
        if self._stale:
            self.run()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._pause()

    def shutdown(self) -> None:
        self._timer.stop()
        self.sounds.shutdown()
        self.worker.shutdown()
        self.exporter.shutdown()
