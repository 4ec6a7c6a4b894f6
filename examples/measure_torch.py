"""Learns how long PyTorch's bfloat16 GEMM takes on this GPU, from 100 measurements and NVIDIA's public sweeps.

python examples/measure_torch.py sweep.csv
"""

import math
import statistics
import sys

import kernelcast
import torch

WIDTHS = [512, 1024, 2048, 4096, 8192, 16384]
WARM_UP_RUNS, TIMED_RUNS = 3, 15
MIN_WEIGHTS = 5


def bench(m: int, n: int, k: int) -> float:
    x = torch.randn(m, k, dtype=torch.bfloat16, device="cuda")
    # An engine runs other layers between two uses of a weight, so it never finds one in the L2 cache. Each call here
    # takes another copy, and the copies together overflow that cache.
    cache_bytes = torch.cuda.get_device_properties(x.device).L2_cache_size
    copies = max(MIN_WEIGHTS, math.ceil(2 * cache_bytes / (n * k * x.element_size())))
    weights = [torch.randn(n, k, dtype=torch.bfloat16, device="cuda") for _ in range(copies)]
    # The library sets itself up at its first call, which a graph must not capture.
    torch.nn.functional.linear(x, weights[0])
    torch.cuda.synchronize()
    # A CUDA graph leaves Python's launch time out, as a serving engine's does.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for weight in weights:
            torch.nn.functional.linear(x, weight)

    times_ms = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times_ms.append(float(start.elapsed_time(end)) / copies)
    return statistics.median(times_ms[WARM_UP_RUNS:])


if __name__ == "__main__":
    candidates = {"gemm_dtype": "bfloat16", "m": [2**power for power in range(15)], "n": WIDTHS, "k": WIDTHS}
    device = torch.cuda.get_device_name()
    rows = kernelcast.measure(bench, candidates, budget=100, out=sys.argv[1], device=device, op="gemm", donors="public")
    gemm = kernelcast.train(rows, donors="public").prepare(gemm_dtype="bfloat16")
    print(f"predicted {gemm(m=300, n=6144, k=4096):.4f} ms, measured {bench(300, 6144, 4096):.4f} ms")
