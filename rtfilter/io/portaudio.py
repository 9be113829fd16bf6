"""PortAudio, loaded only when a device is wanted, so that files and the demo work without it."""

import atexit
import contextlib
import functools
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
# Once JACK has stopped, PortAudio waits ten minutes to close a stream on it, and aborts the process on shutting down.
JACK_STOPPED = threading.Event()


def library() -> Any:
    """The sounddevice module."""
    try:
        with LOCK:
            import sounddevice

            _shut_down_at_exit()
            if not sounddevice._initialized:
                sounddevice._initialize()
    except OSError as error:
        raise RtfilterError(f"live audio needs PortAudio ({error}); `rtfilter doctor` says how to get it") from error
    return sounddevice


@functools.cache
def _shut_down_at_exit() -> None:
    atexit.register(shut_down)  # later than sounddevice's own handler, so it runs first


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
        if (sounddevice := sys.modules.get("sounddevice")) and sounddevice._initialized:
            _probe_jack(sounddevice)
            if JACK_STOPPED.is_set():
                atexit.unregister(sounddevice._exit_handler)
            else:
                sounddevice._terminate()


def _probe_jack(sounddevice: Any) -> None:
    """PortAudio tells that JACK has stopped only by refusing a stream."""
    for entry in [entry for entry in listing() if entry["host"]["name"] == JACK][:1]:
        kind = sounddevice.RawInputStream if entry["max_input_channels"] else sounddevice.RawOutputStream
        try:
            if not JACK_STOPPED.is_set():
                kind(device=entry["index"], channels=1, callback=lambda *_: None).close()
        except sounddevice.PortAudioError:
            JACK_STOPPED.set()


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
            JACK_STOPPED.set()
        else:
            stream.abort()
            stream.close()
        del _OPEN[stream]
