"""Converts pandas and Polars frames, and dicts of arrays, to raw columns and back."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ._native import KernelcastError

# Numbers as float64, or an int32 code for each row (or one for all) with each code's text.
Column = Union[bytes, tuple[bytes, list[str]]]
NUMBERS = ("predicted_latency", "latency_low", "latency_high", "distance")
TEXTS = ("basis", "model_id", "note", "distance_axis", "filled_in")
ORDER = (*NUMBERS[:3], TEXTS[0], NUMBERS[3], *TEXTS[1:])


class Encoded(NamedTuple):
    headers: list[str]
    rows: int
    columns: list[Column]


def _is(frame: object, library: str) -> bool:
    return library in sys.modules and isinstance(frame, sys.modules[library].DataFrame)


def is_frame(value: object) -> bool:
    return isinstance(value, Mapping) or _is(value, "pandas") or _is(value, "polars")


def encode(frame: Any) -> Encoded:
    if _is(frame, "pandas"):
        return Encoded([str(name) for name in frame.columns], len(frame), [_pandas(c) for _, c in frame.items()])
    if _is(frame, "polars"):
        return Encoded(frame.columns, len(frame), [_polars(column) for column in frame.iter_columns()])
    if not isinstance(frame, Mapping):
        raise TypeError(f"expected a pandas or Polars frame or a dict of arrays, not {type(frame).__name__}")
    arrays = [np.asarray(values) for values in frame.values()]
    lengths = {array.shape for array in arrays if array.ndim > 0}
    if len(lengths) > 1 or any(len(shape) > 1 for shape in lengths):
        raise KernelcastError("every column must be one value, or a flat array as long as the others")
    rows = lengths.pop()[0] if lengths else 1
    return Encoded([str(name) for name in frame], rows, [_numpy(array) for array in arrays])


def text(value: object) -> str:
    """A value as a table's cell. None and NaN are empty."""
    if isinstance(value, bytes):
        return value.decode()
    return "" if value is None or (isinstance(value, (float, np.floating)) and np.isnan(value)) else str(value)


def _coded(codes: Any, levels: Any) -> Column:
    return np.asarray(codes, np.int32).tobytes(), [text(level) for level in levels]


def _numpy(array: NDArray[Any]) -> Column:
    if array.ndim == 0:
        return _coded([0], [array.item()])
    if array.dtype.kind in "iuf":
        return array.astype(np.float64, copy=False).tobytes()
    if len(array) > 0 and np.all(array == array[0]):
        return _coded([0], array[:1])
    levels: dict[object, int] = {}
    return _coded([levels.setdefault(value, len(levels)) for value in array.tolist()], levels)


def _pandas(column: Any) -> Column:
    if column.dtype.kind in "iuf":
        return _numpy(column.to_numpy(np.float64, na_value=np.nan))
    # Most text columns hold one value, which is far quicker to see than to encode.
    if len(column) > 0 and isinstance(first := column.iloc[0], str) and (column.array == first).sum() == len(column):
        return _coded([0], [first])
    return _coded(*sys.modules["pandas"].factorize(column))


def _polars(column: Any) -> Column:
    polars = sys.modules["polars"]
    if column.dtype.is_numeric():
        return _numpy(column.cast(polars.Float64).to_numpy())
    cells = column.cast(polars.String).fill_null("")
    if len(cells) > 0 and (cells == cells[0]).all():
        return _coded([0], [cells[0]])
    levels = cells.unique(maintain_order=True)
    return _coded(cells.cast(polars.Enum(levels)).to_physical().to_numpy(), levels)


def with_answers(frame: Any, columns: bytearray, texts: Sequence[Sequence[str]]) -> Any:
    """A new frame of the same kind: the queries' columns, then the answers'."""
    rows = len(columns) // (8 * len(NUMBERS) + 4)
    numbers = np.frombuffer(columns, np.float64, len(NUMBERS) * rows).reshape(len(NUMBERS), rows)
    kinds = np.frombuffer(columns, np.uint32, rows, numbers.nbytes)
    added: dict[str, Any] = dict(zip(NUMBERS, numbers))
    for index, name in enumerate(TEXTS):
        added[name] = _text_column(frame, [kind[index] for kind in texts], kinds)
    added = {name: added[name] for name in ORDER}
    if _is(frame, "pandas"):
        pandas = sys.modules["pandas"]
        answers = pandas.DataFrame(added, index=frame.index, copy=False)
        return pandas.concat([frame.drop(columns="model_id", errors="ignore"), answers], axis=1)
    if _is(frame, "polars"):
        series = [sys.modules["polars"].Series(name, values, nan_to_null=True) for name, values in added.items()]
        return frame.drop("model_id", strict=False).with_columns(series)
    own = {name: np.broadcast_to(values, len(kinds)) for name, values in frame.items() if name != "model_id"}
    return {**own, **added}


def _text_column(frame: Any, by_kind: list[str], kinds: NDArray[np.uint32]) -> Any:
    if _is(frame, "polars"):
        polars = sys.modules["polars"]
        return polars.Series(by_kind, dtype=polars.String).gather(kinds)
    if _is(frame, "pandas"):
        own = sys.modules["pandas"].Categorical(by_kind)
        codes = np.zeros(len(kinds), np.int8) if len(own.categories) == 1 else own.codes[kinds]
        return own.from_codes(codes, dtype=own.dtype)
    return np.array(by_kind, dtype=object)[kinds]
