"""SpeexDSP's echo canceller (MDF), as a peer for the reference canceller."""

import ctypes
import ctypes.util
from typing import Any

import numpy as np

from rtfilter.engine.jit import compiled

LIBRARY = ctypes.util.find_library("speexdsp")  # None where it is not installed
SET_SAMPLING_RATE = 24  # SPEEX_ECHO_SET_SAMPLING_RATE
FULL_SCALE = 32768


def to_integers(samples: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def _each_block(step: Any, state: int, signal: np.ndarray, reference: np.ndarray, output: np.ndarray) -> None:
    for index in range(len(signal)):
        step(state, signal[index].ctypes.data, reference[index].ctypes.data, output[index].ctypes.data)


def cancel(signal: np.ndarray, reference: np.ndarray, rate: int, taps: int, block: int) -> np.ndarray:
    """Takes and returns int16, (frames,) or (frames, channels), in whole blocks. The loop over them is compiled."""
    library = ctypes.CDLL(LIBRARY)
    library.speex_echo_state_init_mc.restype = ctypes.c_void_p
    step = ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 4)(("speex_echo_cancellation", library))
    blocks = len(signal) // block
    signal_rows, reference_rows = (x[: blocks * block].reshape(blocks, -1) for x in (signal, reference))
    output = np.empty_like(signal_rows)
    state = library.speex_echo_state_init_mc(block, taps, signal[0].size, reference[0].size)
    library.speex_echo_ctl(ctypes.c_void_p(state), SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(rate)))
    compiled(_each_block)(step, state, signal_rows, reference_rows, output)
    library.speex_echo_state_destroy(ctypes.c_void_p(state))
    return output.reshape(-1, *signal.shape[1:])
