"""Training pairs: put right where their two halves disagree, or mixed from a clean recording and a noise."""

import dataclasses
import math

import numpy as np
import soxr
from numpy.typing import ArrayLike
from scipy import fft

from rtfilter.chain import as_frames
from rtfilter.engine.block import MAX_CHANNELS, MAX_REFERENCES, Format
from rtfilter.errors import RtfilterError
from rtfilter.lab.signals import at_snr
from rtfilter.stages.fitted import SAME_RATE

MIN_FRAMES = 200
MAX_MAGNITUDE = 1e30  # sums of such samples still fit float32
MAX_SNR_DB = 100.0
ALIGNMENT_FRAMES = 1 << 19
WHITENING_FLOOR = 1e-3  # of the mean cross-spectrum: keeps empty bands from adding noise to the correlation
CLEAR_PEAK = 8.0  # deviations; chance reaches about 5 in a million lags
LONE_PEAK = 0.25  # the most that may lie beside a peak that is a pure shift
# A pair is one take if the clean signal explains far more than chance would, or a good share, or is there at its level.
BEYOND_CHANCE, SURELY_RELATED, SAME_LEVEL = 16.0, 0.25, 0.3


@dataclasses.dataclass(frozen=True, eq=False)
class Pair:
    """Arrays are (frames, channels), of one length and rate. `notes` say what was done to make them so."""

    noisy: np.ndarray
    clean: np.ndarray
    reference: np.ndarray | None
    rate: float
    notes: tuple[str, ...] = ()


def _checked(values: ArrayLike, what: str, most_channels: int = MAX_CHANNELS) -> np.ndarray:
    frames = as_frames(values, what, most_channels)
    if len(frames) < MIN_FRAMES:
        raise RtfilterError(f"the {what} has {len(frames)} frames; training needs at least {MIN_FRAMES}")
    low, high = frames.min(axis=0), frames.max(axis=0)
    if not -MAX_MAGNITUDE <= float(low.min()) <= float(high.max()) <= MAX_MAGNITUDE:
        raise RtfilterError(
            f"the {what} has samples that are missing, infinite or beyond {MAX_MAGNITUDE:g}; cut them out"
        )
    if (low == high).all():
        raise RtfilterError(f"the {what} is silent or constant, so there is nothing to learn from it")
    return frames


def _at_rate(frames: np.ndarray, own: float | None, rate: float, what: str, notes: list[str]) -> np.ndarray:
    if own is None or math.isclose(Format(own).rate, rate, rel_tol=SAME_RATE):
        return frames
    notes.append(f"The {what} was resampled from {own:g} to {rate:g} Hz.")
    offset = frames.mean(axis=0, dtype=float)  # or the resampler rings at both ends
    return soxr.resample(frames - offset, own, rate) + offset


def _with_channels(frames: np.ndarray, channels: int, what: str, other: str) -> np.ndarray:
    if frames.shape[1] not in (1, channels):
        raise RtfilterError(
            f"the {what} has {frames.shape[1]} channels and the {other} {channels}; it must have as many, or one"
        )
    return np.broadcast_to(frames, (len(frames), channels))


