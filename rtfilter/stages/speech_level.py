"""Shows the speech network its input at a level that it knows, whatever the units. The output keeps its own level."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.simd import peak
from rtfilter.engine.struct import Struct

# Peak levels. The network does equally well from QUIET to LOUD, and there its input is left exactly as it is.
QUIET, LOUD, BEST = 0.01, 4.0, 0.15
MEMORY_S = 4.0  # longer than a pause for breath
MAX_RISE = 4.0  # of the remembered level in one hop, so that a wild sample is not taken for the level
OPENING_SHARE = 0.1  # of QUIET: a stream that has just begun may be room noise, with ordinary speech to come
TYPICAL_PERCENTILE = 95  # of the hops' peaks in a file's opening


class LevelKeeper(Struct):
    def __init__(self, hop_s: float) -> None:
        self.peaks, self.next = zeros(round(MEMORY_S / hop_s)), 0
        self.quiet = QUIET * OPENING_SHARE
        self.quiet_growth = OPENING_SHARE ** (-1 / self.peaks.size)

    def foresee(self, opening: np.ndarray, hop: int) -> None:
        """Takes the level from the start of a recording, (frames, channels)."""
        peaks = np.maximum.reduceat(np.abs(opening).ravel(), np.arange(0, opening.size, hop * opening.shape[1]))
        if peaks.any():
            self.peaks[-1] = np.percentile(peaks[peaks > 0], TYPICAL_PERCENTILE, method="higher")
            self.quiet = QUIET

    def gain(self, loudest: float) -> float:
        """The gain for a frame with this peak, which is above zero. Past either limit it bends towards BEST."""
        held = peak(self.peaks)
        self.peaks[self.next] = min(loudest, MAX_RISE * (held if held > 0 else LOUD))
        self.next = (self.next + 1) % self.peaks.size
        self.quiet = min(self.quiet * self.quiet_growth, QUIET)
        level = np.float64(max(held, loudest))
        if level < self.quiet:
            return min(self.quiet * (self.quiet / level) ** 2, BEST) / level
        if level > LOUD:
            return max(LOUD * (LOUD / level) ** 2, BEST) / level
        return 1.0
