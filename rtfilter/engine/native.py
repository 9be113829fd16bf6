"""Machine-level operations that Numba lacks: atomics, calls through pointers and the floating-point mode."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

intrinsic: Any = numba_intrinsic  # callers do not pass the first parameter, which a type checker cannot know

_ARM = platform.machine().lower() in ("arm64", "aarch64")
FLUSH_TO_ZERO = 1 << 24 if _ARM else 0x8040  # FPCR.FZ; MXCSR.FTZ and DAZ. Denormals are up to 100 times slower.
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def call_llvm(builder: Any, name: str, returns: Any, *args: Any, **options: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **options)


def item_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of item args[1] of the array args[0]."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    """Reads int64 `array[index]`, and with it everything that the other thread wrote before `store_release`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(item_pointer(context, builder, signature, args), "acquire", 8)

    return types.int64(types.int64[::1], types.intp), emit


@intrinsic
def store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], item_pointer(context, builder, signature, args), "release", 8)

    return types.void(types.int64[::1], types.intp, types.int64), emit


@intrinsic
def struct_at(_: Any, address: Any, like: Any) -> Any:
    """The Struct at `address`, which must be of the same kind as `like`."""
    return like(types.int64, like), lambda context, builder, sig, args: builder.inttoptr(args[0], cgutils.voidptr_t)


@intrinsic
def call_kernel(_: Any, code: Any, state: Any, block: Any) -> Any:
    """Calls the C function at address `code` with the Struct at address `state`, and `block`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = cgutils.voidptr_t
        callee = builder.inttoptr(args[0], ir.FunctionType(pointer, [pointer, pointer]).as_pointer())
        builder.call(callee, [builder.inttoptr(args[1], pointer), args[2]])

    return types.void(types.int64, types.int64, block), emit


@intrinsic
def copy_bytes(_: Any, source: Any, target: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, end = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memcpy(builder, end, start, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def get_float_mode(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _ARM:
            return call_llvm(builder, "llvm.aarch64.get.fpcr", _INT64)
        slot = cgutils.alloca_once(builder, _INT32)
        call_llvm(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))
        return builder.zext(builder.load(slot), _INT64)

    return types.int64(), emit


@intrinsic
def set_float_mode(_: Any, mode: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if _ARM:
            call_llvm(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), args[0])
        else:
            slot = cgutils.alloca_once_value(builder, builder.trunc(args[0], _INT32))
            call_llvm(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, cgutils.voidptr_t))

    return types.void(types.int64), emit
