"""Signals and measures that the denoisers' tests share."""

import functools

import numpy as np

import rtfilter
from rtfilter.lab import signals

RATE = 16000


@functools.cache
def noisy_speech(seconds=4, rate=RATE, snr_db=5, seed=0):
    clean = signals.speech(seconds, rate, seed=seed)
    return clean, signals.mix(clean, signals.noise(seconds, rate, slope=0.5, seed=seed), snr_db)


def change_db(before, after):
    return 20 * np.log10(signals.rms(after) / signals.rms(before))


def streamed(x, rate, preset):
    """What a live chain makes of `x`, with its delay taken out."""
    chain = rtfilter.Chain(preset, rate)
    return chain.process(np.concatenate([x, np.zeros_like(x[: chain.latency])]))[chain.latency :].astype(float)
