"""The user's own material for demos and training: a file, or a few seconds from a microphone."""

import dataclasses
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.io.devices import Device
from rtfilter.io.live import LiveSession
from rtfilter.io.signal_files import open_signal
from rtfilter.lab import signals
from rtfilter.lab.demo import Demo, Progress

SHORTEST_S = 4.0  # a few heartbeats to learn from, and a few to judge by
LONGEST_S = 120.0  # of a file is read, so that one of any length fits in memory
SENSOR_NOISE_MV = 0.003  # on the ECGs that are generated in a recording's place
SETTLING_S = 0.3  # of a microphone's opening is dropped: it holds the click of the button
TALKERS, VOICES_S, VOICES_RATE = 6, 12.0, 16000  # several talkers, so that a model does not learn one pitch
POLL_S, STALL_S = 0.05, 5.0


class Recording(NamedTuple):
    samples: np.ndarray  # (frames, channels)
    rate: float
    notes: tuple[str, ...] = ()

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def lead(self, number: int) -> np.ndarray:
        """The ECG lead with this number, counted from 1, without its offset."""
        channels = self.samples.shape[1]
        if self.seconds < SHORTEST_S:
            raise RtfilterError(f"the recording lasts {self.seconds:.2g} s; it must last at least {SHORTEST_S:g} s")
        if number > channels:
            raise RtfilterError(f"the recording has no lead {number}; it has {channels}, not counting a time column")
        x = self.samples[:, number - 1].astype(float)
        if not np.isfinite(x).all() or not np.ptp(x):
            raise RtfilterError(f"lead {number} is flat or has missing samples; choose another lead")
        return x - x.mean()


def with_stand_ins(clean: Recording | None, noise: Recording | None) -> tuple[Recording, Recording]:
    """Generated voices for a missing clean recording, and hum for a missing noise, each to suit the other."""
    if clean is None:
        rate, seconds = (noise.rate, min(noise.seconds, VOICES_S)) if noise else (VOICES_RATE, VOICES_S)
        each_s = int(seconds * rate / TALKERS) / rate
        clean = Recording(
            np.concatenate([signals.speech(each_s, rate, seed=seed) for seed in range(TALKERS)])[:, None], rate
        )
    return clean, noise or Recording(signals.hum(clean.seconds, clean.rate)[:, None], clean.rate)


class RecordingDemo(Demo):
    """A demo that runs on the user's recording if it is given one."""

    recording: Recording | None = dataclasses.field(default=None, repr=False)


def read_recording(path: Path, rate: float | None = None) -> Recording:
    """The opening of an audio file or a table. `rate` is for a table with no time column."""
    with open_signal(path, rate) as source:
        samples = source.read(0, round(LONGEST_S * source.rate))
        if len(source.read(len(samples), 1)):
            source.notice(f"Only the first {LONGEST_S:g} s of {path.name} are used.")
        return Recording(samples, source.rate, tuple(source.notices))


def record_room(device: Device | str | None, seconds: float, progress: Progress) -> Recording:
    """What a microphone hears, unfiltered and in mono. Nothing is played or written to disk."""
    with LiveSession(device, []) as session:
        start, end = (round(when * session.rate) for when in (SETTLING_S, SETTLING_S + seconds))
        deadline = time.monotonic() + seconds + STALL_S
        while session.frames < end:
            if session.health().lost or time.monotonic() > deadline:
                raise RtfilterError(f"{session.input.label} stopped sending sound; connect it, or choose another")
            progress(session.frames / end)
            time.sleep(POLL_S)
        samples = session.read(start, end)[0]
    if not samples.any():
        raise RtfilterError(
            f"{session.input.label} is silent; check that it is not muted, and that rtfilter may use it"
        )
    return Recording(samples, session.rate)
