"""Learns how long NumPy's matrix product takes on this CPU, from 40 measurements.

python examples/measure_numpy.py sweep.csv
"""

import statistics
import sys
import time

import kernelcast
import numpy as np

SIZES = [32, 64, 128, 256, 512, 1024]
WARM_UP_RUNS, TIMED_RUNS = 3, 9


def bench(m: int, n: int, k: int) -> float:
    a, b, product = np.ones((m, k), np.float32), np.ones((k, n), np.float32), np.empty((m, n), np.float32)
    times_ms = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        # NumPy returns only when the product is done, so there is nothing to wait for.
        np.matmul(a, b, out=product)
        times_ms.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times_ms[WARM_UP_RUNS:])


if __name__ == "__main__":
    candidates = {"m": SIZES, "n": SIZES, "k": SIZES}
    rows = kernelcast.measure(bench, candidates, budget=40, out=sys.argv[1], device="cpu", op="matmul")
    answer = kernelcast.train(rows).prepare().answer(m=700, n=300, k=900)
    print(
        f"700 x 900 by 900 x 300: predicted {answer.predicted_latency:.3f} ms, measured {bench(700, 300, 900):.3f} ms"
    )
