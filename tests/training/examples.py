"""A tiny, quickly trained stage of each kind."""

import functools

import numpy as np

from rtfilter.training import train

RATE = 8000
_OPTIONS = {
    "gmdh": {"layers": 4},
    "wiener": {},
    "mlp": {"hidden": 5, "epochs": 3},
    "narx": {"hidden": 5, "epochs": 3},
    "rbf": {"units": 7, "focus": False},
    "fuzzy": {"rules": 3, "epochs": 2, "focus": False},
    "autoencoder": {"frame": 22, "hidden": (9, 5), "epochs": 2},
}
KINDS = tuple(_OPTIONS)


@functools.cache
def example(name):
    random = np.random.default_rng(0)
    reference, clean = 0.05 * random.standard_normal((2, 3000))
    clean += 0.2 * np.sin(2 * np.pi * 50 * np.arange(len(clean)) / RATE)
    noisy = clean + 0.05 * np.tanh(20 * np.roll(reference, 2))
    return train(name, noisy, clean, RATE, reference, inputs="both", taps=3, **_OPTIONS[name]).stage
