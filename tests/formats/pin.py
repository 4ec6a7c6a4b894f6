"""Trains small models that use every part of the file format, and pins their answers.

    python3 tests/formats/pin.py BINARY tests/formats/vN [--queries 300]

Run it once for each format, with the build that writes that format. The GB200, B300 and X5 models come
from data/ (X5 is the H100 without its data sheet). The other sweeps are made up here, so their devices'
names only choose a data sheet.
"""

import argparse
import csv
import itertools
import json
import math
import random
import subprocess
import tempfile
from pathlib import Path

DATA = Path(__file__).parents[2] / "data"
RNG = random.Random(0)


def made_up(fixed, swept, latency):
    rows = [{**fixed, **dict(zip(swept, values))} for values in itertools.product(*swept.values())]
    return [{**row, "latency": round(latency(row) * RNG.lognormvariate(0, 0.02), 7)} for row in rows]


def doublings(count, start=1):
    return [start << power for power in range(count)]


def gemm():
    """Tile steps, a hole, repeats, a row ten times too slow, and a combination of categories that is missing."""
    swept = {
        "gemm_dtype": ["bfloat16", "fp8"],
        "layout": ["nt", "nn"],
        "n": [512, 4096],
        "k": [1024, 8192],
        "m": [1, 8, 17, 33, 64, 65, 128, 129, 256, 1024, 4096],
    }

    def latency(row):
        flops = 2 * math.ceil(row["m"] / 64) * 64 * row["n"] * row["k"]
        return 0.004 + max(flops / (5e11 if row["gemm_dtype"] == "fp8" else 3e11), row["n"] * row["k"] / 6e8)

    rows = made_up({"device": "L40S", "op_name": "gemm"}, swept, latency)
    rows = [row for row in rows if (row["gemm_dtype"], row["layout"]) != ("fp8", "nn")]
    rows[20]["latency"] *= 10
    del rows[30]
    return rows + [{**row, "latency": row["latency"] * 1.01} for row in rows[40:70]]


def collective():
    swept = {"op_name": ["all_reduce", "all_gather"], "num_gpus": [2, 4, 8], "message_size": doublings(20, 256)[::2]}
    fixed = {"device": "a100_sxm", "nccl_dtype": "half", "version": "2.27"}
    return made_up(fixed, swept, lambda row: 0.003 * row["num_gpus"] + row["message_size"] / 9e7)


def moe():
    fixed = {"device": "B200", "op_name": "moe", "moe_dtype": "nvfp4", "hidden_size": 4096, "inter_size": 1536}
    fixed |= {"topk": 4, "num_experts": 64, "moe_tp_size": 1}
    swept = {"distribution": ["balanced", "power_law_1.2"], "moe_ep_size": [1, 4, 16], "num_tokens": doublings(13)}

    def latency(row):
        skew = 1 if row["distribution"] == "balanced" else row["moe_ep_size"] ** 0.3
        return 0.015 + (min(row["num_tokens"] * 4, 64) * 0.0017 + skew * row["num_tokens"] * 4e-5) / row["moe_ep_size"]

    return made_up(fixed, swept, latency)


def windowed_attention():
    fixed = {"device": "A30", "op_name": "generation_attention", "kv_cache_dtype": "fp8", "head_dim": 128}
    fixed |= {"num_key_value_heads": 4}
    swept = {"window_size": [0, 128], "num_heads": [8, 32], "batch_size": [1, 16], "step": [0, 63, 511, 4095]}

    def latency(row):
        return 0.009 + row["batch_size"] * min(row["step"] + 1, row["window_size"] or math.inf) * 1.4e-6

    return made_up(fixed, swept, latency)


def generic_with_kernel_choice():
    """The kernel follows the shape, and the shortest rows cost nothing."""
    swept = {"batch_size": [1, 4, 16, 64], "length": doublings(12)}
    rows = made_up({"device": "X3", "op": "sort"}, swept, lambda row: 0.01 + 2e-5 * row["batch_size"] * row["length"])
    for row in rows:
        row["kernel_source"] = "radix" if row["length"] > 128 else "bitonic"
        row["latency"] *= row["length"] > 2
    return rows


