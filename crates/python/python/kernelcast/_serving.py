"""The latency that users see, and the GPUs that it takes."""

from __future__ import annotations

import itertools
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

from . import _candidates, _frames, _native
from ._models import Models, Path, _pairs, _warn, load


def serving(
    config: Path | Mapping[str, Any],
    loads: Any = None,
    /,
    *,
    models: Models | Path = "public",
    measured: Any = (),
    max_ttft: float | None = None,
    max_tpot: float | None = None,
    max_gpus: int | None = None,
    device_files: Sequence[Path] = (),
    level: float = 0.9,
    **columns: object,
) -> Any:
    """Returns a pandas frame with the columns of `kernelcast serving`.

    `columns` are those of a load, such as isl, osl and concurrency, and the settings of a deployment, such as device
    and tp. Lists give every combination. Beside a frame of `loads`, each is one value for all its rows.
    `measured` is a file, a folder or a frame of runs, or a list of those. What they show is in the result's `attrs`.
    """
    import pandas as pd

    given = {name: value for name, value in columns.items() if value is not None}
    if loads is None:
        table = pd.DataFrame(list(itertools.product(*map(_candidates.values, given.values()))), columns=list(given))
    else:
        table = pd.DataFrame(loads.to_dict(as_series=False) if hasattr(loads, "iter_columns") else loads)
    runs = list(measured) if isinstance(measured, (list, tuple)) else [] if measured is None else [measured]
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(config, Mapping):
            with open(path := os.path.join(folder, "config.json"), "w", encoding="utf-8") as file:
                json.dump(dict(config), file)
        else:
            path = os.fspath(config)
        question = {
            "loads": _frames.encode(table),
            "typed": list(given),
            "overrides": _pairs({"config": path, **({} if loads is None else given)}),
            "run_paths": [run for run in runs if not _frames.is_frame(run)],
            "run_frames": [_frames.encode(run) for run in runs if _frames.is_frame(run)],
            "max_ttft": max_ttft,
            "max_tpot": max_tpot,
            "max_gpus": max_gpus,
            "device_files": list(device_files),
            "level": level,
        }
        opened = models if isinstance(models, Models) else load(models)
        sources, added, about_runs, messages = _native.serving(opened._native, question)
    _warn(messages)
    answers = table.iloc[sources].reset_index(drop=True).assign(**added)
    answers.attrs["runs"] = about_runs
    return answers
