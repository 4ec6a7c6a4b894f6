"""Times this build beside an earlier release's, in turns, and prints Markdown.

In a checkout of that release, `cargo build --release` and `cargo bench --bench speed --no-run` make its
two programs. Each side trains its trained models, and answers from them.
"""

from __future__ import annotations

import argparse
import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BINARY, DATA, SPEED_BENCH, cost_of, print_header, print_row, read_table, run
from speed_queries import GEMM, MLA, Sweep

QUERIES = 300_000
SHAPES = 4
# The figures of benches/speed.rs to show.
IN_RUST = {
    "single_ns": "one query with all sizes free, ns",
    "batch_ns": "a row of a batch, ns",
    "load_ms": "loading, ms",
}


@dataclass(frozen=True)
class Build:
    binary: Path
    bench: Sequence[object]

    def times(self, folder: Path, earlier_models: Path) -> dict[str, float]:
        models = folder / "models"
        shutil.rmtree(models, ignore_errors=True)
        times = {"training data/, s": cost_of(self.binary, "train", DATA, "-o", models / "data").seconds}
        for name, sweep in ("GEMM", GEMM), ("MLA", MLA):
            queries, trained = folder / f"{name}.csv", models / name
            pairs = [f"{column}={value}" for column, value in sweep.fixed.items()]
            times[f"{name}: training, s"] = cost_of(self.binary, "train", sweep.path, "-o", trained).seconds
            predict = "predict", queries, *pairs, "--models", trained, "-o", folder / "answers.csv"
            times[f"{name}: `predict` on a file, s"] = cost_of(self.binary, *predict).seconds
            figures = json.loads(run(*self.bench, trained, queries, *pairs))
            times.update({f"{name}: {label}": figures[key] for key, label in IN_RUST.items()})
            exact, quickest = self.times_by_shape(sweep, trained, folder / "sizes.csv")
            times[f"{name}: one query of a prepared shape, ns"] = exact
            times[f"{name}: the same, tabulated if the build can, ns"] = quickest
        # Each side opens the earlier release's files too, and selects among several.
        figures = json.loads(run(*self.bench, earlier_models, queries, *pairs))
        return {**times, "MLA: loading from the earlier release's folder, ms": figures["load_ms"]}

    def times_by_shape(self, sweep: Sweep, models: Path, queries: Path) -> tuple[float, float]:
        """The mean time of an exact query over a few shapes, and that of a tabulated one."""
        table, random = read_table(sweep.path), np.random.default_rng(0)
        sweep.inside.sizes(table, random, QUERIES // 10).to_csv(queries, index=False)
        times = []
        for shape in sweep.inside.shapes(table, random, SHAPES).to_dict("records"):
            pairs = [f"{column}={value}" for column, value in (*sweep.fixed.items(), *shape.items())]
            figures = json.loads(run(*self.bench, models, queries, *pairs))
            times.append([figures["single_ns"], figures.get("tabulated_ns", figures["single_ns"])])
        exact, tabulated = np.mean(times, axis=0)
        return exact, tabulated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the earlier release's command")
    parser.add_argument("bench", type=Path, help="its build of benches/speed.rs")
    parser.add_argument("--rounds", type=int, default=3, help="the median counts [default: %(default)s]")
    arguments = parser.parse_args()
    builds = Build(arguments.binary, [arguments.bench]), Build(BINARY, SPEED_BENCH)

    times: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in builds])
    with tempfile.TemporaryDirectory() as folder:
        for name, sweep in ("GEMM", GEMM), ("MLA", MLA):
            sweep.inside.scattered(read_table(sweep.path), QUERIES).to_csv(Path(folder, f"{name}.csv"), index=False)
        run(arguments.binary, "train", DATA, "-o", Path(folder, "earlier"))
        for _ in range(arguments.rounds):
            for side, build in enumerate(builds):
                for work, time in build.times(Path(folder), Path(folder, "earlier")).items():
                    times[work][side].append(time)
    print_header(["work", "earlier", "this build", "ratio", "its range"])
    for work, (earlier, now) in times.items():
        low, middle, high = np.quantile(np.divide(now, earlier), [0, 0.5, 1])
        print_row(
            [work, f"{np.median(earlier):.4g}", f"{np.median(now):.4g}", f"{middle:.2f}", f"{low:.2f}-{high:.2f}"]
        )
