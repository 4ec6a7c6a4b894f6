"""Training, loading, predicting and evaluating."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, Union, cast

from . import _candidates, _frames, _native

Path = Union[str, "os.PathLike[str]"]
Frame = TypeVar("Frame")


class KernelcastWarning(UserWarning):
    """What the command would print as a warning: rows or models left out, or a column not used."""


class Models:
    """Trained models, from `train` or `load`. They pickle, and threads can share them."""

    def __init__(self, native: _native.Models) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<kernelcast.Models: {', '.join(self.ids)}>"

    @property
    def ids(self) -> list[str]:
        return self._native.ids()

    def save(self, folder: Path, *, replace: bool = False) -> None:
        """Adds the models to a folder. Replacing one whose measurements would be lost needs `replace`."""
        self._native.save(folder, replace)

    def predict(
        self, queries: Frame, /, *, level: float = 0.9, max_distance: float | None = None, **fixed: object
    ) -> Frame:
        """Returns the queries' columns, then the command's. `fixed` gives columns for every row.

        A row with no answer has a missing `predicted_latency`, and the reason in `note`.
        """
        columns = self._native.predict(_frames.encode(queries), _pairs(fixed), level, max_distance)
        _warn(columns.warnings)
        return cast(Frame, _frames.with_answers(queries, columns))

    def prepare(self, *, level: float = 0.9, **fixed: object) -> _native.Prepared:
        """Resolves the device, op, categories and any sizes once. Call the result with the other sizes."""
        return _native.Prepared(self._native, _pairs(fixed), level)

    def deployment(
        self,
        config: Path | Mapping[str, Any],
        *,
        device: str,
        framework: str | None = None,
        version: str | None = None,
        tp: int = 1,
        ep: int = 1,
        pp: int = 1,
        speculative_tokens: int = 0,
        accepted_tokens: float | None = None,
        cuda_graph_tokens: int | None = None,
        weight_dtype: str | None = None,
        expert_dtype: str | None = None,
        kv_cache_dtype: str | None = None,
        device_files: Sequence[Path] = (),
        level: float = 0.9,
    ) -> _native.Deployment:
        """Finds the kernels of a Hugging Face config, given as a path or a dict. Call the result with a step."""
        settings = {
            "device": device,
            "framework": framework,
            "version": version,
            "tp": tp,
            "ep": ep,
            "pp": pp,
            "speculative_tokens": speculative_tokens,
            "accepted_tokens": accepted_tokens,
            "cuda_graph_tokens": cuda_graph_tokens,
            "weight_dtype": weight_dtype,
            "expert_dtype": expert_dtype,
            "kv_cache_dtype": kv_cache_dtype,
        }
        path, text = (
            (None, json.dumps(dict(config))) if isinstance(config, Mapping) else (os.path.abspath(config), None)
        )
        given = _given({**settings, "config": path})
        return _native.Deployment(self._native, (given, text, [os.path.abspath(file) for file in device_files], level))


def load(folder: Path = "builtin") -> Models:
    """Opens a folder of models, or with no argument the embedded ones.

    `"public"` gives the models of NVIDIA's public sweeps (AISimulate, Apache-2.0), each trained when it is first used.
    """
    native = _native.Models.open(folder)
    _warn(native.warnings())
    return Models(native)


def train(tables: object, /, *, donors: Models | Path | None = None, **layout: object) -> Models:
    """Trains a model for each device and op in a frame, a file, a folder, or a list of frames or of paths.

    `layout` takes the command's options: rename and set (dicts), target, unit, columns, ignore, device, op, source,
    strict, device_files, flops, bytes. For a log of steps it also takes config, tp, ep, pp, framework and the three
    dtypes of `Models.deployment`, and `donors` are the models of the kernels.
    """
    native, messages = _native.train(_tables(tables, layout), _opened(donors))
    _warn(messages)
    return Models(native)


def evaluate(
    tables: object,
    /,
    models: Models | Path | None = None,
    *,
    donors: Models | Path | None = None,
    at: Mapping[str, object] | None = None,
    **layout: object,
) -> dict[str, Any]:
    """Scores `models` on the tables' rows, or else trains on seven splits. Returns what `evaluate --json` prints.

    `at` is a dict of columns, each with a value or a list of them.
    """
    asked = {} if at is None else at
    if not isinstance(asked, Mapping):
        raise TypeError("at must be a dict, such as at={'isl': 65536}")
    pairs = [(column, _frames.text(one)) for column, values in asked.items() for one in _candidates.values(values)]
    text, messages = _native.evaluate(_tables(tables, layout), _opened(models), _opened(donors), pairs)
    _warn(messages)
    return cast("dict[str, Any]", json.loads(text))


def _tables(tables: Any, layout: Mapping[str, object]) -> dict[str, object]:
    several = list(tables) if isinstance(tables, (list, tuple)) else [tables]
    paths = [table for table in several if isinstance(table, (str, os.PathLike))]
    if 0 < len(paths) < len(several):
        raise TypeError("give paths or frames, not both")
    given = {name: value for name, value in layout.items() if value is not None}
    options = {name: _pairs(value) if isinstance(value, Mapping) else value for name, value in given.items()}
    return {
        "options": json.dumps(options, default=_plain),
        "paths": paths,
        "frames": [] if paths else [_frames.encode(t) for t in several],
    }


def _plain(value: object) -> object:
    """What JSON can hold of a path, a NumPy number, or a collection such as a frame's columns."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return list(value) if isinstance(value, Iterable) else _frames.text(value)


def _opened(models: Models | Path | None) -> _native.Models | None:
    if models is None:
        return None
    return (models if isinstance(models, Models) else load(models))._native


def _pairs(fixed: Mapping[str, object]) -> list[tuple[str, str]]:
    return [(column, _frames.text(value)) for column, value in fixed.items()]


def _given(settings: Mapping[str, object]) -> list[tuple[str, str]]:
    return _pairs({name: value for name, value in settings.items() if value is not None})


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, KernelcastWarning, stacklevel=3)
