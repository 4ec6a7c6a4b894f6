"""Prints the error of models made from a data sheet alone, leaving out one device at a time, as Markdown.

    python benches/no_measurements.py MODELS

MODELS is a folder of models trained on the whole public corpus.
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import BINARY, error_and_coverage, print_header, print_row, run
from kinds import CORPUS

# An op, and its table's family, framework, version and kind.
OPS = {
    "attention_decode": ("attention", "trtllm", "1.3.0rc20", "generation_attention"),
    "attention_prefill": ("attention", "trtllm", "1.3.0rc20", "context_attention"),
    "mla_prefill": ("mla", "trtllm", "1.3.0rc20", "context_mla"),
    "dsa_decode": ("sparse_attention", "trtllm", "1.3.0rc20", "dsa_generation_module"),
    "gemm": ("gemm", "trtllm", "1.3.0rc20", "gemm"),
    "moe": ("moe", "trtllm", "1.3.0rc20", "moe"),
}
# The devices left out for each system. The first two keep a close relative; the last is a new generation.
CASES = {
    "h200_sxm": ("H200",),
    "gb300": ("GB300",),
    "b200_sxm": ("B200", "B300", "RTX PRO"),
}
ROWS_SCORED = 3000


def score(models: list[dict[str, str]], folder: Path, op: str, system: str) -> str:
    family, framework, version, kind = OPS[op]
    table = CORPUS / system / family / framework / version / f"{kind}_perf.parquet"
    if not table.exists():
        return "-"
    rows = pd.read_parquet(table).query("not op_name.str.endswith('skip_indexer')").drop(columns="kernel_source")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for model in models:
            alike = (model["op"], model["framework"].lower(), model["version"]) == (op, framework, version)
            if alike and not any(relative in model["device"] for relative in CASES[system]):
                shutil.copy(folder / f"{model['model_id']}.kcm", work)
        rows.sample(min(ROWS_SCORED, len(rows)), random_state=0).to_csv(work / "rows.csv", index=False)
        run(BINARY, "predict", work / "rows.csv", "kernel_source=best", "--donors", work, "-o", work / "answers.csv")
        return error_and_coverage(pd.read_csv(work / "answers.csv"))


def main() -> None:
    folder = Path(sys.argv[1])
    models = json.loads(run(BINARY, "list", "--models", folder, "--json"))["models"]
    print_header(["op", *CASES])
    for op in OPS:
        print_row([op, *(score(models, folder, op, system) for system in CASES)])


if __name__ == "__main__":
    main()
