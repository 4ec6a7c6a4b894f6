"""Serving loads from Python."""

import io
import json
import subprocess
import sys
from pathlib import Path

import kernelcast
import pandas as pd
import polars as pl
import pytest
from kernelcast import KernelcastError, KernelcastWarning

QWEN = Path(__file__).parents[2] / "examples/configs/qwen3-32b.json"
SETTINGS = {"device": "H200", "models": "builtin"}
RUNS = {"isl": [1000, 1000], "osl": [400, 400], "concurrency": [4, 32], "ttft_ms": [190, 320], "tpot_ms": [13, 19]}


def test_lists_give_the_commands_table():
    loads = kernelcast.serving(QWEN, tp=2, isl=4000, osl=500, concurrency=[8, 32], **SETTINGS)
    words = f"serving tp=2 isl=4000 osl=500 concurrency=8,32 device=H200 --models builtin --config {QWEN}".split()
    done = subprocess.run([sys.executable, "-m", "kernelcast", *words], capture_output=True, text=True, check=True)
    pd.testing.assert_frame_equal(loads, pd.read_csv(io.StringIO(done.stdout)), check_dtype=False)
    alone = kernelcast.load().deployment(QWEN, device="H200", tp=2).serve(isl=4000, osl=500, concurrency=8)
    assert alone == {column: loads[column][0] for column in alone}


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_of_loads_and_runs_give_what_keywords_and_files_do(frame, tmp_path):
    pd.DataFrame(RUNS).to_csv(tmp_path / "runs.csv", index=False)
    asked = {"isl": [2000], "osl": [300], "concurrency": [16]}
    expected = kernelcast.serving(QWEN, tp=2, measured=tmp_path, **asked, **SETTINGS)
    found = kernelcast.serving(json.loads(QWEN.read_text()), frame(asked), tp=2, measured=frame(RUNS), **SETTINGS)
    assert (found["predicted_tpot_ms"][0], found["basis"][0]) == (expected["predicted_tpot_ms"][0], "runs")
    assert "leave-one-out error over 2 runs" in found.attrs["runs"][0]


def test_a_search_ranks_layouts_and_warns_if_none_meets_the_targets():
    plans = kernelcast.serving(QWEN, isl=4000, osl=500, request_rate=20, max_ttft=1000, max_tpot=30, **SETTINGS)
    assert plans["gpus"].is_monotonic_increasing
    assert list(plans["gpus"]) == list(plans["tp"] * plans["replicas"])
    with pytest.warns(KernelcastWarning, match="Nothing meets"):
        assert len(kernelcast.serving(QWEN, isl=4000, osl=500, max_tpot=1, **SETTINGS)) == 1


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"concurrency": 0}, "concurrency is `0`"),
        ({"concurency": 4}, "concurency"),
        ({"concurrency": 4, "tp": 2, "measured": {**RUNS, "tpot_ms": [13, -1]}}, "measured, row 2"),
    ],
)
def test_a_bad_load_or_run_raises(more, words):
    with pytest.raises(KernelcastError, match=words):
        kernelcast.serving(QWEN, isl=9, osl=9, **more, **SETTINGS)
