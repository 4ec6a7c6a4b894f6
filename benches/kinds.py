"""Prints the held-out error on one table of each kind in the public corpus, as Markdown.

Of each kind it takes the smallest table with at least 400 timed rows, on the scatter split.
"""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import aiconfigurator_core
import pyarrow.parquet as pq
from harness import BINARY, print_header, print_row, run

CORPUS = Path(aiconfigurator_core.__file__).parent / "systems" / "data"
# Smaller tables are mostly aborted runs.
MIN_ROWS = 400


def timed_rows(path: Path) -> int:
    table = pq.read_table(path).to_pandas()
    return int((table["latency"] > 0).sum()) if "latency" in table else len(table)


def pick(paths: list[Path]) -> Path:
    by_size = sorted(paths, key=lambda path: (pq.read_metadata(path).num_rows, path))
    return next((path for path in by_size if timed_rows(path) >= MIN_ROWS), by_size[-1])


def main() -> None:
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path in CORPUS.rglob("*_perf.parquet"):
        kinds[path.name.removesuffix("_perf.parquet")].append(path)
    print_header(["kind", "table", "timed rows", "error", "interpolation"], text_columns=2)
    for kind, paths in sorted(kinds.items()):
        path = pick(paths)
        models = json.loads(run(BINARY, "evaluate", path, "--json", "--splits", "scatter"))["models"]
        errors = [f"{fmean(model['splits'][0][name] for model in models):.1f}%" for name in ("mean", "interpolation")]
        system, _, backend, version = path.parent.relative_to(CORPUS).parts
        print_row([kind, f"{system} {backend} {version}", timed_rows(path), *errors])
