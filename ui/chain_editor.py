"""Adds, removes, reorders and adjusts stages, and keeps the result as a preset of the user's."""

import contextlib
import inspect
from collections.abc import Callable

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import QFrame, QLineEdit, QListWidget, QMenu

from rtfilter import REGISTRY, Stage, stage_class
from rtfilter.errors import RtfilterError
from rtfilter.preset_files import load_preset, preset_names
from rtfilter.ui.chain_model import ChainModel, is_user_preset
from rtfilter.ui.keys import add_key
from rtfilter.ui.parameter_form import ParameterForm
from rtfilter.ui.tasks import Job, Worker, describe
from rtfilter.ui.widgets import SIDE_WIDTH, Banner, button, column, label, row, scrolling, styled, tooltip

_LISTED_STAGES = 4  # more scroll


def _ready_stages(job: Job) -> dict[str, Stage]:
    """By caption: each stage with its defaults or, if it must be trained, as the presets have it."""
    stages = {}
    for name in REGISTRY:
        with contextlib.suppress(RtfilterError):
            stages[name] = stage_class(name)()
    for name in preset_names():
        with contextlib.suppress(RtfilterError):  # a damaged one is explained when it is chosen
            stages |= {f"{each.name} from {name}": each for each in load_preset(name).stages if each.name not in stages}
    return stages


def _summary(stage: Stage) -> str:
    return " ".join((inspect.getdoc(stage) or "").partition("\n\n")[0].split())


class ChainEditor(QFrame):
    """Hidden until its `toggle` button, which the view places, is down."""

    def __init__(self, model: ChainModel, can_reset: bool) -> None:
        super().__init__()
        self._model, self.worker = model, Worker(self)
        self.toggle = button("Edit chain", role="chip", tip="Stages, their parameters, and your own presets")
        self.toggle.setCheckable(True)
        self.toggle.toggled.connect(self._open)
        add_key(self.toggle, "E")
        self.list, self.form, self.banner = QListWidget(), ParameterForm(), Banner()
        self.list.setAccessibleName("Stages in signal order")
        self.list.setFixedHeight(_LISTED_STAGES * (self.fontMetrics().height() + 9) + 8)
        self.list.currentRowChanged.connect(self._pick)
        self.form.changed.connect(self._adjust)
        self.add, self.add_menu = button("Add ▾", tip="Add a stage after the selected one"), QMenu(self)
        self.add_menu.setToolTipsVisible(True)
        self.add.setMenu(self.add_menu)
        self.remove = button("Remove", self._remove)
        self.up = button("↑", lambda: self._move(-1), tip="Run this stage earlier")
        self.down = button("↓", lambda: self._move(1), tip="Run this stage later")
        self.reset = button(
            "Reset", lambda: model.reset_requested.emit(model.stage_index), "flat", "Forget what this stage has learned"
        )
        self._about = label(role="muted", wrap=True)
        self.name = QLineEdit()
        self.name.setPlaceholderText("Name for your preset")
        self.name.setAccessibleName("Name for your preset")
        self.name.returnPressed.connect(self._save)
        self.save = button("Save", self._save)
        self.rename = button("Rename", lambda: self._try(lambda: model.rename(self.name.text().strip())))
        self.delete = button("Delete", self._ask_delete)
        self.setLayout(
            column(
                row(label("Chain", "heading"), None, self.reset),
                self.list,
                row(self.add, self.remove, None, self.up, self.down, spacing=4),
                (scrolling(column(self._about, self.form, None)), 1),
                self.banner,
                self.name,
                row(self.save, self.rename, self.delete, spacing=4),
                margin=12,
            )
        )
        self.reset.setVisible(can_reset)
        self.setFixedWidth(SIDE_WIDTH)
        styled(self, "card").hide()
        self.worker.failed.connect(self.banner.show_error)
        model.changed.connect(self._show)
        model.shown_changed.connect(self._show)

    def _open(self, shown: bool) -> None:
        self.setVisible(shown)
        self._show()
        if shown:
            self.worker.start(_ready_stages, self._offer)

    def _offer(self, stages: dict[str, Stage]) -> None:
        self.add_menu.clear()
        for name, stage in stages.items():
            if action := self.add_menu.addAction(name.replace("&", "&&"), lambda stage=stage: self._insert(stage)):
                action.setToolTip(tooltip(_summary(stage)))

    def _show(self) -> None:
        if self.isHidden():
            return
        stages, index, name = self._model.stages, self._model.stage_index, self._model.selection.name
        with QSignalBlocker(self.list):
            self.list.clear()
            self.list.addItems(f"{place}.  {stage.name}" for place, stage in enumerate(stages, 1))
            self.list.setCurrentRow(index)
        self.form.set_value(stages[index] if stages else None)
        self._about.setText(_summary(stages[index]) if stages else "The chain is empty, so the input passes unchanged.")
        own = is_user_preset(name)
        if not self.name.isModified():
            self.name.setText(name if own else "")
        for widget, enabled in {
            self.remove: bool(stages),
            self.reset: bool(stages),
            self.up: index > 0,
            self.down: index < len(stages) - 1,
            self.rename: own,
            self.delete: own,
        }.items():
            widget.setEnabled(enabled)

    def _pick(self, index: int) -> None:
        self._model.stage_index = max(index, 0)
        self._model.shown_changed.emit()

    def _adjust(self, stage: Stage) -> None:
        stages, index = list(self._model.stages), self._model.stage_index
        stages[index] = stage
        self._model.edit(stages, index)

    def _insert(self, stage: Stage) -> None:
        stages = list(self._model.stages)
        index = min(self._model.stage_index + 1, len(stages))
        stages.insert(index, stage)
        self._model.edit(stages, index)

    def _remove(self) -> None:
        stages, index = list(self._model.stages), self._model.stage_index
        del stages[index]
        self._model.edit(stages, index)

    def _move(self, step: int) -> None:
        stages, index = list(self._model.stages), self._model.stage_index
        stages.insert(index + step, stages.pop(index))
        self._model.edit(stages, index + step)

    def _save(self) -> None:
        name = self.name.text().strip()
        self._try(lambda: self._model.save_as(name), lambda: self._model.save_as(name, overwrite=True))

    def _ask_delete(self) -> None:
        name = self._model.selection.name
        self.banner.show_note(
            f"Delete “{name}” for good?", "Delete", lambda: self._try(lambda: self._model.delete(name))
        )

    def _try(self, action: Callable[[], None], replace: Callable[[], None] | None = None) -> None:
        self.banner.clear()
        try:
            action()
        except (RtfilterError, OSError) as error:
            if replace and isinstance(error, FileExistsError):
                self.banner.show_note(describe(error), "Replace", lambda: self._try(replace))
            else:
                self.banner.show_error(describe(error))
        else:
            self.name.setModified(False)
            self._show()
