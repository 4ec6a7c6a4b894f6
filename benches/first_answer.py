"""Times a first `step` and a first `serving`, which train their models, beside AISimulate's first `cli_estimate`.

Each side is a new process with its tables on the disk already. The times are processor time, over all threads.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BINARY, Cost, cost_of, print_header, print_row
from peer_steps import CONFIGS, DEVICE, FRAMEWORK, SYSTEM, VERSION

QUESTIONS = {"step": ("batch_size=32", "kv_len=4000"), "serving": ("isl=4000", "osl=500", "concurrency=32")}


@dataclass(frozen=True)
class Llm:
    name: str
    tp: int
    has_experts: bool


LLMS = Llm("Qwen/Qwen3-32B", 2, False), Llm("Qwen/Qwen3-235B-A22B", 8, True)


def peer_cost(llm: Llm) -> Cost:
    layout = {"tp_size": llm.tp} | ({"moe_tp_size": llm.tp, "moe_ep_size": 1} if llm.has_experts else {})
    options = {"isl": 4000, "osl": 500, "batch_size": 32, "backend_name": FRAMEWORK, "backend_version": VERSION}
    call = f"cli_estimate({llm.name!r}, {SYSTEM!r}, **{options | layout!r})"
    return cost_of(sys.executable, "-c", f"from aisimulate.legacy_cli.api import cli_estimate; {call}")


def first_cost(llm: Llm, command: str, cache: Path) -> Cost:
    for models in cache.glob("kernelcast/models-*"):
        shutil.rmtree(models)
    config = CONFIGS / f"{llm.name.replace('/', '--')}_config.json"
    options = "--config", config, "--device", DEVICE, "--framework", FRAMEWORK, "--tp", llm.tp
    return cost_of(BINARY, command, *QUESTIONS[command], *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3, help="the sides take this many turns [default: %(default)s]")
    turns = parser.parse_args().turns
    names = ["LLM", "command", "kernelcast, s", "AISimulate, s", "ratio: median", "range", "wall time, s", "MB"]
    with tempfile.TemporaryDirectory() as cache:
        # A cache of its own leaves the user's models alone. One turn that doesn't count fetches the sweeps into it.
        os.environ["XDG_CACHE_HOME"] = cache
        first_cost(LLMS[0], "step", Path(cache))
        peer_cost(LLMS[0])
        print_header(names, 2)
        for llm in LLMS:
            peer, ours = [], {command: list[Cost]() for command in QUESTIONS}
            for _ in range(turns):
                peer.append(peer_cost(llm).processor_seconds)
                for command, costs in ours.items():
                    costs.append(first_cost(llm, command, Path(cache)))
            for command, costs in ours.items():
                seconds = np.array([cost.processor_seconds for cost in costs])
                low, middle, high = np.quantile(seconds / peer, [0, 0.5, 1])
                wall, peak = np.median([cost.seconds for cost in costs]), max(cost.peak_mb for cost in costs)
                times = [f"{np.median(side):.1f}" for side in (seconds, peer)]
                ratios = [f"{middle:.2f}", f"{low:.2f}-{high:.2f}"]
                print_row([llm.name, command, *times, *ratios, f"{wall:.1f}", f"{peak:.0f}"])
