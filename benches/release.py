"""Times this build beside an earlier release's, in turns, and prints Markdown.

In a checkout of that release, `cargo build --release` and `cargo bench --bench speed --no-run` make its
two programs. Each side trains its own models, and answers from them.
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

from harness import BINARY, DATA, SPEED_BENCH, cost_of, print_header, print_row, read_table, run
from speed_queries import GEMM, MLA

QUERIES = 300_000
# The figures of benches/speed.rs to show.
IN_RUST = {"single_ns": "one query, ns", "batch_ns": "a row of a batch, ns", "load_ms": "loading, ms"}


@dataclass(frozen=True)
class Build:
    binary: Path
    bench: Sequence[object]

    def times(self, folder: Path, earlier_models: Path) -> dict[str, float]:
        models = folder / "models"
        shutil.rmtree(models, ignore_errors=True)
        times = {"training data/, s": cost_of(self.binary, "train", DATA, "-o", models / "data").seconds}
        for name, sweep in ("GEMM", GEMM), ("MLA", MLA):
            queries, own = folder / f"{name}.csv", models / name
            pairs = [f"{column}={value}" for column, value in sweep.fixed.items()]
            times[f"{name}: training, s"] = cost_of(self.binary, "train", sweep.path, "-o", own).seconds
            predict = "predict", queries, *pairs, "--models", own, "-o", folder / "answers.csv"
            times[f"{name}: `predict` on a file, s"] = cost_of(self.binary, *predict).seconds
            figures = json.loads(run(*self.bench, own, queries, *pairs))
            times.update({f"{name}: {label}": figures[key] for key, label in IN_RUST.items()})
        # Each side opens the earlier release's files too, and selects among several.
        figures = json.loads(run(*self.bench, earlier_models, queries, *pairs))
        return {**times, "MLA: loading from the earlier release's folder, ms": figures["load_ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the earlier release's command")
    parser.add_argument("bench", type=Path, help="its build of benches/speed.rs")
    parser.add_argument("--rounds", type=int, default=3, help="the least time counts [default: %(default)s]")
    arguments = parser.parse_args()
    builds = Build(arguments.binary, [arguments.bench]), Build(BINARY, SPEED_BENCH)

    best: dict[str, list[float]] = defaultdict(lambda: [float("inf")] * len(builds))
    with tempfile.TemporaryDirectory() as folder:
        for name, sweep in ("GEMM", GEMM), ("MLA", MLA):
            sweep.inside.scattered(read_table(sweep.path), QUERIES).to_csv(Path(folder, f"{name}.csv"), index=False)
        run(arguments.binary, "train", DATA, "-o", Path(folder, "earlier"))
        for _ in range(arguments.rounds):
            for side, build in enumerate(builds):
                for work, time in build.times(Path(folder), Path(folder, "earlier")).items():
                    best[work][side] = min(best[work][side], time)
    print_header(["work", "earlier", "this build", "ratio"])
    for work, (earlier, now) in best.items():
        print_row([work, f"{earlier:.3g}", f"{now:.3g}", f"{now / earlier:.2f}"])
