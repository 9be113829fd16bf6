"""Shows the speech network its input at a level that it knows, whatever the units. The output keeps its own level."""

import numpy as np

from rtfilter.engine.arrays import zeros
from rtfilter.engine.simd import peak
from rtfilter.engine.struct import Struct

# Peak levels. The network does equally well from QUIET to LOUD, and there its input is left exactly as it is.
QUIET, LOUD, BEST = 0.01, 4.0, 0.15
BEND = 4  # dB towards BEST for each dB past a limit, so that the gain never jumps
MEMORY_S = 4.0  # longer than a pause for breath
MAX_RISE = 4.0  # of the remembered level in one hop, so that a wild sample is not taken for the level
# A stream may begin with room noise, and ordinary speech to come. So QUIET rises from this share, in this time.
OPENING_SHARE, OPENING_S = 0.1, 2.0
TYPICAL_PERCENTILE = 95  # of the hops' peaks in a file's opening


class LevelKeeper(Struct):
    def __init__(self, hop_s: float) -> None:
        self.peaks, self.next = zeros(round(MEMORY_S / hop_s)), 0
        self.level, self.quiet = np.float64(0), QUIET * OPENING_SHARE
        self.quiet_growth = OPENING_SHARE ** (-hop_s / OPENING_S)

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
        level = self.level = np.float64(max(held, loudest))
        if level < self.quiet:
            return min(self.quiet * (self.quiet / level) ** BEND, BEST) / level
        if level > LOUD:
            return max(LOUD * (LOUD / level) ** BEND, BEST) / level
        return 1.0
