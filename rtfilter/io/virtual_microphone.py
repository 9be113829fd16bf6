"""A microphone that other programs can choose, and that carries what we play into it.

Run as a program, this module is the janitor: it removes the devices when its parent's pipe closes, for whatever reason.
"""

import contextlib
import secrets
import subprocess
import sys
import time
from typing import Any

from rtfilter.errors import RtfilterError
from rtfilter.io.devices import Device, output_devices, server_device
from rtfilter.io.sound_server import OWN_PREFIX, ServerError, connect

LABEL = "Clean microphone"
SINK, SOURCE = f"{OWN_PREFIX}_feed", f"{OWN_PREFIX}_microphone"
OWNER = "rtfilter.owner"  # the property that tells whose devices they are
RATE = 48000
APPEARING_S, APPEARING_POLL_S = 5.0, 0.02
# Loopback drivers: a part of the name of the end that we play into, and the microphone that other programs choose.
LOOPBACKS = {
    "cable input": "CABLE Output",
    "voicemeeter input": "VoiceMeeter Out",
    "blackhole": "BlackHole",
    "vb-cable": "VB-Cable",
    "loopback audio": "Loopback Audio",
}


class VirtualMicrophone:
    """`create` makes it unless it is there, and returns the output to play into. `label` is what others see."""

    def __init__(self) -> None:
        self.label = LABEL
        self._owner = secrets.token_hex(8)
        self._janitor: subprocess.Popen[bytes] | None = None

    def create(self, inputs: list[Device]) -> Device:
        if sys.platform != "linux":
            device, self.label = find_loopback(output_devices(), inputs, sys.platform)
            return device
        with connect() as server:
            if any(s.name == SOURCE and s.proplist.get(OWNER) == self._owner for s in server.source_list()):
                return server_device(_await(server.sink_list, SINK), "output")
            feeds = {sink.index for sink in server.sink_list() if sink.name == SINK}
            if any(client.sink in feeds for client in server.sink_input_list()):
                raise RtfilterError(f'another rtfilter already offers the "{LABEL}"; switch it off there first')
            _unload(server, f"_name={OWN_PREFIX}")  # left by a crash that took the janitor along
            self._janitor = self._janitor or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, self._owner],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of reach of Ctrl-C and of a closing terminal
            )
            return self._load(server)

    def _load(self, server: Any) -> Device:
        def properties(label: str) -> str:  # with no priority, the server does not make it a default by itself
            return f"\"device.description='{label}' {OWNER}={self._owner} priority.session=0\""

        speakers, shape = server.server_info().default_sink_name, "channels=1 channel_map=mono"
        server.module_load(
            "module-null-sink",
            f"sink_name={SINK} format=float32le rate={RATE} {shape} norewinds=1 "
            f"sink_properties={properties('Feed of the clean microphone')}",
        )
        _await(server.source_list, f"{SINK}.monitor")
        # Browsers hide the monitors of sinks, so a source of its own goes on top.
        server.module_load(
            "module-remap-source",
            f"source_name={SOURCE} master={SINK}.monitor {shape} source_properties={properties(LABEL)}",
        )
        _await(server.source_list, SOURCE)
        if server.server_info().default_sink_name == SINK and speakers in (sink.name for sink in server.sink_list()):
            server.sink_default_set(speakers)  # or other programs' sound would go into the microphone
        return server_device(_await(server.sink_list, SINK), "output")

    def remove(self) -> None:
        """Close the stream into it first, or the server moves that to the speakers."""
        if self._janitor:
            _remove(self._owner)
            self._janitor.kill()
            self._janitor.communicate()
            self._janitor = None


def _await(listing: Any, name: str) -> Any:
    """PipeWire creates a module's devices after it has answered."""
    for _ in range(round(APPEARING_S / APPEARING_POLL_S)):
        for device in listing():
            if device.name == name:
                return device
        time.sleep(APPEARING_POLL_S)
    raise ServerError(f"the sound server did not create the device {name}; run `rtfilter doctor`")


def _unload(server: Any, mark: str) -> None:
    import pulsectl

    for name in "module-remap-source", "module-null-sink":
        for module in server.module_list():
            if module.name == name and mark in (module.argument or ""):
                with contextlib.suppress(pulsectl.PulseOperationFailed):  # a janitor was quicker
                    server.module_unload(module.index)


def _remove(owner: str) -> None:
    with contextlib.suppress(ServerError), connect() as server:  # a server that has gone took the devices along
        _unload(server, owner)


def find_loopback(outputs: list[Device], inputs: list[Device], platform: str) -> tuple[Device, str]:
    """An installed loopback device that none of our `inputs` listens to, and the name of its microphone end."""
    taken = ""
    for device in outputs:
        for part, other_end in LOOPBACKS.items():
            if part in device.label.casefold():
                label = device.label if part == other_end.casefold() else other_end
                if not any(label.casefold() in source.label.casefold() for source in inputs):
                    return device, label
                taken = f"{label} is in use as our own input, which would loop; "
    way_out = "VB-CABLE (vb-audio.com/Cable)" if platform == "win32" else "BlackHole (`brew install blackhole-16ch`)"
    raise RtfilterError(f"{taken}a virtual microphone needs a free loopback device; install {way_out}")


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _remove(sys.argv[1])