def _excerpts(noisy: np.ndarray, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same stretch of both, centred, from where the clean signal is liveliest."""
    starts = range(0, max(min(len(noisy), len(clean)) - ALIGNMENT_FRAMES, 0) + 1, ALIGNMENT_FRAMES // 2)
    spread = np.array([clean[start : start + ALIGNMENT_FRAMES : 7].std(axis=0, dtype=float) for start in starts])
    place, channel = np.unravel_index(spread.argmax(), spread.shape)
    x, y = (part[starts[place] :][:ALIGNMENT_FRAMES, channel].astype(float) for part in (noisy, clean))
    return x - x.mean(), y - y.mean()


def _explained(x: np.ndarray, y: np.ndarray, *delays: int) -> tuple[float, float]:
    """The share of x's power that copies of y at these delays explain, and the gain of the first copy."""
    copies = np.zeros((len(delays), len(x)))
    for copy, delay in zip(copies, delays, strict=True):
        target, source = copy[max(delay, 0) :], y[max(-delay, 0) :]
        target[: len(source)] = source[: len(target)]
    gains = np.linalg.lstsq(copies @ copies.T, copies @ x)[0]
    return float(gains @ (copies @ x) / (x @ x or 1.0)), float(gains[0])


def _delay(noisy: np.ndarray, clean: np.ndarray) -> int:
    """By how many samples the noisy signal trails the clean one, from their whitened cross-correlation."""
    x, y = _excerpts(noisy, clean)
    size = fft.next_fast_len(len(x) + len(y), real=True)
    # Tapered, or the four cut ends would line up as clicks do.
    x_spectrum, y_spectrum = (fft.rfft(part * _taper(len(part)), size) for part in (x, y))
    cross = x_spectrum * y_spectrum.conj()
    magnitude = np.abs(cross)
    response = np.abs(fft.irfft(cross / (magnitude + WHITENING_FLOOR * magnitude.mean() + 1e-300), size))
    peak, delay = int(response.argmax()), 0
    if peak and response[peak] > CLEAR_PEAK * math.sqrt(np.mean(response**2)):
        lag = peak if peak < len(x) else peak - size
        unshifted, shifted, filtered = (_explained(x, y, *lags)[0] for lags in ([0], [lag], {0, lag - 1, lag, lag + 1}))
        # A short filter also peaks away from zero, but then no single copy does nearly as well as several.
        alone = response[0] < LONE_PEAK * response[peak] or filtered - shifted < LONE_PEAK * (filtered - unshifted)
        delay = lag if alone and shifted > unshifted else 0
    share, gain = _explained(x, y, delay)
    by_chance = float(np.mean(magnitude**2)) / (min(len(x), len(y)) * float(x @ x) * float(y @ y) or 1.0)
    if share <= min(BEYOND_CHANCE * by_chance, SURELY_RELATED) and abs(gain - 1) > SAME_LEVEL:
        raise RtfilterError(
            "the clean signal cannot be found in the noisy one at any shift; they must be the same take, on one clock"
        )
    return delay


def _taper(frames: int) -> np.ndarray:
    return np.interp(np.linspace(0, 1, frames), (0, 0.02, 0.98, 1), (0, 1, 1, 0))


def put_right(
    noisy: ArrayLike,
    clean: ArrayLike,
    rate: float,
    reference: ArrayLike | None = None,
    *,
    clean_rate: float | None = None,
    reference_rate: float | None = None,
    align: bool = True,
) -> Pair:
    """Brings the clean signal and the reference to the noisy one's rate, lines the pair up and cuts it to length.

    The reference keeps its place beside the noisy signal. `align=False` is for a delay that the model is to learn.
    """
    rate, notes = Format(rate).rate, list[str]()
    x = _checked(noisy, "noisy signal")
    y = _at_rate(_checked(clean, "clean signal"), clean_rate, rate, "clean signal", notes)
    y = _with_channels(y, x.shape[1], "clean signal", "noisy signal")
    beside = [x]
    if reference is not None:
        beside.append(
            _at_rate(_checked(reference, "reference", MAX_REFERENCES), reference_rate, rate, "reference", notes)
        )
    if align and (delay := _delay(x, y)):
        notes.append(
            f"The noisy signal was {abs(delay)} samples ({abs(delay) / rate * 1000:.4g} ms) "
            f"{'behind' if delay > 0 else 'ahead of'} the clean one, and was lined up with it."
        )
        beside, y = [part[max(delay, 0) :] for part in beside], y[max(-delay, 0) :]
    lengths = [len(part) for part in (*beside, y)]
    if (frames := min(lengths)) < MIN_FRAMES:
        raise RtfilterError(f"the recordings overlap by {frames} frames; training needs at least {MIN_FRAMES}")
    if frames < max(lengths):
        notes.append(f"The recordings differ in length, so the {frames / rate:.4g} s that they share were used.")
    if np.array_equal(beside[0][:frames], y[:frames]):
        raise RtfilterError("the noisy and the clean signal are the same, so there is no noise to learn")
    return Pair(beside[0][:frames], y[:frames], None if reference is None else beside[1][:frames], rate, tuple(notes))


def mix_pair(
    clean: ArrayLike, noise: ArrayLike, snr_db: float, rate: float, noise_rate: float | None = None, seed: int = 0
) -> Pair:
    """Adds the noise to the clean signal at this SNR. A short noise is repeated; the seed picks from a long one."""
    if not abs(snr_db) <= MAX_SNR_DB:
        raise RtfilterError(f"the SNR is {snr_db} dB; it must be from {-MAX_SNR_DB:g} to {MAX_SNR_DB:g}")
    rate, notes = Format(rate).rate, list[str]()
    y = _checked(clean, "clean signal").astype(float)
    n = _at_rate(_checked(noise, "noise"), noise_rate, rate, "noise", notes)
    n = n if n.shape[1] == y.shape[1] else n[:, :1]
    if len(n) < len(y):
        notes.append(
            f"The noise is {len(n) / rate:.4g} s long and was repeated, so held-out scores may flatter the model."
        )
    start = np.random.default_rng(seed).integers(max(len(n) - len(y), 0) + 1)
    n = np.resize(n[start : start + len(y)], (len(y), n.shape[1]))
    noisy = y + at_snr(y - y.mean(axis=0), n - n.mean(axis=0, dtype=float), snr_db)
    return Pair(noisy, y, None, rate, tuple(notes))
