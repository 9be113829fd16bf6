"""The straight-line vector code inside the FFT. It is written out as LLVM IR, which compiles far sooner than Python."""

import cmath
import dataclasses
import functools
import operator
from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rtfilter.engine.native import intrinsic
from rtfilter.engine.simd import LANES, vector

RADICES = (8, 7, 6, 5, 4, 3, 2)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_ZIP = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]


def _shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    return builder.shuffle_vector(a, b, _INTEGERS(list(lanes)))


def _shuffler(lanes: Iterable[int]) -> Any:
    """An intrinsic that picks these lanes from two vectors laid end to end."""

    def pick(_: Any, a: Any, b: Any) -> Any:
        return vector(vector, vector), lambda context, builder, _, args: _shuffle(builder, args[0], args[1], lanes)

    return intrinsic(pick)


evens, odds = _shuffler(range(0, 2 * LANES, 2)), _shuffler(range(1, 2 * LANES, 2))
zip_low, zip_high = _shuffler(_ZIP[:LANES]), _shuffler(_ZIP[LANES:])
first_reversed = _shuffler(range(LANES - 1, -1, -1))


@dataclasses.dataclass
class _Complex:
    """A vector of complex numbers, whose arithmetic emits instructions."""

    builder: Any
    real: Any
    imag: Any

    def __add__(self, other: "_Complex") -> "_Complex":
        add = self.builder.fadd
        return _Complex(self.builder, add(self.real, other.real), add(self.imag, other.imag))

    def __sub__(self, other: "_Complex") -> "_Complex":
        subtract = self.builder.fsub
        return _Complex(self.builder, subtract(self.real, other.real), subtract(self.imag, other.imag))

    def scaled(self, factor: Any) -> "_Complex":
        return _Complex(self.builder, self.builder.fmul(self.real, factor), self.builder.fmul(self.imag, factor))

    def times_minus_i(self) -> "_Complex":
        return _Complex(self.builder, self.imag, self.builder.fneg(self.real))

    def times(self, real: Any, imag: Any) -> "_Complex":
        return self.scaled(real) - self.scaled(imag).times_minus_i()

    def turned(self, step: int, steps: int) -> "_Complex":
        if step == 0:
            return self
        if 4 * step == steps:
            return self.times_minus_i()
        turn = cmath.exp(-2j * cmath.pi * step / steps)
        return self.times(_FLOATS([turn.real] * LANES), _FLOATS([turn.imag] * LANES))


def _dft(values: list[_Complex]) -> list[_Complex]:
    """Halves an even length; for an odd one, pairs the values that share a cosine."""
    size, half = len(values), len(values) // 2
    if size % 2 == 0:
        even, odd = _dft(values[::2]), [value.turned(k, size) for k, value in enumerate(_dft(values[1::2]))]
        return [*map(operator.add, even, odd), *map(operator.sub, even, odd)]
    sums = [values[j] + values[-j] for j in range(1, half + 1)]
    differences = [values[j] - values[-j] for j in range(1, half + 1)]
    result = [sum(sums, values[0])] * size
    for k in range(1, half + 1):
        turns = [cmath.exp(2j * cmath.pi * j * k / size) for j in range(1, half + 1)]
        cosines = (value.scaled(_FLOATS([turn.real] * LANES)) for value, turn in zip(sums, turns, strict=True))
        sines = (value.scaled(_FLOATS([turn.imag] * LANES)) for value, turn in zip(differences, turns, strict=True))
        shared, opposed = sum(cosines, values[0]), functools.reduce(operator.add, sines).times_minus_i()
        result[k], result[-k] = shared + opposed, shared - opposed
    return result


class _Memory:
    """Vector access to a float32 array, at `start + index * step`."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.builder, self.data = builder, context.make_array(kind)(context, builder, array).data

    def item(self, start: Any, index: int, step: Any) -> Any:
        return self.builder.gep(self.data, [self.builder.add(start, self.builder.mul(step, step.type(index)))])

    def load(self, *place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.item(*place), _FLOATS.as_pointer()), align=4)

    def store(self, value: Any, *place: Any) -> None:
        self.builder.store(value, self.builder.bitcast(self.item(*place), _FLOATS.as_pointer()), align=4)

    def broadcast(self, start: Any, index: int) -> Any:
        number = self.builder.load(self.item(start, index, start.type(1)))
        first = self.builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
        return _shuffle(self.builder, first, first, [0] * LANES)


@intrinsic
def butterfly(_: Any, work: Any, turns: Any, radix: Any, places: Any) -> Any:
    """One DFT of `radix` vectors in `work`, with output k multiplied by the complex number k of `turns`.

    `places` is (source, source step, target, target step, offset of the imaginary parts, start in `turns`).
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, table = (_Memory(context, builder, signature.args[i], args[i]) for i in range(2))
        source, source_step, target, target_step, plane, turn = cgutils.unpack_tuple(builder, args[3])
        sources, targets = (source, builder.add(source, plane)), (target, builder.add(target, plane))
        done = builder.append_basic_block()
        switch = builder.switch(args[2], done)
        for size in RADICES:
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(size, builder.block)
            inputs = [_Complex(builder, *(data.load(part, j, source_step) for part in sources)) for j in range(size)]
            for k, value in enumerate(_dft(inputs)):
                output = value.times(table.broadcast(turn, 2 * k), table.broadcast(turn, 2 * k + 1)) if k else value
                data.store(output.real, targets[0], k, target_step)
                data.store(output.imag, targets[1], k, target_step)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(work, turns, types.intp, types.UniTuple(types.intp, 6)), emit


@intrinsic
def transpose(_: Any, work: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> Any:
    """Moves a square of LANES vectors within `work`, exchanging rows and columns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = _Memory(context, builder, signature.args[0], args[0])
        rows = [data.load(args[1], row, args[2]) for row in range(LANES)]
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
            rows = [_shuffle(builder, a, b, lanes) for a, b in pairs for lanes in (_ZIP[:LANES], _ZIP[LANES:])]
        for index, row in enumerate(rows):
            data.store(row, args[3], index, args[4])

    return types.void(work, *[types.intp] * 4), emit


@intrinsic
def call_method(_: Any, code: Any, struct: Any, number: Any) -> Any:
    """Calls the C function at address `code`, which takes a Struct and an integer and returns an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[2].type, [args[1].type, args[2].type])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.intp(types.int64, struct, types.intp), emit
