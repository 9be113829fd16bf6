"""Lets stages adapt on the opening of a file before its first sample is filtered."""

import functools

import numpy as np

from rtfilter.engine.arrays import copy
from rtfilter.engine.block import Block, Format
from rtfilter.engine.jit import compiled
from rtfilter.engine.native import FLUSH_TO_ZERO, call_kernel, get_float_mode, set_float_mode
from rtfilter.engine.program import Program
from rtfilter.engine.slot import Slot


@compiled
def _run_rows(slot: Slot, block: Block, signal: np.ndarray, reference: np.ndarray) -> None:
    mode = get_float_mode()
    set_float_mode(mode | FLUSH_TO_ZERO)
    tick = block.signal_rows.shape[1]
    for start in range(0, signal.shape[1], tick):
        block.frames = min(tick, signal.shape[1] - start)
        for channel in range(block.channels):
            copy(signal[channel, start : start + tick], block.channel(channel))
        for channel in range(block.references):
            copy(reference[channel, start : start + tick], block.reference(channel))
        call_kernel(slot.code, slot.state, block)
        for channel in range(block.channels):
            copy(block.channel(channel), signal[channel, start:])
    set_float_mode(mode)


def _rehearse(slot: Slot, block: Block, signal: np.ndarray, reference: np.ndarray) -> np.ndarray:
    if signal.shape[1] != block.channels or reference.shape != (len(signal), block.references):
        raise ValueError(f"cannot rehearse on shapes {signal.shape} and {reference.shape}")
    rows = np.array(signal.T, np.float32, order="C")
    _run_rows(slot, block, rows, np.array(reference.T, np.float32, order="C"))
    return rows.T


def prime(program: Program, format: Format, signal: np.ndarray, reference: np.ndarray) -> None:
    """Each stage that looks ahead gets the opening as the stages before it would deliver it."""
    for index, slot in enumerate(program.slots):
        rehearse = functools.partial(_rehearse, slot, program.block)
        if frames := min(round(slot._stage.look_ahead_s * format.rate), len(signal)):
            slot._state.prime(signal[:frames], reference[:frames], rehearse)
        if not any(later._stage.look_ahead_s for later in program.slots[index + 1 :]):
            return
        primed = [(part, part.copy()) for part in slot._state.memory()]
        signal = np.nan_to_num(rehearse(signal, reference), posinf=0, neginf=0)
        reference = np.pad(reference, ((slot.latency, 0), (0, 0)))[: len(signal)]
        for part, saved in primed:
            part[:] = saved
