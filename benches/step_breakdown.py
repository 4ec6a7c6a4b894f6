"""Compares the breakdown of a step with AISimulate's, for a config of each family. Neither side is a measurement."""

from __future__ import annotations

import io
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from harness import BINARY, print_header, print_row, run
from peer_steps import CONFIGS, DEVICE, FRAMEWORK, VERSION, step_model

MODELS = [
    ("Qwen--Qwen3-32B", 2, 1),
    ("mistralai--Mixtral-8x7B-v0.1", 2, 1),
    ("Qwen--Qwen3-235B-A22B", 8, 8),
    ("openai--gpt-oss-120b", 2, 1),
    ("deepseek-ai--DeepSeek-V3", 8, 8),
    ("deepseek-ai--DeepSeek-V3.2", 8, 8),
]
DECODES, CONTEXT = 16, 4096
# The two cut a layer in different places, so their parts are gathered: kernelcast's groups, and words in the peer's ops.
PARTS = {
    "collectives": (["collectives"], ["_ar", "allreduce", "dispatch", "p2p"]),
    "attention": (["projections", "prefill_attention", "decode_attention"], ["attention", "qkv", "proj", "mla"]),
    "MLP and experts": (["mlp", "experts"], ["ffn", "moe", "router", "gate_up"]),
    "the rest": (["output_head", "small_kernels"], [""]),
}


def own_parts(config: Path, tp: int, ep: int, is_prefill: bool) -> list[float]:
    step = ["batch_size=1", f"isl={CONTEXT}"] if is_prefill else [f"batch_size={DECODES}", f"kv_len={CONTEXT + 1}"]
    options = "--config", config, "--device", DEVICE, "--tp", tp, "--ep", ep, "--framework", FRAMEWORK
    row = pd.read_csv(io.StringIO(run(BINARY, "step", *step, f"version={VERSION}", *options, "--models", "public")))
    return [sum(row[f"{group}_ms"][0] for group in groups) for groups, _ in PARTS.values()]


def peer_parts(model: Any, is_prefill: bool) -> list[float]:
    times: Counter[str] = Counter()
    batch_size = 1 if is_prefill else DECODES
    for op in model.static_phase_diagnostics(batch_size=batch_size, context_length=CONTEXT, prefill=is_prefill):
        part = next(part for part, (_, words) in PARTS.items() if any(word in op["name"] for word in words))
        times[part] += op["latency_ms"]
    return [times[part] for part in PARTS]


def main() -> None:
    print(f"Milliseconds on {DEVICE} with {FRAMEWORK} {VERSION}: kernelcast / AISimulate.")
    print(f"A decode has {DECODES} requests of {CONTEXT} tokens, and a prefill one.\n")
    print_header(["model", "step", *PARTS, "total"], text_columns=2)
    for name, tp, ep in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(shutil.copy(CONFIGS / f"{name}_config.json", Path(folder, "config.json")))
            peer = step_model(folder, tp, ep)
            for is_prefill in (False, True):
                ours, theirs = own_parts(config, tp, ep, is_prefill), peer_parts(peer, is_prefill)
                cells = [f"{a:.1f} / {b:.1f}" for a, b in zip([*ours, sum(ours)], [*theirs, sum(theirs)])]
                print_row([f"{name.split('--')[1]}, tp={tp}, ep={ep}", "prefill" if is_prefill else "decode", *cells])
