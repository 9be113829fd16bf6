"""Vectors of 16 float32 for kernels, where LLVM's own vectoriser falls short. LLVM splits them on narrower CPUs.

Vectors take + - * / and unary minus, with each other and with numbers; `a * b + c` becomes one fused operation.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from rtfilter.engine.jit import kernel
from rtfilter.engine.native import call_llvm, intrinsic, item_pointer

LANES = 16
Vector = Any  # for annotations: vectors exist only in compiled code
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // LANES) * LANES


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == vector:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _on_vectors(operation: Callable[..., Any]) -> Callable[..., Any]:
    """Turns `operation(builder, *vectors)` into a Numba code generator that takes numbers as well."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return operation(
            builder, *(_as_vector(context, builder, *arg) for arg in zip(args, signature.args, strict=True))
        )

    return emit


def _define(function: Any, operation: Callable[..., Any], *operands: tuple[Any, ...]) -> None:
    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            fits = vector in args and all(isinstance(arg, VectorType | types.Number) for arg in args)
            return vector(*args) if fits else None

    infer_global(function)(Template)
    for kinds in operands:
        lower_builtin(function, *kinds)(_on_vectors(operation))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define(
            _operator,
            lambda builder, a, b, instruction=_instruction: getattr(builder, instruction)(a, b),
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        )
_define(operator.neg, lambda builder, a: builder.fneg(a), (VectorType,))


def _vector_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if context.enable_boundscheck:
        size = context.make_array(signature.args[0])(context, builder, args[0]).nitems
        for index in args[1], builder.add(args[1], args[1].type(LANES - 1)):
            cgutils.do_boundscheck(context, builder, index, size)
    return builder.bitcast(item_pointer(context, builder, signature, args), _FLOATS.as_pointer())


def _holds_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at flat `index` of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_pointer(context, builder, signature, args), align=4)

    return (vector(array, types.intp), emit) if _holds_floats(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_pointer(context, builder, signature, args), align=4)

    return (types.void(array, types.intp, vector), emit) if _holds_floats(array) else None


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return vector(types.float32), _on_vectors(lambda builder, a: a)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""
    name, start = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
    return types.float32(vector), _on_vectors(
        lambda b, a: call_llvm(b, name, start.type, start, a, fastmath=["reassoc"])
    )


@intrinsic
def select_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a > b else otherwise`, lane by lane."""
    choose = _on_vectors(lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d))
    return vector(a, b, then, otherwise), choose


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return vector(a, b), _on_vectors(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return vector(a, b), _on_vectors(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return vector(vector), _on_vectors(lambda builder, a: call_llvm(builder, f"llvm.fabs.v{LANES}f32", _FLOATS, a))


@intrinsic
def square_root(_: Any, a: Any) -> Any:
    return vector(vector), _on_vectors(lambda builder, a: call_llvm(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, a))


@intrinsic
def greatest(_: Any, a: Any) -> Any:
    """The largest lane, none of which may be NaN."""
    name = f"llvm.vector.reduce.fmax.v{LANES}f32"
    return types.float32(vector), _on_vectors(lambda b, a: call_llvm(b, name, ir.FloatType(), a, fastmath=["nnan"]))


@kernel
def dot(a: np.ndarray, b: np.ndarray) -> Any:
    """The dot product over `a`'s length."""
    whole, lanes = a.size - a.size % LANES, splat(0)
    for i in range(0, whole, LANES):
        lanes += load(a, i) * load(b, i)
    result = total(lanes)
    for i in range(whole, a.size):
        result += a[i] * b[i]
    return result


@kernel
def peak(samples: np.ndarray) -> Any:
    """The largest magnitude among finite samples."""
    whole, lanes = samples.size - samples.size % LANES, splat(0)
    for i in range(0, whole, LANES):
        lanes = maximum(absolute(load(samples, i)), lanes)
    result = greatest(lanes)
    for i in range(whole, samples.size):
        result = max(result, abs(samples[i]))
    return result
