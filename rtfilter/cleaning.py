"""Cleaning a whole recording: aligned with its input, in the caller's precision, and primed on its opening."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rtfilter.chain import Chain, as_pair
from rtfilter.engine.block import Format
from rtfilter.engine.units import full_scale
from rtfilter.errors import RtfilterError
from rtfilter.preset_files import PresetLike, default_preset, load_preset

Piece = tuple[np.ndarray, np.ndarray]  # signal and reference, both (frames, channels)

PIECE_SAMPLES = 1 << 16  # small enough for the cache, large enough to hide Python's overhead
OFFSET_S = 1.0  # of the opening, over which the offset is measured
LARGE_OFFSET = 3.0  # times the signal's deviation


class _Scale:
    """Takes samples to where float32 serves them well: large offsets out, and integer audio within +-1."""

    def __init__(self, opening: np.ndarray, raw: bool) -> None:
        self.unit = 1.0 if raw else full_scale(opening)
        self.offset = np.zeros(opening.shape[1])
        for channel in range(0 if raw else opening.shape[1]):
            samples = opening[:, channel].astype(float)
            samples = samples[np.abs(samples) <= np.finfo(np.float32).max]
            if len(samples) and abs(samples.mean()) > LARGE_OFFSET * samples.std():
                self.offset[channel] = samples.mean()
        self.changes = self.unit != 1 or bool(self.offset.any())

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((samples - self.offset) / self.unit if self.changes else samples).astype(np.float32, copy=False)


class Cleaner:
    """Cleans one recording that arrives in pieces, in flat memory. `chain` has its readings afterwards."""

    def __init__(
        self, preset: PresetLike | None, rate: float, channels: int = 1, references: int = 0, strength: float = 1.0
    ) -> None:
        format = Format(rate, channels, references)
        preset = load_preset(default_preset(rate, references > 0) if preset is None else preset)
        self.chain = Chain(preset, format.rate, channels, references)
        self.chain.strength = strength
        self._raw = any(stage.takes_raw_values for stage in preset.stages)
        self._look_ahead = round(max([0, *(stage.look_ahead_s for stage in preset.stages)]) * rate)

    def stream(self, pieces: Iterable[tuple[ArrayLike, ArrayLike | None]]) -> Iterator[Piece]:
        """Takes (signal, reference or None) pieces, and yields (original, cleaned) pieces that line up exactly.

        Both are (frames, channels). The cut of the pieces has no effect on the result. NaN stays NaN.
        """
        source = (as_pair(*piece) for piece in pieces)
        wanted, opening, frames = max(self._look_ahead, round(OFFSET_S * self.chain.rate)), [], 0
        for piece in source:
            opening.append(piece)
            if (frames := frames + len(piece[0])) >= wanted:
                break
        if not frames:
            return
        signal, reference = (
            np.concatenate([part[:wanted] for part in parts])[:wanted] for parts in zip(*opening, strict=True)
        )
        self._begin(signal, reference)
        for group in opening, source:
            for signal, reference in group:
                step = max(PIECE_SAMPLES // signal.shape[1], 1)
                for start in range(0, len(signal), step):
                    yield from self._advance(signal[start : start + step], reference[start : start + step])
        if self.chain.latency:
            beyond = np.nan if self._raw else 0  # the chain holds the last sample over NaN: no step from an offset
            tail = (self.chain.latency, signal.shape[1]), (self.chain.latency, reference.shape[1])
            yield from self._align(self._run(*(np.full(shape, beyond, np.float32) for shape in tail)))

    def _begin(self, signal: np.ndarray, reference: np.ndarray) -> None:
        raw, second = self._raw, round(OFFSET_S * self.chain.rate)
        self._scale, self._reference_scale = _Scale(signal[:second], raw), _Scale(reference[:second], raw)
        self._waiting = signal[:0]  # input whose output is still inside the chain
        self._to_skip = self.chain.latency
        if self._look_ahead:
            self.chain.prime(self._scale(signal), self._reference_scale(reference) if reference.size else None)

    def _run(self, signal: np.ndarray, reference: np.ndarray) -> np.ndarray:
        return self.chain.process(signal, reference if reference.size else None)

    def _advance(self, signal: np.ndarray, reference: np.ndarray) -> Iterator[Piece]:
        self._waiting = np.concatenate([self._waiting, signal]) if len(self._waiting) else signal
        yield from self._align(self._run(self._scale(signal), self._reference_scale(reference)))

    def _align(self, output: np.ndarray) -> Iterator[Piece]:
        skipped = min(self._to_skip, len(output))
        self._to_skip, output = self._to_skip - skipped, output[skipped:]
        original, self._waiting = self._waiting[: len(output)], self._waiting[len(output) :].copy()
        if not len(output):
            return
        with np.errstate(over="ignore", invalid="ignore"):
            if original.dtype == np.float32 and not self._scale.changes:
                cleaned = output
            else:  # the input minus what was removed keeps the bits that float32 cannot hold
                removed = self._scale(original) - output
                cleaned = np.subtract(original, removed * self._scale.unit, dtype=result_type(original))
            intact = math.isfinite(original.sum() + cleaned.sum())
        yield original, cleaned if intact else np.where(np.isfinite(original) & np.isfinite(cleaned), cleaned, original)


def result_type(samples: np.ndarray) -> np.dtype:
    """Integers become float64 in the same units, so that nothing wraps or is rounded."""
    return np.promote_types(samples.dtype, np.float32) if samples.dtype.kind == "f" else np.dtype(float)


def clean(
    x: ArrayLike,
    rate: float,
    preset: PresetLike | None = None,
    reference: ArrayLike | None = None,
    *,
    strength: float = 1.0,
) -> np.ndarray:
    """Returns `x`, (frames,) or (frames, channels), without its noise: the same shape and units, and no delay.

    `preset` is a name, a path or a list of stages. The default is `voice`; below 8 kHz it is `hum`, and with a
    reference it is `reference`. `strength`, from 0 to 1, is the share of the noise found that is taken out.
    Missing samples (NaN) stay missing.

    >>> cleaned = clean(recording, 48000, "hum")
    """
    x = np.asarray(x)
    signal, beside = as_pair(x, reference)
    if 0 < signal.shape[0] < signal.shape[1] and signal.shape[1] > 8:  # surround sound, a few frames long, is fine
        raise RtfilterError(f"the signal has shape {x.shape}; it must be (frames, channels), so transpose it")
    cleaner = Cleaner(preset, rate, signal.shape[1], beside.shape[1], strength)
    result, end = np.empty(signal.shape, result_type(signal)), 0
    for _, cleaned in cleaner.stream([(signal, reference)]):
        result[end : end + len(cleaned)] = cleaned
        end += len(cleaned)
    return result.reshape(x.shape)
