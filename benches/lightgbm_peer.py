"""LightGBM on a sweep's raw columns and log latency. As a script, it answers a CSV file of queries:

python lightgbm_peer.py MODEL QUERIES OUT
"""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

TREES = 500


def leaves_for(table: pd.DataFrame) -> int:
    return 127 if len(table) > 5000 else 24


@dataclass(frozen=True)
class Encoding:
    """The columns that vary in a table, each with its categories, or with none if it is a number."""

    columns: dict[str, list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Encoding:
        varying = [name for name in table.columns if name != "latency" and table[name].nunique() > 1]
        is_number = pd.api.types.is_numeric_dtype
        return cls({name: [] if is_number(table[name]) else sorted(table[name].unique()) for name in varying})

    def matrix(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        encoded = [pd.Index(names).get_indexer(rows[c]) if names else rows[c] for c, names in self.columns.items()]
        return np.column_stack(encoded).astype(np.float32)


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    booster: lightgbm.Booster

    @classmethod
    def fit(cls, table: pd.DataFrame, threads: int) -> Model:
        encoding = Encoding.of(table)
        rows = lightgbm.Dataset(encoding.matrix(table), np.log(table["latency"]))
        settings = {"num_leaves": leaves_for(table), "num_threads": threads, "verbose": -1}
        return cls(encoding, lightgbm.train(settings, rows, TREES))

    @classmethod
    def load(cls, path: Path) -> Model:
        saved = json.loads(path.read_text())
        return cls(Encoding(saved["columns"]), lightgbm.Booster(model_str=saved["trees"]))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"columns": self.encoding.columns, "trees": self.booster.model_to_string()}))


def main() -> None:
    model_path, queries_path, answers_path = map(Path, sys.argv[1:])
    model = Model.load(model_path)
    queries = pd.read_csv(queries_path)
    queries["predicted_latency"] = np.exp(np.asarray(model.booster.predict(model.encoding.matrix(queries))))
    queries.to_csv(answers_path, index=False)


if __name__ == "__main__":
    main()
