"""How two devices' clocks relate, learned from the times of their callbacks."""

import math

import numpy as np

from rtfilter.engine.struct import Struct

WINDOW_S = 0.2  # a callback may be late but never early, so each window's earliest shows the clock itself
MEMORY = 600  # windows: crystals wander with temperature over minutes
JUMP_S = 0.001  # a larger step between windows is lost audio, not drift
MAX_DRIFT = 0.002
SETTLING, EVIDENCE = 6, 4.0  # windows and standard errors before a drift is believed


class Drift(Struct):
    """A line fitted to the offset between the two streams' origins: recursive least squares with a fading memory."""

    def __init__(self) -> None:
        self.offset, self.slope, self.variance = np.float64(0), np.float64(0), np.float64(0)
        self.windows = 0
        self.doubted = False

    def observe(self, offset: float, elapsed: float) -> None:
        """Takes a window's offset, `elapsed` seconds after the last."""
        self.offset += self.slope * elapsed
        error = offset - self.offset
        if not self.windows or abs(error) > JUMP_S:
            self.doubted = self.windows > 0 and not self.doubted  # one odd window is a stall that may be made up
            if self.doubted:
                return
            if self.windows < SETTLING:
                self.windows, self.slope, self.variance = 1, np.float64(0), np.float64(0)
            self.offset = np.float64(offset)
            return
        self.doubted = False
        self.windows = n = min(self.windows + 1, MEMORY)
        gain = 2 * (2 * n - 1) / (n * (n + 1))
        self.offset += gain * error
        self.slope = np.float64(min(max(self.slope + 6 / (n * (n + 1)) * error / elapsed, -MAX_DRIFT), MAX_DRIFT))
        if n > 2:
            self.variance += ((1 - gain) * error**2 - self.variance) / (n - 2)

    def believed(self) -> float:
        """The drift, or exactly 0 while the clocks may be one, because a canceller feels even a part in a million."""
        n = self.windows
        if n < SETTLING or abs(self.slope) * n * WINDOW_S < EVIDENCE * math.sqrt(12 * self.variance / n):
            return 0.0
        return self.slope
