"""What compiled callbacks get from C without the GIL: their buffers, and the time."""

import ctypes
import sys
from typing import Any

from llvmlite import ir
from numba import types

from rtfilter.engine.native import intrinsic
from rtfilter.engine.struct import Struct

# What `time.perf_counter_ns` calls, on every platform. It touches no Python object.
_COUNTER = "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounter"
_THROUGH_POINTER = _COUNTER.endswith("Raw")


@intrinsic
def array_at(_: Any, pointer: Any, size: Any) -> Any:
    """`numba.carray`, which does not compile without Numba's runtime."""
    kind = types.Array(pointer.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        item = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        context.populate_array(array, data=args[0], shape=[args[1]], strides=[item], itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(pointer, types.intp), emit


@intrinsic
def _nanoseconds(_: Any, code: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        if not _THROUGH_POINTER:
            return builder.call(builder.inttoptr(args[0], ir.FunctionType(int64, []).as_pointer()), [])
        with builder.goto_entry_block():
            slot = builder.alloca(int64)
        builder.call(builder.inttoptr(args[0], ir.FunctionType(ir.IntType(32), [slot.type]).as_pointer()), [slot])
        return builder.load(slot)

    return types.int64(types.int64), emit


class Clock(Struct):
    def __init__(self) -> None:
        self.code = ctypes.cast(getattr(ctypes.pythonapi, _COUNTER), ctypes.c_void_p).value

    def now(self) -> float:
        """Seconds, as `time.perf_counter` counts them."""
        return _nanoseconds(self.code) * 1e-9
