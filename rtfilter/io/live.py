"""Live cleaning: one input through a chain, to plots, takes, a monitor and a virtual microphone."""

import atexit
import functools
import os
from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np

from rtfilter.chain import Chain
from rtfilter.engine.block import MAX_RATE
from rtfilter.engine.callbacks import STEREO, Capture, Intake, Playback
from rtfilter.engine.readers import Follower
from rtfilter.engine.ring import Ring
from rtfilter.errors import RtfilterError
from rtfilter.io.demo_source import DemoStream
from rtfilter.io.devices import ALSA, DEMO, SERVER, SPEAKERS, Device, find_device, speakers_source
from rtfilter.io.health import Health
from rtfilter.io.portaudio import JACK
from rtfilter.io.recorder import Recorder, Take, take_paths
from rtfilter.io.streams import Stream
from rtfilter.io.virtual_microphone import VirtualMicrophone
from rtfilter.io.watcher import Watcher
from rtfilter.preset_files import PresetLike, default_preset, load_preset

Listen = Literal["output", "input", "removed"]

INPUT, REFERENCE, MONITOR, VIRTUAL = "input", "reference", "monitor", "virtual microphone"  # the streams' roles
LISTEN_GAINS = {"output": (0, 1), "input": (1, 0), "removed": (1, -1)}  # of the raw and the cleaned signal
HISTORY_S = 32.0  # how long a disk may hang before a take gets a gap
RECORDING_LATENCY_S = 0.05  # above every shipped preset's
ENDING_S = 1.0  # the longest wait for a take's last frames
SILENCE_S = 2.0
LOAD_S = 2.0  # the stretch that the load covers
USUAL_RATE = 48000
MARGIN_S = {JACK: 0.0015, SERVER: 0.025, DEMO.host: 0.06}  # by host: spare delay against late callbacks
USUAL_MARGIN_S = 0.005
# A reference device is read this late. The input waits a little longer, as a canceller needs the reference first.
REFERENCE_DELAY_S, REFERENCE_LEAD_S = 0.03, 0.01


