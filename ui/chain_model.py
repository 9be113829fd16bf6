"""The chain that a view runs: a preset, the user's edits to it, the strength and the bypass."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from rtfilter import Stage
from rtfilter.errors import RtfilterError
from rtfilter.preset_files import (
    SHIPPED,
    Preset,
    delete_user_preset,
    load_preset,
    preset_names,
    rename_user_preset,
    save_preset,
    user_preset_path,
)
from rtfilter.ui.tasks import Worker


@dataclasses.dataclass(frozen=True)
class Selection:
    name: str = ""
    preset: Preset = Preset(())  # noqa: RUF009 (immutable)
    edited: bool = False

    @property
    def loaded(self) -> bool:
        return bool(self.name or self.edited)


def is_user_preset(name: str) -> bool:
    return preset_names().get(name, SHIPPED / name).parent != SHIPPED


class ChainModel(QObject):
    """The view tries each new `selection`, and answers with `accept` or `reject`."""

    picked = pyqtSignal()  # the user has chosen or edited; `changed` follows
    changed = pyqtSignal()
    shown_changed = pyqtSignal()  # nothing audible: the selection's name, or the stage on show
    mix_changed = pyqtSignal()  # strength or bypass
    reset_requested = pyqtSignal(int)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.selection, self.fallback = Selection(), "voice"
        self.stage_index = 0  # the stage whose controls and filter are on show
        self.strength, self.bypass = 1.0, False
        self.loader = Worker(self)  # a preset may import a stage and read its weights
        self._accepted = self._rejected = self._kept = self.selection

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.selection.preset.stages

    @property
    def is_default(self) -> bool:
        return self.selection.name == self.fallback and not self.selection.edited

    def select(self, selection: Selection) -> None:
        self.loader.cancel()
        self.selection = selection
        self.stage_index = min(self.stage_index, max(len(self.stages) - 1, 0))
        self.changed.emit()

    def pick(self, selection: Selection, stage_index: int = 0) -> None:
        self.stage_index, self._rejected = stage_index, Selection()
        self.picked.emit()
        self.select(selection)

    def choose(self, name: str) -> None:
        """Takes a preset's name or path."""
        self.loader.start(lambda job: Selection(name, load_preset(name)), self.pick)

    def edit(self, stages: Sequence[Stage], index: int) -> None:
        self.pick(Selection(self.selection.name, Preset(tuple(stages)), edited=True), index)

    def restore(self, name: str, edits: Path | None = None) -> None:
        """Like `choose`, but not by the user. What cannot be loaded gives way to the fallback."""

        def give_way(error: str) -> None:
            self.loader.failed.emit(error)
            if edits or name != self.fallback:
                self.restore(self.fallback)

        self.loader.start(
            lambda job: Selection(name, load_preset(edits or name), bool(edits)), self.select, failed=give_way
        )

    def keep_edits(self, path: Path) -> None:
        """For `restore`."""
        if self.selection.edited and self.selection is not self._kept:
            save_preset(self.selection.preset, path, overwrite=True)
            self._kept = self.selection

    def set_fallback(self, name: str) -> None:
        """A new kind of input starts on its own default."""
        if name != self.fallback:
            self.fallback = name
            self.restore(name)

    def accept(self, selection: Selection) -> None:
        self._accepted = selection

    def reject(self) -> None:
        """Goes back to the chain that last worked or, if that is the one refused, to the fallback."""
        self._rejected, self._accepted, previous = self.selection, Selection(), self._accepted
        if previous.loaded and previous.preset != self.selection.preset:
            self.select(previous)
        elif not self.is_default:
            self.restore(self.fallback)

    def use_reference(self, preset: str) -> None:
        """Now that there is a reference: back to the chain that was refused for want of one, or else to `preset`."""
        if self._rejected.preset.needs_reference:
            self.pick(self._rejected)
        elif not self.selection.preset.needs_reference and not self.selection.edited:
            self.choose(preset)

    def set_mix(self, strength: float, bypass: bool) -> None:
        self.strength, self.bypass = strength, bypass
        self.mix_changed.emit()

    def save_as(self, name: str, overwrite: bool = False) -> None:
        """Raises FileExistsError rather than replace a preset unasked."""
        path = user_preset_path(name)
        if path.exists() and not overwrite:
            raise FileExistsError(f"you already have a preset called {name!r}")
        save_preset(self.selection.preset, path, overwrite=overwrite)
        self._rename(name, edited=False)

    def rename(self, name: str) -> None:
        if name != self.selection.name and user_preset_path(name).exists():
            raise RtfilterError(f"you already have a preset called {name!r}; choose another name")
        rename_user_preset(self.selection.name, name)
        self._rename(name, self.selection.edited)

    def delete(self, name: str) -> None:
        """If it is the one in use, the chain runs on and can be saved again."""
        delete_user_preset(name)
        if name == self.selection.name:
            self._rename("", edited=True)

    def _rename(self, name: str, edited: bool) -> None:
        worked = self._accepted is self.selection
        self.selection = Selection(name, self.selection.preset, edited)
        self._accepted = self.selection if worked else self._accepted
        self.shown_changed.emit()
