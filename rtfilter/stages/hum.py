"""The mains hum canceller."""

import math

import numpy as np

from rtfilter.engine.block import Block, Format
from rtfilter.engine.parameters import parameter
from rtfilter.engine.stage import Readings, Rehearsal, Stage, State
from rtfilter.stages.hum_canceller import Canceller
from rtfilter.stages.hum_tracker import SETTLED_S

MAINS_HZ = {"auto": (50.0, 60.0), "50": (50.0,), "60": (60.0,)}
LOOK_AHEAD_S = 3.0  # long enough to hold a pause in speech, and to lock on faint hum
NO_HUM_DB = -200.0


class Hum(Stage):
    """Subtracts mains hum and buzz, with no delay and no notches. Input without hum passes untouched.

    The output is x - Re(sum of a[k] exp(i k phase)). A search finds steady lines within 1 Hz of the mains frequency.
    Kalman filters then follow the phase, the frequency and each a[k], on frames of four mains periods, and learn
    least where there is most other sound. Each channel is treated alone, at any level.
    """

    name = "hum"
    mains: str = parameter("auto", "Mains frequency in Hz; auto finds 50 or 60", choices=tuple(MAINS_HZ))
    harmonics: int = parameter(170, "Most harmonics to remove; 170 reach above 8 kHz", low=1, high=400)

    @property
    def look_ahead_s(self) -> float:
        return LOOK_AHEAD_S

    def build(self, format: Format) -> State:
        return HumState(self, format)


class HumState(State):
    def __init__(self, stage: Hum, format: Format) -> None:
        nominals = MAINS_HZ[stage.mains]
        self.cancellers = [Canceller(nominals, stage.harmonics, format.rate) for _ in range(format.channels)]

    def process(self, block: Block) -> None:
        for channel in range(block.channels):
            self.cancellers[channel].process(block.channel(channel))

    def prime(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        """Runs through the opening backwards, and so arrives at its first sample locked."""
        if len(signal) < SETTLED_S * self.cancellers[0].rate:  # too short to settle on the way back alone
            self._rehearse_and_turn(signal, reference, rehearse)
        self._rehearse_and_turn(signal[::-1], reference[::-1], rehearse)

    def _rehearse_and_turn(self, signal: np.ndarray, reference: np.ndarray, rehearse: Rehearsal) -> None:
        rehearse(signal, reference)
        for canceller in self.cancellers:
            canceller.turn_round()

    def readings(self) -> Readings:
        """Of the channel with the most hum. The level is its RMS, in decibels from 1."""
        found = [(each.tracker.power, each.tracker.hz) for each in self.cancellers if each.tracker.present]
        strongest, hz = max(found, default=(0.0, 0.0))
        return {"frequency_hz": hz, "level_db": 10 * math.log10(strongest / 2) if strongest > 0 else NO_HUM_DB}
