"""A GPU of the public corpus, treated as new: its rows, and the other GPUs' models as donors."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from kinds import CORPUS

FRAMEWORK, VERSION = "trtllm", "1.3.0rc20"
# Each op's kind of table.
OPS = {
    "attention_decode": "generation_attention",
    "attention_prefill": "context_attention",
    "mla_prefill": "context_mla",
    "dsa_decode": "dsa_generation_module",
    "gemm": "gemm",
    "moe": "moe",
}


@dataclass(frozen=True)
class NewGpu:
    heading: str
    system: str
    no_donors: tuple[str, ...]  # the starts of their devices' names in a model id

    def rows(self, op: str) -> pd.DataFrame | None:
        """Its sweep in a random order, with one row for each configuration."""
        for path in (CORPUS / self.system).glob(f"*/{FRAMEWORK}/{VERSION}/{OPS[op]}_perf.parquet"):
            rows = pd.read_parquet(path).query("latency > 0 and not op_name.str.endswith('skip_indexer')")
            columns = rows.columns.difference(["latency", "power", "power_limit", "tp_size"])
            return rows.sample(frac=1, random_state=0).drop_duplicates(list(columns))
        return None

    def copy_donors(self, models: Path, op: str, target: Path) -> None:
        target.mkdir()
        for path in models.glob(f"nvidia-*--{op}--{FRAMEWORK}--{VERSION}.kcm"):
            if not path.name.removeprefix("nvidia-").startswith(self.no_donors):
                shutil.copy(path, target)


H100 = NewGpu("H100", "h100_sxm", ("h100",))
H200 = NewGpu("H200", "h200_sxm", ("h200",))
B200 = NewGpu("B200", "b200_sxm", ("b200",))
GB300 = NewGpu("GB300", "gb300", ("gb300",))
L40S = NewGpu("L40S", "l40s", ("l40s",))
FIRST_BLACKWELL = NewGpu("B200, no Blackwell donor", "b200_sxm", ("b200", "gb200", "b300", "gb300", "rtx-pro"))
