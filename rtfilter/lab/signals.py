"""Seeded test signals at any rate.

Every generator takes (seconds, rate) and then keywords, returns float64 (frames,), and gives the same samples for the
same seed. Audio comes at an RMS of `level`, so two signals that are simply added are at 0 dB.

>>> voice = speech(5, 16000, seed=1)
>>> noisy = mix(voice, hum(5, 16000, hz=60), snr_db=10)
"""

from collections.abc import Iterable

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.lab.voice import Talker

LEVEL = 0.05  # -26 dBFS, the usual level of speech in listening tests
LOWEST_HZ = 20.0  # coloured noise is flat below this, so that its level does not depend on its length
# The P, Q, R, S and T waves of a heartbeat at 60 a minute: seconds from the R peak, height, width in seconds.
ECG_WAVES = ((-0.2, 0.12, 0.025), (-0.03, -0.12, 0.01), (0, 1, 0.011), (0.03, -0.22, 0.011), (0.28, 0.28, 0.05))


def times(seconds: float, rate: float) -> np.ndarray:
    """The time of each sample."""
    return np.arange(round(seconds * rate)) / rate


def rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(x, dtype=float)))) if x.size else 0.0


def at_level(x: np.ndarray, level: float = LEVEL) -> np.ndarray:
    """`x` scaled to this RMS. Silence stays silent."""
    return x * (level / (rms(x) or 1.0))


