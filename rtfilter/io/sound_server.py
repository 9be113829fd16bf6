"""PulseAudio, or PipeWire in its place: on Linux it, and not PortAudio, knows the devices and where streams go."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from rtfilter.errors import RtfilterError

CONNECT_S = 3.0
OWN_PREFIX = "rtfilter_clean"  # names the devices of the virtual microphone


class ServerError(RtfilterError):
    """There is no sound server, or it refused."""


@contextlib.contextmanager
def connect() -> Iterator[Any]:
    """A `pulsectl.Pulse`, for one thread."""
    if sys.platform != "linux":
        raise ServerError("PulseAudio and PipeWire are used on Linux only")
    try:
        import pulsectl
    except OSError as error:
        raise ServerError(f"the PulseAudio library is missing ({error}); run `rtfilter doctor`") from error
    try:
        with pulsectl.Pulse("rtfilter", connect=False) as server:
            server.connect(autospawn=False, timeout=CONNECT_S)
            yield server
    except (pulsectl.PulseError, pulsectl.PulseDisconnected) as error:
        raise ServerError(f"PulseAudio or PipeWire did not answer ({error}); run `rtfilter doctor`") from error


def server_name() -> str | None:
    """Such as "pulseaudio" or "PulseAudio (on PipeWire 1.0.5)", or None if none runs."""
    try:
        with connect() as server:
            return server.server_info().server_name
    except ServerError:
        return None


def wait_for_change(server: Any, seconds: float) -> None:
    """Returns early when a device comes or goes or a default changes, which is when the server moves streams."""
    import pulsectl

    def wake(event: Any) -> None:
        if event.facility == "server" or event.t != "change":
            raise pulsectl.PulseLoopStop

    if server.event_callback is None:
        server.event_mask_set("server", "source", "sink")
        server.event_callback_set(wake)
    server.event_listen(timeout=seconds)
