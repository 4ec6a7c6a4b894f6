"""Plots a model's decode time and throughput against batch size, for two GPUs.

    python examples/plan_decode.py examples/configs/qwen3-32b.json H100 B200 --tp 2

It needs matplotlib. The first run fetches the public sweeps, and trains the kernels' models.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import kernelcast
from matplotlib.figure import Figure

BATCH_SIZES = [1, 2, 4, 8, 16, 32, 64, 128, 256]
Curve = dict[int, kernelcast.StepAnswer]


def decode_curve(deployment: kernelcast.Deployment, context: int) -> Curve:
    """An answer for each batch size that fits the GPUs' memory."""
    answers = {size: deployment.answer(batch_size=size, kv_len=context) for size in BATCH_SIZES}
    return {size: answer for size, answer in answers.items() if "out_of_memory" not in answer.note}


def plot(curves: dict[str, Curve], title: str) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    time, throughput = figure.subplots(1, 2, sharex=True)
    for device, curve in curves.items():
        sizes, answers = list(curve), list(curve.values())
        label = device if sizes == BATCH_SIZES else f"{device}, as far as its memory goes"
        time.plot(sizes, [answer.predicted_latency for answer in answers], marker="o", label=label)
        time.fill_between(
            sizes, [answer.latency_low for answer in answers], [answer.latency_high for answer in answers], alpha=0.2
        )
        throughput.plot(sizes, [answer.tokens_per_s_per_gpu for answer in answers], marker="o")
        # A step's tokens are fixed, so the ends of its time give the ends of its throughput.
        slowest = [answer.tokens_per_s_per_gpu * answer.predicted_latency / answer.latency_high for answer in answers]
        fastest = [answer.tokens_per_s_per_gpu * answer.predicted_latency / answer.latency_low for answer in answers]
        throughput.fill_between(sizes, slowest, fastest, alpha=0.2)
    for axes, name in ((time, "time for one token (ms)"), (throughput, "tokens a second on each GPU")):
        axes.set_xscale("log", base=2)
        axes.set_xticks(BATCH_SIZES, [str(size) for size in BATCH_SIZES])
        axes.set(xlabel="batch size", ylabel=name, ylim=(0, None))
    time.legend()
    figure.suptitle(title)
    return figure


def main() -> dict[str, Curve]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("devices", nargs="+")
    parser.add_argument("--tp", type=int, default=1)
    parser.add_argument("--ep", type=int, default=1)
    parser.add_argument("--context", type=int, default=4096, help="tokens in each request's cache")
    parser.add_argument("--models", default="public")
    parser.add_argument("--picture", default="decode.png")
    args = parser.parse_args()

    models, curves = kernelcast.load(args.models), {}
    for device in args.devices:
        curves[device] = decode_curve(
            models.deployment(args.config, device=device, tp=args.tp, ep=args.ep), args.context
        )
        if not curves[device]:
            print(f"{device}: the model does not fit; raise --tp or --ep")
        for size, answer in curves[device].items():
            print(f"{device}, batch {size}: {answer.predicted_latency:.1f} ms {answer.note}".rstrip())
    title = f"{args.config.stem}, tp={args.tp}, ep={args.ep}: decode after {args.context} tokens, with 90% intervals"
    plot(curves, title).savefig(args.picture, dpi=100)
    return curves


if __name__ == "__main__":
    curves = main()
