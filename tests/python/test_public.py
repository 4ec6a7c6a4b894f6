"""`load("public")`, on the tables of the installed AISimulate."""

import importlib.util
import pickle
from pathlib import Path

import kernelcast
import pandas as pd
import pytest

PACKAGE = Path(importlib.util.find_spec("aisimulate_core").origin).parent


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("KERNELCAST_PUBLIC", str(PACKAGE))
    return kernelcast.load("public")


def test_a_query_trains_its_model_and_a_pickle_trains_none(models, tmp_path):
    all_reduce = models.prepare(device="H200", op="all_reduce", framework="nccl", nccl_dtype="half", num_gpus=8)
    copy = pickle.loads(pickle.dumps(all_reduce))
    assert 0.005 < all_reduce(message_size=100_000) == copy(message_size=100_000) < 0.1
    assert len(list(tmp_path.rglob("*.kcm"))) == 1
    with pytest.raises(kernelcast.KernelcastError, match="every public model"):
        models.save(tmp_path / "all")


@pytest.mark.parametrize(
    "table", ["dsv41/sglang/dev-*/dsv41_module", "glm53_attention/vllm/0.31.0/glm53_attention_module"]
)
def test_the_kinds_that_say_nothing_of_themselves(models, table):
    path = next((PACKAGE / "systems/data/h100_sxm").glob(f"{table}_perf.parquet"))
    rows, op = pd.read_parquet(path), table.rsplit("/", 1)[1]
    answers = models.predict(rows, device="H100", op=op, framework=path.parts[-3])
    assert set(answers["basis"]) == {"measured"}
    assert answers["predicted_latency"].to_numpy() == pytest.approx(rows["latency"].to_numpy())
