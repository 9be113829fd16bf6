"""Generated training pairs, for the tests and the benchmarks. Another seed is another take."""

from typing import NamedTuple

import numpy as np

from rtfilter.lab import signals


class Take(NamedTuple):
    """In the order of `train`'s arguments."""

    noisy: np.ndarray
    clean: np.ndarray
    rate: int
    reference: np.ndarray | None = None


def stepped(seconds: float, seed: int, rate: int = 2000, hz: float = 73.0) -> Take:
    """A stepped signal under a tone, at 0 dB."""
    clean = signals.steps(seconds, rate, seed=seed)
    return Take(clean + signals.tone(seconds, rate, hz, phase=seed), clean, rate)


def hummed(seconds: float, seed: int, rate: int = 48000, hz: float = 50.0) -> Take:
    """A talker under mains hum, at 0 dB."""
    clean = signals.speech(seconds, rate, seed=seed)
    return Take(clean + signals.hum(seconds, rate, hz, slope=1.5, seed=seed), clean, rate)


def distorted(seconds: float, seed: int, rate: int = 8000) -> Take:
    """A talker under noise that has passed a short filter and a clipping amplifier, at 0 dB, with its reference."""
    clean, reference = signals.speech(seconds, rate, seed=seed), signals.noise(seconds, rate, seed=seed)
    heard = np.tanh(2 * signals.through(reference / signals.LEVEL, np.array([0.8, 0.5, -0.3, 0.2])))
    return Take(clean + signals.at_level(heard), clean, rate, reference)
