"""Times the answer to a load from Python, beside AISimulate's `cli_estimate` with its tables loaded, and a search."""

from __future__ import annotations

import logging
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import kernelcast
import numpy as np
from aisimulate.legacy_cli.api import cli_estimate
from harness import BINARY, print_header, print_row, run
from peer_steps import CONFIGS, DEVICE, FRAMEWORK, VERSION

MODEL, TP, SYSTEM = "meta-llama/Meta-Llama-3.1-70B", 4, "h200_sxm"
LOADS, TURNS = 40, 5
SEARCH = ("isl=4000", "osl=500", "request_rate=20", "--max-ttft", "1000", "--max-tpot", "30")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def turn(config: Path, models: kernelcast.Models, random: np.random.Generator) -> list[float]:
    """The milliseconds for each load: the peer's, and ours in three ways of asking."""
    drawn = random.integers([500, 100, 2], [8000, 1000, 64], (LOADS, 3)).tolist()
    table = dict(zip(("isl", "osl", "concurrency"), zip(*drawn)))

    def peer() -> None:
        for isl, osl, users in drawn:
            engine = {"backend_name": FRAMEWORK, "backend_version": VERSION}
            cli_estimate(MODEL, SYSTEM, isl=isl, osl=osl, batch_size=users, tp_size=TP, **engine)

    def ours(loads: object) -> None:
        kernelcast.serving(config, loads, models=models, device=DEVICE, framework=FRAMEWORK, tp=TP)

    def one_by_one() -> None:
        for isl, osl, users in drawn:
            ours({"isl": [isl], "osl": [osl], "concurrency": [users]})

    def of_deployment() -> None:
        deployment = models.deployment(config, device=DEVICE, framework=FRAMEWORK, tp=TP)
        for isl, osl, users in drawn:
            deployment.serve(isl=isl, osl=osl, concurrency=users)

    return [1e3 * seconds(side) / LOADS for side in (peer, of_deployment, lambda: ours(table), one_by_one)]


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(shutil.copy(CONFIGS / f"{MODEL.replace('/', '--')}_config.json", folder))
        models, random = kernelcast.load("public"), np.random.default_rng(0)
        # The first turn loads the tables and the models.
        times = np.transpose([turn(config, models, random) for _ in range(TURNS + 1)][1:])
        search = [
            seconds(lambda: run(BINARY, "serving", *SEARCH, "--config", config, "--device", DEVICE))
            for _ in range(TURNS)
        ]

    print_header(["side", "ms a load", "times faster: median", "range"])
    names = ["AISimulate", "deployment.serve", f"serving, {LOADS} loads in a call", "serving, one load in a call"]
    for name, side in zip(names, times):
        low, middle, high = np.quantile(times[0] / side, [0, 0.5, 1])
        print_row([name, f"{np.median(side):.3f}", f"{middle:.0f}", f"{low:.0f}-{high:.0f}"])
    print(
        f"\nThe command's whole search takes {np.median(search):.2f} s, or {1e3 * np.median(search) / np.median(times[0]):.1f} of the peer's loads."
    )
