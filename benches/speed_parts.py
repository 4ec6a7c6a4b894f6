"""The parts of the speed benchmark. Each prints its method and one Markdown table."""

from __future__ import annotations

import importlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm_peer
import numpy as np
import pandas as pd
import peer_timing
import xgboost
from harness import BENCHES, BINARY, DATA, Cost, cost_of, print_header, print_row, read_table
from peer_package import NAME
from speed_subject import THREADS, Subject, best_seconds, train

SHAPES = 64
SIZES = 1000
TURNS = 7
PEER_SHARE = 50  # the tree libraries are timed on one row in this many


def _times(numerator: float, denominator: float) -> str:
    ratio = numerator / denominator
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x"


def _ns(value: float) -> str:
    return f"{value:,.0f} ns"


def _cost(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.peak_mb:,.0f} MB"


def _spread(values: Iterable[float], digits: int = 0) -> str:
    low, middle, high = np.quantile(list(values), [0, 0.5, 1])
    return f"{middle:,.{digits}f} ({low:,.{digits}f}-{high:,.{digits}f})"


def single(gemm: Subject, mla: Subject) -> None:
    """One prepared query, from Rust. Both answer the same unmeasured sizes for each of 64 shapes, and kernelcast adds
    an interval. The peer answers all shapes in each call to its Rust engine; the time of an empty call is subtracted.
    The sides take seven turns, in each of which the fastest round of five counts. Cells have the median turn and the
    range. The last three columns are of one shape's table."""
    ratios = [f"{path} / {NAME}" for path in ("exact", "tabulated")]
    print_header(["query", "exact, ns", "tabulated, ns", f"{NAME}, ns", *ratios, "mean deviation", "p99", "build, ms"])
    for subject in gemm, mla:
        for region in subject.sweep.inside, subject.sweep.outside:
            random = np.random.default_rng(1)
            shapes = region.shapes(subject.table, random, SHAPES)
            sizes = region.sizes(subject.table, random, 4 * SIZES).drop_duplicates().head(SIZES)
            queries = sizes.merge(shapes, how="cross")[[*shapes, *sizes]]
            turns = []
            for _ in range(TURNS):
                ours = subject.time_in_rust(queries, list(shapes))
                turns.append(ours | {"peer": peer_timing.query_ns(subject.table, subject.sweep.fixed, shapes, sizes)})
            times = pd.DataFrame(turns)
            cells = [_spread(times[column]) for column in ("single_ns", "tabulated_ns", "peer")]
            cells += [_spread(times[column] / times["peer"], 3) for column in ("single_ns", "tabulated_ns")]
            cells += [f"{ours['mean_deviation']:.3%}", f"{ours['p99_deviation']:.2%}", _spread(times["build_ms"])]
            print_row([f"{subject.sweep.name}, {region.name}", *cells])


def _fit_xgboost(table: pd.DataFrame) -> xgboost.Booster:
    rows = xgboost.DMatrix(lightgbm_peer.Encoding.of(table).matrix(table), np.log(table["latency"]))
    growth = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": lightgbm_peer.leaves_for(table)}
    return xgboost.train({**growth, "eta": 0.1, "nthread": THREADS}, rows, lightgbm_peer.TREES)


