"""Sound devices, by the names that the desktop shows."""

import contextlib
import dataclasses
import os
import sys
from typing import Any, Literal

from rtfilter.errors import RtfilterError
from rtfilter.io import portaudio
from rtfilter.io.portaudio import JACK
from rtfilter.io.sound_server import OWN_PREFIX, SIDES, ServerError, connect

Kind = Literal["input", "output"]

SERVER, ALSA, WASAPI = "PulseAudio", "ALSA", "Windows WASAPI"  # PipeWire counts as PulseAudio
SPEAKERS = "speakers"  # as a reference: what the default output plays
_PLAYED_SOUND = ("loopback", "stereo mix", "what u hear", "blackhole")  # inputs that carry it, off Linux


@dataclasses.dataclass(frozen=True)
class Device:
    """Equal devices have the same name, host and kind. Store `key`, which `find_device` takes, and show `label`."""

    name: str
    host: str
    kind: Kind
    label: str = dataclasses.field(compare=False)
    channels: int = dataclasses.field(compare=False)
    rate: float = dataclasses.field(compare=False)
    is_default: bool = dataclasses.field(default=False, compare=False)
    monitor_of: str = dataclasses.field(default="", compare=False)  # the output whose sound this input carries

    @property
    def key(self) -> str:
        return f"{self.host}: {self.name}"


DEMO = Device("demo", "built-in", "input", "Demo: a voice with hum and noise", 2, 48000)  # channel 2 is its reference


def server_device(entry: Any, kind: Kind, is_default: bool = False) -> Device:
    """Takes one of pulsectl's sources or sinks."""
    monitor_of = getattr(entry, "monitor_of_sink_name", None) or ""
    label = entry.description or entry.name
    return Device(entry.name, SERVER, kind, label, entry.channel_count, entry.rate, is_default, monitor_of)


def _server_devices(kind: Kind) -> list[Device]:
    try:
        with connect() as server:
            side = SIDES[kind]
            with portaudio.LOCK:  # opening a stream sets this variable for a moment
                chosen = os.environ.get(f"PULSE_{side.upper()}")
            default = chosen or getattr(server.server_info(), f"default_{side}_name")
            return [server_device(entry, kind, entry.name == default) for entry in getattr(server, f"{side}_list")()]
    except ServerError:
        return []


def _portaudio_devices(kind: Kind) -> list[Device]:
    return [
        Device(
            entry["name"],
            entry["host"]["name"],
            kind,
            entry["name"],
            entry[f"max_{kind}_channels"],
            entry["default_samplerate"],
            entry["index"] == entry["host"][f"default_{kind}_device"],
        )
        for entry in portaudio.listing()
        if entry[f"max_{kind}_channels"]
    ]


def _offered(kind: Kind) -> list[Device]:
    """Each device once. Behind a sound server the ALSA ones are busy, and Windows lists each under four host APIs."""
    served, direct = _server_devices(kind), []
    with contextlib.suppress(RtfilterError):
        direct = _portaudio_devices(kind)
    if served or any(device.host == WASAPI for device in direct):
        direct = [device for device in direct if device.host in (JACK, WASAPI)]
    devices = [device for device in served if not device.name.startswith(OWN_PREFIX)] + direct
    return sorted(devices, key=lambda device: (not device.is_default, bool(device.monitor_of)))


def input_devices() -> list[Device]:
    """The default first, then microphones, then monitors of outputs, and last `DEMO`, which is always there."""
    return [*_offered("input"), DEMO]


def output_devices() -> list[Device]:
    """The default first. Empty where there is no sound card or no PortAudio."""
    return _offered("output")


def rescan() -> None:
    """Looks for new devices. While a session runs, call its own `rescan` instead."""
    portaudio.rescan()


def default_device(kind: Kind) -> Device:
    """The system's choice, or the first real device if that is our own virtual microphone."""
    for device in _offered(kind):
        if device.is_default or not device.monitor_of:
            return device
    portaudio.library()  # its absence is the better explanation
    way_out = "connect a microphone, or try --input demo" if kind == "input" else "connect speakers or headphones"
    raise RtfilterError(f"there is no sound {kind}; {way_out} (`rtfilter doctor` checks the set-up)")


def find_device(wanted: str | Device | None, kind: Kind) -> Device:
    """Takes a key, a name, a label, or a part of one that fits one device only. None is the default device."""
    text = wanted.key if isinstance(wanted, Device) else wanted
    if kind == "input" and text in (DEMO.name, DEMO.key):
        return DEMO
    if text in (None, "default") or (text in ("pulse", "pipewire") and _server_devices(kind)):
        return default_device(kind)
    assert text is not None
    offered = _offered(kind)
    for device in [*offered, *_portaudio_devices(kind)]:
        if text in (device.key, device.name):
            return device
    if any(text in (own.key, own.name, own.label) for own in _server_devices(kind) if own not in offered):
        raise RtfilterError(f"{text!r} is rtfilter's own virtual microphone, which would loop; choose a real {kind}")
    part = text.casefold()
    found = [device for device in offered if part == device.label.casefold()]
    found = found or [device for device in offered if part in f"{device.label}\n{device.name}".casefold()]
    found = [device for device in found if not device.monitor_of] or found
    if len(found) == 1:
        return found[0]
    names = ", ".join(f"{device.label} ({device.name})" for device in found or offered) or "none"
    if found:
        raise RtfilterError(f"{text!r:.80} fits several {kind}s; name one of {names}")
    raise RtfilterError(f"there is no {kind} {text!r:.80}; the {kind}s are {names}")


def speakers_source() -> Device:
    """The input that carries what the default output plays."""
    inputs = _offered("input")
    if any(device.monitor_of for device in inputs):
        speakers = default_device("output")
        found = [device for device in inputs if device.monitor_of == speakers.name]
    else:
        found = [device for word in _PLAYED_SOUND for device in inputs if word in device.label.casefold()]
    if not found:
        way_out = {
            "win32": 'enable "Stereo Mix" under Sound settings, Recording',
            "darwin": "install BlackHole (`brew install blackhole-2ch`) and add it to a Multi-Output Device",
        }.get(sys.platform, "start PulseAudio or PipeWire")
        raise RtfilterError(f"no input carries what the speakers play; {way_out}")
    return found[0]
