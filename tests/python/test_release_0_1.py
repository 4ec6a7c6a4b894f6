"""A program written against release 0.1.0. It uses each public item as that release offers it, and must keep
passing. Add to it, but change nothing."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from kernelcast import (
    Answer,
    KernelcastError,
    KernelcastWarning,
    LatencyRegressor,
    Models,
    Prepared,
    __version__,
    evaluate,
    load,
    train,
)

ROOT = Path(__file__).parents[2]
MLA = {"device": "H200", "op_name": "mla_generation", "kernel_source": "fa3", "num_heads": 128}
ANSWER = [
    "predicted_latency",
    "latency_low",
    "latency_high",
    "basis",
    "distance",
    "model_id",
    "note",
    "distance_axis",
    "filled_in",
]


def test_the_package():
    assert issubclass(KernelcastError, ValueError) and issubclass(KernelcastWarning, UserWarning)
    printed = subprocess.run([sys.executable, "-m", "kernelcast", "--version"], capture_output=True, check=True)
    assert printed.stdout.decode() == f"kernelcast {__version__}\n"


def test_loading_and_preparing():
    models = load()
    assert isinstance(models, Models) and models.ids == load("builtin").ids == load(folder=ROOT / "models").ids
    assert models.ids[0] in repr(models)
    mla = models.prepare(level=0.5, **MLA)
    answer = mla.answer(batch_size=32, isl=4096)
    assert isinstance(mla, Prepared) and isinstance(answer, Answer) and "measured" in repr(answer)
    assert [type(getattr(answer, name)) for name in ANSWER] == [float] * 3 + [str, float] + [str] * 4
    assert mla(batch_size=32, isl=4096) == mla(isl=[4096] * 32) == answer.predicted_latency == 0.1645
    assert pickle.loads(pickle.dumps(mla)).answer(batch_size=32, isl=4096).latency_high == answer.latency_high


def test_predicting():
    queries = pd.DataFrame({"batch_size": 32, "isl": [4096, 10**7]})
    with pytest.warns(KernelcastWarning, match="too_far"):
        answers = load().predict(queries, level=0.8, max_distance=4, **MLA)
    assert list(answers.columns) == ["batch_size", "isl", *ANSWER]
    assert answers["predicted_latency"][0] == 0.1645 and answers["note"][1].startswith("too_far: ")


def test_training_saving_and_evaluating(tmp_path):
    tokens = np.arange(1, 61) * 32
    table = {"tokens": tokens, "time": 20.0 + tokens, "seed": tokens % 7}
    sheet = tmp_path / "x9.json"
    sheet.write_text(json.dumps({"device": "X9", "memory_gb_per_s": 2000, "peak_tflops": {"bfloat16": 500}}))
    layout = {"target": "time", "unit": "us", "columns": ["tokens"], "ignore": ["seed"], "device": "X9", "op": "mlp"}
    layout |= {"source": "lab", "strict": True, "device_files": [sheet]}

    models = train(table, donors=None, **layout)
    models.save(tmp_path / "models", replace=True)
    assert load(tmp_path / "models").prepare()(tokens=64) == pytest.approx(0.084)

    scored = evaluate(table, models=models, at=("tokens", 4000), **layout)
    assert scored["skipped"] == [] and scored["models"][0]["at"]["value"] == 4000
    worst = scored["models"][0]["splits"][0]["worst"][0]
    assert list(worst) == ["place", "configuration", "measured_ms", "predicted_ms", "error"]


def test_donors():
    few = pd.read_csv(ROOT / "data/mla-decode-gb200.csv").sample(24, random_state=0)
    query = {"kernel_source": "best", "num_heads": 128, "batch_size": 7, "isl": 900}
    assert train([few], donors="builtin").prepare(**query).answer().basis == "transferred"
    curve = evaluate(few, donors=load())["models"][0]["learning_curve"]
    assert list(curve[0]) == ["rows", "alone_random", "alone_planned", "donors_random", "donors_planned", "coverage"]


def test_the_estimator():
    tokens = np.arange(1, 61)[:, None] * 32
    estimator = LatencyRegressor(device="gpu", op="kernel", columns=["tokens"]).fit(tokens, 20 + tokens)
    assert estimator.predict([[64]]) == pytest.approx([84]) and isinstance(estimator.models_, Models)
