"""EDF, EDF+ and BDF (Kemp et al., 1992; Kemp and Olivan, 2003).

The libraries for them write a file anew, from memory. Here its records are copied one by one with new samples in
them, which keeps the header, annotations and other signals byte for byte.
"""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.engine.block import MIN_RATE
from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Write, skip_frames
from rtfilter.io.tables.columns import names_no_signal
from rtfilter.io.tables.table import Queue, Table, TableOptions

HEADER_BYTES = 256  # for the file, and again for each signal
_SIZE, _KIND, _RECORDS, _SECONDS, _SIGNALS = (
    slice(*ends) for ends in itertools.pairwise((184, 192, 236, 244, 252, 256))
)
# The widths of a signal's fields. Each field is stored for all signals in turn.
_FIELDS = {"label": 16, "sensor": 80, "unit": 8, "low": 8, "high": 8, "least": 8, "most": 8, "filter": 80, "samples": 8}
_FIELDS["reserved"] = 32
BLOCK_BYTES = 1 << 19


def _with_field(header: bytes, field: slice, value: int) -> bytes:
    return header[: field.start] + str(value).encode().ljust(field.stop - field.start) + header[field.stop :]


class EdfTable(Table):
    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path, options)
        try:
            seconds, stated = self._read_header()
        except ValueError as error:
            raise RtfilterError(f"{path} is not an EDF or BDF file, or its header is damaged") from error
        labels = [label.decode("latin-1").strip() for label in self._fields["label"]]
        ordinary = [place for place, label in enumerate(labels) if not label.endswith("DF Annotations")]
        candidates = [place for place in ordinary if not names_no_signal(labels[place]) and self._gain[place]]
        counts = collections.Counter(self._samples[candidates].tolist())
        usual = max(counts, key=lambda samples: (samples >= MIN_RATE * seconds, counts[samples], samples), default=0)
        self._signals = self.choose_signals(labels, [place for place in candidates if self._samples[place] == usual])
        self._frames_per_record = int(self._samples[self._signals[0]])
        for place in self._signals:
            if place not in ordinary or not self._gain[place] or self._samples[place] != self._frames_per_record:
                raise RtfilterError(
                    f"{labels[place]!r} in {path} is no signal at the rate of the others; clean it apart"
                )
        self.notice_untouched([labels[place] for place in ordinary if place not in self._signals])
        self.set_rate(self._frames_per_record / seconds if seconds > 0 else None, "gives its records no duration")
        present = (path.stat().st_size - self._first_byte) // int(self._starts[-1])
        self._records = min(present, stated) if stated > 0 else present
        self.frames = self._records * self._frames_per_record
        if present < stated:
            self.notice_cut_short(self.frames, stated * self._frames_per_record)
        if self._header[_KIND][3:5] == b"+D":
            self.notice(f"{path.name} may have pauses between its records; they are cleaned as one stretch")

    def _read_header(self) -> tuple[float, int]:
        """Returns the seconds in a record and the number of records. Raises ValueError for what makes no sense."""
        with self.path.open("rb") as file:
            self._header = header = file.read(HEADER_BYTES)
            count, self._width = int(header[_SIGNALS]), 3 if header[0] == 0xFF else 2
            self._fields = {name: [file.read(width) for _ in range(count)] for name, width in _FIELDS.items()}
            self._first_byte = file.tell()
        low, high, self._least, self._most, samples = (
            np.array([float(value.replace(b",", b".")) for value in self._fields[name]])
            for name in ("low", "high", "least", "most", "samples")
        )
        if count < 1 or self._first_byte != HEADER_BYTES * (count + 1) or not ((samples >= 1) & (samples < 1e8)).all():
            raise ValueError
        self._samples, span = samples.astype(int), self._most - self._least
        self._starts = self._width * np.concatenate([[0], np.cumsum(self._samples)])
        self._gain = np.divide(high - low, span, out=np.zeros(count), where=span > 0)
        self._offset = low - self._gain * self._least
        return float(header[_SECONDS]), int(header[_RECORDS])

    def _blocks(self, first: int = 0) -> Iterator[np.ndarray]:
        """Records, as rows of bytes."""
        size = int(self._starts[-1])
        step = max(BLOCK_BYTES // size, 1)
        with self.path.open("rb") as file:
            file.seek(self._first_byte + first * size)
            for record in range(first, self._records, step):
                yield np.fromfile(file, np.uint8, min(step, self._records - record) * size).reshape(-1, size)

    def _counts(self, records: np.ndarray, place: int) -> np.ndarray:
        wide = np.zeros((len(records) * self._samples[place], 4), np.uint8)
        wide[:, -self._width :] = records[:, self._starts[place] : self._starts[place + 1]].reshape(-1, self._width)
        return wide.view("<i4")[:, 0] >> 8 * (4 - self._width)

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        record, frame = divmod(start, self._frames_per_record)
        gain, offset = self._gain[self._signals], self._offset[self._signals]
        counts = (np.column_stack([self._counts(block, at) for at in self._signals]) for block in self._blocks(record))
        return skip_frames((block * gain + offset for block in counts), frame)

    @contextlib.contextmanager
    def write(self, output: Output) -> Iterator[Write]:
        cleaned = [self._signals[channel] for channel in output.channels]
        places = [place for place in range(len(self._samples)) if place in cleaned or place not in self._signals]
        limit = 1 << 8 * self._width - 1

        def store(records: np.ndarray, samples: np.ndarray) -> None:
            parts = {place: records[:, self._starts[place] : self._starts[place + 1]] for place in places}
            for place, values in zip(cleaned, samples.T, strict=True):
                old = self._counts(records, place)  # which may lie outside the stated range, and must be able to stay
                low = np.minimum(max(self._least[place], -limit), old)
                high = np.maximum(min(self._most[place], limit - 1), old)
                counts = output.whole_numbers((values - self._offset[place]) / self._gain[place], low, high)
                stored = counts.astype("<i4")[:, None].view(np.uint8)[:, : self._width]
                parts[place] = stored.reshape(len(records), -1)
            file.write(np.hstack(list(parts.values())).tobytes())

        if output.suffix != self.path.suffix.lower():
            raise RtfilterError(f"cannot write {self.path.name} to {output.target}; end the name in {self.path.suffix}")
        header = _with_field(self._header, _RECORDS, self._records)
        if not output.keeps_channels:
            header = _with_field(_with_field(header, _SIGNALS, len(places)), _SIZE, HEADER_BYTES * (len(places) + 1))
        with whole_file(output.target, output.overwrite) as partial, partial.open("wb") as file:
            file.write(header + b"".join(field[place] for field in self._fields.values() for place in places))
            blocks = ((len(records) * self._frames_per_record, records) for records in self._blocks())
            queue = Queue(blocks, store, len(cleaned))
            yield queue.add
            queue.finish()
