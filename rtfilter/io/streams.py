"""A stream on one device, which it never leaves, and can return to."""

import math
import os
import secrets
from collections.abc import Callable
from typing import Any

from rtfilter.engine.callbacks import Endpoint
from rtfilter.errors import RtfilterError
from rtfilter.io import portaudio
from rtfilter.io.devices import ALSA, SERVER, WASAPI, Device, find_device
from rtfilter.io.portaudio import JACK
from rtfilter.io.sound_server import SIDES, TAG

JACK_ADVICE = "JACK has stopped, and PortAudio cannot rejoin it; start JACK, then start rtfilter again"
BLOCK_S, MIN_BLOCK_BITS = 0.005, 4
ALSA_BUFFER_S = 0.04  # PortAudio's ALSA threads have no real-time priority, so they need room to be late


class Stream:
    """Calls `endpoint` between `open` and `close`, which may be repeated. `role` names it to the user."""

    def __init__(
        self,
        role: str,
        device: Device,
        endpoint: Endpoint,
        rate: float,
        block: int | None = None,
        locate: Callable[[], Device] | None = None,
    ) -> None:
        self.role, self.device, self.endpoint, self.rate, self.block = role, device, endpoint, rate, block
        self.locate = locate or (lambda: find_device(device, device.kind))
        self.tag = ""  # new at each opening, and empty while closed
        self.latency_s = 0.0
        self._stream: Any = None

    @property
    def active(self) -> bool:
        with portaudio.LOCK:
            try:
                return self._stream is not None and self._stream.active
            except portaudio.library().PortAudioError:
                return False

    def open(self) -> None:
        device, sounddevice, tag = self.device, portaudio.library(), secrets.token_hex(8)
        options: dict[str, Any] = {"latency": "low", "blocksize": self.block or 0}
        name, host, environment = device.name, device.host, {}
        if host == SERVER:
            name, host = "pulse", ALSA
            # PipeWire honours dont-reconnect; PulseAudio moves a stream anyway, which the watcher then undoes.
            properties = f"application.name=rtfilter {TAG}={tag} node.dont-reconnect=true"
            if self.endpoint.channels == device.channels:
                properties += " stream.dont-remix=true"  # or PipeWire mixes an interface's numbered channels
            environment = {
                f"PULSE_{SIDES[device.kind].upper()}": device.name,
                "PULSE_PROP_OVERRIDE": f"{os.environ.get('PULSE_PROP_OVERRIDE', '')} {properties}",
            }
        if host == ALSA:
            # A power of two, like PipeWire's own blocks, or the callbacks' times beat against them.
            block = self.block or 1 << max(round(math.log2(BLOCK_S * self.rate)), MIN_BLOCK_BITS)
            options = {"latency": ALSA_BUFFER_S, "blocksize": block}
        elif host == WASAPI:
            options["extra_settings"] = sounddevice.WasapiSettings(auto_convert=True)
        elif host == JACK:
            if portaudio.JACK_STOPPED.is_set():
                raise RtfilterError(JACK_ADVICE)
            options["latency"] = 0  # or PortAudio adds a buffer of its own to the server's
        try:
            with portaudio.LOCK:
                index = self._index(name, host)
                self._stream = portaudio.start_stream(
                    device.kind, self.endpoint, environment, device=index, samplerate=self.rate, **options
                )
        except sounddevice.PortAudioError as error:
            raise RtfilterError(
                f"cannot open {device.label} with {self.endpoint.channels} channels at {self.rate:g} Hz "
                f"({error.args[0].rpartition(': ')[2]}); its own rate is {device.rate:g} Hz, or it may be in use"
            ) from error
        self.tag, self.latency_s = tag, self._stream.latency
        if device.host == SERVER and device.kind == "input":  # its buffer is room for a backlog, and normally empty
            self.latency_s = options["blocksize"] / self.rate

    def _index(self, name: str, host: str) -> int:
        for _ in range(2):
            for entry in portaudio.listing():
                if (entry["name"], entry["host"]["name"]) == (name, host) and entry[f"max_{self.device.kind}_channels"]:
                    return entry["index"]
            portaudio.rescan()
        cause = "ALSA's pulse plug-in is missing" if self.device.host == SERVER else "it is gone"
        raise RtfilterError(f"cannot open {self.device.label}: {cause}; run `rtfilter doctor`")

    def close(self) -> None:
        with portaudio.LOCK:
            stream, self._stream, self.tag = self._stream, None, ""
            portaudio.close_stream(stream)
