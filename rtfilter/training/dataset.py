"""A pair as the trainers see it: bounded in size, scaled, and split into training, validation and test frames."""

import numpy as np

from rtfilter.errors import RtfilterError
from rtfilter.stages.fitted import MAX_LAG_S, MIN_SCALE, Taps
from rtfilter.training.pairs import Pair

UNUSED, TRAINING, VALIDATION, TEST = range(4)
# Stretches take these roles in turn, so each role gets a share of every part of the recording.
ROLES = (TRAINING, VALIDATION, TRAINING, TEST, TRAINING) * 4
MAX_FRAMES, EXCERPTS = 1 << 20, 8  # a longer pair is represented by this many frames, in excerpts spread over it
# How far back lags are sought: six periods of hum or a small room's echo, and at sensor rates a slow tone's period.
AUTO_REACH_S, SENSOR_REACH, SENSOR_REACH_S = 0.125, 1000, 1.0
SMALL_OFFSET = 0.01  # of the deviation; taken as none, so that a linear model serves at any level


class Dataset:
    """The excerpts lie end to end, one channel each. `sources` is (1 + references, frames), `target` the noise.

    `reach` is the longest lag in samples, or None to leave room for choosing.
    """

    def __init__(self, pair: Pair, reach: int | None) -> None:
        frames, channels = pair.noisy.shape
        self.rate = pair.rate
        count = channels if frames * channels <= MAX_FRAMES else max(EXCERPTS, channels)
        count = max(min(count, MAX_FRAMES // (2 * (reach or 1))), 1)
        length = min(frames, MAX_FRAMES // count)
        sought = max(AUTO_REACH_S * self.rate, min(SENSOR_REACH, SENSOR_REACH_S * self.rate))
        self.reach = min(round(sought), length // 8) if reach is None else reach
        if self.reach > (most := min(length // 2, int(MAX_LAG_S * self.rate))):
            raise RtfilterError(
                f"the longest lag is {self.reach} samples; it may be up to {most}: half the pair, or {MAX_LAG_S:g} s"
            )
        places = [slice(start, start + length) for start in np.linspace(0, frames - length, count).astype(int)]
        self.noisy, self.clean = (
            np.concatenate([part[place, index % channels] for index, place in enumerate(places)], dtype=float)
            for part in (pair.noisy, pair.clean)
        )
        self.reference = None if pair.reference is None else np.concatenate([pair.reference[p] for p in places])
        stretch = np.arange(length - self.reach) * len(ROLES) // (length - self.reach)
        self.roles = np.tile(np.r_[np.full(self.reach, UNUSED), np.take(ROLES, stretch)].astype(np.uint8), count)
        self._scale()

    def _scale(self) -> None:
        sources = np.vstack([self.noisy, *([] if self.reference is None else self.reference.T)])
        noise, training = self.noisy - self.clean, self.roles == TRAINING
        means, deviations = sources[:, training].mean(axis=1), sources[:, training].std(axis=1)
        self.scales = np.where(deviations > MIN_SCALE, deviations, 1.0)
        self.offsets = np.where(np.abs(means) > SMALL_OFFSET * deviations, means, 0).astype(np.float32)
        self.sources = (sources - self.offsets[:, None]) / self.scales[:, None]
        noise /= self.scales[0]
        mean = float(noise[training].mean())
        self.bias = mean if abs(mean) > SMALL_OFFSET * noise[training].std() else 0.0
        self.target = noise - self.bias

    def frames(self, role: int, most: int, random: np.random.Generator) -> np.ndarray:
        """The frames that have this role, in order, or a random choice of them."""
        frames = np.flatnonzero(self.roles == role)
        return frames if len(frames) <= most else np.sort(random.choice(frames, most, replace=False))

    def stretches(self, role: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each run of frames with this role starts, and where it ends."""
        edges = np.flatnonzero(np.diff(self.roles == role, prepend=False, append=False))
        return edges[::2], edges[1::2]

    @property
    def longest_run(self) -> int:
        """The most consecutive frames that fit in every held-out stretch."""
        return int(np.diff(self.stretches(VALIDATION), axis=0).min())

    def run_starts(self, role: int, length: int) -> np.ndarray:
        """Every frame that begins a run of this length with this role."""
        return np.concatenate([np.arange(a, b - length + 1) for a, b in zip(*self.stretches(role), strict=True)])

    def delayed(self, taps: Taps, frames: np.ndarray) -> np.ndarray:
        """The delay vectors, along a new last axis."""
        return self.sources.ravel()[frames[..., None] + (taps.sources * self.sources.shape[1] - taps.lags)]
