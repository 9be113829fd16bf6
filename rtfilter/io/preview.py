"""A recording before and after cleaning, kept on disk so that any part can be drawn or played in flat memory."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from rtfilter.engine.stage import Readings
from rtfilter.errors import RtfilterError
from rtfilter.io.file_options import Options
from rtfilter.io.file_pass import open_pass
from rtfilter.io.signal_files import open_signal
from rtfilter.io.source import Source

ORIGINAL, CLEANED, REMOVED = range(3)
LEAST, MOST, MEAN_SQUARE = range(3)
BUCKET = 256  # frames that are summed up together, so that an outline of hours needs no samples

Growing = Callable[["Preview"], object]


class _Tape:
    """Rows of float32 in a nameless file, which even a kill cannot leave behind. One thread appends; any may read."""

    def __init__(self, *shape: int) -> None:
        self._folder = platformdirs.user_cache_path("rtfilter", appauthor=False, ensure_exists=True)  # /tmp may be RAM
        self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        self._shape, self._row_bytes, self._lock = shape, 4 * math.prod(shape), threading.Lock()
        self.rows = 0
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        try:
            with self._lock:
                self._file.seek(self.rows * self._row_bytes)
                self._file.write(np.ascontiguousarray(rows, np.float32).data)
                self._file.flush()
        except OSError as error:
            raise RtfilterError(f"cannot keep the preview in {self._folder}: {error.strerror}") from error
        self.rows += len(rows)

    def read(self, start: int, end: int) -> np.ndarray:
        """Zeros stand for rows that are not there."""
        rows = np.zeros((end - start, *self._shape), np.float32)
        if (first := max(start, 0)) < (last := min(end, self.rows)):
            with self._lock:
                self._file.seek(first * self._row_bytes)
                self._file.readinto(rows[first - start : last - start].data)
        return rows


def _outline(samples: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """From (..., frames) to (..., parts, 3), for parts that begin at `starts`."""
    with np.errstate(over="ignore"):
        squares = np.add.reduceat(samples * samples, starts, axis=-1) / np.diff(starts, append=samples.shape[-1])
    extremes = [extreme.reduceat(samples, starts, axis=-1) for extreme in (np.minimum, np.maximum)]
    return np.stack([*extremes, np.minimum(squares, np.finfo(np.float32).max)], axis=-1, dtype=np.float32)


class Preview:
    """Can be read while it grows. A table's offset is left out, and missing samples read as zero."""

    def __init__(self, source: Source, channels: int) -> None:
        self.path, self.rate, self.channels, self.is_table = source.path, source.rate, channels, source.is_table
        self.frames, self.length = 0, source.frames or 0  # so far, and as expected in the end
        self.source_channels = source.channels  # with a reference channel
        self.peak, self.complete = 0.0, False
        self.readings: list[Readings] = []  # of each stage, at the end
        self.notices = source.notices
        self._original, self._cleaned, self._buckets = _Tape(channels), _Tape(channels), _Tape(3, channels, 3)
        self._offset: np.ndarray | None = None

    @property
    def seconds(self) -> float:
        return self.length / self.rate

    def fill(self, pieces: Iterable[tuple[Any, ...]], growing: Growing) -> None:
        for original, cleaned, *_ in pieces:
            for tape, samples in (self._original, original), (self._cleaned, cleaned):
                tape.append(self._centred(samples))
            self._sum_up(self._cleaned.rows // BUCKET * BUCKET)
            growing(self)
        self._sum_up(self._cleaned.rows)
        self.length, self.complete = self.frames, True
        if not self.frames:
            raise RtfilterError(f"{self.path} holds no samples")

    def _centred(self, samples: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.is_table:
                if self._offset is None:
                    self._offset = np.ma.masked_invalid(samples).mean(axis=0).filled(0)
                samples = samples - self._offset
            samples = samples.astype(np.float32, copy=False)
            return samples if np.isfinite(samples.sum()) else np.nan_to_num(samples, posinf=0, neginf=0)

    def _sum_up(self, end: int) -> None:
        if end > self.frames:
            outline = _outline(self.signals(self.frames, end), np.arange(0, end - self.frames, BUCKET))
            self._buckets.append(np.moveaxis(outline, 2, 0))
            self.peak = max(self.peak, float(np.abs(outline[..., :MEAN_SQUARE]).max()))
            self.frames, self.length = end, max(self.length, end)

    def signals(self, start: int, end: int) -> np.ndarray:
        """(3, channels, frames): ORIGINAL, CLEANED and REMOVED."""
        signals = np.empty((3, self.channels, end - start), np.float32)
        signals[ORIGINAL], signals[CLEANED] = self._original.read(start, end).T, self._cleaned.read(start, end).T
        np.subtract(signals[ORIGINAL], signals[CLEANED], out=signals[REMOVED])
        return signals

    def outline(self, channel: int, start: int, end: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The seconds at which up to `columns` parts begin, and (3, parts, 3) of each: LEAST, MOST and MEAN_SQUARE."""
        end = min(end, self.frames)
        if end <= start:
            return np.zeros(0), np.zeros((3, 0, 3))
        if end - start < columns * BUCKET:
            starts = np.unique(np.arange(columns) * (end - start) // columns)
            return (start + starts) / self.rate, _outline(self.signals(start, end)[:, channel], starts)
        edges = np.unique(np.linspace(start // BUCKET, -(-end // BUCKET), columns + 1).astype(int))
        outline = np.empty((3, len(edges) - 1, 3))
        for part in range(len(edges) - 1):
            buckets = self._buckets.read(edges[part], edges[part + 1])[:, :, channel].T.copy()
            outline[:, part, LEAST] = buckets[LEAST].min(axis=1)
            outline[:, part, MOST] = buckets[MOST].max(axis=1)
            outline[:, part, MEAN_SQUARE] = buckets[MEAN_SQUARE].mean(axis=1, dtype=float)
        return edges[:-1] * BUCKET / self.rate, outline

    def windows(self, channel: int, centres: np.ndarray, size: int) -> np.ndarray:
        """(2, windows, size) of ORIGINAL and CLEANED, around the given frames."""
        starts = np.asarray(centres, int) - size // 2
        return np.stack([self.signals(start, start + size)[:REMOVED, channel] for start in starts], axis=1)


def preview_cleaning(path: Path, options: Options, growing: Growing) -> Preview:
    """What `clean_file` would write. `growing` is called after each piece, and may raise to give up."""
    with open_pass(path, options) as run:
        preview, chain = Preview(run.source, len(run.channels)), run.cleaner.chain
        preview.fill(run.pieces(), growing)
    preview.readings = [chain.readings(index) for index in range(len(chain.stages))]
    for readings in preview.readings:
        if "frequency_hz" in readings:  # hum may have stopped before the end
            readings["frequency_hz"] = run.hum[0] or 0.0
    if chain.resets:
        preview.notices.append(f"a stage ran away and was reset {chain.resets} times")
    return preview


def preview_take(raw: Path, cleaned: Path, growing: Growing) -> Preview:
    """A live take as it was recorded."""
    with open_signal(raw) as before, open_signal(cleaned) as after:
        preview, size = Preview(before, after.channels), after.block_frames
        pairs = zip(before.blocks(size), after.blocks(size), strict=False)  # a full disk may have cut one shorter
        preview.fill(((a[: len(b), : after.channels], b[: len(a)]) for a, b in pairs), growing)
    return preview
