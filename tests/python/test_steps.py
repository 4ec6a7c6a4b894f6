"""Engine steps from Python: deployments, step models, and the two examples."""

import json
import pickle
import runpy
import sys
from pathlib import Path

import kernelcast
import numpy as np
import pandas as pd
import polars as pl
import pytest
from kernelcast import KernelcastError, KernelcastWarning

EXAMPLES = Path(__file__).parents[2] / "examples"
DEEPSEEK = EXAMPLES / "configs/deepseek-v3.json"
MIXED = {"extend_lengths": [512, 1, 1], "past_kv_lengths": [0, 3000, 90_000]}


def engine_ms(batch_size, isl, step):
    return max(4 + 0.01 * batch_size * isl + 3e-5 * batch_size * step, 25 if isl > 1 and batch_size * isl > 512 else 0)


def log(steps=80):
    rng = np.random.default_rng(0)
    shapes = [(rng.integers(1, 30), 1, rng.integers(100, 9000)) for _ in range(steps)]
    shapes[::3] = [(1, rng.integers(20, 8000), 0) for _ in shapes[::3]]
    return {
        "extend_lengths": [[int(isl)] * batch for batch, isl, _ in shapes],
        "past_kv_lengths": [[int(step)] * batch for batch, _, step in shapes],
        "latency": [float(engine_ms(*shape)) for shape in shapes],
    }


def test_a_deployment_answers_in_every_form_and_pickles():
    deployment = kernelcast.load().deployment(DEEPSEEK, device="H200", framework="sglang", ep=32)
    answer = deployment.answer(**MIXED)
    with pytest.warns(KernelcastWarning, match="data_sheet") as caught:
        assert deployment(**MIXED) == deployment(**MIXED) == answer.predicted_latency
    assert deployment(**{column: np.array(MIXED[column]) for column in MIXED}) == answer.predicted_latency
    assert len(caught) == 1
    assert answer.latency_low < answer.predicted_latency < answer.latency_high
    assert sum(group["ms"] for group in answer.breakdown.values()) == pytest.approx(answer.predicted_latency)

    drafting = kernelcast.load().deployment(DEEPSEEK, device="H200", ep=32, pp=2, speculative_tokens=2)
    assert drafting.gpus == 64
    assert "draft" in drafting.answer(batch_size=4, kv_len=100).breakdown

    from_dict = kernelcast.load().deployment(json.loads(DEEPSEEK.read_text()), device="H200", ep=32)
    decode = deployment.answer(extend_lengths=np.ones(4, int), past_kv_lengths=(99,) * 4).predicted_latency
    for other in (from_dict, pickle.loads(pickle.dumps(deployment))):
        assert other.answer(batch_size=4, kv_len=100).predicted_latency == decode
    for step, words in [
        ({"batchsize": 1}, "batchsize"),
        ({"extend_lengths": [1]}, "past_kv_lengths"),
        ({"extend_lengths": [1, 1], "past_kv_lengths": [5]}, "has 2 requests"),
        ({"extend_lengths": [1, 0], "past_kv_lengths": [5, 5]}, "extend_lengths is `0`"),
        ({"extend_lengths": [1], "past_kv_lengths": [-1]}, "past_kv_lengths is `-1`"),
        ({"extend_lengths": [1], "past_kv_lengths": [10**10 + 1]}, "past_kv_lengths is"),
        ({"extend_lengths": [1.5], "past_kv_lengths": [5]}, "extend_lengths is `1.5`"),
        ({"extend_lengths": [], "past_kv_lengths": []}, "no request"),
        ({**MIXED, "tp": 2}, "tp"),
        ({}, "a step needs"),
    ]:
        with pytest.raises(KernelcastError, match=words):
            deployment(**step)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_a_frame_with_lists_trains_and_predicts(frame):
    models = kernelcast.train(frame(log()), device="H200")
    answers = models.predict(frame(log()))
    assert np.mean(np.abs(np.asarray(answers["predicted_latency"]) / np.asarray(answers["latency"]) - 1)) < 0.03
    step = models.prepare()
    assert step(extend_lengths=[1, 1], past_kv_lengths=[999, 999]) == step(batch_size=2, kv_len=1000)


def test_measure_plans_steps_with_the_kernels_as_prior(tmp_path):
    decodes = [{"batch_size": batch, "isl": 1, "step": 2**power} for batch in range(1, 64, 3) for power in range(7, 15)]
    prefills = [{"batch_size": 1, "isl": tokens, "step": 0} for tokens in range(64, 8192, 128)]
    options = {"device": "H200", "op": "engine_step", "config": EXAMPLES / "configs/qwen3-32b.json", "tp": 8}
    with pytest.warns(KernelcastWarning, match="data sheet"):
        rows = kernelcast.measure(engine_ms, decodes + prefills, budget=40, out=tmp_path / "s.csv", **options)
    assert len(rows["latency"]) == 40
    step = kernelcast.train(tmp_path / "s.csv").prepare()
    assert (
        np.mean([abs(step.answer(**sizes).predicted_latency / engine_ms(**sizes) - 1) for sizes in decodes + prefills])
        < 0.03
    )


def test_the_planners_example(tmp_path, monkeypatch):
    picture = tmp_path / "decode.png"
    arguments = [str(DEEPSEEK), "H200", "GB200", "--ep", "32", "--models", "builtin", "--picture", str(picture)]
    monkeypatch.setattr(sys, "argv", ["plan_decode.py", *arguments])
    curves = runpy.run_path(str(EXAMPLES / "plan_decode.py"), run_name="__main__")["curves"]
    assert picture.stat().st_size > 10_000
    for curve in curves.values():
        throughputs = [answer.tokens_per_s for answer in curve.values()]
        assert len(throughputs) > 5 and throughputs == sorted(throughputs)
    assert curves["GB200"][64].predicted_latency < curves["H200"][64].predicted_latency


def test_the_simulators_example():
    with pytest.warns(KernelcastWarning):
        example = runpy.run_path(str(EXAMPLES / "simulator_hook.py"), run_name="__main__")
    # Each of the 200 output tokens takes a step, and no step is shorter than a single decode.
    shortest_ms = example["StepTimer"]().deployment.answer(batch_size=1, kv_len=500).predicted_latency
    assert 0.2 * shortest_ms < example["seconds"] < 2 * shortest_ms


@pytest.mark.filterwarnings("ignore::kernelcast.KernelcastWarning")
def test_tabulated_deployments_and_step_models_stay_near_the_exact_ones():
    deployment = kernelcast.load().deployment(DEEPSEEK, device="H200", framework="sglang", ep=32)
    for exact in (deployment, kernelcast.train(log(), device="H200").prepare()):
        for near in (exact.tabulated(), pickle.loads(pickle.dumps(exact.tabulated()))):
            steps = [{"batch_size": batch, "kv_len": 37 * batch + 1000} for batch in range(1, 300, 7)]
            deviations = [abs(near(**step) / exact(**step) - 1) for step in steps]
            assert 0 < max(deviations) < 0.01
