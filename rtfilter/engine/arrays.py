"""Arrays for kernels to work on."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rtfilter.engine.jit import inlined

CACHE_LINE = 64


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Aligned for vector loads, and already paged in, so that the audio thread takes no page faults."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    raw = np.full(size + CACHE_LINE, 0, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def constant(values: ArrayLike, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An aligned, read-only copy. Resets and live changes skip it, and states may share it."""
    array = zeros(np.shape(values), dtype)
    array[...] = values
    array.setflags(write=False)
    return array


@inlined
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """`target[:source.size] = source`, which Numba would compile with an allocation."""
    for i in range(source.size):
        target[i] = source[i]
