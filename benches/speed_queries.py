"""The two tables of the speed benchmark, and seeded queries that neither has measured."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DATA
from numpy.typing import NDArray
from peer_package import SYSTEMS

Draw = Callable[[pd.DataFrame, np.random.Generator, int], pd.DataFrame]


@dataclass(frozen=True)
class Region:
    """AIConfigurator keeps a shape in an op and takes the sizes with each call, so the two are drawn apart."""

    name: str
    shapes: Draw
    sizes: Draw

    def scattered(self, table: pd.DataFrame, count: int) -> pd.DataFrame:
        random = np.random.default_rng(0)
        return pd.concat([self.shapes(table, random, count), self.sizes(table, random, count)], axis="columns")


@dataclass(frozen=True)
class Sweep:
    name: str
    path: Path
    fixed: dict[str, str]  # what a prepared query fixes
    inside: Region
    outside: Region


def _log_uniform(random: np.random.Generator, low: int, high: int | NDArray[np.int64], count: int) -> NDArray[np.int64]:
    return np.asarray(np.exp(random.uniform(np.log(low), np.log(high), count)), dtype=np.int64)


def _unmeasured(values: NDArray[np.int64], measured: pd.Series) -> NDArray[np.int64]:
    """Steps each value down until the table doesn't hold it, so that it stays within the grid."""
    while (taken := np.isin(values, measured.unique())).any():
        values = values - taken
    return values


def _measured_matrices(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    shapes = table.loc[table["gemm_dtype"] == "bfloat16", ["n", "k"]].drop_duplicates()
    return shapes.sample(count, replace=count > len(shapes), random_state=random, ignore_index=True)


def _new_matrices(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame({side: _unmeasured(_log_uniform(random, 256, 16384, count), table[side]) for side in "nk"})


def _new_tokens(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame({"m": _unmeasured(_log_uniform(random, 18, 32768, count), table["m"])})  # it has all of 1-17


def _measured_heads(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    return pd.DataFrame({"num_heads": random.choice(table["num_heads"].unique(), count)})


def _contexts_inside(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    batch_size = _log_uniform(random, 1, 1024, count)
    # The grid is ragged: a query is inside only if the next measured batch size reaches its length too.
    longest = table.groupby("batch_size")["isl"].max()
    reach = longest.to_numpy()[np.searchsorted(longest.index, batch_size)]
    isl = _unmeasured(_log_uniform(random, 2, reach, count), table["isl"])
    return pd.DataFrame({"batch_size": batch_size, "isl": isl})


def _contexts_beyond(table: pd.DataFrame, random: np.random.Generator, count: int) -> pd.DataFrame:
    longest = int(table["isl"].max())
    batch_size = _log_uniform(random, 1, 256, count)
    return pd.DataFrame({"batch_size": batch_size, "isl": _log_uniform(random, longest + 2, 16 * longest, count)})


GEMM = Sweep(
    "GEMM",
    SYSTEMS / "data/h200_sxm/gemm/sglang/0.5.14/gemm_perf.parquet",
    {"device": "H200", "op_name": "gemm", "kernel_source": "sglang_torch_linear", "gemm_dtype": "bfloat16"},
    Region("inside the grid", _measured_matrices, _new_tokens),
    Region("unmeasured shape", _new_matrices, _new_tokens),
)
MLA = Sweep(
    "MLA decode",
    DATA / "mla-decode-h200.csv",
    {"device": "H200", "op_name": "mla_generation", "kernel_source": "fa3"},
    Region("inside the grid", _measured_heads, _contexts_inside),
    Region("beyond the grid", _measured_heads, _contexts_beyond),
)
