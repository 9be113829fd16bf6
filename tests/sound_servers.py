"""Private sound servers. Import the fixtures that you need: `from tests.sound_servers import pulseaudio`.

Each points this process and its children at its own server, and at no other. `pulseaudio` and `pipewire` (or
`sound_server`, for both in turn) start with a stereo microphone "mic" (shown as "Test microphone") and an output "spk"
("Test speakers"), as the defaults. `jack` has the device "system" with two channels each way, at 128 frames.
"""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from rtfilter.io import portaudio

RATE = 48000
PATIENCE_S = 60  # a busy machine may be compiling meanwhile


def wait_for(condition, what="the condition", seconds=PATIENCE_S):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)
    return value


class Server:
    programs = ()

    def __init__(self, folder):
        self.folder = Path(folder)
        self.processes = []
        self.environment = {
            "XDG_RUNTIME_DIR": folder,
            "PULSE_SERVER": f"unix:{folder}/pulse/native",
            "PULSE_COOKIE": f"{folder}/cookie",
            "PIPEWIRE_RUNTIME_DIR": folder,
            "JACK_DEFAULT_SERVER": f"rtfilter-{secrets.token_hex(4)}",
            "JACK_NO_START_SERVER": "1",
            "JACK_NO_AUDIO_RESERVATION": "1",
        }

    def start(self):
        """The base class is no server at all."""

    def spawn(self, *command, **options):
        """Starts a program that is stopped with the server."""
        folders = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")
        environment = {**os.environ, **dict.fromkeys(folders, str(self.folder))}
        environment["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.folder}/bus"
        environment["DBUS_SYSTEM_BUS_ADDRESS"] = f"unix:path={self.folder}/no-system-bus"
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": environment, **options}
        self.processes.append(subprocess.Popen(list(map(str, command)), **options))
        return self.processes[-1]

    def run(self, *command):
        """A program's output, or None if it failed."""
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE_S)
        return None if done.returncode else done.stdout

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


