"""Noisy/clean pairs at 48 kHz, made up from speech and noise with other speeds, colours, rooms and levels.

The ranges and chances here are the recipe that made the shipped weights.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft, rfft
from torch.nn import functional

from rtfilter.training.speech_corpus import Pool
from rtfilter.training.speech_model import power_of

RATE = 48000
SPEEDS = (0.8, 0.9, 1.0, 1.0, 1.0, 1.0, 1.1, 1.2)
FADE_S = 0.01  # at an excerpt's ends, which the transforms join
EMPTY_SHARE = 1e-8  # of an excerpt's energy: what lies above its bandwidth
CROWD_TALKERS = 8


class Batch(NamedTuple):
    """`noisy` and `clean` are (batch, samples) with speech of unit RMS; the network hears `noisy * level`."""

    noisy: Tensor
    clean: Tensor
    level: Tensor


class Mixer:
    """Makes one batch, which `seed` decides. Signals are passed around as spectra of the whole clip."""

    def __init__(self, size: int, seconds: float, device: torch.device, seed: tuple[int, ...]) -> None:
        self.size, self.samples, self.device = size, 2 * round(seconds * RATE / 2), device
        self.random = np.random.default_rng(seed)
        self.generator = torch.Generator(device).manual_seed(int(self.random.integers(2**62)))
        self.hz = torch.fft.rfftfreq(self.samples, 1 / RATE, device=device)
        self.octave = torch.log2(self.hz.clamp(min=20) / 1000)
        self.time = torch.arange(self.samples, device=device) / RATE
        self.passband = torch.ones_like(self.hz, dtype=torch.bool)

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self.size, 1, generator=self.generator, device=self.device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def gain(self, low_db: float, high_db: float) -> Tensor:
        return 10 ** (self.uniform(low_db, high_db) / 20)

    def white(self) -> Tensor:
        return torch.randn(self.size, self.samples, generator=self.generator, device=self.device)

    def colour(self, tilt_db: tuple[float, float], bump_db: float) -> Tensor:
        """A response with a slope for each octave, and three bumps."""
        decibels = self.uniform(*tilt_db) * self.octave
        for _ in range(3):
            bell = torch.exp(-(((self.octave - self.uniform(-4, 4)) / self.uniform(0.3, 2)) ** 2).clamp(max=30))
            decibels = decibels + self.uniform(-bump_db, bump_db) * bell
        return torch.exp(decibels * (np.log(10) / 20))

    def room(self, share: float, direct_db: tuple[float, float]) -> Tensor:
        """For this share of the batch, the response of a room whose direct sound is so much above its echoes."""
        decay = (np.log(1000) * self.time / self.uniform(0.1, 0.7)).clamp(max=30)
        tail = self.white() * torch.exp(-decay) * (self.time > 0.003)
        tail = tail / tail.norm(dim=1, keepdim=True) / self.gain(*direct_db)
        return 1 + rfft(tail) * self.chance(share) / (1 + self.hz / 6000)

    def unit(self, spectrum: Tensor) -> Tensor:
        """The samples within the passband, at an RMS of one."""
        return _at_unit_level(irfft(spectrum * self.passband, self.samples))

    def excerpts(self, pool: Pool) -> Tensor:
        """Cutting or padding each spectrum to the clip's changes its rate and its speed at once."""
        spectra = []
        for speed in self.random.choice(SPEEDS, self.size):
            seconds = self.samples / RATE * speed
            x = torch.from_numpy(pool.excerpt(seconds, self.random)).to(self.device)
            fade = torch.linspace(0, seconds / FADE_S, len(x), device=self.device).clamp(max=1)
            spectrum = rfft(x * fade * fade.flip(0))
            spectra.append(functional.pad(spectrum, (0, len(self.hz) - len(spectrum))))
        return torch.stack(spectra)

    def bandwidth(self, spectrum: Tensor) -> Tensor:
        above = power_of(spectrum).flip(1).cumsum(1)
        return (above > EMPTY_SHARE * above[:, -1:]).sum(1, keepdim=True) * self.hz[1]

    def talker(self, speech: Tensor) -> Tensor:
        """Some start late, some stand in a room, and a few say nothing."""
        onset = torch.sigmoid(((self.time - self.uniform(-1 / 2, 1 / 3) * self.time[-1]) * 200).clamp(min=-30))
        dry = rfft(self.unit(speech * self.colour((-1.5, 1.5), 6)) * onset)
        return self.unit(dry * self.room(0.25, (0, 18))) * ~self.chance(0.02)

    def crowd(self, speech: Pool) -> Tensor:
        talkers = rfft(self.unit(self.excerpts(speech)))
        voices = [talkers[self.random.permutation(self.size)] * self.gain(-6, 0) for _ in range(CROWD_TALKERS)]
        return self.unit(sum(voices) * self.room(1, (-10, 0)) * self.colour((-3, 1), 6))

    def buzz(self) -> Tensor:
        pitch = torch.where(self.chance(0.5), 50.0, 60.0) * torch.where(self.chance(0.5), 1.0, self.uniform(0.5, 40))
        off_line_hz = ((self.hz / pitch + 0.5) % 1 - 0.5) * pitch
        return self.unit(rfft(self.white()) * ((off_line_hz.abs() < 0.2) & (self.hz > 20)) * self.colour((-8, 0), 12))

    def rush(self) -> Tensor:
        wobble = 1 + self.uniform(0, 0.6) * torch.sin(self.time * self.uniform(0.3, 12) + self.uniform(0, 6))
        return self.unit(rfft(self.white() * wobble) * self.colour((-9, 1), 12))

    def mix(self, speech: Pool, noise: Pool) -> Batch:
        spoken = self.excerpts(speech)
        cut_hz = torch.where(self.chance(0.25), 8000.0, torch.where(self.chance(0.05), 4000.0, RATE / 2))
        top_hz = torch.minimum(cut_hz, self.bandwidth(spoken))
        self.passband = self.hz < top_hz  # or the network would learn that all treble is noise
        clean, first, second = self.talker(spoken), self.excerpts(noise), self.excerpts(noise)
        din = (
            self.unit(first * self.colour((-4, 2), 9) * self.room(0.3, (-6, 10))) * self.chance(0.85)
            + self.unit(second * self.colour((-4, 2), 9)) * self.gain(-15, 0) * self.chance(0.4)
            + self.crowd(speech) * self.gain(-10, 5) * self.chance(0.2)
            + self.buzz() * self.gain(-20, 0) * self.chance(0.06)
            + self.rush() * torch.where(self.chance(0.4), self.gain(-18, 3), self.gain(-50, -25))
        )
        hiss = _at_unit_level(irfft(rfft(self.white()) * self.colour((-4, 1), 6), self.samples)) * self.gain(-35, 0)
        din = _at_unit_level(din) + hiss * torch.where(top_hz > 11000, self.chance(0.6), self.chance(0.04))
        snr = torch.where(self.chance(0.08), self.gain(25, 60), self.gain(-4, 24))
        return Batch(clean + _at_unit_level(din) / snr, clean, self.gain(-48, -14))


def _at_unit_level(x: Tensor) -> Tensor:
    return x / (x.square().mean(1, keepdim=True).sqrt() + 1e-9)