def scattered_generic():
    """No grid, five sizes, and one of them a fraction."""
    rows = []
    for _ in range(80):
        a, b, c, d = (RNG.randint(1, 200) for _ in range(4))
        share = RNG.choice([0.1, 0.25, 0.5, 1.0])
        row = {"device": "X4", "op": "gather", "a": a, "b": b, "c": c, "d": d, "share": share}
        rows.append({**row, "latency": round(0.01 + 1e-7 * a * b * c * share, 7)})
    return rows


def steps():
    """A log of decodes and prefills, with a host's floor under the eager ones, and a stall."""
    rows = []
    for index in range(120):
        batch, isl, step = (
            (1, RNG.randint(20, 8000), 0) if index % 3 == 0 else (RNG.randint(1, 40), 1, RNG.randint(99, 9000))
        )
        latency = max(4 + 0.01 * batch * isl + 3e-5 * batch * step, 25 * (isl > 512)) * RNG.lognormvariate(0, 0.02)
        row = {"device": "H200", "op": "engine_step", "batch_size": batch, "isl": isl, "step": step}
        rows.append({**row, "latency": round(latency * (9 if index == 50 else 1), 5)})
    return rows


VARIANCES = [{"var_decode_kv_tokens": ""}, {"var_prefill_length": ""}, {"var_prefill_length": 1e9}]


