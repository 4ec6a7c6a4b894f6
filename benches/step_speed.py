"""Times a mixed step of 32 requests from Python, beside AISimulate's sum of kernels. The sides take turns."""

from __future__ import annotations

import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kernelcast
import numpy as np
from harness import print_header, print_row
from peer_steps import CONFIGS, DEVICE, FRAMEWORK, VERSION, step_model

MODEL, TP = "Qwen--Qwen3-32B", 2
PREFILLS, DECODES = 2, 30
STEPS, TURNS = 1000, 5

Step = tuple[list[int], list[int]]


def draw(random: np.random.Generator) -> Step:
    """Each request's new tokens and its cached ones."""
    new, cached = random.integers(16, 2048, PREFILLS).tolist(), random.integers(100, 16384, DECODES).tolist()
    return new + [1] * DECODES, [0] * PREFILLS + cached


def as_metrics(step: Step) -> dict[str, Any]:
    """The peer takes only sums. Making them is not timed."""
    counts = {"num_prefill_requests": PREFILLS, "num_decode_requests": DECODES, "sum_prefill_kv_tokens": 0}
    sums = {"sum_prefill_tokens": sum(step[0][:PREFILLS]), "sum_decode_kv_tokens": sum(step[1])}
    return {"version": 1, "scheduled_requests": counts | sums}


def timed(answer: Callable[[Any], float], steps: list[Any]) -> tuple[float, float]:
    """The microseconds of a call, and the mean answer."""
    start = time.perf_counter()
    answers = [answer(step) for step in steps]
    return 1e6 * (time.perf_counter() - start) / len(steps), float(np.mean(answers))


def main() -> None:
    warnings.simplefilter("ignore", kernelcast.KernelcastWarning)
    with tempfile.TemporaryDirectory() as folder:
        config = shutil.copy(CONFIGS / f"{MODEL}_config.json", Path(folder, "config.json"))
        peer = step_model(folder, TP, 1)
        exact = kernelcast.load("public").deployment(config, device=DEVICE, tp=TP, framework=FRAMEWORK, version=VERSION)
        start = time.perf_counter()
        tabulated = exact.tabulated()
    print(f"{MODEL} on {DEVICE}, tp={TP}. Tabulating took {time.perf_counter() - start:.1f} s.\n")

    random, turns = np.random.default_rng(0), []
    for _ in range(TURNS + 1):
        # New steps each time, as the peer remembers some answers.
        steps = [draw(random) for _ in range(STEPS)]
        turns.append(
            [
                timed(peer.estimate_forward_pass_time_ms, [as_metrics(step) for step in steps]),
                timed(lambda step: exact(extend_lengths=step[0], past_kv_lengths=step[1]), steps),
                timed(lambda step: tabulated(extend_lengths=step[0], past_kv_lengths=step[1]), steps),
            ]
        )
    # The first turn loads the peer's tables.
    micros, answers = np.transpose(turns[1:])
    print_header(["side", "µs a step", "times faster: median", "range", "mean answer, ms"])
    for name, turns, answer in zip(["AISimulate", "kernelcast", "kernelcast, tabulated"], micros, answers):
        low, middle, high = np.quantile(micros[0] / turns, [0, 0.5, 1])
        print_row([name, f"{np.median(turns):.1f}", f"{middle:.1f}", f"{low:.1f}-{high:.1f}", f"{answer.mean():.2f}"])
