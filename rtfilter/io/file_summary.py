"""What cleaning a file found and did."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Levels:
    """Of the cleaned stretch, in dB of full scale, or for a table of its own unit. None stands for silence.

    RMS leaves a table's offset out.
    """

    input_rms_db: float | None
    output_rms_db: float | None
    removed_rms_db: float | None
    input_peak_db: float | None
    output_peak_db: float | None


@dataclasses.dataclass(frozen=True)
class Summary:
    source: Path
    target: Path
    stages: tuple[str, ...]
    rate: float
    channels: int
    frames: int
    hum_hz: float | None  # the mains frequency found, if the chain looks for one
    hum_level_db: float | None
    levels: Levels
    clipped: int  # samples that were limited to what the output can hold
    resets: int
    notices: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {**dataclasses.asdict(self), "source": str(self.source), "target": str(self.target)}

    def __str__(self) -> str:
        parts = [f"{self.frames / self.rate:.1f} s"]
        if "hum" in self.stages:
            parts.append(f"hum at {self.hum_hz:.2f} Hz" if self.hum_hz else "no hum found")
        before, after = self.levels.input_rms_db, self.levels.output_rms_db
        if before is not None and after is not None:
            parts.append(f"level {before:.1f} to {after:.1f} dB")
        return ", ".join(parts)


def _decibels(power: float) -> float | None:
    return round(10 * math.log10(power), 2) if 0 < power < math.inf else None


class LevelMeter:
    """Adds up the levels of pairs of pieces, leaving out missing samples."""

    def __init__(self, centred: bool) -> None:
        self._centred = centred
        self._offset: np.ndarray | None = None
        self._count = 0
        self._energy, self._peaks = np.zeros(3), np.zeros(2)

    def add(self, original: np.ndarray, cleaned: np.ndarray) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._centred:
                if self._offset is None:
                    self._offset = np.ma.masked_invalid(original).mean(axis=0).filled(0)
                original, cleaned = original - self._offset, cleaned - self._offset
            before, after = original.ravel(), cleaned.ravel()
            energy = self._energies(before, after)
            if not math.isfinite(sum(energy)):
                present = np.isfinite(before)
                before, after = before[present].astype(float), after[present].astype(float)
                energy = self._energies(before, after)
            if before.size:
                self._count += before.size
                self._energy += energy
                self._peaks = np.fmax(self._peaks, [max(part.max(), -part.min()) for part in (before, after)])

    @staticmethod
    def _energies(before: np.ndarray, after: np.ndarray) -> list[float]:
        # einsum, since `dot` would wake BLAS's threads, which then spin on the cores that other jobs need.
        return [float(np.einsum("i,i", part, part)) for part in (before, after, before - after)]

    def levels(self) -> Levels:
        powers = [*(self._energy / max(self._count, 1)), *(float(peak) * float(peak) for peak in self._peaks)]
        return Levels(*map(_decibels, powers))