def batch(gemm: Subject, mla: Subject) -> None:
    """A batch of unmeasured queries inside the grid; times are for one row. LightGBM and XGBoost have 500 trees (127
    leaves for GEMM, 24 for MLA). They are timed on the first fiftieth of the rows, already encoded, best of three."""
    print_header(["table", "kernelcast on", "against", "kernelcast", "the other", "speed-up"], 3)
    for subject in gemm, mla:
        model, _ = subject.lightgbm_fit
        boosted = _fit_xgboost(subject.table)
        boosted.set_param({"nthread": 1})
        rows = model.encoding.matrix(subject.batch.head(subject.rows // PEER_SHARE))
        lightgbm_ns = 1e9 * best_seconds(partial(model.booster.predict, rows, num_threads=1)) / len(rows)
        xgboost_ns = 1e9 * best_seconds(partial(boosted.inplace_predict, rows)) / len(rows)
        rust = subject.batch_in_rust
        for path, ours, rival, theirs in [
            ("one thread", rust["batch_ns"], "LightGBM, one thread", lightgbm_ns),
            ("one thread", rust["batch_ns"], "XGBoost, one thread", xgboost_ns),
            ("one thread", rust["batch_ns"], "its own portable path", rust["batch_portable_ns"]),
            ("two threads", rust["batch_two_threads_ns"], "itself on one thread", rust["batch_ns"]),
        ]:
            print_row([subject.sweep.name, path, rival, _ns(ours), _ns(theirs), _times(theirs, ours)])


def _write_copies(source: Path, copies: int, target: Path) -> None:
    with source.open("rb") as rows, target.open("wb") as out:
        out.write(header := rows.readline())
        for _ in range(copies):
            rows.seek(len(header))
            shutil.copyfileobj(rows, out)


def _disk_seconds(source: Path) -> float:
    """How long the disk takes to store a copy of a file that is in memory."""
    contents, copy = source.read_bytes(), source.with_name("copy")

    def store() -> None:
        with copy.open("wb") as out:
            out.write(contents)
            os.fsync(out.fileno())

    seconds = best_seconds(store, runs=1)
    copy.unlink()
    return seconds


def files(gemm: Subject, mla: Subject) -> None:
    """From a CSV file to a CSV file: wall time and peak memory of the whole process. kernelcast also writes the
    interval, basis, distance and model. It runs before the peer and after. The longer file holds the shorter one's
    rows ten times. The last column is the time to write kernelcast's answers from memory, and sync them."""
    print_header(["table", "rows", "kernelcast predict", "pandas + LightGBM", "ratio", "the disk alone"])
    for subject in gemm, mla:
        queries, long, answers, trees = (subject.folder / name for name in ("q.csv", "long.csv", "a.csv", "trees.json"))
        subject.batch.to_csv(queries, index=False)
        subject.lightgbm_fit[0].save(trees)
        options = "--models", subject.models, "-o", answers
        before = cost_of(BINARY, "predict", queries, *options)
        theirs = cost_of(sys.executable, BENCHES / "lightgbm_peer.py", trees, queries, answers)
        after = cost_of(BINARY, "predict", queries, *options)
        name, disk = subject.sweep.name, f"{_disk_seconds(answers):.2f} s"
        for ours in before, after:
            ratio = f"{ours.seconds / theirs.seconds:.3f}"
            print_row([name, f"{subject.rows:,}", _cost(ours), _cost(theirs), ratio, disk])
        _write_copies(queries, 10, long)
        print_row([name, f"{10 * subject.rows:,}", _cost(cost_of(BINARY, "predict", long, *options)), "", "", ""])
        for large in long, answers:
            large.unlink()


def load(gemm: Subject, _: Subject) -> None:
    """Loading the GEMM model, against the first query of the peer's Rust engine, which reads its table (best of
    three, without its Python set-up)."""
    ours = gemm.batch_in_rust["load_ms"]
    theirs = 1e3 * peer_timing.load_seconds(gemm.table, gemm.sweep.path)
    print_header(["table", "kernelcast", NAME, "speed-up"])
    print_row([gemm.sweep.name, f"{ours:.2f} ms", f"{theirs:.0f} ms", _times(theirs, ours)])


def _print_training(name: str, rows: int, ours: Cost, lightgbm_seconds: float) -> None:
    print_row([name, f"{rows:,}", _cost(ours), f"{lightgbm_seconds:.2f} s", _times(ours.seconds, lightgbm_seconds)])


def training(gemm: Subject, _: Subject) -> None:
    """`kernelcast train` from file to file, calibration included, against one LightGBM fit for each table, of rows
    that are already in memory. Both have two threads."""
    print_header(["tables", "rows", "kernelcast", "LightGBM", "times as long"])
    _print_training(gemm.sweep.name, len(gemm.table), gemm.training, gemm.lightgbm_fit[1])
    tables = [read_table(path) for path in sorted(DATA.glob("*.csv"))]
    seconds = best_seconds(lambda: [lightgbm_peer.Model.fit(table, THREADS) for table in tables], runs=1)
    _print_training("all of data/", sum(map(len, tables)), train(DATA, gemm.folder / "data-models"), seconds)


def scaling(gemm: Subject, _: Subject) -> None:
    """`kernelcast train` on a random tenth of the GEMM rows, and on all of them."""
    sample, path = gemm.table.sample(frac=0.1, random_state=0), gemm.folder / "tenth.parquet"
    sample.to_parquet(path, index=False)
    tenth, whole = train(path, gemm.folder / "tenth-models"), gemm.training
    print_header(["rows", "time", "peak memory"], 0)
    for rows, cost in (len(sample), tenth), (len(gemm.table), whole):
        print_row([f"{rows:,}", f"{cost.seconds:.2f} s", f"{cost.peak_mb:.0f} MB"])
    print_row(
        [
            _times(len(gemm.table), len(sample)),
            _times(whole.seconds, tenth.seconds),
            _times(whole.peak_mb, tenth.peak_mb),
        ]
    )


# Keywords are written out, as a caller would write them: unpacking a dictionary would be timed too.
def _call_gemm(prepared: Any, sizes: pd.DataFrame) -> Callable[[], object]:
    rows = sizes[["m", "n", "k"]].to_numpy().tolist()
    return lambda: [prepared(m=m, n=n, k=k) for m, n, k in rows]


def _call_mla(prepared: Any, sizes: pd.DataFrame) -> Callable[[], object]:
    rows = sizes[["num_heads", "batch_size", "isl"]].to_numpy().tolist()
    return lambda: [prepared(num_heads=heads, batch_size=size, isl=isl) for heads, size, isl in rows]


def python(gemm: Subject, mla: Subject) -> None:
    """The Python package against Rust, for one row of the batch. The scalar call's time includes Python's loop, over
    the first fifth of the rows. The frame is a pandas frame with text columns, answered on two threads. The two sides
    take turns, since a shared machine's speed drifts, and each side's fastest round counts."""
    try:
        kernelcast = importlib.import_module("kernelcast")
    except ImportError as error:
        print(f"Skipped: {error}. Run `pip install .` first.")
        return
    print_header(["table", "work", "Python", "Rust", "difference", "times as long"], 2)
    for subject, calls in (gemm, _call_gemm), (mla, _call_mla):
        models = kernelcast.load(str(subject.models))
        sizes = subject.batch_sizes.head(subject.rows // 5)
        call, frame = calls(models.prepare(**subject.sweep.fixed), sizes), partial(models.predict, subject.batch)
        turns = []
        for _ in range(TURNS):
            rust_ns = subject.time_in_rust(subject.batch_sizes)
            call_ns, frame_ns = 1e9 * best_seconds(call, 5) / len(sizes), 1e9 * best_seconds(frame, 5) / subject.rows
            turns.append([call_ns, rust_ns["single_ns"], frame_ns, rust_ns["batch_two_threads_ns"]])
        for work, (ours, rust) in zip(["prepared call", "frame"], np.min(turns, axis=0).reshape(2, 2)):
            print_row([subject.sweep.name, work, _ns(ours), _ns(rust), _ns(ours - rust), _times(ours, rust)])


PARTS = {part.__name__: part for part in (single, batch, files, load, training, scaling, python)}
