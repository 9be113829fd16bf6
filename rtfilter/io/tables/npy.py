"""NumPy's .npy files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Write
from rtfilter.io.tables.grid import MAX_COLUMNS, GridTable, Rows
from rtfilter.io.tables.table import TableOptions

BLOCK_BYTES = 1 << 20
SURROUND = 8  # channels; a table that is wider than this and than it is long lies on its side


class NpyTable(GridTable):
    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path, options)
        array = self._map()
        self._shape, self._type = array.shape, array.dtype
        if array.dtype.kind not in "fiu":
            raise RtfilterError(f"{path} holds {array.dtype!s:.60}; it must hold real numbers")
        self._width = array.shape[1] if array.ndim == 2 else 1
        if array.ndim not in (1, 2) or not 0 < self._width <= min(max(len(array), SURROUND), MAX_COLUMNS):
            raise RtfilterError(
                f"{path} has shape {array.shape}; it must be (frames,) or (frames, channels), so transpose it"
            )
        self.survey(self._rows(), [f"column {place + 1}" for place in range(self._width)])

    def _map(self) -> np.ndarray:
        try:
            return np.lib.format.open_memmap(self.path, "r")
        except (ValueError, SyntaxError, TokenError) as error:
            raise RtfilterError(
                f"{self.path} is not an NPY file of numbers, or is truncated ({error!s:.100})"
            ) from error

    def _rows(self) -> Iterator[Rows]:
        step = BLOCK_BYTES // (8 * self._width)
        for start in range(0, self._shape[0], step):
            # Mapped anew each time, or the pages read so far would stay in memory.
            stored = np.array(self._map()[start : start + step], order="C").reshape(-1, self._width)
            yield Rows(stored.astype(float), stored)

    @contextlib.contextmanager
    def write(self, output: Output) -> Iterator[Write]:
        kept, dropped = self.kept_and_dropped(output)
        shape = (self._shape[0], self._width - len(dropped))[: len(self._shape)]

        def store(rows: Rows, samples: np.ndarray) -> None:
            unchanged = (samples == rows.values[:, kept]) | np.isnan(samples)
            if self._type.kind != "f":
                limits = np.iinfo(self._type)
                highest = np.nextafter(limits.max, 0) if limits.bits == 64 else limits.max  # as a float, it would wrap
                samples = output.whole_numbers(samples, limits.min, highest)
            rows.stored[:, kept] = np.where(unchanged, rows.stored[:, kept], samples.astype(self._type))
            file.write(np.delete(rows.stored, dropped, axis=1).astype(self._type, copy=False).tobytes())

        with whole_file(output.target, output.overwrite) as partial, partial.open("wb") as file:
            header = {"descr": np.lib.format.dtype_to_descr(self._type), "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            with self.rewrite(output, store) as write:
                yield write
