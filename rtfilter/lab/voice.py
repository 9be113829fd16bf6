"""A made-up talker: a source-filter model (Fant, 1960) that speaks phrases of random syllables."""

from collections.abc import Iterator

import numpy as np

# The first three formants of a man's vowels in Hz, from "beet" to "boot" (Peterson and Barney, 1952).
VOWELS_HZ = np.array(
    [
        (270, 2290, 3010),
        (390, 1990, 2550),
        (530, 1840, 2480),
        (660, 1720, 2410),
        (730, 1090, 2440),
        (570, 840, 2410),
        (640, 1190, 2390),
        (440, 1020, 2240),
        (300, 870, 2240),
    ]
)
UPPER_FORMANTS_HZ = (3500, 4500, 5500)  # the same for every vowel
BANDWIDTHS_HZ = (80, 100, 150, 220, 300, 400)
# Consonants as bands of noise: centre in Hz, level against a vowel, seconds. "s", "sh", "f", "t", "k".
CONSONANTS = ((6500, 0.22, 0.11), (3500, 0.25, 0.11), (5000, 0.05, 0.08), (4500, 0.2, 0.04), (2000, 0.18, 0.04))
HOP_S = 0.01  # formants move in steps of this length
RING_S = 0.02  # the narrowest formant has died away by then
GLOTTIS_HZ = 150.0  # above this, the source and the lips together fall by 6 dB an octave
BREATH = 0.03  # aspiration noise against the pulses
JITTER = 0.008  # relative deviation of the pitch from one hop to the next


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.sqrt(np.mean(x**2)) or 1.0)


def _swell(frames: int, attack: float, release: float) -> np.ndarray:
    """Rises and falls smoothly, over these shares of its length."""
    place = (np.arange(frames) + 0.5) / frames
    return np.sin(np.pi / 2 * np.minimum(np.minimum(place / attack, (1 - place) / release), 1)) ** 2


def _pulses(pitch_hz: np.ndarray, rate: float) -> np.ndarray:
    """Equally strong harmonics up to half the rate, summed in closed form."""
    harmonics = max(int(rate / 2 / pitch_hz.max()), 1)
    cycle = (np.cumsum(pitch_hz) / rate + 0.5) % 1 - 0.5
    return _unit((2 * harmonics + 1) * np.sinc((2 * harmonics + 1) * cycle) / np.sinc(cycle) - 1)


class Talker:
    """One voice, with its own pitch and length of vocal tract."""

    def __init__(self, rate: float, random: np.random.Generator) -> None:
        self.rate, self.random = rate, random
        highness = random.uniform()
        self.pitch_hz = 100 * 2.2**highness
        self.formant_scale = 1 + 0.17 * highness

    def sounds(self) -> Iterator[np.ndarray]:
        """Consonants, vowels and pauses, without end."""
        draw = self.random.uniform
        while True:
            syllables = int(self.random.integers(4, 10))
            for index in range(syllables):
                fading = 1 - 0.25 * index / syllables  # pitch and loudness sink along a phrase
                stress = draw(0.5, 1.0) * fading
                if draw() < 0.6:
                    yield stress * self._consonant()
                yield stress * self._vowel(draw(0.12, 0.28), self.pitch_hz * fading * draw(1.0, 1.3))
                if draw() < 0.3:
                    yield np.zeros(self._frames(draw(0.03, 0.08)))
            yield np.zeros(self._frames(draw(0.25, 0.55)))

    def _frames(self, seconds: float) -> int:
        return max(round(seconds * self.rate), 2)

    def _consonant(self) -> np.ndarray:
        centre_hz, level, seconds = CONSONANTS[self.random.integers(len(CONSONANTS))]
        frames = self._frames(seconds * self.random.uniform(0.8, 1.2))
        ratio = np.fft.rfftfreq(frames, 1 / self.rate) / centre_hz
        band = ratio**3 / (1 + ratio**6)
        hiss = np.fft.irfft(np.fft.rfft(self.random.standard_normal(frames)) * band, frames)
        return level * _unit(hiss) * _swell(frames, 0.3, 0.4)

    def _vowel(self, seconds: float, pitch_hz: float) -> np.ndarray:
        hop = self._frames(HOP_S)
        hops = max(self._frames(seconds) // hop, 2)
        place = np.linspace(0, 1, hops)
        glide, arch = self.random.choice((-1, -1, 1)) * self.random.uniform(0.08, 0.25), self.random.uniform(0, 0.08)
        contour = glide * (place - 0.5) + arch * np.sin(np.pi * place) + self.random.normal(0, JITTER, hops)
        pitch = pitch_hz * np.exp(np.interp(np.linspace(0, 1, hops * hop), place, contour))
        source = _pulses(pitch, self.rate) + BREATH * self.random.standard_normal(hops * hop)
        start, end = self.random.choice(VOWELS_HZ, 2, replace=False)
        moving = start + np.outer(0.7 * place**2, end - start)
        formants = np.column_stack([moving, np.tile(UPPER_FORMANTS_HZ, (hops, 1))]) * self.formant_scale
        return _unit(self._resonate(source.reshape(hops, hop), formants)) * _swell(hops * hop, 0.15, 0.4)

    def _resonate(self, source: np.ndarray, formants_hz: np.ndarray) -> np.ndarray:
        """Filters each row of the source with its own formants, and overlaps the ringing."""
        hops, hop = source.shape
        spans = 1 + round(RING_S / HOP_S)
        s = 1j * np.fft.rfftfreq(spans * hop, 1 / self.rate)
        spectra = np.fft.rfft(source, spans * hop) / (1 + s / GLOTTIS_HZ)
        for centres, bandwidth in zip(formants_hz.T**2, BANDWIDTHS_HZ, strict=True):
            spectra *= centres[:, None] / (s * s + bandwidth * s + centres[:, None])
        rung = np.fft.irfft(spectra, spans * hop).reshape(hops, spans, hop)
        sound = np.zeros((hops + spans, hop))
        for span in range(spans):
            sound[span : span + hops] += rung[:, span]
        return sound[:hops].ravel()
