"""Prints the error of models made from a data sheet alone, leaving out one device at a time, as Markdown.

    python benches/run.py no-measurements MODELS

MODELS is a folder of models trained on the whole public corpus.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import BINARY, error_and_coverage, print_header, print_row, run
from left_out import B200, FIRST_BLACKWELL, GB300, H100, H200, L40S, OPS, NewGpu

GPUS = (H100, H200, B200, GB300, L40S, FIRST_BLACKWELL)
ROWS_SCORED = 3000


def score(models: Path, op: str, gpu: NewGpu) -> str:
    rows = gpu.rows(op)
    if rows is None:
        return "-"
    with tempfile.TemporaryDirectory() as folder:
        queries, donors, answers = (Path(folder, name) for name in ("queries.csv", "donors", "answers.csv"))
        gpu.copy_donors(models, op, donors)
        # Nobody knows yet which kernels the new GPU will run.
        rows.head(ROWS_SCORED).drop(columns="kernel_source").to_csv(queries, index=False)
        run(BINARY, "predict", queries, "kernel_source=best", "--donors", donors, "-o", answers)
        return error_and_coverage(pd.read_csv(answers))


def main() -> None:
    print_header(["op", *(gpu.heading for gpu in GPUS)])
    for op in OPS:
        print_row([f"`{op}`", *(score(Path(sys.argv[1]), op, gpu) for gpu in GPUS)])
