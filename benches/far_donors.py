"""Prints how far donors lower the error 4 to 16 times past a full sweep, on tables of the public corpus.

The top 16 times of each curve is held out. The donors are the same framework's tables of up to three other GPUs,
those of its own generation first. None of the scored tables was used for the corpus priors.
"""

from __future__ import annotations

import io
import tempfile
from pathlib import Path
from statistics import geometric_mean

import aiconfigurator_core
import pandas as pd
from harness import BINARY, error_and_coverage, print_header, print_row, read_table, run

CORPUS = Path(aiconfigurator_core.__file__).parent / "systems" / "data"
# Kind, system, framework, and the size along which curves run.
CASES = [
    ("context_attention", "gb200", "vllm", "isl"),
    ("generation_attention", "gb300", "trtllm", "step"),
    ("encoder_attention", "b200_sxm", "vllm", "isl"),
    ("mla_context_module", "b200_sxm", "vllm", "isl"),
    ("mla_generation_module", "gb200", "trtllm", "step"),
    ("dsv4_csa_context_module", "b300_sxm", "sglang", "isl"),
    ("dsv4_csa_generation_module", "b200_sxm", "trtllm", "step"),
    ("dsv4_hca_context_module", "h100_sxm", "vllm", "isl"),
    ("msa_context_module", "b200_sxm", "sglang", "isl"),
    ("msa_generation_module", "gb200", "sglang", "step"),
    ("gdn", "gb200", "sglang", "seq_len"),
    ("kda", "b300_sxm", "vllm", "seq_len"),
    ("mamba2", "gb300", "trtllm", "seq_len"),
    ("gemm", "gb200", "vllm", "m"),
    ("moe", "gb300", "trtllm", "num_tokens"),
]
MAX_DONORS = 3
# A larger table keeps a share of its shapes, the same in every table of its kind, to bound the time.
MAX_ROWS = 6000
# Lets 4096 + 1 count as a quarter of 16384 + 1.
SLACK = 1.02


def largest(kind: str, system: str, framework: str) -> Path | None:
    paths = CORPUS.glob(f"{system}/*/{framework}/*/{kind}_perf.parquet")
    return max(paths, key=lambda path: path.stat().st_size, default=None)


def curve_columns(table: pd.DataFrame, axis: str) -> list[str]:
    others = {"framework", "version", "device", "latency", "power", "power_limit", "num_tokens", axis}
    # Only in these tables does `kernel_source` name a stage. Elsewhere it follows from the shape.
    if axis != "seq_len":
        others.add("kernel_source")
    return [column for column in table if column not in others]


def thinned(table: pd.DataFrame, shape_columns: list[str], share: float) -> pd.DataFrame:
    hashes = pd.util.hash_pandas_object(table.reindex(columns=shape_columns), index=False)
    return table[hashes % 1000 < 1000 * share]


def answers(folder: Path, *options: object) -> pd.DataFrame:
    run(BINARY, "train", folder / "train.parquet", "-o", folder / "models", *options)
    return pd.read_csv(io.StringIO(run(BINARY, "predict", folder / "test.parquet", "--models", folder / "models")))


def score(folder: Path, kind: str, system: str, framework: str, axis: str) -> list[pd.DataFrame]:
    """The answers without donors, and with them."""
    paths = {system.name: largest(kind, system.name, framework) for system in sorted(CORPUS.iterdir())}
    tables = {name: read_table(path) for name, path in paths.items() if path}
    table = tables.pop(system)
    columns = curve_columns(table, axis)
    shape_columns, share = [column for column in columns if column != "batch_size"], MAX_ROWS / len(table)
    # Donors of one generation are alike, so a planner would choose those where there are any.
    is_blackwell = {name: "b200" in name or "b300" in name for name in [system, *tables]}
    for name in sorted(tables, key=lambda name: is_blackwell[name] != is_blackwell[system])[:MAX_DONORS]:
        thinned(tables[name], shape_columns, share).to_parquet(folder / "donor.parquet", index=False)
        run(BINARY, "train", folder / "donor.parquet", "-o", folder / "donors")

    table = thinned(table, shape_columns, share)
    curves = table.groupby(columns, dropna=False)[axis]
    start, end = curves.transform("min"), curves.transform("max")
    is_held_out = (table[axis] > end / 16 * SLACK) & (start <= end / 16)
    table[~is_held_out].to_parquet(folder / "train.parquet", index=False)
    table[is_held_out & (table[axis] > end / 4 * SLACK)].to_parquet(folder / "test.parquet", index=False)
    return [answers(folder), answers(folder, "--donors", folder / "donors")]


def main() -> None:
    print_header(["kind", "table", "alone", "with donors"], text_columns=2)
    errors = []
    for kind, system, framework, axis in CASES:
        with tempfile.TemporaryDirectory() as folder:
            both = score(Path(folder), kind, system, framework, axis)
        print_row([kind, f"{system} {framework}", *map(error_and_coverage, both)])
        errors.append(
            [(answers["predicted_latency"] / answers["latency"] - 1).abs().fillna(1).mean() for answers in both]
        )
    print_row(["geometric mean", "", *(f"{geometric_mean(column):.1%}" for column in zip(*errors, strict=True))])
