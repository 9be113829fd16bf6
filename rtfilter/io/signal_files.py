"""One way in and one way out for every kind of recording: audio, video and tables."""

import contextlib
import importlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.io.audio_files import AUDIO_SUFFIXES, READ_ONLY_SUFFIXES, open_audio, write_audio
from rtfilter.io.source import Output, PathLike, Source, Write, require_content
from rtfilter.io.tables.table import Table, TableOptions

# Suffix: the module in rtfilter.io.tables, and its class.
_TABLES = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".dat", ".asc"), ("text", "TextTable")),
    ".npy": ("npy", "NpyTable"),
    ".edf": ("edf", "EdfTable"),
    ".bdf": ("edf", "EdfTable"),
    ".hea": ("physionet", "WfdbTable"),
}
TABLE_SUFFIXES = tuple(_TABLES)
SIGNAL_SUFFIXES = (*AUDIO_SUFFIXES, *READ_ONLY_SUFFIXES, *TABLE_SUFFIXES)  # for file dialogs and folders


def is_table(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _TABLES


def open_signal(
    path: PathLike,
    rate: float | None = None,
    *,
    columns: Sequence[str] = (),
    decimal: str | None = None,
    default_rate: float | None = None,
) -> Source:
    """Opens audio, video or a table. The other arguments concern tables; see `TableOptions`."""
    path = Path(path)
    if not is_table(path):
        return open_audio(path)
    if path.suffix == ".dat" and path.with_suffix(".hea").is_file():
        path = path.with_suffix(".hea")
    require_content(path)
    module, name = _TABLES[path.suffix.lower()]
    kind = getattr(importlib.import_module(f"rtfilter.io.tables.{module}"), name)
    return kind(path, TableOptions(rate, default_rate, tuple(columns), decimal))


def read_signal(
    path: PathLike, rate: float | None = None, *, columns: Sequence[str] = (), default_rate: float | None = None
) -> tuple[np.ndarray, float]:
    """A whole recording as (frames, channels), and its rate. `rate` is for a table with no time column."""
    with open_signal(path, rate, columns=columns, default_rate=default_rate) as source:
        return source.read(), source.rate


def write_signal(output: Output) -> contextlib.AbstractContextManager[Write]:
    """Gives a function that takes blocks. The file appears under its name only once it is whole."""
    source = output.source
    if not isinstance(source, Table):
        return write_audio(output)
    own = _TABLES[source.path.suffix.lower()]
    suffixes = [suffix for suffix, kind in _TABLES.items() if kind == own]
    if output.suffix not in suffixes:
        raise RtfilterError(
            f"cannot write the table {source.path.name} to {output.target}; a table keeps its format, so end the name "
            f"in {source.path.suffix}"
        )
    return source.write(output)
