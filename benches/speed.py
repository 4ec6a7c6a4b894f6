"""Times kernelcast beside AISimulate, LightGBM and XGBoost in one run, and prints Markdown. Needs Linux."""

from __future__ import annotations

import argparse
import inspect
import os
import re
import tempfile
from importlib.metadata import version
from pathlib import Path

from peer_package import DISTRIBUTION
from speed_parts import PARTS
from speed_queries import GEMM, MLA
from speed_subject import THREADS, Subject

PEERS = (DISTRIBUTION, "lightgbm", "xgboost", "pandas")


def processor() -> str:
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else os.uname().machine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this part; may be repeated")
    parser.add_argument("--rows", type=int, default=1_000_000, help="queries in a batch [default: %(default)s]")
    arguments = parser.parse_args()
    if arguments.rows < 1000:
        parser.error("--rows must be at least 1000")

    # Whatever takes all cores by default then gets as many as the others. Child processes inherit this.
    cores = sorted(os.sched_getaffinity(0))[:THREADS]
    os.sched_setaffinity(0, cores)
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    print(f"{processor()}, {len(cores)} cores; {peers}. A batch has {arguments.rows:,} rows.")

    with tempfile.TemporaryDirectory() as folder:
        gemm = Subject(GEMM, Path(folder, "gemm"), arguments.rows)
        mla = Subject(MLA, Path(folder, "mla"), arguments.rows)
        for name in arguments.only or PARTS:
            print(f"\n### {name.capitalize()}\n\n{inspect.getdoc(PARTS[name])}\n", flush=True)
            PARTS[name](gemm, mla)