class PulseAudio(Server):
    programs = ("pulseaudio", "pactl", "pacat")

    def launch(self):
        (self.folder / "pulse").mkdir(mode=0o700, exist_ok=True)
        protocol = f"module-native-protocol-unix auth-anonymous=1 socket={self.folder}/pulse/native"
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm=yes"
        self.spawn("pulseaudio", *options.split(), "-L", protocol)

    def start(self):
        self.modules = {}
        self.launch()
        wait_for(lambda: self.run("pactl", "info"), "the sound server")
        self.add_speakers("spk", "Test speakers")
        self.add_microphone("mic", "Test microphone", channels=2)
        wait_for(lambda: self.run("pactl", "set-default-sink", "spk") is not None, "the session manager")
        self.pactl("set-default-source", "mic")
        wait_for(lambda: self.defaults() == ("mic", "spk"), "the default devices")

    def pactl(self, *arguments):
        output = self.run("pactl", *arguments)
        assert output is not None, f"pactl {arguments} failed"
        return output.strip()

    def defaults(self):
        return self.pactl("get-default-source"), self.pactl("get-default-sink")

    def names(self, kind):
        """Of all "sources" or "sinks"."""
        return [line.split("\t")[1] for line in self.pactl("list", "short", kind).splitlines()]

    def _load(self, name, kind, module, label, *arguments):
        label = f"{kind}_properties=\"device.description='{label}'\""
        self.modules[name] = self.pactl("load-module", module, f"{kind}_name={name}", label, *arguments)
        wait_for(lambda: name in self.names(f"{kind}s"), name)

    def add_speakers(self, name, label, rate=RATE, channels=2, options=""):
        """What they play can be recorded from NAME.monitor."""
        shape = f"format=float32le rate={rate} channels={channels} norewinds=1 {options}"
        self._load(name, "sink", "module-null-sink", label, shape)

    def add_microphone(self, name, label, rate=RATE, channels=1):
        """A source that hears what `play` sends it."""
        if f"{name}_feed" not in self.modules:
            self.add_speakers(f"{name}_feed", f"Feed {len(self.modules)}", rate, channels)
        self._load(name, "source", "module-remap-source", label, f"master={name}_feed.monitor channels={channels}")

    def unplug(self, name):
        self.pactl("unload-module", self.modules.pop(name))

    def _pacat(self, mode, device, rate, channels, *options):
        shape = f"--raw --format=float32le --rate={rate} --channels={channels} --latency-msec=100"
        return self.spawn("pacat", mode, f"--device={device}", *shape.split(), *options)

    def play(self, samples, into="mic", rate=RATE, options=()):
        """Starts to play (frames,) or (frames, channels) into a microphone or speakers. Returns the process."""
        file = self.folder / f"{secrets.token_hex(4)}.raw"
        np.asarray(samples, "<f4").tofile(file)
        sink = f"{into}_feed" if f"{into}_feed" in self.modules else into
        return self._pacat("--playback", sink, rate, np.size(samples) // len(samples), *options, file)

    def record(self, source, seconds, rate=RATE):
        """Mono samples, as another program gets them."""
        file, frames = self.folder / f"{secrets.token_hex(4)}.raw", round(seconds * rate)
        process = self._pacat("--record", source, rate, 1, file)
        wait_for(lambda: file.exists() and file.stat().st_size >= 4 * frames, f"sound from {source}")
        process.terminate()
        return np.fromfile(file, "<f4", frames)


class PipeWire(PulseAudio):
    programs = ("pipewire", "pipewire-pulse", "wireplumber", "dbus-daemon", "pactl", "pacat")

    def launch(self):
        self.spawn("dbus-daemon", "--session", "--nofork", f"--address=unix:path={self.folder}/bus")
        wait_for((self.folder / "bus").exists, "D-Bus")
        self.spawn("pipewire")
        wait_for((self.folder / "pipewire-0").exists, "PipeWire")
        # WirePlumber 0.4 quits where its Bluetooth monitor finds no logind, as in a container.
        (bluetooth := self.folder / "wireplumber/bluetooth.lua.d").mkdir(parents=True, exist_ok=True)
        (bluetooth / "90-enable-all.lua").write_text("-- no Bluetooth\n")
        self.spawn("wireplumber")
        self.spawn("pipewire-pulse")


class Jack(Server):
    programs = ("jackd", "jack_lsp", "jack_connect")

    def start(self):
        name = self.environment["JACK_DEFAULT_SERVER"]
        self.spawn("jackd", "-n", name, *f"-S -d dummy -r {RATE} -p 128 -C 2 -P 2".split())
        wait_for(lambda: self.ports("system:playback"), "JACK")

    def ports(self, part):
        return [port for port in (self.run("jack_lsp") or "").splitlines() if part in port]

    def connect(self, source, target):
        assert self.run("jack_connect", source, target) is not None


@contextlib.contextmanager
def running(kind):
    """For use outside a fixture. Raises pytest's Skipped if a program is not installed."""
    for program in kind.programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    # Not under pytest's own folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="rtfilter-") as folder, pytest.MonkeyPatch.context() as patch:
        server = kind(folder)
        for name in "PULSE_SOURCE", "PULSE_SINK", "PIPEWIRE_REMOTE":
            patch.delenv(name, raising=False)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        try:
            server.start()
            portaudio.rescan()
            yield server
        finally:
            portaudio.shut_down()  # while its server still runs
            server.stop()


def _fixture(name, *kinds):
    @pytest.fixture(name=name, params=kinds, ids=lambda kind: kind.__name__)
    def fixture(request):
        with running(request.param) as server:
            yield server

    return fixture


pulseaudio = _fixture("pulseaudio", PulseAudio)
pipewire = _fixture("pipewire", PipeWire)
sound_server = _fixture("sound_server", PulseAudio, PipeWire)
jack = _fixture("jack", Jack)
no_sound_server = _fixture("no_sound_server", Server)
