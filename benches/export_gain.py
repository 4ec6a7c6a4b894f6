"""Prints how far `kernelcast export` lowers the peer's error past the end of a sweep, as Markdown."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from harness import BINARY, print_header, print_row, read_table, run, tables_from_arguments
from peer_engine import Score, score_root, score_rows, with_its_kernel_names
from peer_package import NAME

REACH = 4
SIZE_AXES = ("step", "isl", "num_tokens", "m", "message_size")  # the first that varies is the table's


def split_beyond(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training rows, and the top of each curve."""
    axis = next(name for name in SIZE_AXES if name in table and table[name].nunique() > 1)
    curve = [name for name in table.columns if name not in (axis, "latency")]
    is_top = table[axis] * REACH > table.groupby(curve, dropna=False)[axis].transform("max")
    return table[~is_top], table[is_top]


def score_export(train: pd.DataFrame, test: pd.DataFrame) -> Score:
    with tempfile.TemporaryDirectory() as folder:
        measured, wanted, models, root = (Path(folder, name) for name in ("train.csv", "add.csv", "models", "root"))
        train.to_csv(measured, index=False)
        test.drop(columns="latency").to_csv(wanted, index=False)
        run(BINARY, "train", measured, "-o", models)
        run(BINARY, "export", measured, "--models", models, "--add", wanted, "-o", root)

        # A kernel that AIConfigurator refuses by name is renamed on both sides of the comparison.
        renamed = with_its_kernel_names(test)
        if not renamed.equals(test):
            for path in root.rglob("*.parquet"):
                with_its_kernel_names(pd.read_parquet(path)).to_parquet(path, index=False)
        return score_root(root, renamed)


def main() -> None:
    tables = tables_from_arguments(__doc__)
    print_header(["table", "held-out rows", "training rows alone", "with the export", "ratio"])
    ratios = []
    for path in tables:
        train, test = split_beyond(read_table(path))
        alone, helped = score_rows(train, test), score_export(train, test)
        if not (alone.is_fair and helped.is_fair):
            sys.exit(f"{path}: {NAME} answered {alone.answered:.0%} alone, {helped.answered:.0%} with the export")
        ratios.append(helped.mean / alone.mean)
        print_row([path.stem, len(test), f"{alone.mean:.1f}%", f"{helped.mean:.1f}%", f"{ratios[-1]:.2f}"])
    print_row(["geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}"])
    print(f"\n{NAME}'s mean absolute error on the top {REACH}x of each curve, in the better of its two modes.")