def at_snr(clean: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """The noise, scaled to lie `snr_db` below the clean signal."""
    if not clean.any() or not noise.any():
        raise RtfilterError(f"the {'noise' if clean.any() else 'clean signal'} is silent, so no SNR can be set")
    return at_level(noise, rms(clean) * 10 ** (-snr_db / 20))


def mix(clean: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """The clean signal, unchanged, plus the noise at this SNR."""
    return clean + at_snr(clean, noise, snr_db)


def through(x: np.ndarray, response: np.ndarray) -> np.ndarray:
    """`x` filtered by an impulse response, and cut to its own length."""
    size = 1 << (len(x) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(x, size) * np.fft.rfft(response, size), size)[: len(x)]


def correlated(white: np.ndarray, correlation: float) -> np.ndarray:
    """White noise made first-order autoregressive, with the same power and this correlation between neighbours."""
    return through(white, np.sqrt(1 - correlation**2) * correlation ** np.arange(200))


def _random(seed: int, stream: int) -> np.random.Generator:
    """Each generator has its own stream, so that different signals with one seed are unrelated."""
    return np.random.default_rng([seed, stream])


def _drift(t: np.ndarray, period_s: float, random: np.random.Generator) -> np.ndarray:
    """A smooth wander within -1 and 1, which turns about every `period_s`."""
    knots = np.linspace(0, t.max(initial=0), 2 + int(50 * t.max(initial=0) / period_s))
    waves = np.sin(2 * np.pi * (np.outer(knots, random.uniform(0.4, 1.2, 3)) / period_s + random.uniform(size=3)))
    return np.interp(t, knots, waves.mean(axis=1))


def _harmonics(phase: np.ndarray, heights: dict[int, float], random: np.random.Generator) -> np.ndarray:
    """The sum of these multiples of a phase, each with a phase of its own, by Horner's rule."""
    turn, total = np.exp(1j * phase), np.zeros(len(phase), complex)
    weights = {number: height * np.exp(2j * np.pi * random.uniform()) for number, height in heights.items()}
    for number in range(max(heights, default=0), 0, -1):
        total += weights.get(number, 0)
        total *= turn
    return total.real


def speech(seconds: float, rate: float, *, seed: int = 0, level: float = LEVEL) -> np.ndarray:
    """Phrases of made-up syllables with gliding pitch, formants, fricatives and pauses. The seed picks the talker."""
    sounds, x, end = Talker(rate, _random(seed, 1)).sounds(), np.zeros(round(seconds * rate)), 0
    while end < len(x):
        sound = next(sounds)[: len(x) - end]
        x[end : end + len(sound)] = sound
        end += len(sound)
    return at_level(x, level)


def tone(seconds: float, rate: float, hz: float = 440.0, *, phase: float = 0.0, level: float = LEVEL) -> np.ndarray:
    """A sine with an amplitude of `level` times the root of two, starting at `phase` radians."""
    return level * np.sqrt(2) * np.sin(2 * np.pi * hz * times(seconds, rate) + phase)


def hum(
    seconds: float,
    rate: float,
    hz: float = 50.0,
    *,
    harmonics: int | Iterable[int] = 8,
    slope: float = 1.0,
    wander_hz: float = 0.02,
    seed: int = 0,
    level: float = LEVEL,
) -> np.ndarray:
    """Mains hum whose frequency strays by up to `wander_hz`.

    `harmonics` is their count or their numbers; those past half the rate are left out. Number k has about k ** -slope
    of the fundamental's amplitude.
    """
    t, random = times(seconds, rate), _random(seed, 2)
    phase = 2 * np.pi * np.cumsum(hz + wander_hz * _drift(t, 15.0, random)) / rate
    numbers = range(1, harmonics + 1) if isinstance(harmonics, int) else harmonics
    heights = {k: k**-slope * random.uniform(0.7, 1.3) for k in numbers if k * (hz + wander_hz) < rate / 2}
    return at_level(_harmonics(phase, heights, random), level)


def _shaped(frames: int, rate: float, corner_hz: float, slope: float, random: np.random.Generator) -> np.ndarray:
    """Gaussian noise of unit RMS whose power is flat below the corner, and goes as f ** -slope above it."""
    if not slope or frames < 2:
        return at_level(random.standard_normal(frames), 1.0)
    gain = np.hypot(1, np.fft.rfftfreq(frames, 1 / rate) / corner_hz) ** (-slope / 2)
    gain[0] = 0
    return at_level(np.fft.irfft(np.fft.rfft(random.standard_normal(frames)) * gain, frames), 1.0)


def noise(seconds: float, rate: float, *, slope: float = 0.0, seed: int = 0, level: float = LEVEL) -> np.ndarray:
    """Gaussian noise whose power goes as f ** -slope: 0 is white, 1 pink and 2 brown."""
    return level * _shaped(round(seconds * rate), rate, LOWEST_HZ, slope, _random(seed, 3))


def engine_noise(seconds: float, rate: float, hz: float = 85.0, *, seed: int = 0, level: float = LEVEL) -> np.ndarray:
    """Harmonics of a firing rate `hz` that strays by a few per cent, over the roar of the exhaust."""
    t, random = times(seconds, rate), _random(seed, 4)
    phase = 2 * np.pi * np.cumsum(hz * (1 + 0.05 * _drift(t, 4.0, random))) / rate
    heights = {k: random.uniform(0.3, 1) / k**0.8 for k in range(1, 17) if 1.05 * k * hz < rate / 2}
    firing = at_level(_harmonics(phase, heights, random), 1.0)
    return at_level(firing + 0.7 * _shaped(len(t), rate, 500.0, 1.5, random), level)


def car_noise(seconds: float, rate: float, *, seed: int = 0, level: float = LEVEL) -> np.ndarray:
    """The inside of a moving car: the rumble of the road, gusts of wind and a muffled engine."""
    t, random = times(seconds, rate), _random(seed, 5)
    road = _shaped(len(t), rate, 150.0, 2.5, random)
    wind = _shaped(len(t), rate, 800.0, 2.0, random) * (1 + 0.3 * _drift(t, 3.0, random))
    return at_level(road + 0.3 * wind + engine_noise(seconds, rate, 45.0, seed=seed, level=0.25), level)


def room_response(seconds: float, rate: float, *, delay_s: float = 0.002, seed: int = 0) -> np.ndarray:
    """An impulse response of unit energy: the direct sound after `delay_s`, then echoes that fall by 60 dB."""
    frames = max(round(seconds * rate), 1)
    direct = min(round(delay_s * rate), frames - 1)
    echoes = _random(seed, 6).standard_normal(frames - direct - 1) * np.geomspace(1, 1e-3, frames - direct - 1)
    response = np.concatenate([np.zeros(direct), [np.linalg.norm(echoes) / 2 or 1.0], echoes])
    return response / np.linalg.norm(response)


def steps(seconds: float, rate: float, *, hold_s: float = 0.25, seed: int = 0, level: float = LEVEL) -> np.ndarray:
    """Holds a random value for `hold_s` on average, then jumps to another."""
    t, random = times(seconds, rate), _random(seed, 7)
    ends = np.cumsum(random.uniform(0.5, 1.5, int(2 * seconds / hold_s) + 2)) * hold_s
    return at_level(random.uniform(-1, 1, len(ends))[np.searchsorted(ends, t)], level)


def heartbeats(seconds: float, bpm: float = 72.0, *, seed: int = 0) -> np.ndarray:
    """The times of the R peaks in `ecg`. Their spacing varies by a few per cent, as breathing makes it."""
    random, count = _random(seed, 8), int(1.2 * seconds * bpm / 60) + 2
    start, breath = random.uniform(0.3, 0.7), random.uniform(0, 2 * np.pi)
    spacings = 1 + 0.03 * np.sin(1.3 * np.arange(count) + breath) + random.normal(0, 0.008, count)
    beats = (np.cumsum(spacings) - start) * 60 / bpm
    return beats[beats < seconds]


def ecg(seconds: float, rate: float, bpm: float = 72.0, *, lead: int = 0, seed: int = 0) -> np.ndarray:
    """An electrocardiogram in millivolts. Each `lead` sees the same beats from another side; lead 0 is the classic."""
    t, stretch = times(seconds, rate), np.sqrt(60 / bpm)  # a faster heart has shorter waves (Bazett, 1920)
    views = _random(lead, 9).uniform(-1.5, 1.5, len(ECG_WAVES)) if lead else np.ones(len(ECG_WAVES))
    x = np.zeros(len(t))
    for beat in heartbeats(seconds, bpm, seed=seed):
        near = slice(*np.searchsorted(t, (beat - 0.6 * stretch, beat + 0.6 * stretch)))
        for view, (delay_s, height, width_s) in zip(views, ECG_WAVES, strict=True):
            x[near] += view * height * np.exp(-0.5 * (((t[near] - beat) / stretch - delay_s) / width_s) ** 2)
    return x
