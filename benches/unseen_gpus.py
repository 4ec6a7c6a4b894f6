"""Prints the error on the GPUs that NeuSight and PipeWeave keep out of training, from a data sheet alone, as Markdown.

    python benches/run.py unseen-gpus NEUSIGHT PIPEWEAVE

Those are the folders `scripts/asplos/data/dataset` of github.com/sitar-lab/NeuSight, and `dataset` of
github.com/zksainx/pipeweave.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from harness import BINARY, error_and_coverage, print_header, print_row, run

Sheet = Mapping[str, object]


def score(name: str, train: pd.DataFrame, test: pd.DataFrame, sheets: Sequence[Sheet], op: str) -> None:
    """The frames have a device, the configuration and a latency in milliseconds."""
    with tempfile.TemporaryDirectory() as folder:
        work, options = Path(folder), ["--op", op]
        for index, sheet in enumerate(sheets):
            (work / f"{index}.json").write_text(json.dumps(sheet))
            options += ["--device-file", str(work / f"{index}.json")]
        train.to_csv(work / "train.csv", index=False)
        test[~test["device"].isin(train["device"])].to_csv(work / "test.csv", index=False)
        run(BINARY, "train", work / "train.csv", *options, "-o", work / "donors")
        run(BINARY, "predict", work / "test.csv", *options, "--donors", work / "donors", "-o", work / "answers.csv")
        for device, answers in pd.read_csv(work / "answers.csv").groupby("device"):
            print_row([name, device, len(answers), error_and_coverage(answers)])


def read(folder: Path, pattern: str) -> pd.DataFrame:
    return pd.concat(pd.read_csv(path) for path in sorted(folder.glob(pattern)))


def neusight(folder: Path, op: str) -> None:
    def rows(pattern: str) -> pd.DataFrame:
        return read(folder, pattern)[["Device", "B", "M", "N", "K", "Latency"]].rename(columns=str.lower)

    configs = [json.loads(path.read_text()) for path in sorted(folder.glob("**/device_configs/*.json"))]
    sheets = {
        config["Device"]: {
            "device": config["Device"],
            "memory_gb_per_s": config["Mem_Bw"],
            "peak_tflops": {"float32": config["SingleFLOPs"] / 1e3},
            "multiprocessors": config["Num_Sm"],
        }
        for config in configs
    }
    score(f"NeuSight `{op}`", rows(f"train/**/{op}/**/*.csv*"), rows(f"test/{op}.csv*"), list(sheets.values()), op)


def pipeweave(folder: Path) -> None:
    def rows(table: pd.DataFrame) -> pd.DataFrame:
        shapes = table[["M", "N", "K"]].rename(columns=str.lower)
        return shapes.assign(device=table["hardware"], gemm_dtype="fp8", latency=table["avg_duration"] / 1e3)

    def sheet(gpu: pd.Series) -> Sheet:
        # The table gives FLOPs for each multiprocessor and cycle, and the clock in MHz.
        tflops = gpu["tc_bf16"] * gpu["num_sms"] * gpu["sm_freq"] / 1e6
        return {
            "device": gpu["hardware"],
            "memory_gb_per_s": gpu["mem_bandwidth"],
            "peak_tflops": {"bfloat16": tflops, "fp8": 2 * tflops},
            "multiprocessors": gpu["num_sms"],
        }

    train, test = read(folder, "gemm_fp8_train.csv*"), read(folder, "gemm_fp8_test.csv*")
    sheets = [sheet(gpu) for _, gpu in test.drop_duplicates("hardware").iterrows()]
    score("PipeWeave", rows(train), rows(test), sheets, "gemm")


def main() -> None:
    print_header(["table", "unseen GPU", "rows", "error (coverage)"], text_columns=2)
    for op in ("linear", "bmm"):
        neusight(Path(sys.argv[1]), op)
    pipeweave(Path(sys.argv[2]))
