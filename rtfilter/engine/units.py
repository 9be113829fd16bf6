"""The units in which callers' samples come."""

import numpy as np


def full_scale(samples: np.ndarray) -> float:
    """The value that stands for 1. Integers of up to 32 bits are taken for audio; anything else is left as it is."""
    return 2.0 ** (8 * samples.itemsize - 1) if samples.dtype.kind in "iu" and samples.itemsize <= 4 else 1.0
