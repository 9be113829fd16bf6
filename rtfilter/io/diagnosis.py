"""What this machine lacks for files, live audio and the window, and how to get it."""

import contextlib
import ctypes
import importlib
import importlib.util
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from rtfilter.errors import RtfilterError
from rtfilter.io import portaudio
from rtfilter.io.devices import Kind, default_device, output_devices, speakers_source
from rtfilter.io.sound_server import server_name
from rtfilter.io.virtual_microphone import find_loopback

INSTALLERS = {  # by distribution family
    "debian": "sudo apt install",
    "fedora": "sudo dnf install",
    "arch": "sudo pacman -S",
    "suse": "sudo zypper install",
}
PACKAGES = {  # in the order of INSTALLERS
    "portaudio": ("libportaudio2", "portaudio", "portaudio", "libportaudio2"),
    "libpulse": ("libpulse0", "pulseaudio-libs", "libpulse", "libpulse0"),
    "plug-in": ("libasound2-plugins", "alsa-plugins-pulseaudio", "alsa-plugins", "alsa-plugins-pulse"),
    "server": (
        "pipewire-pulse wireplumber",
        "pipewire-pulseaudio wireplumber",
        "pipewire-pulse wireplumber",
        "pipewire-pulseaudio wireplumber",
    ),
    "qt": (
        "libgl1 libegl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 "
        "libxcb-keysyms1 libxcb-shape0",
        "mesa-libGL mesa-libEGL dbus-libs fontconfig xcb-util-cursor libxkbcommon-x11 xcb-util-wm xcb-util-keysyms",
        "libglvnd dbus fontconfig xcb-util-cursor libxkbcommon-x11 xcb-util-wm xcb-util-keysyms",
        "libglvnd libdbus-1-3 fontconfig libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 libxcb-keysyms1",
    ),
}


class Finding(NamedTuple):
    """A "missing" thing can be installed; a "note" is about how the machine is set up."""

    verdict: Literal["ok", "note", "missing"]
    what: str
    detail: str
    fix: str = ""


def install_command(what: str) -> str:
    """For this Linux distribution, or else for Debian."""
    families = ""
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
        families = f"{release['ID']} {release.get('ID_LIKE', '')}"
    index = next((index for index, family in enumerate(INSTALLERS) if family in families), 0)
    return f"{list(INSTALLERS.values())[index]} {PACKAGES[what][index]}"


def _reinstall(package: str) -> str:
    return f"{sys.executable} -m pip install --force-reinstall --no-deps {package}"


def _package(what: str, name: str) -> Finding:
    try:
        return Finding("ok", what, f"{name} {importlib.import_module(name).__version__}")
    except (ImportError, OSError) as error:
        return Finding("missing", what, str(error), _reinstall(name))


def _portaudio() -> Finding:
    try:
        return Finding("ok", "PortAudio", portaudio.library().get_portaudio_version()[1].partition(",")[0])
    except RtfilterError as error:
        fix = install_command("portaudio") if sys.platform == "linux" else _reinstall("sounddevice")
        return Finding("missing", "PortAudio", str(error.__cause__), fix)


def _sound_server(has_portaudio: bool) -> Iterator[Finding]:
    try:
        importlib.import_module("pulsectl")
    except OSError as error:
        yield Finding("missing", "PulseAudio library", str(error), install_command("libpulse"))
        return
    if not (name := server_name()):
        fix = f"{install_command('server')} && systemctl --user start pipewire-pulse wireplumber"
        yield Finding("note", "Sound server", "none answers; the virtual microphone needs PulseAudio or PipeWire", fix)
        return
    yield Finding("ok", "Sound server", name)
    if has_portaudio and not any(entry["name"] == "pulse" for entry in portaudio.listing()):
        yield Finding("missing", "ALSA plug-in", "PortAudio cannot reach the sound server", install_command("plug-in"))


def _device(what: str, kind: Kind, advice: str) -> Finding:
    try:
        return Finding("ok", what, default_device(kind).label)
    except RtfilterError:
        return Finding("note", what, f"none was found; {advice}")


def _calls() -> Iterator[Finding]:
    try:
        yield Finding("ok", "Speakers as reference", speakers_source().label)
    except RtfilterError as error:
        yield Finding("note", "Speakers as reference", str(error))
    if sys.platform != "linux":
        try:
            yield Finding("ok", "Virtual microphone", find_loopback(output_devices(), [], sys.platform)[1])
        except RtfilterError as error:
            yield Finding("note", "Virtual microphone", str(error))


def _window() -> Iterator[Finding]:
    if not (qt := importlib.util.find_spec("PyQt6")) or not qt.origin:
        yield Finding("missing", "Window", "PyQt6 is not installed", f"{sys.executable} -m pip install PyQt6")
        return
    try:
        for plugin in Path(qt.origin).parent.glob("Qt6/plugins/platforms/libqxcb.so"):
            ctypes.CDLL(str(plugin))  # brings in every system library that the window needs
        yield Finding("ok", "Window", "PyQt6")
    except OSError as error:
        yield Finding("missing", "Window", str(error), install_command("qt"))
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        yield Finding("note", "Display", "DISPLAY is not set; only the window needs one")


def diagnose() -> Iterator[Finding]:
    yield _package("Engine", "numba")
    yield _package("Audio files", "soundfile")
    yield _package("M4A and video", "av")
    yield (library := _portaudio())
    if sys.platform == "linux":
        yield from _sound_server(library.verdict == "ok")
    yield _device("Microphone", "input", "connect one, or try `rtfilter live --input demo`")
    yield _device("Output", "output", "cleaning and recording need none")
    yield from _calls()
    yield from _window()
