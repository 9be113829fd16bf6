"""Ways of watching a filter that several demos share."""

from collections.abc import Mapping

import numpy as np

from rtfilter.chain import Chain
from rtfilter.lab.plot_data import Colour, Image, Panel, Series, decibels

SPECTROGRAM_S, SPECTROGRAM_RANGE_DB = 0.032, 60.0
STEADY_RATE = 1000  # for demos that count samples, where the engine's rate plays no part


def watch_weights(
    chain: Chain, signal: np.ndarray, reference: np.ndarray | None, snapshots: int
) -> tuple[np.ndarray, np.ndarray]:
    """Runs a chain in pieces. Returns its output, and its weights before the first piece and after each."""
    outputs, weights = [], [chain.weights()]
    for piece in np.array_split(np.arange(len(signal)), snapshots):
        outputs.append(chain.process(signal[piece], None if reference is None else reference[piece]))
        weights.append(chain.weights())
    return np.concatenate(outputs).astype(float), np.array(weights, float)


def learn_then_freeze(
    chain: Chain, signal: np.ndarray, reference: np.ndarray | None, learned: int, snapshots: int
) -> tuple[np.ndarray, np.ndarray]:
    """Like `watch_weights`, but the chain stops adapting after `learned` samples, so that the rest is held out."""
    first, rest = (None, None) if reference is None else (reference[:learned], reference[learned:])
    output, weights = watch_weights(chain, signal[:learned], first, snapshots)
    chain.set(0, freeze=True)
    return np.concatenate([output, chain.process(signal[learned:], rest)]), weights


def block_means(values: np.ndarray, size: int) -> np.ndarray:
    return values[: len(values) // size * size].reshape(-1, size).mean(axis=1)


def power_curve(label: str, x: np.ndarray, size: int, colour: Colour, rate: float = 1.0) -> Series:
    """The mean square of every `size` samples in dB, against seconds, or against samples if no rate is given."""
    power = block_means(x**2, size)
    return Series(label, (np.arange(len(power)) + 0.5) * size / rate, decibels(power), colour)


def _short_spectra(x: np.ndarray, size: int) -> np.ndarray:
    """(frames, bins) of power, from half-overlapping Hann windows."""
    window = np.hanning(size + 2)[1:-1]
    frames = np.lib.stride_tricks.sliding_window_view(x, size)[:: size // 2]
    return np.abs(np.fft.rfft(frames * window)) ** 2 / np.sum(window**2)


def spectrum(label: str, x: np.ndarray, rate: float, size: int, colour: Colour) -> Series:
    """Welch's estimate of the power in dB against Hz, on a scale where white noise shows its variance."""
    size = min(size, len(x))
    return Series(label, np.fft.rfftfreq(size, 1 / rate), decibels(_short_spectra(x, size).mean(axis=0)), colour)


def spectrograms(signals: Mapping[str, np.ndarray], rate: float) -> list[Panel]:
    """One panel for each title, all on one scale of colour."""
    size = round(SPECTROGRAM_S * rate)
    pictures = {title: decibels(_short_spectra(x, size)).T for title, x in signals.items()}
    top = max(float(picture.max()) for picture in pictures.values())
    hz, levels = np.fft.rfftfreq(size, 1 / rate), (top - SPECTROGRAM_RANGE_DB, top)
    return [
        Panel(title, "Time (s)", "Frequency (Hz)", image=Image(seconds, hz, picture, levels))
        for title, picture in pictures.items()
        for seconds in [(1 + np.arange(picture.shape[1])) * (size // 2) / rate]
    ]


def error_contours(correlation: np.ndarray, best: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(2, lines, points): ellipses of equal mean square error round the best two weights, out to the point `reach`."""
    powers, axes = np.linalg.eigh(correlation)
    angle = np.linspace(0, 2 * np.pi, 121)
    unit = (axes / np.sqrt(powers)) @ np.stack([np.cos(angle), np.sin(angle)])
    radii = np.linspace(0, 1, 8)[1:] * np.sqrt((reach - best) @ correlation @ (reach - best))
    return best[:, None, None] + unit[:, None, :] * radii[:, None]


def stacked(t: np.ndarray, traces: Mapping[str, tuple[np.ndarray, Colour]]) -> list[Series]:
    """The traces one under the other, on one scale."""
    series: list[Series] = []
    top = 0.0
    gap = 0.05 * max(np.ptp(x) for x, _ in traces.values())
    for label, (x, colour) in traces.items():
        shifted = x + (top - x.max() if series else 0)
        series.append(Series(label, t, shifted, colour))
        top = shifted.min() - gap
    return series
