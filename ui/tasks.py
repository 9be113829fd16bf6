"""Work off the GUI thread, with progress, cancelling and errors in one line."""

import dataclasses
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal
from PyQt6.QtWidgets import QProgressBar, QWidget

from rtfilter.errors import RtfilterError
from rtfilter.ui.widgets import Readout, button, row

REPORT_EVERY_S = 0.05  # more would only flood the event loop
NOTE_AFTER_MS = 250  # quicker work would make the progress note flicker
_BAR_STEPS = 1000


class Cancelled(Exception):
    """Raised inside the work by `Job.report`, so that it unwinds and cleans up."""


def describe(error: BaseException) -> str:
    """One line for the user. What is a bug rather than bad input also leaves its traceback on stderr."""
    if isinstance(error, RtfilterError | OSError):
        return " ".join(str(error).splitlines())
    traceback.print_exception(error)
    return f"Unexpected {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@dataclasses.dataclass(eq=False)
class Job:
    """What the work is given, to talk to the GUI thread."""

    worker: "Worker"
    note: str
    done: Callable[[Any], object] | None
    failed: Callable[[str], object] | None
    cancelled: threading.Event = dataclasses.field(default_factory=threading.Event)
    _reported_at: float = 0.0

    def report(self, share: float | None = None, note: str = "") -> None:
        """Tells how far the work is, from 0 to 1, or None if that is unknown. Raises `Cancelled` once cancelled."""
        if self.cancelled.is_set():
            raise Cancelled
        if note not in ("", self.note) or time.monotonic() - self._reported_at > REPORT_EVERY_S:
            self._reported_at, self.note = time.monotonic(), note or self.note
            self.call(self.worker.progressed.emit, share, self.note)

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Runs a function on the GUI thread, unless the job has been cancelled by then. For partial results."""
        self.worker.posted.emit(lambda: self.cancelled.is_set() or function(*arguments))


class Worker(QObject):
    """Runs jobs one after another on its own thread. Signals and callbacks arrive on the GUI thread.

    >>> worker.failed.connect(banner.show_error)
    >>> worker.start(lambda job: train(progress=job.report), show_result, "Training")
    """

    busy_changed = pyqtSignal(bool)
    progressed = pyqtSignal(object, str)  # share or None, and note
    failed = pyqtSignal(str)  # for jobs without a `failed` of their own
    posted = pyqtSignal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "rtfilter-ui")
        self._jobs: list[Job] = []
        self._closed = False
        self.posted.connect(self._receive, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def start(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] | None = None,
        note: str = "",
        failed: Callable[[str], object] | None = None,
    ) -> Job:
        """Cancels earlier jobs, then queues this one. `done` gets what `work` returns, unless it was cancelled."""
        self.cancel()
        return self.queue(work, done, note, failed)

    def queue(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] | None = None,
        note: str = "",
        failed: Callable[[str], object] | None = None,
    ) -> Job:
        """Like `start`, but lets earlier jobs finish."""
        job = Job(self, note, done, failed)
        if not self._closed:
            self._jobs.append(job)
            if len(self._jobs) == 1:
                self.busy_changed.emit(True)
            self._thread.submit(self._run, job, work)
        return job

    def _run(self, job: Job, work: Callable[[Job], Any]) -> None:
        callback, outcome = None, None
        try:
            job.report()
            callback, outcome = job.done, work(job)
        except Cancelled:
            pass
        except Exception as error:
            if not job.cancelled.is_set():
                callback, outcome = job.failed or self.failed.emit, describe(error)
        finally:
            self.posted.emit(lambda: self._finish(job, callback, outcome))

    def _receive(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def _finish(self, job: Job, callback: Callable[[Any], object] | None, outcome: Any) -> None:
        self._jobs.remove(job)
        if not self._jobs:
            self.busy_changed.emit(False)
        if callback and not job.cancelled.is_set():
            callback(outcome)

    def cancel(self) -> None:
        """Jobs stop at their next `report`, and deliver nothing more."""
        for job in self._jobs:
            job.cancelled.set()

    def shutdown(self) -> None:
        """Cancels, and waits for the running job to unwind."""
        self._closed = True
        self.cancel()
        self._thread.shutdown(cancel_futures=True)


class ProgressNote(QWidget):
    """Shows a worker's note and progress, and a Cancel button, while it is busy for longer than a moment."""

    cancelled = pyqtSignal()

    def __init__(self, worker: Worker, cancellable: bool = True) -> None:
        super().__init__()
        self.note, self._bar = Readout(), QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setFixedWidth(120)
        self.cancel_button = button("Cancel", self.cancelled.emit, "flat")
        self.setLayout(row(self._bar, (self.note, 1), self.cancel_button))
        self.cancel_button.setVisible(cancellable)
        self._delay = QTimer(self)
        self._delay.setSingleShot(True)
        self._delay.timeout.connect(self.show)
        self.cancelled.connect(worker.cancel)
        worker.busy_changed.connect(self._set_busy)
        worker.progressed.connect(self._set_progress)
        self.hide()

    def _set_busy(self, busy: bool) -> None:
        if busy:
            self._delay.start(NOTE_AFTER_MS)
        else:
            self._delay.stop()
            self.hide()

    def _set_progress(self, share: float | None, note: str) -> None:
        self._bar.setMaximum(0 if share is None else _BAR_STEPS)
        self._bar.setValue(round((share or 0) * _BAR_STEPS))
        self.note.setText(note)
