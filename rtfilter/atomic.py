"""Writing a file so that it is either whole or absent."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

from rtfilter.errors import RtfilterError


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuses a target before any work is spent on it."""
    if path.is_dir():
        raise RtfilterError(f"{path} is a folder; name a file")
    if path.exists() and not overwrite:
        raise RtfilterError(f"{path} exists; choose another name, or allow overwriting (--overwrite)")


@contextlib.contextmanager
def whole_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yields a hidden name beside `path`, with its suffix, and renames it only if the block ends without an error."""
    require_writable(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".rtfilter-{secrets.token_hex(6)}.partial{path.suffix}")
    try:
        yield partial
        require_writable(path, overwrite)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
