"""The package that the benchmarks and the tests of `export` ask: AISimulate, or with PEER=aiconfigurator its forerunner."""

import os
from importlib import import_module
from pathlib import Path

NAME, DISTRIBUTION = {
    "aisimulate": ("AISimulate", "aisimulate"),
    "aiconfigurator": ("AIConfigurator", "aiconfigurator-core"),
}[os.environ.get("PEER", "aisimulate")]

core = import_module(f"{NAME.lower()}_core")
common, engine, operations, perf_database = (
    import_module(f"{core.__name__}.sdk.{name}") for name in ("common", "engine", "operations", "perf_database")
)
SYSTEMS = Path(str(core.__file__)).parent / "systems"
