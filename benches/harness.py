"""What the benchmarks share: where things are, running the command, reading tables and printing results."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

BENCHES = Path(__file__).resolve().parent
REPOSITORY = BENCHES.parent
DATA = REPOSITORY / "data"
BINARY = Path(os.environ.get("KERNELCAST", REPOSITORY / "target/release/kernelcast"))
SPEED_BENCH = "cargo", "bench", "--manifest-path", REPOSITORY / "Cargo.toml", "--workspace", "--bench", "speed", "--"

PARTLY_DONE = 3  # kernelcast's exit status when it left out some rows


def run(*command: object) -> str:
    """Returns the command's standard output. A failure ends the benchmark with the command's own message."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"{words[0]} is missing; for kernelcast, run `cargo build --release` or set KERNELCAST")
    if done.returncode == PARTLY_DONE:
        sys.stderr.write(done.stderr)
    elif done.returncode != 0:
        sys.exit(f"{shlex.join(words)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    peak_mb: float


def cost_of(*command: object) -> Cost:
    figures = run(sys.executable, "-I", "-S", BENCHES / "process_cost.py", *command).split()
    return Cost(*map(float, figures))


def read_table(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype={"version": str})  # as a number, 0.10 would become 0.1


def tables_from_arguments(description: str | None) -> list[Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", type=Path, help="CSV or Parquet sweeps [default: data/*.csv]")
    return list(parser.parse_args().tables or sorted(DATA.glob("*.csv")))


def error_and_coverage(answers: pd.DataFrame) -> str:
    """Of `predict`'s output for rows that have a latency. A row with no answer is 100% off."""
    error = (answers["predicted_latency"] / answers["latency"] - 1).abs().fillna(1).mean()
    covered = answers["latency"].between(answers["latency_low"], answers["latency_high"]).mean()
    return f"{error:.1%} ({covered:.0%})"


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(names: Sequence[str], text_columns: int = 1) -> None:
    print_row(names)
    print_row("---" if at < text_columns else "--:" for at in range(len(names)))
