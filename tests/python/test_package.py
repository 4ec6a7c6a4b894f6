"""The Python package gives the command's numbers and messages."""

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import kernelcast
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV, KFold

ROOT = Path(__file__).parents[2]
MLA = {"device": "H200", "op_name": "mla_generation", "kernel_source": "fa3", "num_heads": 128}
QUERIES = {**MLA, "batch_size": np.array([32, 48, 48]), "isl": np.array([4096, 3000, 200_000])}
TEXTS = ["basis", "model_id", "note", "distance_axis", "filled_in"]


def command(*arguments, stdin=None):
    installed = Path(sys.executable).with_name("kernelcast")
    return subprocess.run([installed, *arguments], input=stdin, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def models():
    return kernelcast.load()


@pytest.mark.parametrize("make", [pd.DataFrame, lambda queries: pl.DataFrame(pd.DataFrame(queries)), dict])
def test_frames_get_the_commands_columns_and_numbers(models, make):
    printed = command("predict", "-", stdin=pd.DataFrame(QUERIES).to_csv(index=False)).stdout
    expected = pd.read_csv(io.StringIO(printed), keep_default_na=False)
    queries = make(QUERIES)
    with pytest.warns(kernelcast.KernelcastWarning, match="untested_distance: .* furthest in isl"):
        answers = models.predict(queries)
    assert type(answers) is type(queries)
    assert list(answers if isinstance(answers, dict) else answers.columns) == list(expected)
    for column in ["predicted_latency", "latency_low", "latency_high", "distance"]:
        np.testing.assert_allclose(answers[column], expected[column], rtol=2e-7)
    assert all(list(answers[column]) == list(expected[column]) for column in TEXTS)


def test_a_row_without_an_answer_is_missing_and_warned_of(models):
    with pytest.warns(kernelcast.KernelcastWarning, match="batch_size is -1"):
        answers = models.predict(pd.DataFrame({"batch_size": [32, -1], "isl": 4096}, index=[7, 3]), **MLA)
    assert answers["predicted_latency"][7] == 0.1645
    assert np.isnan(answers["predicted_latency"][3])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_long_frame_agrees_with_prepared_calls_whether_its_columns_vary_or_not(models, make):
    isl = np.arange(70_000) % 4000 + 1
    shape = {"device": "H200", "op": "wideep_mla_decode", "num_heads": 128, "batch_size": 8}
    calls = {kernel: models.prepare(**shape, kernel_source=kernel) for kernel in ("fa3", "flashinfer")}
    for kernels in ["fa3"] * len(isl), ["fa3"] * (len(isl) - 1) + ["flashinfer"]:
        answers = models.predict(make({"kernel_source": kernels, "isl": isl}), **shape)
        expected = [calls[kernel](isl=length) for kernel, length in zip(kernels, isl.tolist())]
        np.testing.assert_allclose(answers["predicted_latency"], expected, rtol=1e-5)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, dict])
def test_no_rows_give_no_answers(models, make):
    assert len(models.predict(make({"isl": np.array([], int)}), **MLA, batch_size=1)["note"]) == 0


def test_a_missing_cell_is_not_taken_for_its_columns_only_value(models):
    for dtype in object, "str", "string", "category":
        queries = pd.DataFrame({"kernel_source": pd.Series(["fa3", None], dtype=dtype), "isl": 4096})
        with pytest.warns(kernelcast.KernelcastWarning, match="say which kernel_source"):
            answers = models.predict(queries, device="H200", op="wideep_mla_decode", num_heads=128, batch_size=32)
        assert answers["predicted_latency"].isna().tolist() == [False, True]


def test_training_on_a_frame_gives_the_commands_bytes(tmp_path):
    table = ROOT / "data/moe-decode-h200.csv"
    assert command("train", table, "-o", tmp_path / "command").returncode == 0
    frames = {"pandas": pd.read_csv(table, converters={"latency": float}), "polars": pl.read_csv(table), "path": table}
    for name, frame in frames.items():
        kernelcast.train(frame).save(tmp_path / name)
    files = [next((tmp_path / name).iterdir()).read_bytes() for name in ["command", *frames]]
    assert len(set(files)) == 1
    assert kernelcast.evaluate(table, tmp_path / "path")["models"][0]["rows_in_training_data"] == 384


