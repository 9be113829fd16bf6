import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from rtfilter.engine.jit import compiled
from rtfilter.engine.matrix import multiply


@pytest.mark.parametrize(
    ("rows", "depth", "width", "step", "start_rows"), [(22, 48, 144, 48, 1), (44, 96, 32, 32, 44), (13, 5, 16, 7, 1)]
)
def test_products_match_numpy_and_write_nothing_else(rows, depth, width, step, start_rows):
    random = np.random.default_rng(rows)
    x, weights, start = (
        random.standard_normal(shape, np.float32)
        for shape in ((rows - 1) * step + depth, (depth, width), (start_rows, width))
    )
    fenced = np.full((rows + 2, width), np.nan, np.float32)
    compiled(multiply)(x, step, weights, start, fenced[1:-1])
    expected = start + np.lib.stride_tricks.sliding_window_view(x, depth)[::step].astype(float) @ weights
    np.testing.assert_allclose(fenced[1:-1], expected, atol=2e-5)
    assert np.isnan(fenced[[0, -1]]).all()


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names an x86 CPU")
def test_the_tile_for_narrower_cpus_gives_the_same_products():
    older = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2"}
    script = (
        f"import runpy; test = runpy.run_path({__file__!r})['test_products_match_numpy_and_write_nothing_else'];"
        "from rtfilter.engine.matrix import TILE_ROWS; test(22, 48, 48, 48, 1); print(TILE_ROWS)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | older, capture_output=True, text=True)
    assert done.stdout.strip() == "6", done.stderr
