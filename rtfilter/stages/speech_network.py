"""The speech denoiser's network, a frame at a time. training/speech_model.py is the same network in PyTorch."""

from collections.abc import Mapping

import numpy as np

from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.jit import inlined, kernel
from rtfilter.engine.matrix import multiply
from rtfilter.engine.simd import LANES, Vector, load, padded, splat, square_root, store, total
from rtfilter.engine.struct import Struct
from rtfilter.engine.vector_math import sigmoid, tanh

BIN_HZ = 50  # frames are 20 ms at every rate, so one network serves all
LOW_BINS, HIGH_BANDS, BAND_BINS = 160, 16, 20  # single bins up to 8 kHz, then bands of 1 kHz up to 24 kHz
BINS, BANDS = LOW_BINS + HIGH_BANDS * BAND_BINS, LOW_BINS + HIGH_BANDS
FEATURES, OUTPUTS = 4, 2  # for each band
TOKEN_BANDS = 4
TOKENS = BANDS // TOKEN_BANDS
PAIRS = TOKENS // 2  # the recurrent blocks take two neighbouring tokens as one
OUTER, INNER, BLOCKS = 32, 48, 3
NORM_EPSILON = 1e-5

Weights = Mapping[str, np.ndarray]


def _layer_shapes() -> dict[str, tuple[int, int]]:
    """Outputs and inputs by PyTorch's name, which has "weight" or "bias" in place of the braces."""
    layers = {
        "embed.{}": (OUTER, TOKEN_BANDS * FEATURES),
        "encode.{}": (OUTER, 3 * OUTER),
        "down.{}": (INNER, 2 * OUTER),
        "up.{}": (2 * OUTER, INNER),
        "decode.{}": (OUTER, 3 * OUTER),
        "refine.{}": (OUTER, OUTER),
        "head.{}": (TOKEN_BANDS * OUTPUTS, OUTER),
    }
    widths = {"gru.{}_ih_l0": 3, "gru.{}_hh_l0": 3, "after_gru.{}": 1, "gates.{}": 2, "after_mix.{}": 1}
    for block in range(BLOCKS):
        layers |= {f"blocks.{block}.{name}": (times * INNER, INNER) for name, times in widths.items()}
    return layers


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Every array of the network."""
    shapes: dict[str, tuple[int, ...]] = {"position": (TOKENS, OUTER)}
    shapes |= {f"blocks.{block}.across": (PAIRS, PAIRS) for block in range(BLOCKS)}
    for name, shape in _layer_shapes().items():
        shapes[name.format("weight")], shapes[name.format("bias")] = shape, shape[:1]
    return shapes


class Linear(Struct):
    """A matrix (outputs, inputs) and a bias, which may differ from row to row. Outputs are padded to whole vectors."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray) -> None:
        padding = (0, 0), (0, padded(len(matrix)) - len(matrix))
        self.matrix, self.bias = constant(np.pad(matrix.T, padding)), constant(np.pad(np.atleast_2d(bias), padding))

    def apply(self, x: np.ndarray, step: int, result: np.ndarray) -> None:
        multiply(x, step, self.matrix, self.bias, result)


class Layers:
    """Weights as the kernels read them. Nothing writes to them, so any number of networks can share them."""

    def __init__(self, weights: Weights) -> None:
        arrays = {**weights, "embed.bias": np.add(weights["embed.bias"], weights["position"], dtype=float)}
        self.linear = {
            name: Linear(arrays[name.format("weight")], arrays[name.format("bias")]) for name in _layer_shapes()
        }
        self.across = [constant(arrays[f"blocks.{block}.across"].ravel()) for block in range(BLOCKS)]


@inlined
def _silu(x: Vector) -> Vector:
    return x * sigmoid(x)


@kernel
def _activate(x: np.ndarray, skip: np.ndarray, result: np.ndarray) -> None:
    """`result = skip + silu(x)`, flat, in tokens that have a row of zeros on either side."""
    for i in range(0, TOKENS * OUTER, LANES):
        store(result, OUTER + i, load(skip, OUTER + i) + _silu(load(x, i)))


@kernel
def _add_and_normalise(change: np.ndarray, x: np.ndarray, normalised: np.ndarray) -> None:
    """Adds `change` to `x`, and scales a copy of each row to an RMS of one."""
    for row in range(0, PAIRS * INNER, INNER):
        squares = splat(0)
        for i in range(row, row + INNER, LANES):
            value = load(x, i) + load(change, i)
            store(x, i, value)
            squares += value * value
        scale = 1.0 / square_root(splat(total(squares)) * (1 / INNER) + NORM_EPSILON)
        for i in range(row, row + INNER, LANES):
            store(normalised, i, load(x, i) * scale)


