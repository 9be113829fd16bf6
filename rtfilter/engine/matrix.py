"""Products of small float32 matrices, in tiles that stay in the CPU's vector registers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config

from rtfilter.engine.jit import kernel
from rtfilter.engine.native import call_llvm, intrinsic
from rtfilter.engine.simd import LANES

_FEATURES = getattr(config, "CPU_FEATURES", None) or codegen.get_host_cpu_features()
# The sums of a tile, one row of weights and one input must all fit. AVX-512 has room for 32 of our vectors, and
# AVX2 and NEON for 8. Numba's cache is kept apart by CPU, so the choice cannot go stale.
TILE_ROWS, TILE_VECTORS = (11, 2) if "+avx512f" in _FEATURES else (6, 1)
_FLOATS, _LANE_INDICES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _Rows:
    """Emits code that reaches into a matrix whose rows lie `step` items apart."""

    def __init__(self, builder: Any, first: Any, step: Any) -> None:
        self.builder, self.first, self.step = builder, first, step

    def _item(self, row: Any, column: Any) -> Any:
        row, column = (self.step.type(index) if isinstance(index, int) else index for index in (row, column))
        return self.builder.gep(self.builder.gep(self.first, [self.builder.mul(row, self.step)]), [column])

    def _vector(self, row: Any, column: int) -> Any:
        return self.builder.bitcast(self._item(row, column), _FLOATS.as_pointer())

    def load(self, row: Any, column: int) -> Any:
        return self.builder.load(self._vector(row, column), align=4)

    def store(self, row: int, column: int, value: Any) -> None:
        self.builder.store(value, self._vector(row, column), align=4)

    def splat(self, row: int, column: Any) -> Any:
        number = self.builder.load(self._item(row, column))
        first = self.builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, _LANE_INDICES(None))


@contextlib.contextmanager
def _rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Yields the index of a loop that LLVM may not unroll: it would spill the tile, and halve the speed."""
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        last_block = builder.block
    module = builder.module
    hints = ir.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = hints, module.add_metadata(["llvm.loop.unroll.disable"])
    last_block.terminator.set_metadata("llvm.loop", hints)


def _tile(vectors: int) -> Any:
    """Code for `result = start + x @ weights` on TILE_ROWS rows and this many vectors of columns.

    Each matrix is given as (array, index of the tile's first item, step from row to row).
    """
    rows, columns = range(TILE_ROWS), range(0, vectors * LANES, LANES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def matrix(kind: Any, packed: Any) -> _Rows:
            array, first, step = cgutils.unpack_tuple(builder, packed)
            return _Rows(builder, builder.gep(context.make_array(kind[0])(context, builder, array).data, [first]), step)

        x, weights, start, result = map(matrix, signature.args[:4], args[:4])
        sums = {(r, c): cgutils.alloca_once_value(builder, start.load(r, c)) for r in rows for c in columns}
        with _rolled_loop(builder, args[4]) as index:
            factors = {column: weights.load(index, column) for column in columns}
            for row in rows:
                value = x.splat(row, index)
                for column in columns:
                    terms = value, factors[column], builder.load(sums[row, column])
                    builder.store(call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, *terms), sums[row, column])
        for place, total in sums.items():
            result.store(*place, builder.load(total))

    @intrinsic
    def tile(_: Any, x: Any, weights: Any, start: Any, result: Any, depth: Any) -> Any:
        return types.void(x, weights, start, result, types.intp), emit

    return tile


_wide_tile, _narrow_tile = _tile(TILE_VECTORS), _tile(1)


@kernel
def multiply(x: np.ndarray, x_step: int, weights: np.ndarray, start: np.ndarray, result: np.ndarray) -> None:
    """`result = start + x @ weights`. The caller vouches for the shapes.

    The rows of the flat array `x` begin `x_step` apart, and overlap in a convolution. `start` has one row, or one for
    each of the result's. The result has whole vectors of columns and TILE_ROWS rows or more, and is none of the inputs.
    """
    (rows, width), depth = result.shape, weights.shape[0]
    start_step = width if start.shape[0] > 1 else 0
    for next_row in range(0, rows, TILE_ROWS):
        row, column = min(next_row, rows - TILE_ROWS), 0  # the last tile may repeat some rows
        while column < width:
            factors = (x, row * x_step, x_step), (weights, column, width)
            sums = (start, row * start_step + column, start_step), (result, row * width + column, width)
            if column + TILE_VECTORS * LANES <= width:
                _wide_tile(factors[0], factors[1], sums[0], sums[1], depth)
                column += TILE_VECTORS * LANES
            else:
                _narrow_tile(factors[0], factors[1], sums[0], sums[1], depth)
                column += LANES
