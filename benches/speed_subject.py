"""One table under test. Its models and query files are made on first use, and shared by the parts."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import lightgbm_peer
import pandas as pd
from harness import BINARY, SPEED_BENCH, Cost, cost_of, read_table, run
from speed_queries import Sweep

THREADS = 2


def best_seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def train(table: Path, models: Path) -> Cost:
    return cost_of(BINARY, "train", table, "-o", models, "--threads", THREADS)


class Subject:
    def __init__(self, sweep: Sweep, folder: Path, rows: int) -> None:
        folder.mkdir()
        self.sweep = sweep
        self.folder = folder
        self.rows = rows
        self.table = read_table(sweep.path)

    @cached_property
    def training(self) -> Cost:
        return train(self.sweep.path, self.folder / "models")

    @property
    def models(self) -> Path:
        _ = self.training
        return self.folder / "models"

    @cached_property
    def lightgbm_fit(self) -> tuple[lightgbm_peer.Model, float]:
        """The model, and the seconds that its fit took."""
        start = time.perf_counter()
        model = lightgbm_peer.Model.fit(self.table, THREADS)
        return model, time.perf_counter() - start

    @cached_property
    def batch_sizes(self) -> pd.DataFrame:
        return self.sweep.inside.scattered(self.table, self.rows)

    @property
    def batch(self) -> pd.DataFrame:
        return self.batch_sizes.assign(**self.sweep.fixed)

    @cached_property
    def batch_in_rust(self) -> dict[str, float]:
        return self.time_in_rust(self.batch_sizes)

    def time_in_rust(self, sizes: pd.DataFrame, shape: Sequence[str] = ()) -> dict[str, float]:
        """The figures of benches/speed.rs for these queries. `shape` names their first columns, to prepare by."""
        path = self.folder / "sizes.csv"
        sizes.to_csv(path, index=False)
        pairs = [f"{column}={value}" for column, value in self.sweep.fixed.items()]
        pairs += [f"{column}=*" for column in shape]
        figures: dict[str, float] = json.loads(run(*SPEED_BENCH, self.models, path, *pairs))
        return figures