class Workspace(Struct):
    """Buffers that the blocks share, so that they stay in the first-level cache."""

    def __init__(self) -> None:
        self.x, self.y = zeros(PAIRS * INNER), zeros(PAIRS * INNER)
        self.change, self.values = zeros((PAIRS, INNER)), zeros((PAIRS, INNER))
        self.from_input, self.from_memory = zeros((PAIRS, 3 * INNER)), zeros((PAIRS, 3 * INNER))
        self.gates = zeros((PAIRS, 2 * INNER))
        self.ones = constant(np.ones((1, INNER)))


class RecurrentBlock(Struct):
    """A GRU through time that all tokens share, then a gated mix across tokens. Both are residual.

    Each half first adds the `change` that the one before it left to the workspace's `x`.
    """

    def __init__(self, layers: Layers, index: int) -> None:
        linear, prefix = layers.linear, f"blocks.{index}."
        self.on_input = linear[prefix + "gru.{}_ih_l0"]
        self.on_memory = linear[prefix + "gru.{}_hh_l0"]
        self.after_gru = linear[prefix + "after_gru.{}"]
        self.gates = linear[prefix + "gates.{}"]
        self.after_mix = linear[prefix + "after_mix.{}"]
        self.across = layers.across[index]
        self.hidden = zeros(PAIRS * INNER)

    def recur(self, work: Workspace) -> None:
        hidden, new, old = self.hidden, work.from_input, work.from_memory
        _add_and_normalise(work.change, work.x, work.y)
        self.on_input.apply(work.y, INNER, new)
        self.on_memory.apply(hidden, INNER, old)
        for row in range(PAIRS):  # short loops let the CPU overlap more of these long chains of operations
            for i in range(3 * INNER * row, 3 * INNER * row + 2 * INNER, LANES):
                store(new, i, sigmoid(load(new, i) + load(old, i)))
        for row in range(PAIRS):
            for column in range(0, INNER, LANES):
                i, at = 3 * INNER * row + column, INNER * row + column
                reset, keep = load(new, i), load(new, i + INNER)
                candidate = tanh(load(new, i + 2 * INNER) + reset * load(old, i + 2 * INNER))
                store(hidden, at, candidate + keep * (load(hidden, at) - candidate))
        self.after_gru.apply(hidden, INNER, work.change)

    def mix(self, work: Workspace) -> None:
        y, gates, values, change = work.y, work.gates, work.values, work.change
        _add_and_normalise(change, work.x, y)
        self.gates.apply(y, INNER, gates)
        for row in range(PAIRS):
            for column in range(0, INNER, LANES):
                i, at = 2 * INNER * row + column, INNER * row + column
                store(y, at, _silu(load(gates, i)))
                store(values, at, _silu(load(gates, i + INNER)))
        multiply(self.across, PAIRS, values, work.ones, change)
        for i in range(0, PAIRS * INNER, LANES):
            store(y, i, load(y, i) * load(change, i))
        self.after_mix.apply(y, INNER, change)


class Network(Struct):
    """From `features`, FEATURES for each band, to `mask`, in which each token's row starts with its bands' OUTPUTS."""

    def __init__(self, layers: Layers) -> None:
        linear = layers.linear
        self.embed, self.encode, self.down = linear["embed.{}"], linear["encode.{}"], linear["down.{}"]
        self.blocks = [RecurrentBlock(layers, block) for block in range(BLOCKS)]
        self.up, self.decode = linear["up.{}"], linear["decode.{}"]
        self.refine, self.head = linear["refine.{}"], linear["head.{}"]
        self.work = Workspace()
        self.features, self.mask = zeros(BANDS * FEATURES), zeros((TOKENS, LANES))
        # A row of zeros on either side lets a layer read each token with both its neighbours as one row.
        self.first, self.second, self.nothing = (zeros((TOKENS + 2) * OUTER) for _ in range(3))
        self.sums, self.pairs = zeros((TOKENS, OUTER)), zeros((PAIRS, 2 * OUTER))

    def run(self) -> None:
        first, second, sums, pairs, work = self.first, self.second, self.sums, self.pairs, self.work
        x, change = work.x, work.change
        self.embed.apply(self.features, TOKEN_BANDS * FEATURES, sums)
        _activate(sums, self.nothing, first)
        self.encode.apply(first, OUTER, sums)
        _activate(sums, first, second)
        self.down.apply(second[OUTER:], 2 * OUTER, change)
        for i in range(0, x.size, LANES):
            store(x, i, splat(0))
        for index in range(BLOCKS):
            self.blocks[index].recur(work)
            self.blocks[index].mix(work)
        for i in range(0, x.size, LANES):
            store(x, i, load(x, i) + load(change, i))
        self.up.apply(x, INNER, pairs)
        for i in range(0, TOKENS * OUTER, LANES):
            store(second, OUTER + i, load(second, OUTER + i) + load(pairs, i))
        self.decode.apply(second, OUTER, sums)
        for i in range(OUTER, (TOKENS + 1) * OUTER, LANES):
            store(second, i, load(second, i) + load(first, i))
        _activate(sums, second, second)
        self.refine.apply(second[OUTER:], OUTER, sums)
        _activate(sums, self.nothing, second)
        self.head.apply(second[OUTER:], OUTER, self.mask)
