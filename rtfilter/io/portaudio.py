"""PortAudio, loaded only when a device is wanted, so that files and the demo work without it."""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rtfilter.errors import RtfilterError

if TYPE_CHECKING:
    from rtfilter.engine.callbacks import Endpoint

JACK = "JACK Audio Connection Kit"
LOCK = threading.RLock()  # PortAudio is not thread-safe
_OPEN: dict[Any, "Endpoint"] = {}  # a callback's raw pointer keeps nothing alive, so this does
# Once JACK has stopped under a stream, PortAudio waits ten minutes to close that stream, or to shut down.
_STRANDED: dict[Any, "Endpoint"] = {}


def library() -> Any:
    """The sounddevice module."""
    try:
        with LOCK:
            import sounddevice

            if not sounddevice._initialized:
                sounddevice._initialize()
    except OSError as error:
        raise RtfilterError(f"live audio needs PortAudio ({error}); `rtfilter doctor` says how to get it") from error
    return sounddevice


def rescan() -> None:
    """Renews PortAudio's list of devices, unless a stream is open, which that would end."""
    with LOCK:
        if not _OPEN:
            shut_down()


def shut_down() -> None:
    """Closes every stream and lets go of the devices, until PortAudio is next used."""
    with LOCK:
        for stream in list(_OPEN):
            close_stream(stream)
        if (sounddevice := sys.modules.get("sounddevice")) and sounddevice._initialized and not _STRANDED:
            sounddevice._terminate()


def listing() -> list[dict[str, Any]]:
    """PortAudio's devices, each with its host API under "host"."""
    with LOCK:
        hosts = library().query_hostapis()
        return [{**device, "host": hosts[device["hostapi"]]} for device in library().query_devices()]


@contextlib.contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def start_stream(kind: str, endpoint: "Endpoint", environment: Mapping[str, str], **options: Any) -> Any:
    """Opens and starts a stream that calls `endpoint`. The ALSA plug-ins take their routing from `environment`."""
    sounddevice, code = library(), endpoint.callback().address
    callback, userdata = (sounddevice._ffi.cast("void*", address) for address in (code, endpoint._address))
    with LOCK, _environment(environment):
        stream = sounddevice._StreamBase(
            kind, channels=endpoint.channels, dtype="float32", callback=callback, userdata=userdata, **options
        )
        _OPEN[stream] = endpoint
        try:
            stream.start()
        except BaseException:
            close_stream(stream)
            raise
    return stream


def close_stream(stream: Any) -> None:
    with LOCK:
        if stream not in _OPEN:
            return
        if listing()[stream.device]["host"]["name"] == JACK and not stream.active and not stream.stopped:
            _STRANDED[stream] = _OPEN[stream]
            atexit.unregister(library()._exit_handler)
        else:
            stream.abort()
            stream.close()
        del _OPEN[stream]


def jack_has_stopped() -> bool:
    """If so, this process cannot use it again."""
    return bool(_STRANDED)
