"""The decode time of one DeepSeek-V3 layer on H200, by batch size and expert-parallel size.

    python examples/decode_layer.py [PICTURE.png]

Each GPU runs attention for its own sequences with all 128 heads, then the experts that it holds.
"""

from __future__ import annotations

import sys

import kernelcast
import pandas as pd
from matplotlib.figure import Figure

CONTEXT_TOKENS = 8192
SEQUENCES_PER_GPU = [1, 2, 4, 8, 16, 32, 64, 128, 256]
EXPERT_PARALLEL_SIZES = [8, 32, 128]
LEFT_OUT = "dispatch and combine between GPUs, the router, the shared expert, the down-projection and the norms"
TESTED_DISTANCE = 4
TIMES = ["predicted_latency", "latency_low", "latency_high"]


def layer_times() -> pd.DataFrame:
    models = kernelcast.load()
    plans = pd.merge(
        pd.DataFrame({"moe_ep_size": EXPERT_PARALLEL_SIZES}),
        pd.DataFrame({"batch_size": SEQUENCES_PER_GPU}),
        how="cross",
    )
    attention = models.predict(
        plans[["batch_size"]],
        device="H200",
        op="wideep_mla_decode",
        kernel_source="best",
        num_heads=128,
        kv_len=CONTEXT_TOKENS,
    )
    experts = models.predict(
        plans.rename(columns={"batch_size": "tokens_per_rank"}),
        device="H200",
        op="deepep_moe_decode",
        distribution="power_law_1.01",
    )
    # Adding the bounds assumes that both parts err the same way, which is the cautious choice.
    return plans.join(attention[TIMES] + experts[TIMES]).assign(
        distance=attention["distance"].clip(lower=experts["distance"])
    )


def plot(times: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for size, curve in times.groupby("moe_ep_size"):
        axes.plot(curve["batch_size"], curve["predicted_latency"], marker="o", label=f"experts on {size} GPUs")
        axes.fill_between(curve["batch_size"], curve["latency_low"], curve["latency_high"], alpha=0.2)
    far = times[times["distance"] > TESTED_DISTANCE]
    untested = f"over {TESTED_DISTANCE}x past the data: interval untested"
    axes.plot(far["batch_size"], far["predicted_latency"], "kx", markersize=9, label=untested)
    axes.set_xscale("log", base=2)
    axes.set_xticks(SEQUENCES_PER_GPU, [str(count) for count in SEQUENCES_PER_GPU])
    axes.set_ylim(bottom=0)
    axes.set(xlabel="sequences on each GPU", ylabel="attention + experts (ms), with 90% intervals")
    axes.set_title(f"One DeepSeek-V3 decode layer on H200, {CONTEXT_TOKENS} tokens of context")
    axes.legend()
    figure.supxlabel(f"Leaves out {LEFT_OUT}.", fontsize="x-small")
    return figure


def main() -> None:
    times = layer_times()
    print(times.round(3).to_string(index=False))
    print(f"\nMilliseconds for one layer. The sum leaves out {LEFT_OUT}.")
    plot(times).savefig(sys.argv[1] if len(sys.argv) > 1 else "decode_layer.png", dpi=110)


if __name__ == "__main__":
    main()
