"""`measure`, with a look-up in a real sweep as the benchmark."""

import json
import runpy
import sys
from pathlib import Path

import kernelcast
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
GRID = {"rows": [2**power for power in range(12)], "width": [256, 512, 1024, 2048, 4096, 8192]}


def scan_ms(rows, width):
    return 0.01 + 2e-7 * rows * width


def measure(bench, folder, budget=30, **options):
    return kernelcast.measure(bench, GRID, budget=budget, out=folder / "sweep.csv", device="X1", op="scan", **options)


def log_of(folder):
    return [json.loads(line) for line in (folder / "sweep.failures.jsonl").read_text().splitlines()]


@pytest.mark.filterwarnings("ignore:some rows have a note")
def test_a_second_call_goes_on_and_keeps_away_from_what_failed(tmp_path):
    table = pd.read_csv(ROOT / "data/mla-decode-gb200.csv", dtype={"version": str})
    latencies = table.set_index(["kernel_source", "num_heads", "batch_size", "isl"])["latency"].to_dict()
    donors, calls = kernelcast.train(ROOT / "data/mla-decode-h200.csv"), []

    def bench(kernel_source, num_heads, batch_size, isl):
        calls.append((kernel_source, num_heads, batch_size, isl))
        if batch_size * isl >= 2**17:
            raise MemoryError("out of memory")
        return latencies[calls[-1]]

    options = {"out": tmp_path / "sweep.csv", "donors": donors}
    first = kernelcast.measure(bench, table, budget=40, **options)
    rows = kernelcast.measure(bench, table, budget=100, **options)
    assert len(first) == 40 and len(rows) == 100 and rows[:40].equals(first)
    failed = [call for call in calls if call[2] * call[3] >= 2**17]
    assert len(calls) <= 140 and len(set(failed)) == len(failed) > 0
    assert [entry["error"] for entry in log_of(tmp_path) if "error" in entry] == ["MemoryError: out of memory"] * len(
        failed
    )

    models = kernelcast.train(rows, donors=donors)
    error = np.mean(np.abs(models.predict(table)["predicted_latency"] / table["latency"] - 1))
    print(f"{len(calls)} calls, {len(failed)} failed, error {error:.2%}")
    assert error < 0.05
    assert kernelcast.train(options["out"], donors=donors).ids == models.ids


def test_ctrl_c_loses_nothing(tmp_path):
    calls = []

    def bench(configuration):
        calls.append(tuple(configuration.values()))
        if len(calls) == 13:
            raise KeyboardInterrupt
        return scan_ms(**configuration)

    with pytest.raises(KeyboardInterrupt):
        measure(bench, tmp_path)
    assert len(pd.read_csv(tmp_path / "sweep.csv")) == 12
    rows = measure(bench, tmp_path)
    assert len(calls) == 31 and len(set(zip(rows["rows"], rows["width"]))) == 30
    assert kernelcast.train(rows).prepare()(rows=700, width=3000) == pytest.approx(scan_ms(700, 3000), rel=0.03)


@pytest.mark.parametrize("disturbed_call", [5, 25])
def test_a_wild_row_is_measured_once_more(tmp_path, disturbed_call):
    calls = []

    def bench(rows, width):
        calls.append((rows, width))
        return scan_ms(rows, width) * (8 if len(calls) == disturbed_call else 1)

    rows = measure(bench, tmp_path)
    assert calls.count(calls[disturbed_call - 1]) == 2
    assert rows["latency"] == pytest.approx(scan_ms(rows["rows"], rows["width"]))
    assert any(entry["discarded"] == pytest.approx(8 * entry["kept"]) for entry in log_of(tmp_path))


def test_it_stops_at_the_wanted_error(tmp_path, capsys):
    assert len(measure(scan_ms, tmp_path, budget=70, target_error=0.1)["latency"]) < 40
    assert "expect an error of about" in capsys.readouterr().err


def test_one_accident_rules_little_out(tmp_path):
    calls = []

    def bench(rows, width):
        calls.append(rows)
        return scan_ms(rows, width) if len(calls) > 1 else float("nan")

    assert len(measure(bench, tmp_path, budget=50)["latency"]) == 50


def test_a_broken_benchmark_ends_the_run(tmp_path):
    with pytest.raises(kernelcast.KernelcastError, match=r"12 configurations in a row failed.*ZeroDivisionError"):
        measure(lambda rows, width: rows / 0, tmp_path)
    with pytest.raises(kernelcast.KernelcastError, match="the benchmark needs depth"):
        measure(lambda rows, depth: 1.0, tmp_path)


def test_another_file_is_left_whole(tmp_path):
    (tmp_path / "sweep.csv").write_text("a,b\n1,2\n")
    with pytest.raises(kernelcast.KernelcastError, match="name another file"):
        measure(scan_ms, tmp_path)
    assert (tmp_path / "sweep.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.filterwarnings("ignore::kernelcast.KernelcastWarning")
def test_the_numpy_example(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["measure_numpy.py", str(tmp_path / "sweep.csv")])
    runpy.run_path(str(ROOT / "examples/measure_numpy.py"), run_name="__main__")
    assert "predicted" in capsys.readouterr().out and len(pd.read_csv(tmp_path / "sweep.csv")) == 40
