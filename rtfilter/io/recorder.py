"""Writes a live stream to disk as two aligned takes, cleaned and raw."""

import contextlib
import dataclasses
import math
import os
import threading
from pathlib import Path

from rtfilter.atomic import require_writable
from rtfilter.engine.ring import Ring
from rtfilter.errors import RtfilterError
from rtfilter.io.growing_wav import GrowingWav

SYNC_S = 1.0
PIECE_S = 0.25  # the most that is written at once, and so lost to a full disk


@dataclasses.dataclass(frozen=True)
class Take:
    path: Path
    raw_path: Path
    seconds: float = 0.0
    gap_seconds: float = 0.0  # of silence, put in where the disk could not keep up
    finished: bool = False
    problem: str = ""  # why it ended early


def take_paths(path: str | os.PathLike[str], overwrite: bool = False) -> tuple[Path, Path]:
    """The cleaned and the raw take's files, once it is known that they may be written."""
    path = Path(path)
    if path.is_dir():
        raise RtfilterError(f"{path} is a folder; name a file such as {path / 'take.wav'}")
    path = path if path.suffix else path.with_suffix(".wav")
    if path.suffix.lower() != ".wav":
        raise RtfilterError(f"cannot record to {path}: takes are WAV, which survives a crash; name it {path.stem}.wav")
    paths = path, path.with_suffix(f".raw{path.suffix}")
    for file in paths:
        require_writable(file, overwrite)
    return paths


class Recorder:
    """Records a ring from frame `start`, as far as `allow` has said, on a thread of its own."""

    def __init__(self, ring: Ring, paths: tuple[Path, Path], start: int, seconds: float | None = None) -> None:
        self.take = Take(*paths)
        self._ring, self._start, self._allowed, self._problem = ring, start, start, ""
        self._end = math.inf if seconds is None else start + round(seconds * ring.rate)
        self._changed = threading.Event()
        self._files: list[GrowingWav] = []
        try:
            for path in paths:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                self._files.append(GrowingWav(path, ring.rate, len(ring.rows) // 2))
        except OSError as error:
            for file, made in zip(self._files, paths, strict=False):
                file.close(0)
                made.unlink()
            raise RtfilterError(f"cannot record to {path}: {error.strerror}; choose another place") from error
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def allow(self, frame: int) -> None:
        self._allowed = max(self._allowed, frame)
        self._changed.set()

    def end_at(self, frame: int | None = None, problem: str = "") -> None:
        """Ends the take at this frame, or else with what has been allowed."""
        frame = max(self._allowed if frame is None else frame, self._start)
        if frame < self._end:
            self._problem, self._end = problem, frame
        self._changed.set()

    def wait(self, seconds: float | None = None) -> Take:
        self._thread.join(seconds)
        return self.take

    def _run(self) -> None:
        try:
            self._copy()
        except OSError as error:
            self._problem = f"the disk refused more ({error.strerror})"
        frames = min(file.frames for file in self._files)
        for file in self._files:
            with contextlib.suppress(OSError):  # the file is whole as of its last append
                file.close(frames)
        self.take = dataclasses.replace(self.take, finished=True, problem=self._problem)

    def _copy(self) -> None:
        rate, channels, (cleaned, raw) = self._ring.rate, len(self._ring.rows) // 2, self._files
        position, synced, gaps = self._start, self._start, 0
        while position < self._end:
            end = int(min(self._allowed, self._end, position + math.ceil(PIECE_S * rate)))
            if end <= position:
                self._changed.wait()
                self._changed.clear()
                continue
            rows, gone = self._ring.read(position, end)
            cleaned.append(rows[channels:].T)
            raw.append(rows[:channels].T)
            position, gaps = end, gaps + gone
            self.take = dataclasses.replace(self.take, seconds=raw.frames / rate, gap_seconds=gaps / rate)
            if position - synced >= SYNC_S * rate and position >= self._allowed:  # a backlog goes first
                synced = position
                cleaned.sync()
                raw.sync()
