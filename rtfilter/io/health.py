"""How a live session is doing."""

import dataclasses
import sys

from rtfilter.io.devices import Device
from rtfilter.io.portaudio import JACK, JACK_STOPPED
from rtfilter.io.streams import JACK_ADVICE


@dataclasses.dataclass(frozen=True)
class Health:
    rate: float
    latency_s: float  # from the input to the monitor, or else to the virtual microphone or the chain's end
    load: float  # the share of the time that the chain takes
    worst_load: float  # of any recent block; above 1 it crackles
    dropouts: int
    resets: int
    silent: bool  # nothing but exact zeros for two seconds
    lost: dict[str, Device]  # by role: "input", "reference", "monitor" or "virtual microphone"

    @property
    def notice(self) -> str:
        """What the user should know now, in a sentence, or nothing."""
        for role, device in self.lost.items():
            if device.host == JACK and JACK_STOPPED.is_set():
                return f"{JACK_ADVICE}."
            return f"The {role} ({device.label}) is gone; it will be used again when it returns."
        if self.silent:
            setting = {"darwin": "Privacy & Security, Microphone", "win32": "Privacy, Microphone"}.get(sys.platform)
            permission = f"has microphone permission{f' (Settings, {setting})' if setting else ''}"
            return f"The input is silent: check that it is not muted, and that rtfilter {permission}."
        return ""
