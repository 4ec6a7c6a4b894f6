"""Asks the peer's real engine for the latencies of a sweep's configurations."""

from __future__ import annotations

import json
import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray
from peer_ops import NCCL, WIDEEP_MLA_DECODE, Query, Row, kind_of
from peer_package import NAME, SYSTEMS, core, engine, perf_database

Latencies = NDArray[np.float64]

# SILICON interpolates in the table. EMPIRICAL interpolates the share of a roofline that the table reached.
MODES = ("SILICON", "EMPIRICAL")
# An error over fewer of the rows than this is the error of an easier problem.
FAIR_SHARE = 0.95

_SYSTEM_BY_WORD = {"GB200": "gb200", "GB300": "gb300", "B200": "b200_sxm", "B300": "b300_sxm", "H200": "h200_sxm"}
_SYSTEM_BY_WORD |= {"H100": "h100_sxm", "A100": "a100_sxm", "L40S": "l40s"}

# It warns about every table that has no record of how it was collected.
logging.getLogger(core.__name__).setLevel(logging.ERROR)


def system_of(device: str) -> str:
    for word, system in _SYSTEM_BY_WORD.items():
        if word in device:
            return system
    raise LookupError(f"no {NAME} system is known for {device}")


def _first(rows: pd.DataFrame) -> Row:
    first: Row = rows.head(1).to_dict("records")[0]
    return first


def _with_its_dtype_names(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.replace({name: {"float16": "bfloat16"} for name in rows.columns if name.endswith("type")})


def with_its_kernel_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Its wide-EP look-up refuses trtllm_mla. No table has both that and fa3, so the name can be borrowed."""
    if kind_of(_first(rows)) is not WIDEEP_MLA_DECODE:
        return rows
    return rows.replace({"kernel_source": {"trtllm_mla": "fa3"}})


def write_root(rows: pd.DataFrame, root: Path) -> None:
    """Writes a systems folder that holds only these rows, of one device, op, framework and version."""
    first = _first(rows)
    kind, system = kind_of(first), system_of(first["device"])
    sheet = yaml.safe_load((SYSTEMS / f"{system}.yaml").read_text())
    backend = first["framework"].lower()
    data = root / sheet["data_dir"]
    if kind is NCCL:
        sheet["misc"]["nccl_version"] = first["version"]
        # A database opens only if its own framework has a folder.
        (data / "gemm" / backend / first["version"]).mkdir(parents=True, exist_ok=True)
        (data / "gemm" / backend / first["version"] / "gemm_perf.parquet").touch()
        backend = "nccl"
    folder = data / kind.family / backend / first["version"]
    folder.mkdir(parents=True, exist_ok=True)
    (root / f"{system}.yaml").write_text(yaml.safe_dump(sheet))

    # Of repeats it would keep one. Their median is the better figure, and the one that kernelcast uses.
    keys = [name for name in rows.columns if name not in ("latency", "power", "power_limit", "is_predicted")]
    table = _with_its_dtype_names(rows).groupby(keys, sort=False, dropna=False, as_index=False)[["latency"]].median()
    table.to_parquet(folder / f"{kind.name}_perf.parquet", index=False)


class Peer:
    """The engine over the table of a systems folder that has the device, framework and version of `like`."""

    def __init__(self, root: Path, like: pd.DataFrame, mode: str = MODES[0]) -> None:
        first = _first(like)
        self._root = str(root)
        database = perf_database.get_database_view(
            system_of(first["device"]),
            first["framework"].lower(),
            first["version"],
            systems_paths=self._root,
            database_mode=mode,
            shared_layer=False,  # or it would fill gaps from other versions
            allow_unlisted_version=True,
        )
        if database is None:
            raise LookupError(f"{NAME} finds no {first['framework']} {first['version']} tables in {root}")
        self._spec = json.loads(engine.build_database_probe_spec_json(database, systems_path=self._root))
        self._engine = self.compile([])

    def compile(self, ops: Sequence[Any]) -> Any:
        """A Rust engine whose decode step runs these ops."""
        spec = {**self._spec, "generation_ops": json.loads(engine.build_ops_json(ops))}
        encoded = core.engine_spec_bincode_from_json(json.dumps(spec))
        return core.AicEngine.from_spec(bytes(encoded), self._root)

    def latency_ms(self, query: Query) -> float:
        """Raises what the engine raises for a query that it can't answer."""
        ops = engine.build_ops_json([query.op])
        answers = self._engine.evaluate_ops_json(ops, query.is_prefill, query.batch_size, query.length, query.prefix)
        return float(answers[0][1])

    def answer(self, configurations: pd.DataFrame) -> Latencies:
        """Milliseconds for each row, or NaN where the engine has no answer."""
        rows = _with_its_dtype_names(configurations).to_dict("records")
        return np.array([self._latency_or_nan(row) for row in rows])

    def _latency_or_nan(self, row: Row) -> float:
        try:
            return self.latency_ms(kind_of(row).query(row))
        except (ValueError, RuntimeError):
            return math.nan


@dataclass(frozen=True)
class Score:
    mean: float  # absolute error in percent, over the rows that were answered
    answered: float  # their share of all rows

    @property
    def is_fair(self) -> bool:
        return self.answered >= FAIR_SHARE


def score_root(root: Path, test: pd.DataFrame) -> Score:
    """The better of the engine's two modes, judged on the test rows themselves, which favours it."""
    measured = test["latency"].to_numpy()
    scores = []
    for mode in MODES:
        errors = 100 * np.abs(Peer(root, test, mode).answer(test) / measured - 1)
        answered = np.isfinite(errors)
        scores.append(Score(float(errors[answered].mean()) if answered.any() else math.nan, float(answered.mean())))
    return min(scores, key=lambda score: (-min(score.answered, FAIR_SHARE), score.mean))


def score_rows(train: pd.DataFrame, test: pd.DataFrame) -> Score:
    with tempfile.TemporaryDirectory() as folder:
        write_root(with_its_kernel_names(train), Path(folder))
        return score_root(Path(folder), with_its_kernel_names(test))