def step_sums():
    """A log by sums, whose uneven decodes are slower."""
    rows = []
    for index in range(120):
        prefills, decodes, unevenness = RNG.randint(1, 4) * (index % 2), RNG.randint(2, 40), RNG.random()
        new, cached = prefills * RNG.randint(50, 2000), decodes * RNG.randint(99, 9000)
        row = {"device": "L4", "op": "engine_step", "num_prefill_requests": prefills, "sum_prefill_tokens": new}
        row |= {"sum_prefill_kv_tokens": new // 2, "var_prefill_length": round((new * unevenness / 4) ** 2)}
        row |= {"num_decode_requests": decodes, "sum_decode_kv_tokens": cached}
        row |= {"var_decode_kv_tokens": round((unevenness * cached / decodes) ** 2)}
        latency = (4 + 0.01 * new + 3e-5 * cached * (1 + unevenness)) * RNG.lognormvariate(0, 0.02)
        rows.append({**row, "latency": round(latency, 5)})
    return rows


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def queries(rows, count, sizes, changes):
    """Rows as they were measured, next to that, between the rows, and far outside them."""
    chosen = [rows[20], *(RNG.choice(rows) for _ in range(count - 1))]
    for index, row in enumerate(chosen):
        query = {column: value for column, value in row.items() if column != "latency"}
        for size in RNG.sample(sizes, min(index % 6, len(sizes))):
            value = float(query[size])
            moved = RNG.choice([value + 1, value * 2 ** RNG.uniform(-1, 1), (value + 1) * 2 ** RNG.uniform(-3, 7)])
            query[size] = round(moved, 3) if size == "share" else math.ceil(moved)
        yield query | (RNG.choice(changes) if index % 5 == 4 else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=300, help="for each model")
    arguments = parser.parse_args()
    folder, scratch = arguments.folder, Path(tempfile.mkdtemp())

    def run(*words):
        done = subprocess.run([arguments.binary, *words], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 3), done.stderr

    def pin(name, rows, sizes, changes, train=True, options=()):
        if train:
            run("train", write(scratch / "rows.csv", rows), "-o", folder, *options)
        for level, count in (0.9, arguments.queries), (RNG.choice([0.5, 0.8, 0.97, 0.999]), arguments.queries // 8):
            asked = write(scratch / "queries.csv", list(queries(rows, count, sizes.split(), changes)))
            run("predict", asked, "--models", folder, f"--level={level}", "-o", folder / f"pinned-{name}-{level}.csv")

    dtypes = ["torch.float16", "E4M3", "nvfp4", "int8", "new", "fp8"]
    pin("gemm", gemm(), "m n k", [{"gemm_dtype": dtype} for dtype in dtypes] + [{"layout": "nn"}, {"layout": ""}])
    pin("collective", collective(), "message_size num_gpus", [{"nccl_dtype": "int8"}, {"op_name": "alltoall"}])
    pin("moe", moe(), "num_tokens moe_ep_size hidden_size topk", [{"distribution": "power_law_1.01"}, {"topk": 99}])
    pin("window", windowed_attention(), "step batch_size num_heads window_size", [{"head_dim": 64}, {"head_dim": ""}])
    kernels = [{"kernel_source": kernel} for kernel in ("", "best", "radix", "merge")]
    pin("kernels", generic_with_kernel_choice(), "batch_size length", kernels)
    pin("scattered", scattered_generic(), "a b c d share", [{"share": 0.3}])

    swept = {"dtype": ["bfloat16", "fp8"], "rows": doublings(12), "cols": [512, 2048, 8192]}
    norm = made_up({"device": "A10G", "op": "norm"}, swept, lambda row: 0.004 + row["rows"] * row["cols"] / 1e8)
    formula = "--flops=8*rows*cols", "--bytes=4*rows*cols + 2*cols"
    pin("formula", norm, "rows cols", [{"dtype": "int8"}], options=formula)
    pin("steps", steps(), "batch_size isl step", [{"isl": 1}])
    pin(
        "step-sums",
        step_sums(),
        "sum_prefill_tokens sum_decode_kv_tokens",
        VARIANCES,
        options=["--set=llm=tiny", "--tp=2"],
    )
    prior = "--config", DATA.parent / "examples/configs/deepseek-v3.json", "--ep=32", "--donors=builtin"
    log = [row | {"device": "GB200", "latency": 4 * row["latency"]} for row in steps()[:30]]
    pin("steps-prior", log, "batch_size isl step", [{"isl": 1}], options=prior)

    dense = [row for row in read(DATA / "dsa-prefill-h100.csv") if int(row["isl"]) <= 2048 and "GLM" in row["model"]]
    dense = [row | {"device": "X5"} for row in dense if row["num_heads"] == "32"]
    pin("one-regime", dense, "isl batch_size num_heads step", [{"kv_cache_dtype": ""}])

    # The donor has an older dtype too, which the new GPU's rows lack.
    donor = [row for row in read(DATA / "mla-decode-h200.csv") if row["num_heads"] in ("32", "64")]
    donor = [row for row in donor if row["batch_size"] in ("1", "8", "64")]
    donor += [row | {"kv_cache_dtype": "bfloat16"} for row in donor if row["batch_size"] == "8"]
    run("train", write(scratch / "donor.csv", donor), "-o", scratch / "donors")
    few = RNG.sample([row for row in read(DATA / "mla-decode-gb200.csv") if row["num_heads"] in ("32", "64")], 40)
    run("train", write(scratch / "few.csv", few), "--donors", scratch / "donors", "-o", folder)
    changes = [{"kv_cache_dtype": "bf16"}, {"kernel_source": "best"}, {"kernel_source": "fa3"}]
    pin("donors", few, "isl batch_size num_heads", changes, train=False)
    run("train", "--donors", scratch / "donors", "--device", "B300", "-o", folder)
    pin("zero-shot", [row | {"device": "B300"} for row in donor], "isl batch_size num_heads", changes, train=False)

    # Models that an earlier run left in the folder get queries too.
    listed = subprocess.run([arguments.binary, "list", "--json", "--models", folder], capture_output=True, check=True)
    ops = {model["op"] for model in json.loads(listed.stdout)["models"] if model["device"] != "X5"}
    if "dsa_prefill" in ops:
        pin("regimes", read(DATA / "dsa-prefill-h100.csv"), "isl batch_size num_heads", [{"step": 900}], train=False)
    if "deepep_moe_decode" in ops:
        rows = read(DATA / "moe-decode-h200.csv")
        pin("routing", rows, "num_tokens moe_ep_size", [{"distribution": "power_law_0.7"}], train=False)


if __name__ == "__main__":
    main()
