"""The modules that lean on Numba's internals."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from rtfilter.engine import simd
from rtfilter.engine.arrays import constant, zeros
from rtfilter.engine.jit import compiled
from rtfilter.engine.struct import Struct


class Counter(Struct):
    def __init__(self, step):
        self.step, self.total = step, np.float64(0)
        self.table = constant([1, 2, 3])

    def tail(self):
        return self.table[1:]

    def add(self, times):
        self.total += times * self.step * self.tail()[0]


class Counters(Struct):
    def __init__(self):
        self.parts = [Counter(1.0), Counter(10.0)]
        self.totals = zeros(2)

    def add(self):
        for index, part in enumerate(self.parts):
            part.add(3)
            self.totals[index] = part.total

    def allocate(self):
        return np.ones(3).sum()


def test_python_and_compiled_code_share_nested_state():
    counters = Counters()
    counters.parts[0].step = 2
    compiled(counters.add)()
    assert [part.total for part in counters.parts] == list(counters.totals) == [12, 60]


def test_memory_covers_what_changes_and_no_pointer_or_constant():
    counters = Counters()
    for part in counters.memory():
        part[:] = 0
    counters.parts[1].step = 1
    compiled(counters.add)()
    assert list(counters.totals) == [0, 6]


def test_shared_arrays_cannot_be_rebound():
    with pytest.raises(AttributeError, match="write into it"):
        Counters().totals = zeros(2)


def test_allocation_does_not_compile():
    with pytest.raises((numba.NumbaError, RuntimeError), match=r"NRT|Only accept returning"):
        compiled(Counters().allocate)()


def vector_arithmetic(x, out):
    a, b = simd.load(x, 0), simd.load(x, 3)
    simd.store(out, 0, simd.maximum(-a, 0.1) * b + simd.square_root(simd.absolute(b)) / 2 - simd.minimum(a, b))
    return simd.dot(x, x), simd.peak(x), simd.total(simd.select_greater(a, b, 1, 0))


def test_vectors_agree_with_numpy():
    x, out = np.random.default_rng(0).standard_normal(37).astype(np.float32), zeros(16)
    a, b = x[:16], x[3:19]
    assert compiled(vector_arithmetic)(x, out) == pytest.approx((x @ x, np.abs(x).max(), (a > b).sum()))
    np.testing.assert_allclose(out, np.maximum(-a, 0.1) * b + np.abs(b) ** 0.5 / 2 - np.minimum(a, b), atol=1e-6)


def test_the_cache_notices_a_changed_helper_in_another_file(tmp_path):
    (tmp_path / "caller.py").write_text("from rtfilter_helper import value\ndef call():\n    return value()\n")
    script = (
        "import caller, rtfilter.engine.jit as jit; f = jit.compiled(caller.call); print(f(), len(f.stats.cache_hits))"
    )
    results = []
    for value in "1", "1", "22":
        helper = f"from rtfilter.engine.jit import kernel\n@kernel\ndef value():\n    return {value}\n"
        (tmp_path / "rtfilter_helper.py").write_text(helper)
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        results.append(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment).split())
    assert results == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]
