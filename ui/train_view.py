"""The Train tab: fit a filter to examples, watch it learn, judge it on held-out data, then save it and hear it."""

import time
from collections.abc import Callable, Sequence

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QLineEdit, QWidget

from rtfilter import training
from rtfilter.errors import RtfilterError
from rtfilter.lab.demo import Result
from rtfilter.lab.plot_data import Panel
from rtfilter.lab.training_plots import loss_panel, training_result
from rtfilter.preset_files import user_preset_path
from rtfilter.ui.lab_parts import SIDE_WIDTH, SoundButtons, Table
from rtfilter.ui.lab_plots import PanelGrid
from rtfilter.ui.parameter_form import ParameterForm
from rtfilter.ui.tasks import Job, ProgressNote, Worker, describe
from rtfilter.ui.train_examples import Examples
from rtfilter.ui.widgets import Banner, button, card, column, combo, label, panel, row, scrolling

REDRAW_S = 0.15  # between drawings of the loss while training


class TrainView(QWidget):
    """Both signals carry the name of a user preset."""

    preset_saved = pyqtSignal(str)
    listen_requested = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.trained: training.Training | None = None
        self._panels: Sequence[Panel] = ()
        self._saved_as = ""
        self.worker, self.banner = Worker(self), Banner()
        self.examples, self.kind, self.form = Examples(self.worker), combo("Kind of model"), ParameterForm()
        self.kind.addItems(training.KINDS)
        self._summary = label(role="muted", wrap=True)
        self.train_button = button("Train", self.train, "primary")
        self.progress, self.plots = ProgressNote(self.worker), PanelGrid()
        self.scores, self.sounds, self.name = Table(), SoundButtons(columns=3), QLineEdit()
        self.name.setAccessibleName("The preset's name")
        self.save_button = button("Save", self.save, tip="Keep the filter as a preset of your own")
        self.listen_button = button(
            "Hear it live", self.listen, "primary", "Save the filter, and run it in the Live tab"
        )
        saving = row(label("Preset"), (self.name, 1), self.save_button, self.listen_button)
        keeping = card(row(label("Listen", "heading"), None, self.sounds), None, saving)
        self._outcome = panel(row((card(self.scores), 1), (keeping, 1)))
        examples = card(label("Examples", "heading"), self.examples)
        model = card(row(label("Model", "heading"), (self.kind, 1)), self._summary, self.form)
        side = panel(column((scrolling(column(examples, model, None)), 1), self.train_button))
        side.setFixedWidth(SIDE_WIDTH)
        self.setLayout(row(side, (column(self.banner, (self.plots, 1), self._outcome, self.progress), 1), margin=10))
        self.kind.currentTextChanged.connect(self._choose_kind)
        self.name.returnPressed.connect(self.save)
        self.worker.busy_changed.connect(self._set_busy)
        self.progress.cancelled.connect(lambda: self.banner.show_note("Cancelled."))
        for source in self.worker, self.examples, self.sounds:
            source.failed.connect(self.banner.show_error)
        self._choose_kind(self.kind.currentText())
        self._set_busy(False)

    def _choose_kind(self, kind: str) -> None:
        options = training.KINDS[kind]
        self.form.set_value(options())
        self._summary.setText((options.__doc__ or "").partition("\n")[0])

    def _set_busy(self, busy: bool) -> None:
        """A run that fails or is cancelled leaves the last finished one on show."""
        self.train_button.setEnabled(not busy)
        self.examples.setEnabled(not busy)
        self._outcome.setVisible(not busy and self.trained is not None)
        if busy:
            self.banner.clear()
        elif self.trained:
            self.plots.set_panels(self._panels)
        else:
            self.plots.set_message("Choose examples and a model, then press Train.")

    def train(self) -> None:
        try:
            load, options = self.examples.loader(), self.form.value
        except RtfilterError as error:
            return self.banner.show_error(str(error))

        def work(job: Job) -> "tuple[training.Training, Result]":
            pair, history, drawn_at = load(), [], 0.0

            def watch(now: "training.Progress") -> None:
                nonlocal drawn_at
                history.append(now)
                job.report(now.step / now.steps, f"Training {options.name}")
                if time.monotonic() - drawn_at > REDRAW_S:
                    drawn_at = time.monotonic()
                    job.call(self._show_loss, tuple(history))

            job.report(None, f"Training {options.name}")
            trained = training.train_pair(options, pair, progress=watch, cancelled=job.cancelled.is_set)
            return trained, training_result(trained, pair)

        self.plots.set_message("The loss will appear after the first step.")
        self.worker.start(work, lambda outcome: self._show(*outcome), "Preparing the examples")

    def _show_loss(self, history: "Sequence[training.Progress]") -> None:
        self.plots.set_panels([loss_panel(history, wide=True)])

    def _show(self, trained: "training.Training", result: Result) -> None:
        self.trained, self._panels, self._saved_as = trained, result.panels, ""
        scores = {"Before": trained.before, "After": trained.after, "Wiener baseline": trained.baseline}
        rows = [(name, f"{s.snr_db:.1f} dB", f"{s.mse:.2e}", f"{s.correlation:.4f}") for name, s in scores.items()]
        self.scores.set_rows([("Held out", "SNR", "MSE", "Correlation"), *rows], headed=True)
        self.sounds.set_sounds(result.sounds)
        if not self.name.isModified():
            self.name.setText(f"my {trained.stage.name}")
        self._set_busy(False)
        if trained.notes:
            self.banner.show_note(" ".join(trained.notes))

    def save(self) -> None:
        self._save_then(lambda name: self.banner.show_note(f"Saved as the preset {name}."))

    def listen(self) -> None:
        self._save_then(self.listen_requested.emit)

    def _save_then(self, then: Callable[[str], object], overwrite: bool = False) -> None:
        name = self.name.text().strip()
        try:
            path = user_preset_path(name)
            if self.trained and not (name == self._saved_as and path.exists()):
                if path.exists() and not overwrite:
                    return self.banner.show_error(
                        f"You have a preset named {name}. Choose another name, or replace it.",
                        "Replace",
                        lambda: self._save_then(then, self.name.text().strip() == name),
                    )
                self.trained.save(path, overwrite=overwrite)
                self._saved_as = name
                self.preset_saved.emit(name)
        except (RtfilterError, OSError) as error:
            return self.banner.show_error(describe(error))
        then(name)

    def shutdown(self) -> None:
        self.sounds.shutdown()
        self.examples.shutdown()
        self.worker.shutdown()
