"""The Live view: clean a microphone, watch it, record it and offer it to other programs."""

from PyQt6.QtCore import QSize, pyqtSignal
from PyQt6.QtGui import QIcon
from PyQt6.QtWidgets import QWidget

from rtfilter.io.devices import DEMO
from rtfilter.io.recorder import Take
from rtfilter.ui.chain_editor import ChainEditor
from rtfilter.ui.chain_model import ChainModel
from rtfilter.ui.keys import add_key
from rtfilter.ui.live_controller import LiveController
from rtfilter.ui.live_panel import LivePanel
from rtfilter.ui.live_plots import LivePlots
from rtfilter.ui.plots import clock_text
from rtfilter.ui.preset_bar import Compare, PresetButtons, Strength
from rtfilter.ui.settings import Settings, settings_folder
from rtfilter.ui.tasks import ProgressNote
from rtfilter.ui.theme import icon
from rtfilter.ui.widgets import Banner, Readout, button, column, reserve, row, side_column, styled, workspace

_EDITED_CHAIN = "live-chain.toml"
_HEALTH = ("rate", "latency", "load", "dropouts", "resets")


class LiveView(QWidget):
    take_finished = pyqtSignal(Take)
    recording_changed = pyqtSignal(bool)

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.model = model = ChainModel(self)
        self.live = live = LiveController(self, model, settings)
        self.start = button("Start", self._toggle_running, "primary", "Start or stop the input")
        self.record = button("", self._toggle_recording, tip="Record the cleaned and the raw sound [Ctrl+R]")
        self._record_icon = icon("record")
        self.record.setIconSize(QSize(14, 14))  # no taller than the text
        add_key(self.start, "Space")
        reserve(self.start, "Start")
        reserve(self.record, "■ Stop 000:00")
        self.presets, self.strength, self.compare = PresetButtons(model), Strength(model), Compare(model)
        self.panel, self.editor = LivePanel(live), ChainEditor(model, can_reset=True)
        self.plots = LivePlots(live, self.panel.levels)
        self.banner, self.notice = Banner(), Banner()
        self._notice_text = ""
        self.health = {name: Readout(longest="Latency 000 ms  ") for name in _HEALTH}
        self.progress = ProgressNote(live.worker, cancellable=False)
        self.setLayout(
            workspace(
                row(self.start, self.record, 12, self.presets, 12, self.strength, None, self.compare, spacing=4),
                side_column(self.panel),
                column(
                    self.banner,
                    self.notice,
                    row(self.plots.pages, None, self.editor.toggle),
                    (self.plots, 1),
                    spacing=6,
                ),
                self.editor,
                row(4, *self.health.values(), (row((self.progress, 100), None), 1), spacing=0),
            )
        )
        self.panel.acted.connect(self.banner.clear)
        model.picked.connect(self.banner.clear)
        model.loader.failed.connect(self.banner.show_error)
        live.failed.connect(self.banner.show_error)
        live.input_missing.connect(self._offer_other_input)
        live.take_finished.connect(self._announce)
        live.changed.connect(self._show_state)
        live.polled.connect(self._show_numbers)
        live.devices_changed.connect(self._explain_demo)
        model.set_mix(min(max(settings.strength, 0), 100) / 100, bypass=False)
        model.restore(settings.preset, settings_folder() / _EDITED_CHAIN if settings.edited else None)
        live.rescan()

    def listen_to(self, preset: str) -> None:
        """Runs a preset. Sound is played only if the user has switched listening on."""
        self.model.choose(preset)
        if not self._running:
            self.live.set_running(True)
        if not self.live.listen:
            text = "Put on headphones first: a microphone that hears its own sound howls."
            self.notice.show_note(text, "Listen", lambda: self.live.set_listen("output"))

    def _toggle_running(self) -> None:
        self.banner.clear()
        self.live.set_running(not self._running)

    @property
    def _running(self) -> bool:
        """Or about to."""
        return self._settings.running and bool(self.live.session or self.live.worker.busy)

    def _toggle_recording(self) -> None:
        self.banner.clear()
        self.live.set_recording(not (self.live.recording or self.live.take_asked))

    def _offer_other_input(self) -> None:
        other = self.live.first_microphone()
        self.banner.show_error(
            "The microphone that you chose is not connected. Plug it in and press Rescan, or choose another.",
            "Use the demo" if other == DEMO else f"Use {other.label:.40}",
            lambda: self.live.set_input(other.key),
        )

    def _explain_demo(self) -> None:
        if not self._settings.input and self.live.input == DEMO and not self.banner.text:
            if (microphone := self.live.first_microphone()) == DEMO:
                self.banner.show_note("No microphone was found, so this is a demo: a voice with 50 Hz hum and noise.")
            else:
                self.banner.show_note(
                    f"Found {microphone.label}.", "Use it", lambda: self.live.set_input(microphone.key)
                )

    def _announce(self, take: Take) -> None:
        problems = [f"the take ended early: {take.problem}."] if take.problem else []
        if take.gap_seconds:
            problems.append(f"The disk was too slow, so {take.gap_seconds:.1f} s of the take are silence.")
        if problems:
            text = f"{' '.join(problems)} It is saved as {take.path}."
            self.banner.show_error(text, "Open", lambda: self.take_finished.emit(take))
        else:
            self.take_finished.emit(take)

    def _show_state(self) -> None:
        self.start.setText("Stop" if self._running else "Start")
        styled(self.start, "" if self._running else "primary")
        styled(self.record, "danger" if self.live.recording else "")
        self.recording_changed.emit(self.live.recording)
        self._show_numbers()

    def _show_numbers(self) -> None:
        session = self.live.session
        take = session.take if session and self.live.recording else None
        idle = "Wait…" if self.live.take_asked else "Record"
        self.record.setText(f"■ Stop {clock_text(int(take.seconds))}" if take else idle)
        self.record.setIcon(QIcon() if take else self._record_icon)
        if not self.isVisible():
            return
        texts, notice = ["Starting" if self._running else "Stopped", "", "", "", ""], ""
        if session:
            health = session.health()
            notice = health.notice
            texts = [
                f"Rate {health.rate / 1000:g} kHz",
                f"Latency {health.latency_s * 1000:.0f} ms",
                f"Load {health.load * 100:.1f} %",
                f"Dropouts {health.dropouts}",
                f"Resets {health.resets}",
            ]
        for readout, text in zip(self.health.values(), texts, strict=True):
            readout.setText(text)
        if notice != self._notice_text:  # one that was dismissed stays so
            self._notice_text = notice
            self.notice.show_error(notice) if notice else self.notice.clear()
        if (readings := self.live.readings()) is not None:
            self.panel.levels.show_readings(readings)

    def remember(self) -> None:
        selection = self.model.selection
        self._settings.strength = round(self.model.strength * 100)
        if selection.loaded:
            self.model.keep_edits(settings_folder() / _EDITED_CHAIN)
            self._settings.preset, self._settings.edited = selection.name, selection.edited

    def shutdown(self) -> None:
        self.live.shutdown()
        self.model.loader.shutdown()
        self.editor.worker.shutdown()
