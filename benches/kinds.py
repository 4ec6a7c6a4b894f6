"""Prints the held-out error on one table of each kind in the public corpus, as Markdown.

Of each kind it takes the smallest table of at least 400 rows, on the scatter and beyond splits.
"""

from __future__ import annotations

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import aiconfigurator_core
import pyarrow.parquet as pq
from harness import BINARY, print_header, print_row

CORPUS = Path(aiconfigurator_core.__file__).parent / "systems" / "data"
SPLITS = ("scatter", "beyond")
# Smaller tables are mostly aborted runs.
FEWEST_ROWS = 400


def pick(paths: list[Path]) -> tuple[int, Path]:
    sized = sorted((pq.read_metadata(path).num_rows, path) for path in paths)
    return next((table for table in sized if table[0] >= FEWEST_ROWS), sized[-1])


def main() -> None:
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path in CORPUS.rglob("*_perf.parquet"):
        kinds[path.name.removesuffix("_perf.parquet")].append(path)
    print_header(["kind", "table", "rows", *SPLITS], text_columns=2)
    for kind, paths in sorted(kinds.items()):
        rows, path = pick(paths)
        command = [str(BINARY), "evaluate", str(path), "--json", "--splits", ",".join(SPLITS)]
        # Status 3 only says that rows of zero latency were left out.
        models = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["models"]
        errors = [[s["mean"] for model in models for s in model["splits"] if s["split"] == name] for name in SPLITS]
        system, _, backend, version = path.parent.relative_to(CORPUS).parts
        figures = (f"{fmean(means):.1f}%" if means else "-" for means in errors)
        print_row([kind, f"{system} {backend} {version}", rows, *figures])


if __name__ == "__main__":
    main()
