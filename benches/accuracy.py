"""Prints kernelcast's error on five splits beside the peer's on the same rows, as Markdown."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

import pandas as pd
from harness import BINARY, print_header, print_row, read_table, run, tables_from_arguments
from peer_engine import FAIR_SHARE, Score, score_rows
from peer_package import NAME

# In these, every row that is not scored is a training row.
SPLITS = "scatter,gap,beyond,shape,sparse"
FIRST_ROW_LINE = 2  # lines count from 1, and the header is the first


@dataclass(frozen=True)
class Case:
    table: str
    split: str
    rows: int
    mean: float
    coverage: float
    peer: Score


def evaluate(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """kernelcast's figures for each model and split, and the lines that it held out."""
    with tempfile.TemporaryDirectory() as folder:
        held_out = Path(folder, "held-out.csv")
        report = json.loads(run(BINARY, "evaluate", path, "--json", "--splits", SPLITS, "--held-out", held_out))
        return pd.DataFrame([split for model in report["models"] for split in model["splits"]]), pd.read_csv(held_out)


def cases_of(path: Path) -> Iterator[Case]:
    name = path.stem if path.suffix != ".parquet" else "/".join(path.with_suffix("").parts[-5:])
    table = read_table(path)
    figures, held_out = evaluate(path)
    usable = table["latency"] > 0
    for split, models in figures[figures["rows"] > 0].groupby("split", sort=False):
        is_test = table.index.isin(held_out.loc[held_out["split"] == split, "line"] - FIRST_ROW_LINE)
        rows = int(models["rows"].sum())
        if rows != is_test.sum():
            sys.exit(f"{path}, {split}: kernelcast scored {rows} rows, but lists {is_test.sum()} as held out")
        mean, coverage = (float((models[key] * models["rows"]).sum()) / rows for key in ("mean", "coverage"))
        yield Case(name, str(split), rows, mean, coverage, score_rows(table[usable & ~is_test], table[is_test]))


def print_case(case: Case) -> None:
    peer = case.peer
    ours = case.table, case.split, case.rows, f"{case.mean:.1f}%", f"{case.coverage:.0f}%"
    theirs = f"{peer.mean:.1f}%" if peer.answered else "-", f"{peer.answered:.0%}"
    print_row([*ours, *theirs, f"{case.mean / peer.mean:.2f}" if peer.is_fair else "-"])


def print_summary(name: str, cases: Sequence[Case]) -> None:
    ours = f"{geometric_mean(case.mean for case in cases):.1f}%", f"{fmean(case.coverage for case in cases):.0f}%"
    fair = [case for case in cases if case.peer.is_fair]
    theirs = f"{geometric_mean(case.peer.mean for case in fair):.1f}%" if fair else "-"
    ratio = f"{geometric_mean(case.mean / case.peer.mean for case in fair):.2f}" if fair else "-"
    print_row([name, len(cases), *ours, theirs, len(fair), ratio])


def main() -> None:
    tables = tables_from_arguments(__doc__)
    print_header(["table", "split", "rows", "kernelcast", "coverage", NAME, "it answered", "ratio"], 2)
    cases = []
    for path in tables:
        for case in cases_of(path):
            print_case(case)
            cases.append(case)

    print("\nGeometric means of the errors and ratios, and the mean coverage:\n")
    print_header(["split", "cases", "kernelcast", "coverage", NAME, "its cases", "ratio"])
    for split in dict.fromkeys(case.split for case in cases):
        print_summary(split, [case for case in cases if case.split == split])
    print_summary("all", cases)
    print(
        "\nErrors are mean absolute errors; coverage is that of the 90% interval. The peer gets the better of its"
        f" two modes in each case. Cases where it answered under {FAIR_SHARE:.0%} of the rows count in neither its"
        " mean nor the ratio."
    )
