"""Times the `gmdh` package, which needs NumPy 1.26 and so runs under a Python of its own.

Takes an .npz file of `rows`, `target` and `other_rows`, and replaces it with its two timings and its `estimate`.
"""

import sys
import time
import timeit

import gmdh
import numpy as np

if __name__ == "__main__":
    data = dict(np.load(sys.argv[1]))

    def fit() -> gmdh.Mia:
        return gmdh.Mia().fit(data["rows"], data["target"], k_best=10)  # fitting one model twice exhausts the memory

    model = fit()
    seconds = {
        name: min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))
        for name, work in [("fit", fit), ("filter", lambda: model.predict(data["other_rows"]))]
    }
    np.savez(sys.argv[1], estimate=model.predict(data["other_rows"]), **seconds)