@pytest.mark.filterwarnings("ignore:some rows have a note")
def test_prepared_queries_pickle_and_take_any_keyword_order(models):
    mla = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(models)).prepare(**MLA)))
    assert mla(batch_size=32, isl=4096) == mla(isl=np.int64(4096), batch_size=32.0) == mla(batch_size=32, kv_len=4097)
    answer = mla.answer(batch_size=48, isl=200_000)
    assert answer.predicted_latency == models.predict(QUERIES)["predicted_latency"][2]
    assert (answer.basis, answer.distance_axis) == ("extrapolated", "isl")


def test_a_list_of_lengths_is_a_mixed_batch(models):
    mla = models.prepare(**MLA)
    assert mla(isl=[4096] * 32) == 0.1645
    uniform = [mla(batch_size=2, isl=isl) for isl in (1024, 16384)]
    assert mla(isl=np.array([1024, 16384])) == pytest.approx(np.mean(uniform))
    assert mla.answer(isl=[1024, 16384]).basis == "interpolated"
    with pytest.raises(kernelcast.KernelcastError, match="number of sequences"):
        mla(batch_size=3, isl=[1, 2])


def test_only_lengths_can_be_lists(models):
    with pytest.raises(kernelcast.KernelcastError, match="num_heads is a list"):
        models.prepare(device="H200", op="wideep_mla_decode", kernel_source="fa3")(num_heads=[16, 128], isl=1024)
    with pytest.raises(kernelcast.KernelcastError, match="num_tokens is a list"):
        models.prepare(op="deepep_moe_decode", distribution="uniform", moe_ep_size=8)(num_tokens=[16, 64])


def test_a_plain_call_warns_of_each_kind_of_note_once(models):
    mistyped = models.prepare(**{**MLA, "kernel_source": "fa33"})
    with pytest.warns(kernelcast.KernelcastWarning) as caught:
        answers = [mistyped(batch_size=8, isl=isl) for isl in (1024, 2048, 1 << 20, 1 << 21)]
    assert answers == sorted(answers)
    assert ["untested_distance" in str(warning.message) for warning in caught] == [False, True]
    assert "kernel_source=fa33" in str(caught[0].message) and caught[0].filename == __file__


def test_errors_are_exceptions_with_the_commands_messages(models, tmp_path):
    with pytest.raises(ValueError) as raised:
        models.prepare(device="H900")
    assert str(raised.value) in command("predict", "device=H900").stderr
    with pytest.raises(kernelcast.KernelcastError, match="isl is -5"):
        models.prepare(**MLA)(batch_size=1, isl=-5)
    with pytest.raises(TypeError, match="keywords"):
        models.prepare(**MLA)(32, 4096)
    with pytest.raises(FileNotFoundError):
        kernelcast.load(tmp_path / "absent")
    with pytest.raises(kernelcast.KernelcastError, match="missing column `latency`"):
        kernelcast.train({"device": "X", "op": "copy", "n": np.arange(20)})


@pytest.mark.filterwarnings("ignore:untested_distance")
def test_rename_gives_an_op_its_columns():
    rows = pd.DataFrame([(2**power, n, 4096) for power in range(12) for n in (512, 4096)], columns=["T", "n", "k"])
    rows["latency"] = 0.005 + 1.3e-8 * rows["T"] * rows["n"]
    layout = {"device": "H200", "op": "gemm", "set": {"gemm_dtype": "bfloat16"}}
    models = kernelcast.train(rows, rename={"T": "m"}, **layout)
    assert models.prepare(n=4096)(m=300) == pytest.approx(0.005 + 1.3e-8 * 300 * 4096, 0.05)
    with pytest.raises(kernelcast.KernelcastError, match="--rename"):
        kernelcast.train(rows, **layout)


def test_a_formula_is_one_expression_or_several():
    table = {"device": "H200", "op": "copy", "n": np.arange(1, 41), "latency": np.full(40, 0.004)}
    one, listed = (kernelcast.train(table, bytes=terms).prepare()(n=10**9) for terms in ("8 * n", ["8 * n"]))
    assert one == listed > 8e9 / 4.8e9
    with pytest.raises(kernelcast.KernelcastError, match="no function `log`"):
        kernelcast.train(table, flops="log(n)")


