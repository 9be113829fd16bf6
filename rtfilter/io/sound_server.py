"""PulseAudio, or PipeWire in its place: on Linux it, and not PortAudio, knows the devices and where streams go."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from rtfilter.errors import RtfilterError

SIDES = {"input": "source", "output": "sink"}  # the server's words for devices
TAG = "rtfilter.stream"  # the property that tells our streams apart
OWN_PREFIX = "rtfilter_clean"  # names the devices of the virtual microphone


class ServerError(RtfilterError):
    """There is no sound server, or it refused."""


def _keep_rate(device: Any, struct: Any) -> None:
    """pulsectl's own `sample_spec` points into memory that libpulse has since reused."""
    device.rate = struct.sample_spec.rate


@contextlib.contextmanager
def connect() -> Iterator[Any]:
    """A `pulsectl.Pulse`, for one thread."""
    if sys.platform != "linux":
        raise ServerError("PulseAudio and PipeWire are used on Linux only")
    try:
        import pulsectl
    except OSError as error:
        raise ServerError(f"the PulseAudio library is missing ({error}); run `rtfilter doctor`") from error
    pulsectl.PulseSourceInfo._init_from_struct = pulsectl.PulseSinkInfo._init_from_struct = _keep_rate
    try:
        with pulsectl.Pulse("rtfilter", connect=False) as server:
            try:
                server.connect(autospawn=False)  # given a timeout, pulsectl always waits all of it
            except pulsectl.PulseError as error:
                raise ServerError("neither PulseAudio nor PipeWire answers; run `rtfilter doctor`") from error
            yield server
    except (pulsectl.PulseError, pulsectl.PulseDisconnected, pulsectl._pulsectl.pa.CallError) as error:
        raise ServerError(f"the sound server refused a request ({error!r}); run `rtfilter doctor`") from error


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


def hold_in_place(server: Any, kind: str, device_name: str, tag: str) -> bool:
    """Moves the tagged stream back if the server has moved it, as on a new default. False if that cannot be done."""
    import pulsectl

    side, clients = SIDES[kind], "source_output" if kind == "input" else "sink_input"
    places = {
        client.index: getattr(client, side)
        for client in getattr(server, f"{clients}_list")()
        if client.proplist.get(TAG) == tag
    }
    names = {device.index: device.name for device in getattr(server, f"{side}_list")()}
    home = next((index for index, name in names.items() if name == device_name), None)
    try:
        for client, place in places.items():
            if home is not None and place != home and place in names:  # PipeWire links a stream a moment late
                getattr(server, f"{clients}_move")(client, home)
    except pulsectl.PulseOperationFailed:
        return False
    return home is not None
