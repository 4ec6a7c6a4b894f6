"""Loads what `kernelcast export` writes with the real peer, and checks its answers. `PEER` picks the package."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "benches"))

from peer_engine import Peer
from peer_package import SYSTEMS

BINARY = os.environ.get("KERNELCAST", REPOSITORY / "target/release/kernelcast")

# For each sweep: a slice that trains quickly, its size axis, and the file that AIConfigurator looks for.
SWEEPS = {
    "mla-decode-h200": ("num_heads == 128", "isl", "h200_sxm/mla/sglang/0.5.10/wideep_generation_mla"),
    "mla-decode-gb200": ("num_heads == 128", "isl", "gb200/mla/sglang/0.5.8.post1/wideep_generation_mla"),
    "dsa-prefill-h100": ("num_heads == 64", "isl", "h100_sxm/sparse_attention/sglang/0.5.9/dsa_context_module"),
    "moe-decode-h200": ("moe_ep_size <= 8", "num_tokens", "h200_sxm/moe/sglang/0.5.6.post2/wideep_generation_moe"),
    "mla-prefill-h100": ("num_heads == 16", "isl", "h100_sxm/mla/vllm/0.14.0/context_mla"),
    "gemm": ("n == 4096 and k == 7168", "m", "h200_sxm/gemm/sglang/0.5.14/gemm"),
}


def kernelcast(*arguments):
    done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def read_csv(source):
    return pd.read_csv(source, dtype={"version": str})


def askable(rows):
    """AIConfigurator's wide-EP look-up refuses this kernel by name, whoever wrote the table."""
    return rows[rows["kernel_source"] != "trtllm_mla"]


class Export:
    """A sweep without its largest sizes, exported with those added back as predictions."""

    def __init__(self, name, folder):
        condition, self.axis, stem = SWEEPS[name]
        relative = f"data/{stem}_perf.parquet"
        whole = pd.read_parquet(SYSTEMS / relative) if name == "gemm" else read_csv(REPOSITORY / "data" / f"{name}.csv")
        rows = whole.query(condition)
        is_added = rows[self.axis] * 4 > rows[self.axis].max()
        self.measured = rows[~is_added]
        self.added = rows[is_added].drop(columns="latency").drop_duplicates()
        self.keys = list(self.added.columns)

        self.folder, self.root, self.file = folder, folder / "root", folder / "root" / relative
        self.sweep, self.models = folder / "sweep.csv", folder / "models"
        self.measured.to_csv(self.sweep, index=False)
        self.added.to_csv(folder / "added.csv", index=False)
        self.sweep_bytes = self.sweep.read_bytes()
        kernelcast("train", self.sweep, "-o", self.models)
        self.write(self.root, "--add", folder / "added.csv")

    def write(self, root, *options):
        kernelcast("export", self.sweep, "--models", self.models, *options, "-o", root)

    def predict(self, configurations):
        configurations[self.keys].to_csv(self.folder / "queries.csv", index=False)
        answers = kernelcast("predict", self.folder / "queries.csv", "--models", self.models)
        return read_csv(io.StringIO(answers))["predicted_latency"].to_numpy()


@pytest.fixture(scope="module", params=SWEEPS)
def export(request, tmp_path_factory):
    return Export(request.param, tmp_path_factory.mktemp(request.param))


def test_the_table_has_one_typed_row_for_each_configuration(export):
    table = pd.read_parquet(export.file)
    assert table["latency"].dtype == np.float64
    assert (table["latency"] > 0).all()
    assert table[export.axis].dtype == np.int64
    assert table["is_predicted"].dtype == bool
    assert not table.duplicated(export.keys).any()
    assert table["is_predicted"].sum() == len(export.added)
    assert (~table["is_predicted"]).sum() == len(export.measured.drop_duplicates(export.keys))
    assert set(table["kernel_source"]) == set(export.measured["kernel_source"])


def test_the_input_is_unchanged(export):
    assert export.sweep.read_bytes() == export.sweep_bytes


def test_measured_rows_are_answered_with_the_median_of_their_repeats(export):
    medians = askable(export.measured).groupby(export.keys, as_index=False)["latency"].median()
    np.testing.assert_allclose(Peer(export.root, medians).answer(medians), medians["latency"], rtol=1e-6)


def test_added_rows_are_answered_with_the_predictions(export):
    added = askable(export.added)
    # `predict` prints rounded figures.
    np.testing.assert_allclose(Peer(export.root, added).answer(added), export.predict(added), rtol=1e-4)


def test_an_extended_axis_is_answered_with_the_predictions(export):
    root, reach = export.folder / "extended", 131072
    export.write(root, "--extend", f"{export.axis}={reach}")
    ends = askable(export.measured)[export.keys].assign(**{export.axis: reach}).drop_duplicates()
    np.testing.assert_allclose(Peer(root, ends).answer(ends), export.predict(ends), rtol=1e-4)


def test_training_ignores_the_predicted_rows(export):
    # A model answers a row that it trained on as measured, so the basis tells.
    models = export.folder / "retrained"
    kernelcast("train", export.file, "-o", models)
    table = pd.read_parquet(export.file)
    table[export.keys].to_csv(export.folder / "all.csv", index=False)
    answers = read_csv(io.StringIO(kernelcast("predict", export.folder / "all.csv", "--models", models)))
    assert ((answers["basis"] == "measured") == ~table["is_predicted"]).all()
