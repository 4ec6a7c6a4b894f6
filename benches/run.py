"""Runs one benchmark, and prints its results as Markdown. `run.py NAME --help` shows its arguments."""

from __future__ import annotations

import argparse
import importlib
import sys

# Each is a module with a `main`. They are imported only when asked for, as their peers are slow to load.
BENCHMARKS = {
    "accuracy": "error on five splits, beside AISimulate",
    "kinds": "error on one table of each kind in the public corpus",
    "export-gain": "how far an export lowers AISimulate's own error",
    "far-donors": "error far past a full sweep, with and without donors",
    "hundred-rows": "error on a new GPU from a hundred of its rows",
    "no-measurements": "error on a new GPU from its data sheet",
    "unseen-gpus": "the same on NeuSight's and PipeWeave's tables",
    "first-answer": "the time of a first step or load, which trains its models, beside AISimulate's",
    "serving-speed": "the time that a load and a search take to answer, beside AISimulate",
    "step-breakdown": "the parts of an engine step, beside AISimulate's",
    "step-speed": "the time that an engine step takes to predict, beside AISimulate",
    "speed": "time and memory, beside AISimulate, LightGBM and XGBoost",
    "release": "time, beside an earlier release",
}


def main() -> None:
    listing = "\n".join(f"  {name:17}{summary}" for name, summary in BENCHMARKS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    chosen = parser.parse_args()
    sys.argv = [f"run.py {chosen.name}", *chosen.arguments]
    importlib.import_module(chosen.name.replace("-", "_")).main()


if __name__ == "__main__":
    main()
