"""PhysioNet's WFDB records: a .hea file that describes the signals in the files beside it."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rtfilter.atomic import whole_file
from rtfilter.errors import RtfilterError
from rtfilter.io.source import Output, Write
from rtfilter.io.tables.columns import names_no_signal
from rtfilter.io.tables.table import Queue, Table, TableOptions

try:
    import wfdb
except ImportError:
    raise RtfilterError("WFDB records need the package wfdb, from the `biosignals` extra: pip install wfdb") from None

_WRITTEN_BITS = {"80": 8, "212": 12, "16": 16, "24": 24, "32": 32}  # the lowest count of each marks a missing sample
_READ_BITS = {**_WRITTEN_BITS, "310": 10, "311": 10, "508": 8, "524": 24}  # other formats hold 16
_PER_SIGNAL = ("adc_gain", "baseline", "units", "sig_name", "adc_res", "adc_zero", "block_size", "samps_per_frame")
ANNOTATIONS = ".atr"


class WfdbTable(Table):
    def __init__(self, path: Path, options: TableOptions) -> None:
        super().__init__(path, options)
        self._header = header = self._load(wfdb.rdheader)
        if isinstance(header, wfdb.MultiRecord) or not header.n_sig or max(header.samps_per_frame) > 1:
            raise RtfilterError(f"{path} must be a WFDB record of one segment, with all its signals at one rate")
        names = [name or f"signal {place + 1}" for place, name in enumerate(header.sig_name)]
        self._signals = self.choose_signals(names, [at for at, name in enumerate(names) if not names_no_signal(name)])
        self.notice_untouched([name for place, name in enumerate(names) if place not in self._signals])
        self.set_rate(header.fs)
        if not header.sig_len:
            raise RtfilterError(f"{path} does not state its number of samples; add that to its first line")
        self.frames = self._length = header.sig_len
        self._load(
            wfdb.read_record, layout="uniform", start=self._length - 1
        )  # so that a short file is refused at once

    def _load(self, reader: Any, **choices: Any) -> Any:
        try:
            return reader(str(self.path.absolute().with_suffix("")), **choices)
        except (ValueError, LookupError, TypeError) as error:
            raise RtfilterError(f"the WFDB record {self.path} is damaged or truncated ({error!s:.100})") from error

    def _blocks(self, start: int = 0) -> Iterator[np.ndarray]:
        """All signals, in physical units."""
        step = self.block_frames // 2 * 2  # format 212 packs samples in pairs
        for first in range(start, self._length, step):
            record = self._load(wfdb.read_record, layout="uniform", start=first, stop=min(first + step, self._length))
            yield np.array(record.signals.values)

    def _decode(self, start: int) -> Iterator[np.ndarray]:
        return (block[:, self._signals] for block in self._blocks(start))

    def _new_header(self, name: str, places: list[int]) -> Any:
        header, count = self._load(wfdb.rdheader), len(places)
        bits = max(_READ_BITS.get(header.fmt[place], 16) for place in places)
        for field in _PER_SIGNAL:
            setattr(header, field, [getattr(header, field)[place] for place in places])
        header.adc_res, header.adc_zero = [res or bits for res in header.adc_res], [z or 0 for z in header.adc_zero]
        header.fmt = [next(format for format, held in _WRITTEN_BITS.items() if held >= bits)] * count
        header.record_name, header.n_sig, header.file_name = name, count, [f"{name}.dat"] * count
        header.skew, header.byte_offset, header.block_size = [None] * count, [None] * count, [0] * count
        header.checksum, header.init_value = [0] * count, None
        return header

    @contextlib.contextmanager
    def write(self, output: Output) -> Iterator[Write]:
        target, cleaned = output.target, [self._signals[channel] for channel in output.channels]
        if not re.fullmatch(r"[-\w]+", target.stem, re.ASCII):
            raise RtfilterError(f"{target.stem!r} cannot name a WFDB record; use letters, digits, - and _")
        data = target.with_suffix(".dat")
        if data.exists() and any(data.samefile(self.path.with_name(name)) for name in self._header.file_name):
            raise RtfilterError(f"the output {data} holds the input's samples, which are never overwritten")
        places = [place for place in range(self._header.n_sig) if place in cleaned or place not in self._signals]
        header = self._new_header(target.stem, places)
        limit = 1 << _WRITTEN_BITS[header.fmt[0]] - 1

        def store(block: np.ndarray, samples: np.ndarray) -> None:
            block[:, cleaned] = samples
            scaled = block[:, places] * header.adc_gain + header.baseline
            counts = np.where(np.isnan(scaled), -limit, output.whole_numbers(scaled, 1 - limit, limit - 1)).astype(int)
            header.init_value = header.init_value or counts[0].tolist()
            header.checksum = ((header.checksum + counts.sum(axis=0)) % (1 << 16)).tolist()
            # wfdb writes only whole records, so each block is packed as one.
            names, stored = [f"s{place}" for place in places], np.ma.masked_equal(counts, -limit)
            scale = {"units": header.units, "adc_gain": [1] * len(places), "baseline": [0] * len(places)}
            piece = Path(scratch, "piece")
            wfdb.write_signals(piece, stored, fs=1, kind="digital", formats=header.fmt, channel_names=names, **scale)
            file.write(piece.with_suffix(".dat").read_bytes())

        with contextlib.ExitStack() as files:
            scratch = files.enter_context(tempfile.TemporaryDirectory())
            header_file = files.enter_context(whole_file(target, output.overwrite))  # the last to get its name
            annotations, copy = self.path.with_suffix(ANNOTATIONS), target.with_suffix(ANNOTATIONS)
            if annotations.is_file() and output.keeps_channels:
                shutil.copyfile(annotations, files.enter_context(whole_file(copy, output.overwrite)))
            file = files.enter_context(files.enter_context(whole_file(data, output.overwrite)).open("wb"))
            queue = Queue(((len(block), block) for block in self._blocks()), store, len(cleaned))
            yield queue.add
            queue.finish()
            header.wrheader(scratch, expanded=False)
            shutil.copyfile(Path(scratch, target.stem + ".hea"), header_file)
