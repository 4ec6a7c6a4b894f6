"""Prints the error on a new GPU from a hundred of its rows, as Markdown.

    python benches/run.py hundred-rows MODELS

MODELS is a folder of models trained on the whole public corpus.
"""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import BINARY, error_and_coverage, print_header, print_row, run
from left_out import FIRST_BLACKWELL, H200, OPS, NewGpu

BUDGET = 100
MAX_SCORED = 3000


def scores(models: Path, op: str, gpu: NewGpu, work: Path) -> list[str]:
    rows = gpu.rows(op)
    if rows is None:
        return ["-"] * 3
    scored = min(MAX_SCORED, len(rows) // 3)
    for name, part in {"test": rows[:scored], "pool": rows[scored:], "random": rows[scored:][:BUDGET]}.items():
        part.to_csv(work / f"{name}.csv", index=False)
    donors = "--donors", work / "donors"
    gpu.copy_donors(models, op, work / "donors")
    run(BINARY, "plan", work / "pool.csv", "--budget", BUDGET, *donors, "-o", work / "planned.csv")

    def score(measured: str, *options: object) -> str:
        shutil.rmtree(work / "new", ignore_errors=True)
        run(BINARY, "train", work / measured, *options, "-o", work / "new")
        run(BINARY, "predict", work / "test.csv", "--models", work / "new", "-o", work / "answers.csv")
        return error_and_coverage(pd.read_csv(work / "answers.csv"))

    return [score("random.csv"), score("random.csv", *donors), score("planned.csv", *donors)]


def main() -> None:
    print_header(["new GPU", "op", "no donors, random", "donors, random", "donors, planned"], text_columns=2)
    for gpu in H200, FIRST_BLACKWELL:
        for op in OPS:
            with tempfile.TemporaryDirectory() as work:
                print_row([gpu.heading, f"`{op}`", *scores(Path(sys.argv[1]), op, gpu, Path(work))])
