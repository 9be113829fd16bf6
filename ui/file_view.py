"""The File view: open a recording, compare before and after, and export it; or clean many at once."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtWidgets import QStackedWidget, QWidget

from rtfilter.errors import RtfilterError
from rtfilter.io.audio_files import READ_ONLY_SUFFIXES
from rtfilter.io.file_cleaning import clean_file
from rtfilter.io.file_options import Options
from rtfilter.io.file_pass import open_pass
from rtfilter.io.file_summary import Summary
from rtfilter.io.preview import CLEANED, ORIGINAL, REMOVED, Preview, preview_cleaning, preview_take
from rtfilter.io.recorder import Take
from rtfilter.io.signal_files import is_table, open_signal
from rtfilter.preset_files import Preset, default_preset
from rtfilter.ui.batch_panel import BatchPanel
from rtfilter.ui.chain_editor import ChainEditor
from rtfilter.ui.chain_model import ChainModel, Selection
from rtfilter.ui.dialogs import ask_files, ask_target
from rtfilter.ui.file_panel import RECORDINGS, FilePanel
from rtfilter.ui.file_plots import FilePlots
from rtfilter.ui.keys import add_key
from rtfilter.ui.preset_bar import PresetButtons, Strength
from rtfilter.ui.settings import Settings
from rtfilter.ui.tasks import Job, ProgressNote, Worker
from rtfilter.ui.timeline import Timeline
from rtfilter.ui.transport import Transport
from rtfilter.ui.widgets import Banner, Readout, button, card, column, label, panel, row, side_column, workspace

SETTLE_MS = 120  # so that dragging a slider cleans once
GROWTH_SHOWN_EVERY_S = 0.3
METERED_S = 0.5  # the most that one step of playback can cover


class FileView(QWidget):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.path: Path | None = None
        self._take: Take | None = None  # while the preview is a take as it was recorded
        self._shown: Options | None = None  # what the finished preview was made with
        self._started: Options | None = None  # the same, or what its successor is being made with
        self.model = model = ChainModel(self)
        self.cleaner, self.exporter, self.timeline, self.banner = Worker(self), Worker(self), Timeline(), Banner()
        self.open_button = button("Open…", self.ask_open, tip="Open a recording, or several for a batch [Ctrl+O]")
        self.export = button("Export cleaned…", self._ask_export, tip="Save the cleaned recording")
        add_key(self.export, "Ctrl+S")
        self.presets, self.strength = PresetButtons(model), Strength(model)
        self.editor, self.batch = ChainEditor(model, can_reset=False), BatchPanel(self._batch_options)
        self.panel, self.plots = FilePanel(self.timeline), FilePlots(self.timeline, model)
        self.transport, self.status = Transport(self.timeline, settings), Readout()
        self.cleaning, self.exporting = ProgressNote(self.cleaner, cancellable=False), ProgressNote(self.exporter)
        self._pages, self._side = QStackedWidget(), side_column(self.panel)
        self._empty = _invitation(self.ask_open)
        self._recording = panel(
            column((self.timeline, 1), self.transport, row(self.plots.pages, None), (self.plots, 1), spacing=6)
        )
        for page in self._empty, self._recording, self.batch:
            self._pages.addWidget(page)
        layout = workspace(
            row(
                self.open_button, self.export, 12, self.presets, 12, self.strength, None, self.editor.toggle, spacing=4
            ),
            self._side,
            column(self.banner, (self._pages, 1)),
            self.editor,
            row(4, (self.status, 1), (self.cleaning, 1), (self.exporting, 1)),
        )
        self.setLayout(layout)
        self._settle = QTimer(self)
        self._settle.setObjectName("settling")
        self._settle.setSingleShot(True)
        self._settle.timeout.connect(self._clean)
        for signal in model.changed, model.loader.busy_changed, model.mix_changed, self.panel.options_changed:
            signal.connect(lambda: self._settle.start(SETTLE_MS))
        for signal in model.picked, self.panel.options_changed:
            signal.connect(self.banner.clear)
        for worker in *self._workers(), self.transport.worker:
            worker.failed.connect(self.banner.show_error)
        self.panel.reference_chosen.connect(lambda: model.use_reference("reference"))
        self.panel.profile.clicked.connect(self._take_profile)
        self.panel.channel.activated.connect(self._redraw)
        self.transport.which.chosen.connect(self._redraw)
        self.transport.played.connect(self._meter)
        self.batch.dismissed.connect(self._show_page)
        self.exporter.busy_changed.connect(self._enable_export)
        model.restore(model.fallback)
        self._show_page()

    def _workers(self) -> list[Worker]:
        return [self.cleaner, self.exporter, self.model.loader, self.plots.worker, self.editor.worker]

    @property
    def preview(self) -> Preview | None:
        return self.plots.preview

    @property
    def unfinished(self) -> str:
        """What closing now would cancel."""
        return "an export" if self.exporter.busy else "a batch" if self.batch.worker.busy else ""

    def _show_page(self, page: QWidget | None = None) -> None:
        self._pages.setCurrentWidget(page := page or (self._recording if self.path else self._empty))
        self._side.setVisible(page is self._recording)
        self._enable_export()
        self._settle.start(0)

    def _enable_export(self) -> None:
        on_show = self._pages.currentWidget() is self._recording
        self.export.setEnabled(on_show and self.preview is not None and not self.exporter.busy)
        self.transport.setEnabled(self.preview is not None)

    def ask_open(self) -> None:
        self.open(ask_files(self, "Open recordings", RECORDINGS))

    def open(self, paths: Sequence[Path]) -> None:
        """One recording is shown; several, or a folder, become a batch."""
        if not paths:
            return
        if self.batch.worker.busy and self._pages.currentWidget() is self.batch:
            return self.banner.show_error("A batch is running. Wait for it, or cancel it.")
        if len(paths) > 1 or paths[0].is_dir():
            self.banner.clear()
            self.transport.set_playing(False)
            self.batch.offer(paths)
            return self._show_page(self.batch)
        if self._take and self.model.selection.preset.needs_reference:  # that chain came from Live, not from here
            self.model.restore(self.model.fallback)
        self._begin(paths[0])
        # A file that cannot be opened is explained once, when it is cleaned.
        self.model.loader.queue(lambda job: _default_for(paths[0]), self.model.set_fallback, failed=lambda error: None)

    def open_take(self, take: Take, selection: Selection, strength: float) -> None:
        """Shows the take as it was recorded. Any change then cleans the raw take afresh."""
        self._begin(take.raw_path)
        self.model.select(selection)
        self.model.set_mix(strength, bypass=False)
        self._started = options = self._options()
        self.cleaner.start(
            lambda job: preview_take(take.raw_path, take.path, _Growth(job, self._show_preview)),
            lambda preview: self._finish(preview, selection, options, take),
            "Reading the take…",
            self._fail,
        )
        self.banner.show_note(f"Saved {take.path}, and the raw sound beside it as {take.raw_path.name}.")

    def _begin(self, path: Path) -> None:
        self.path = path
        self._take = self._shown = self._started = self.plots.preview = None
        self.cleaner.cancel()
        self.transport.set_playing(False)
        self.timeline.forget()
        self.banner.clear()
        self.status.clear()
        self.panel.begin(path)
        self._say(f"Opening {path.name}…")
        if not self.batch.worker.busy:
            self._show_page()

    def _say(self, message: str) -> None:
        self.timeline.clear(message)
        self.plots.clear("")

    def _options(self) -> Options:
        return dataclasses.replace(self.panel.options, preset=self.model.selection.preset, strength=self.model.strength)

    def _clean(self) -> None:
        path, selection, options = self.path, self.model.selection, self._options()
        if not (path and selection.loaded) or self.model.loader.busy or self._pages.currentWidget() is self.batch:
            return
        if options == self._started:
            return
        if options == self._shown:
            self._started = options
            self.model.accept(selection)
            return self.cleaner.cancel()
        if selection.preset.needs_reference and not options.has_reference:
            self.banner.show_error(
                "This chain needs a reference that holds the noise alone: choose a channel or a file under Reference. "
                "Without one, use Voice, Hum or Spectral."
            )
            return self.model.reject()
        # A whole preview stays until its successor is whole too, so that playing goes on anywhere in it.
        show, self._started = None if self._shown else self._show_preview, options
        self.cleaner.start(
            lambda job: preview_cleaning(path, options, _Growth(job, show)),
            lambda preview: self._finish(preview, selection, options),
            "Preparing the filters…",
            self._fail,
        )

    def _show_preview(self, preview: Preview) -> None:
        self.plots.preview = preview
        self.timeline.set_length(preview.seconds, preview.rate)
        self.panel.show_preview(preview)
        self.transport.set_preview(preview)
        self._enable_export()
        self._redraw()

    def _finish(self, preview: Preview, selection: Selection, options: Options, take: Take | None = None) -> None:
        self._shown, self._take = options, take
        self.model.accept(selection)
        self._show_preview(preview)
        self.status.setText("The take as it was recorded." if self._take else "")
        if preview.notices and not self.banner.text:
            self.banner.show_note("; ".join(preview.notices) + ".")

    def _fail(self, error: str) -> None:
        """What is on show must be what the controls say, so go back to the chain that worked, or show nothing."""
        self.banner.show_error(error.replace("(--rate HZ)", "under Rate"))
        if self._shown and self._shown.preset != self.model.selection.preset:
            return self.model.reject()
        self.plots.preview = self._shown = self._take = None
        self.transport.set_playing(False)
        self._say("There is nothing to show. The message above says why.")
        self._enable_export()

    def _redraw(self) -> None:
        self.plots.channel = self.panel.channel.currentData() or 0
        self.plots.overlay = REMOVED if self.transport.which.value == REMOVED else CLEANED
        self.plots.redraw()

    def _meter(self, start: int, end: int) -> None:
        if (preview := self.preview) and not preview.is_table and 0 < end - start < METERED_S * preview.rate:
            signals = preview.signals(start, end)
            self.panel.levels.show_samples(signals[ORIGINAL], signals[CLEANED])

    def _take_profile(self) -> None:
        path, chosen, stretch = self.path, self.model.selection, self.timeline.selection
        if not (path and stretch):
            return
        fits = any(hasattr(stage, "with_profile") for stage in self.model.stages)
        options = dataclasses.replace(self.panel.options, preset=chosen.preset if fits else None, noise_stretch=stretch)

        def profile(job: Job) -> Preset:
            with open_pass(path, options) as run:
                return Preset(run.cleaner.chain.stages)

        def use(preset: Preset) -> None:
            self.model.pick(Selection(chosen.name if fits else "spectral", preset, edited=True))
            self.banner.show_note("The selection is now the noise profile. Choose a preset to drop it again.")

        self.model.loader.start(profile, use)

    def _ask_export(self) -> None:
        if not (path := self.path):
            return
        suffix = ".wav" if path.suffix.lower() in READ_ONLY_SUFFIXES else path.suffix
        suggestion = path.with_name(f"{path.stem.removesuffix('.raw')}-clean{suffix}")
        if not (target := ask_target(self, "Export the cleaned recording", suggestion)):
            return
        if self._take and target.exists() and any(map(target.samefile, (self._take.path, self._take.raw_path))):
            return self.banner.show_error(f"{target} is the take itself, which is never overwritten; name another file")
        source, options = path, self._options()
        if self._take and options == self._shown:  # no stages: the take goes out as it was recorded
            source, options = self._take.path, Options(preset=())

        def export(job: Job) -> Summary:
            def progress(seconds: float, length: float | None) -> None:
                job.report(seconds / length if length else None)

            return clean_file(source, target, progress=progress, **vars(dataclasses.replace(options, overwrite=True)))

        self.banner.clear()
        self.exporter.start(
            export,
            lambda summary: self.banner.show_note("; ".join([f"Exported {target}: {summary}", *summary.notices]) + "."),
            f"Exporting {target.name}…",
        )

    def _batch_options(self) -> dict[str, Any]:
        """Until the user picks a preset, each file gets the default for its kind."""
        if self.model.selection.preset.needs_reference:
            raise RtfilterError("this chain needs a reference, which a batch has not; use Voice, Hum or Spectral")
        return {
            "preset": None if self.model.is_default else self.model.selection.preset,
            "strength": self.model.strength,
        }

    def shutdown(self) -> None:
        self._settle.stop()
        self.transport.shutdown()
        self.batch.shutdown()
        for worker in self._workers():
            worker.shutdown()


class _Growth:
    """Reports a preview's progress, and shows it from time to time."""

    def __init__(self, job: Job, show: Callable[[Preview], None] | None) -> None:
        self._job, self._show, self._shown_at = job, show, -math.inf

    def __call__(self, preview: Preview) -> None:
        self._job.report(preview.frames / preview.length if preview.length > preview.frames else None, "Cleaning…")
        if self._show and preview.frames and time.monotonic() - self._shown_at > GROWTH_SHOWN_EVERY_S:
            self._shown_at = time.monotonic()
            self._job.call(self._show, preview)


def _default_for(path: Path) -> str:
    if is_table(path):
        return "hum"
    with open_signal(path) as source:
        return default_preset(source.rate)


def _invitation(ask_open: Callable[[], None]) -> QWidget:
    title = label("Drop a recording here", "title")
    kinds = label("Audio, video, or a table of sensor data. Several files or a folder make a batch.", "muted", True)
    for each in title, kinds:
        each.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return card(None, title, kinds, 8, row(None, button("Open…", ask_open, "primary"), None), None)
