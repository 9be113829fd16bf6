"""Cleans many recordings into a folder, with progress and cancel."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QFrame, QTreeWidget, QTreeWidgetItem

from rtfilter.errors import RtfilterError
from rtfilter.io.batch import Job as FileJob
from rtfilter.io.batch import Outcome, clean_files, plan
from rtfilter.ui.dialogs import ask_folder
from rtfilter.ui.tasks import Job, ProgressNote, Worker
from rtfilter.ui.widgets import Banner, Readout, button, column, label, row, styled, tooltip

AT_ONCE = 2  # files; more would starve live audio on a small machine
_NAME_WIDTH = 300  # pixels


class BatchPanel(QFrame):
    """`keywords` gives the options of `clean_files` at the moment of starting, or raises RtfilterError."""

    dismissed = pyqtSignal()

    def __init__(self, keywords: Callable[[], dict[str, Any]]) -> None:
        super().__init__()
        self._keywords, self._cancel = keywords, threading.Event()
        self._sources: list[Path] = []
        self._rows: dict[FileJob, QTreeWidgetItem] = {}
        self.folder = Path()
        self.worker, self.banner = Worker(self), Banner()
        self._title, self._folder_text, self.list = label(role="title"), Readout(), QTreeWidget()
        self.list.setHeaderLabels(["Recording", "Result"])
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setColumnWidth(0, _NAME_WIDTH)
        self.change = button("Change…", self._ask_folder)
        self.start = button("Clean all", self._start, "primary", "With the preset and strength above")
        self.cancel = button("Cancel", lambda: self._cancel.set())
        self.dismiss = button("Close", self.dismissed.emit)
        self.setLayout(
            column(
                self._title,
                row(label("Save into"), (self._folder_text, 1), self.change),
                self.banner,
                (self.list, 1),
                row(self.start, self.cancel, (ProgressNote(self.worker, cancellable=False), 1), None, self.dismiss),
                margin=16,
            )
        )
        styled(self, "card")
        self.worker.failed.connect(self.banner.show_error)
        self.worker.busy_changed.connect(self._show_busy)

    def offer(self, sources: Sequence[Path]) -> None:
        """Takes files and folders."""
        self._sources = list(sources)
        self._set_folder((sources[0] if sources[0].is_dir() and len(sources) == 1 else sources[0].parent) / "cleaned")

    def _ask_folder(self) -> None:
        if folder := ask_folder(self, "Save the cleaned recordings into", self.folder.parent):
            self._set_folder(folder)

    def _set_folder(self, folder: Path) -> None:
        self.folder = folder
        self._folder_text.setText(str(folder))
        self.banner.clear()
        self._list([])
        self.worker.start(lambda job: plan(self._sources, folder), self._list, "Looking for recordings…")

    def _list(self, jobs: list[FileJob]) -> None:
        self.list.clear()
        self._rows = {job: QTreeWidgetItem(self.list, [str(job.target.relative_to(self.folder)), ""]) for job in jobs}
        self._title.setText(f"{len(jobs)} recording{'' if len(jobs) == 1 else 's'}")
        self._show_busy(self.worker.busy)

    def _show_busy(self, busy: bool) -> None:
        self.start.setEnabled(not busy and bool(self._rows))
        self.cancel.setEnabled(busy)
        self.change.setEnabled(not busy)
        self.dismiss.setEnabled(not busy)

    def _start(self) -> None:
        self._cancel = cancel = threading.Event()
        self.banner.clear()
        try:
            files, keywords = list(self._rows), self._keywords()
        except RtfilterError as error:
            return self.banner.show_error(str(error))

        def clean(job: Job) -> list[Outcome]:
            def finished(outcome: Outcome) -> None:
                job.call(self._show_outcome, outcome)

            return clean_files(
                files, jobs=AT_ONCE, resume=True, progress=job.report, finished=finished, cancel=cancel, **keywords
            )

        self.worker.start(clean, self._sum_up, "Cleaning…")

    def _show_outcome(self, outcome: Outcome) -> None:
        item, notices = self._rows[FileJob(outcome.source, outcome.target)], outcome.summary and outcome.summary.notices
        text = {
            "cleaned": "; ".join([f"Cleaned: {outcome.summary}", *(notices or ())]),
            "skipped": "Skipped: the folder has a file of this name, which is left as it is",
            "failed": f"Failed: {outcome.error}",
            "cancelled": "Cancelled",
        }[outcome.status]
        item.setText(1, text)
        item.setToolTip(1, tooltip(text))
        font = item.font(1)
        font.setBold(outcome.status == "failed")
        item.setFont(1, font)

    def _sum_up(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self._show_outcome(outcome)
        statuses = [outcome.status for outcome in outcomes]
        text = ", ".join(f"{statuses.count(status)} {status}" for status in sorted(set(statuses)))
        (self.banner.show_error if "failed" in statuses else self.banner.show_note)(f"{text}.")

    def shutdown(self) -> None:
        self._cancel.set()
        self.worker.shutdown()