class LiveSession:
    """Builds (and at first compiles) everything; `start` opens the input. Nothing plays until `monitor` is called.

    `input` is a `Device`, a name, "demo", or None for the default. `channels` count from 1; the default is the first
    that is not the reference. `reference` is a channel of the input, another device, or `SPEAKERS`, which the preset
    `call` implies. The demo brings its own. `settings` are texts such as "nlms.mu=0.1". Later, change presets,
    parameters, bypass and strength through `chain`.

    Call the methods from one thread at a time; `frames`, `read`, `recent`, `health` and `take` suit any. A closed
    session stays closed. A lost device is reopened when it returns, and no other is ever used in its place.

    >>> with LiveSession("demo", "hum") as session:
    ...     session.start_recording("take.wav", seconds=2)
    """

    def __init__(
        self,
        input: str | Device | None = None,
        preset: PresetLike | None = None,
        *,
        settings: Sequence[str] = (),
        channels: Sequence[int] = (),
        reference: int | str | Device | None = None,
        rate: float | None = None,
        block: int | None = None,
    ) -> None:
        self.input = find_device(input, "input")
        self.rate = float(rate or (self.input.rate if self.input.rate <= MAX_RATE else USUAL_RATE))
        if preset is None:
            preset = "call" if reference == SPEAKERS else default_preset(self.rate, reference is not None)
        if reference is None and self.input == DEMO and DEMO.channels not in channels:
            reference = DEMO.channels
        elif reference is None and preset == "call":
            reference = SPEAKERS
        preset = load_preset(preset).with_settings(settings)
        if reference is None and preset.needs_reference:
            raise RtfilterError(
                "this preset needs a reference that hears the noise alone: name a channel (--reference-channel), "
                "or a device or `speakers` (--reference); with one microphone, use the preset voice"
            )
        self.reference = reference if isinstance(reference, int | None) else self._reference_device(reference)
        self.channels = self._checked_channels(channels)
        self.chain = Chain(preset, self.rate, len(self.channels), int(reference is not None))
        self._block = block
        self._listen: Listen = "output"
        self._ring = Ring(2 * len(self.channels), self.rate, HISTORY_S)
        self._inputs = self._build_inputs()
        self._watcher = Watcher(self._inputs[-1], lambda: self.frames, self._on_vouched, self._on_loss)
        self._recorder: Recorder | None = None
        self._virtual: VirtualMicrophone | None = None
        self._padded, self._past_dropouts = False, 0
        for stream in self._inputs:
            stream.endpoint.callback()
        self.recent(0)  # compiles, here and not in the window's first frame

    def _reference_device(self, reference: str | Device) -> Device:
        device = speakers_source() if reference == SPEAKERS else find_device(reference, "input")
        if device == self.input or DEMO in (device, self.input):
            raise RtfilterError(
                f"{device.label} cannot be the reference device for {self.input.label}; "
                "choose another device, or a channel of the input"
            )
        return device

    def _checked_channels(self, channels: Sequence[int]) -> tuple[int, ...]:
        channels = tuple(channels) or (2 if self.reference == 1 else 1,)
        for channel in *channels, self.reference:
            if isinstance(channel, int) and not 1 <= channel <= self.input.channels:
                raise RtfilterError(
                    f"{self.input.label} has no channel {channel}; it has {self.input.channels}, from 1"
                )
        if len({*channels, self.reference}) <= len(channels):
            raise RtfilterError("a channel is named twice; the reference and each input must be different channels")
        return channels

    def _build_inputs(self) -> list[Stream]:
        streams, follower, wait = [], None, 0
        if isinstance(self.reference, Device):
            rate = self.rate if self.reference.host == SERVER else self.reference.rate
            ring = Ring(1, rate, 1.0)
            streams.append(Stream(REFERENCE, self.reference, Intake(ring), rate, self._block))
            follower = Follower(ring, self.rate, REFERENCE_DELAY_S, aligned=True)
            wait = round((REFERENCE_DELAY_S + REFERENCE_LEAD_S) * self.rate)
        picks = [channel - 1 for channel in self.channels]
        reference_picks = [self.reference - 1] if isinstance(self.reference, int) else []
        # Asked for fewer channels than it has, a sound server or Windows would mix them.
        opened = max(picks + reference_picks) + 1 if self.input.host in (ALSA, JACK) else self.input.channels
        self.capture = Capture(self.chain.runner, self._ring, opened, picks, reference_picks, follower, wait)
        if self.input == DEMO:
            return [DemoStream(self.capture, self.rate, self._block)]
        return [*streams, Stream(INPUT, self.input, self.capture, self.rate, self._block)]

    def start(self) -> Self:
        try:
            for stream in self._inputs:
                self._watcher.add(stream)
        except BaseException:
            self.close()
            raise
        atexit.register(self.close)  # later than sounddevice's own handler, so it runs first
        return self

    def close(self) -> None:
        """Finishes any take, removes the virtual microphone and closes every stream."""
        atexit.unregister(self.close)
        try:
            self.stop_recording()
        finally:
            self.monitor(None)
            self.set_virtual_microphone(False)
            self._watcher.close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def rescan(self) -> None:
        """Looks for new devices. Unless a sound server lists them, that interrupts the sound, so a take forbids it."""
        if self.input.host != SERVER and not self.recording:
            self._watcher.rescan()

    @property
    def has_reference(self) -> bool:
        return self.reference is not None

    @property
    def frames(self) -> int:
        """How many frames have come out of the chain."""
        return self._ring.frames

    def read(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """Raw and cleaned (frames, channels), aligned, up to `frames`. What is older than 32 seconds reads as zeros."""
        rows = self._ring.read(start, end)[0]
        return rows[: len(self.channels)].T, rows[len(self.channels) :].T

    def recent(self, frames: int) -> tuple[np.ndarray, np.ndarray]:
        """The latest `frames` of raw and cleaned signal."""
        end = self.frames
        return self.read(end - frames, end)

    def monitor(self, output: str | Device | None) -> None:
        """Plays on this output ("default" is the system's), or with None on none. Use headphones: speakers howl."""
        device = None if output is None else find_device(output, "output")
        if device and self.input.monitor_of == device.name:
            raise RtfilterError(
                f"{self.input.label} carries what {device.label} plays, which would loop; choose another"
            )
        self._remove_output(MONITOR)
        if device:
            self._watcher.add(self._output(MONITOR, device, self._listen))

    @property
    def output(self) -> Device | None:
        stream = self._watcher.streams.get(MONITOR)
        return stream.device if stream else None

    @property
    def listen(self) -> Listen:
        """What the monitor plays. Takes and the virtual microphone are not affected."""
        return self._listen

    @listen.setter
    def listen(self, what: Listen) -> None:
        if what not in LISTEN_GAINS:
            raise RtfilterError(f"cannot listen to {what!r}; choose one of {', '.join(LISTEN_GAINS)}")
        self._listen = what
        if (stream := self._watcher.streams.get(MONITOR)) and isinstance(stream.endpoint, Playback):
            stream.endpoint.mix[:] = self._mix(stream.endpoint.channels, what)

    def _mix(self, outputs: int, what: Listen) -> np.ndarray:
        inputs = len(self.channels)
        routing = np.eye(inputs) if inputs == outputs else np.full((outputs, inputs), 1 / inputs)
        return np.kron(LISTEN_GAINS[what], routing)

    def _output(self, role: str, device: Device, what: Listen, locate: Callable[[], Device] | None = None) -> Stream:
        margin = max(MARGIN_S.get(host, USUAL_MARGIN_S) for host in (self.input.host, device.host))
        playback = Playback(Follower(self._ring, device.rate, margin), min(device.channels, STEREO))
        playback.mix[:] = self._mix(playback.channels, what)
        return Stream(role, device, playback, device.rate, self._block, locate)

    def _remove_output(self, role: str) -> None:
        if stream := self._watcher.streams.get(role):
            self._past_dropouts += stream.endpoint.dropouts
            self._watcher.remove(role)

    @property
    def virtual_microphone(self) -> str | None:
        """While it is on, the name to choose in other programs."""
        return self._virtual.label if self._virtual else None

    def set_virtual_microphone(self, on: bool | VirtualMicrophone) -> None:
        """Offers the cleaned sound to other programs as a microphone: a new one, or one handed over."""
        if not on and (microphone := self.hand_over_virtual_microphone()):
            microphone.remove()
        elif on and not self._virtual:
            self._virtual = on if isinstance(on, VirtualMicrophone) else VirtualMicrophone()
            create = functools.partial(self._virtual.create, [stream.device for stream in self._inputs])
            try:
                self._watcher.add(self._output(VIRTUAL, create(), "output", create))
            except BaseException:
                self.set_virtual_microphone(False)
                raise

    def hand_over_virtual_microphone(self) -> VirtualMicrophone | None:
        """Leaves it standing, silent, so that a call goes on with the next session. Pass it on, or `remove` it."""
        self._remove_output(VIRTUAL)
        microphone, self._virtual = self._virtual, None
        return microphone

    def start_recording(
        self,
        path: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        seconds: float | None = None,
        steady: bool = True,
    ) -> Take:
        """Writes NAME.wav and NAME.raw.wav until `stop_recording`, `seconds`, a full disk or the input's loss.

        `steady` pads the chain's latency, so that a change of preset does not move the take in time.
        """
        if self.recording:
            raise RtfilterError("a take is already being recorded; stop it first")
        if INPUT in self.health().lost:
            raise RtfilterError(f"cannot record, because {self.input.label} is gone; connect it, or choose another")
        paths, start = take_paths(path, overwrite), self.frames
        self._pad(steady)
        if steady and start:  # past the cross-fade to the padded chain
            start = self.frames + self.chain.runner.fade_frames
        try:
            self._recorder = Recorder(self._ring, paths, start + self._delay, seconds)
        except RtfilterError:
            self._pad(False)
            raise
        return self._recorder.take

    def stop_recording(self) -> Take | None:
        """Waits for what is still inside the chain, and returns the last take, if there is one."""
        if self._recorder:
            self._recorder.end_at(self.frames + self._delay)
            if self._watcher.streams:
                self._recorder.wait(ENDING_S)
            self._recorder.end_at()
            self._recorder.wait()
        self._pad(False)
        return self.take

    def _pad(self, on: bool) -> None:
        if on != self._padded:
            self.chain.pad_latency(round(RECORDING_LATENCY_S * self.rate) if on else 0)
            self._padded = on

    @property
    def _delay(self) -> int:
        return self.capture.wait + self.chain.latency

    @property
    def take(self) -> Take | None:
        """The take under way, or the last one. If it has `finished` by itself, `problem` says why."""
        return self._recorder.take if self._recorder else None

    @property
    def recording(self) -> bool:
        return bool(self.take and not self.take.finished)

    def _on_vouched(self, frames: int) -> None:
        if self._recorder:
            self._recorder.allow(frames)

    def _on_loss(self) -> None:
        if self._recorder:
            self._recorder.end_at(problem=f"{self.input.label} was disconnected")

    def health(self) -> Health:
        streams, (busy_s, frames) = self._watcher.streams, self.capture.timings()
        recent = frames[::-1].cumsum()[::-1] - frames < LOAD_S * self.rate
        busy_s, periods = busy_s[recent], np.maximum(frames[recent], 1) / self.rate
        latency_s = self._inputs[-1].latency_s + self._delay / self.rate
        if (output := streams.get(MONITOR) or streams.get(VIRTUAL)) and isinstance(output.endpoint, Playback):
            latency_s += output.endpoint.reader.delay + output.latency_s
        return Health(
            rate=self.rate,
            latency_s=latency_s,
            load=float(busy_s.sum() / periods.sum()) if len(periods) else 0.0,
            worst_load=float((busy_s / periods).max(initial=0)),
            dropouts=self._past_dropouts
            + sum(stream.endpoint.dropouts for stream in {*self._inputs, *streams.values()}),
            resets=self.chain.resets,
            silent=self.capture.silent_frames >= SILENCE_S * self.rate,
            lost={stream.role: stream.device for stream in self._watcher.lost},
        )
