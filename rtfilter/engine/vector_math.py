"""exp, log, sigmoid and tanh on the vectors of `simd`. Numba would call the C library once for each number."""

import math
from typing import Any

from llvmlite import ir

from rtfilter.engine.jit import inlined
from rtfilter.engine.native import call_llvm, intrinsic
from rtfilter.engine.simd import LANES, Vector, maximum, minimum, vector

_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FRACTION_BITS = 23
_ROOT_HALF_BITS = 0x3F3504F3  # sqrt(1/2) as float32
_LN_2, _LOG2_E = math.log(2), 1 / math.log(2)
_MAX_EXPONENT = 125.0  # of 2: results and their reciprocals stay normal numbers
_MIN_NORMAL = 2.0**-126
# 2^r - 1 = C1 r + ... + C5 r^5 for |r| <= 1/2, by least squares on the relative error, which is 1e-7 at most.
_C1, _C2, _C3, _C4, _C5 = 0.69314685594, 0.24022238003, 0.05550892952, 0.00967169794, 0.00132186725


def _integers(value: int) -> Any:
    return _INTEGERS([value] * LANES)


@intrinsic
def _rounded(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.nearbyint.v{LANES}f32", args[0].type, args[0])

    return vector(vector), emit


@intrinsic
def _times_power_of_two(_: Any, x: Any, exponent: Any) -> Any:
    """x * 2^exponent, for whole exponents and normal results."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        step = builder.shl(builder.fptosi(args[1], _INTEGERS), _integers(_FRACTION_BITS))
        return builder.bitcast(builder.add(builder.bitcast(args[0], _INTEGERS), step), args[0].type)

    return vector(vector, vector), emit


@intrinsic
def _nearest_exponent(_: Any, x: Any) -> Any:
    """The whole n for which x / 2^n lies between sqrt(1/2) and sqrt(2)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shifted = builder.sub(builder.bitcast(args[0], _INTEGERS), _integers(_ROOT_HALF_BITS))
        return builder.sitofp(builder.ashr(shifted, _integers(_FRACTION_BITS)), args[0].type)

    return vector(vector), emit


@inlined
def _exp2(x: Vector) -> Vector:
    x = minimum(maximum(x, -_MAX_EXPONENT), _MAX_EXPONENT)
    whole = _rounded(x)
    r = x - whole
    return _times_power_of_two(1.0 + r * (_C1 + r * (_C2 + r * (_C3 + r * (_C4 + r * _C5)))), whole)


@inlined
def exp(x: Vector) -> Vector:
    """Relative error about 1e-7 (3 + |x|). It levels off beyond +-86, and is finite for every input, even NaN."""
    return _exp2(x * _LOG2_E)


@inlined
def log(x: Vector) -> Vector:
    """The natural logarithm, to a relative error of 4e-7. Zero and below count as the least normal number."""
    x = maximum(x, _MIN_NORMAL)
    exponent = _nearest_exponent(x)
    fraction = _times_power_of_two(x, -exponent)
    s = (fraction - 1.0) / (fraction + 1.0)
    z = s * s
    return exponent * _LN_2 + s * (2.0 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7))))  # 2 atanh(s)


@inlined
def sigmoid(x: Vector) -> Vector:
    """1 / (1 + exp(-x))."""
    return 1.0 / (1.0 + _exp2(x * -_LOG2_E))


@inlined
def tanh(x: Vector) -> Vector:
    """To an absolute error of 3e-7."""
    return 2.0 / (1.0 + _exp2(x * (-2 * _LOG2_E))) - 1.0