def test_training_lets_other_threads_run_and_stops_on_ctrl_c():
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can only fire if training has released the GIL.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    trained = []
    with pytest.raises(KeyboardInterrupt):
        trained.append(kernelcast.train(ROOT / "data"))
    assert not trained


@pytest.mark.filterwarnings("ignore:some rows have a note")
def test_the_estimator_works_in_a_grid_search_and_extrapolates():
    tokens = pd.DataFrame({"num_tokens": np.arange(1, 61) * 32})
    search = GridSearchCV(kernelcast.LatencyRegressor(), {"op": ["mlp"]}, cv=KFold(2, shuffle=True, random_state=0))
    search.fit(tokens, 0.02 + 1e-3 * tokens["num_tokens"])
    assert search.best_score_ > 0.999
    assert pickle.loads(pickle.dumps(search.best_estimator_)).predict([[8000]]) == pytest.approx([8.02], rel=0.03)


FORKING = """
import multiprocessing, kernelcast, numpy as np

def work(slope):
    tokens = 2 ** np.arange(14)
    models = kernelcast.train({"tokens": tokens, "latency": 0.02 + slope * tokens}, device="X1", op="copy")
    return float(models.predict({"tokens": np.full(100_000, 1024)})["predicted_latency"][-1])

work(1.0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map_async(work, [1.0, 2.0]).get(timeout=60))
"""


def test_forked_workers_train_and_predict():
    ran = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, check=True)
    assert [float(word) for word in ran.stdout.split()] == pytest.approx([1024.02, 2048.02])


def test_several_targets_set_columns_and_a_category_named_as_an_answer():
    sizes = np.tile(2 ** np.arange(12), 2)
    factor = np.repeat([1, 3], 12)
    frame = pd.DataFrame({"n": sizes, "basis": np.repeat(["real", "complex"], 12), "a": factor * (1.0 + sizes)})
    frame["b"] = 2 * frame["a"]
    models = kernelcast.train(frame, target=["a", "b"], set={"width": 64}, device="X1", op="fft")
    answers = models.predict(frame[["n", "basis"]], kernel_source="b", width=64)
    assert answers["predicted_latency"].tolist() == frame["b"].tolist()
    assert answers["query_basis"].tolist() == frame["basis"].tolist() and set(answers["basis"]) == {"measured"}


def test_a_damaged_file_is_a_warning(tmp_path):
    kernelcast.load().save(tmp_path)
    (tmp_path / "empty.kcm").touch()
    with pytest.warns(kernelcast.KernelcastWarning, match="empty.kcm"):
        assert kernelcast.load(tmp_path).ids == kernelcast.load().ids


def test_the_module_is_the_command():
    printed = subprocess.run([sys.executable, "-m", "kernelcast", "--version"], capture_output=True, check=True)
    assert printed.stdout.decode() == f"kernelcast {kernelcast.__version__}\n"


def test_evaluate_answers_for_the_sizes_of_at():
    tokens = np.arange(1, 61) * 32
    table, layout = (
        {"tokens": tokens, "time": 20.0 + tokens},
        {"target": "time", "unit": "us", "device": "X9", "op": "mlp"},
    )
    models = kernelcast.train(table, **layout)
    assert kernelcast.evaluate(table, models, at={"tokens": 4000}, **layout)["models"][0]["targets"][0]["value"] == 4000
    with pytest.raises(TypeError, match="dict"):
        kernelcast.evaluate(table, models, at=("tokens", 4000), **layout)


def test_donors_serve_training_and_evaluation():
    few = pd.read_csv(ROOT / "data/mla-decode-gb200.csv").sample(24, random_state=0)
    query = {"kernel_source": "best", "num_heads": 128, "batch_size": 7, "isl": 900}
    assert kernelcast.train([few], donors="builtin").prepare(**query).answer().basis == "transferred"
    assert kernelcast.evaluate(few, donors=kernelcast.load())["models"][0]["learning_curve"][0]["donors_planned"] > 0
