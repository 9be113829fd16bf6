"""Test scenes with a known clean signal, mixed from real recordings.

`data` is a folder with speech/clean, noise, rooms and mains (see docs/benchmarks.md). A reference scene's noisy
signal has two channels: primary, then reference.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

SECONDS = 20
Scene = tuple[str, int, np.ndarray, np.ndarray]  # name, rate, noisy, clean


def snr_db(clean: np.ndarray, output: np.ndarray, rate: int, skip_s: float = 2.0) -> float:
    """The score: clean power over error power after `skip_s`, with no gain or delay fitted."""
    clean, output = clean[int(skip_s * rate) :], output[int(skip_s * rate) :]
    return float(10 * np.log10(np.sum(clean**2.0) / (np.sum((output - clean) ** 2.0) + 1e-12)))


def at_level(x: np.ndarray, db: float) -> np.ndarray:
    """Scales to `db` relative to the speech level of -28 dBFS."""
    return x * 10 ** ((db - 28) / 20) / x.std()


class Ingredients:
    def __init__(self, data: Path, seed: int) -> None:
        self.data, self.random = data, np.random.default_rng(seed)

    def read(self, folder: str, rate: int | None = None) -> tuple[np.ndarray, int]:
        x, own = soundfile.read(self.random.choice(sorted((self.data / folder).iterdir())), always_2d=True)
        return (x[:, 0], own) if rate is None else (signal.resample_poly(x[:, 0], rate, own), rate)

    def speech(self, rate: int) -> np.ndarray:
        x = np.zeros(0)
        while len(x) < SECONDS * rate:
            x = np.append(x, self.read("speech/clean", rate)[0])
        return at_level(x[: SECONDS * rate], 0)

    def noise(self, rate: int) -> np.ndarray:
        return np.resize(self.read("noise", rate)[0], SECONDS * rate)

    def room(self, rate: int, seconds: float = 0.1) -> np.ndarray:
        h = self.read("rooms", rate)[0]
        start = max(0, int(np.argmax(np.abs(h) > 0.2 * np.abs(h).max())) - rate // 500)
        h = h[start : start + int(seconds * rate)]
        return h / np.linalg.norm(h)

    def mains_phase(self, hz: float, rate: int) -> np.ndarray:
        """The wander of a real mains recording, moved to a mean of `hz`."""
        x, own = self.read("mains")
        start = self.random.integers(len(x) - (SECONDS + 10) * own)
        band = signal.butter(2, (47, 63), "bandpass", fs=own, output="sos")
        phase = np.unwrap(np.angle(signal.hilbert(signal.sosfiltfilt(band, x[start : start + (SECONDS + 10) * own]))))
        wander = signal.sosfiltfilt(signal.butter(2, 1, fs=own, output="sos"), signal.detrend(phase))
        t = np.arange(SECONDS * rate) / rate
        return 2 * np.pi * hz * t + np.interp(t + 5, np.arange(len(wander)) / own, wander)

    def harmonics(self, phase: np.ndarray, numbers: range, slope: float) -> np.ndarray:
        draw = self.random.uniform
        x = sum(k**-slope * 10 ** draw(-0.4, 0.4) * np.cos(k * phase + draw(0, 7)) for k in numbers)
        return x * (1 + 0.03 * np.sin(np.linspace(0, draw(2, 8), len(phase)) + draw(0, 7)))


def hum_scenes(source: Ingredients) -> Iterator[Scene]:
    for name, rate, hz, numbers, slope, level in [
        ("hum50", 48000, 50.03, range(1, 9), 1.5, 0),
        ("hum60", 44100, 59.96, range(1, 9), 1.5, 0),
        ("buzz50", 48000, 49.97, range(1, 121), 0.8, 0),
        ("buzz60", 16000, 60.02, range(1, 101), 0.8, 0),
        ("rectifier100", 48000, 50.01, range(2, 61, 2), 1.0, 0),  # no fundamental
        ("generator", 16000, 50.7, range(1, 21), 1.0, 0),
        ("faint60", 48000, 60.01, range(1, 41), 1.0, -20),
    ]:
        clean = source.speech(rate)
        yield name, rate, clean + at_level(source.harmonics(source.mains_phase(hz, rate), numbers, slope), level), clean
    clean = source.speech(48000)
    yield "none", 48000, clean, clean
    clean = source.speech(16000)
    hum = at_level(source.harmonics(source.mains_phase(50.02, 16000), range(1, 21), 1.0), 0)
    hum[: 5 * 16000] = hum[14 * 16000 :] = 0
    yield "switched", 16000, clean + hum, clean


def reference_scenes(source: Ingredients) -> Iterator[Scene]:
    for name, rate in [
        ("room16", 16000),
        ("room48", 48000),
        ("late", 16000),
        ("quiet", 16000),
        ("moved", 16000),
        ("leak", 16000),
        ("unrelated", 16000),
        ("drift", 16000),
    ]:
        clean, noise = source.speech(rate), at_level(source.noise(rate), 0)
        heard = at_level(signal.fftconvolve(noise, source.room(rate))[: len(noise)], 0)
        if name == "late":  # the noise reaches the primary 80 ms after the reference
            heard = np.concatenate([np.zeros(rate * 2 // 25), heard])[: len(noise)]
        elif name == "moved":  # a different path from half way on
            heard[len(noise) // 2 :] = at_level(signal.fftconvolve(noise, source.room(rate)), 0)[
                len(noise) // 2 : len(noise)
            ]
        elif name == "leak":  # the reference hears the talker too
            noise = noise + at_level(clean, -20)
        elif name == "drift":  # the two channels' clocks differ by 100 ppm
            heard = signal.resample(heard, round(len(noise) * 1.0001))[: len(noise)]
        elif name == "unrelated":
            heard[:] = 0
        reference = noise + at_level(source.random.standard_normal(len(noise)), -50)
        yield name, rate, np.column_stack([clean + heard, reference * (0.01 if name == "quiet" else 1)]), clean
