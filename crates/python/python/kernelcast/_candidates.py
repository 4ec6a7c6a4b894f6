"""The configurations that `measure` chooses among."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np

from . import _frames
from ._native import KernelcastError

MAX_COMBINATIONS = 2_000_000
Configuration = dict[str, Any]


def configurations(candidates: Any) -> list[Configuration]:
    """The rows of a frame or of a list of dicts, or every combination of a dict's values."""
    if isinstance(candidates, Mapping):
        lists = [values(listed) for listed in candidates.values()]
        if math.prod(map(len, lists)) > MAX_COMBINATIONS:
            raise KernelcastError(f"these lists make over {MAX_COMBINATIONS} combinations; give a frame of fewer")
        rows = [dict(zip(candidates, row)) for row in itertools.product(*lists)]
    elif _frames.is_frame(candidates):
        rows = candidates.to_dicts() if hasattr(candidates, "to_dicts") else candidates.to_dict("records")
    else:
        rows = [dict(row) for row in candidates]
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        raise KernelcastError("expected at least one candidate, and the same columns in all")
    # A table that was measured or answered before can serve as the candidates.
    results = ("latency", "predicted_latency", "latency_low", "latency_high")
    return [{str(name): _plain(value) for name, value in row.items() if name not in results} for row in rows]


def values(given: Any) -> list[Any]:
    """A list of values, or one alone."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, (str, bytes)) else [given]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def identity(cells: Iterable[Any]) -> tuple[float | str, ...]:
    """The same for a configuration and for its cells in a file, where 8 may have become 8.0."""

    def of_cell(cell: str) -> float | str:
        try:
            return float(cell) if math.isfinite(float(cell)) else cell
        except ValueError:
            return cell

    return tuple(of_cell(_frames.text(cell).strip()) for cell in cells)


def caller(bench: Callable[..., Any], columns: Iterable[str]) -> Callable[[Configuration], Any]:
    """Passes the columns that `bench` names as keywords. If it has one parameter that is no column, that gets them all."""
    parameters, columns = signature(bench).parameters.values(), list(columns)
    named = [
        parameter for parameter in parameters if parameter.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    ]
    missing = [
        parameter.name for parameter in named if parameter.default is Parameter.empty and parameter.name not in columns
    ]
    if len(missing) == 1 and not any(parameter.name in columns for parameter in named):
        return lambda configuration: bench(dict(configuration))
    if missing:
        raise KernelcastError(f"the benchmark needs {', '.join(missing)}, and the candidates have {', '.join(columns)}")
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
        columns = [parameter.name for parameter in named if parameter.name in columns]
    return lambda configuration: bench(**{name: configuration[name] for name in columns})
