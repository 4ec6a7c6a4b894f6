"""Converts pandas and Polars frames, and dicts of arrays, to NumPy columns and back."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from ._native import AnswerColumns, KernelcastError

# Numbers as float64, or an int32 code for each row (or one for all) with each code's text.
Column = Union[NDArray[np.float64], tuple[NDArray[np.int32], list[str]]]
ANSWER_COLUMNS = (
    "predicted_latency",
    "latency_low",
    "latency_high",
    "basis",
    "distance",
    "model_id",
    "note",
    "distance_axis",
    "filled_in",
)
LISTS = ("extend_lengths", "past_kv_lengths")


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
    arrays = [np.asarray(_flat(str(name), values)) for name, values in frame.items()]
    lengths = {array.shape for array in arrays if array.ndim > 0}
    if len(lengths) > 1 or any(len(shape) > 1 for shape in lengths):
        raise KernelcastError("every column must be one value, or a flat array as long as the others")
    rows = lengths.pop()[0] if lengths else 1
    return Encoded([str(name) for name in frame], rows, [_numpy(array) for array in arrays])


def text(value: object) -> str:
    """A value as a table's cell. None and NaN are empty."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    return "" if value is None or (isinstance(value, (float, np.floating)) and np.isnan(value)) else str(value)


def _flat(name: str, values: Any) -> Any:
    """A step's lists of lengths become text, so that they make a flat column."""
    if name not in LISTS or isinstance(values, str):
        return values
    return [text(cell) for cell in values] if any(np.ndim(cell) > 0 for cell in values) else values


def _coded(codes: Any, values: Any) -> Column:
    return np.require(codes, np.int32, ["C", "A"]), [text(value) for value in values]


def _numpy(array: NDArray[Any]) -> Column:
    if array.ndim == 0:
        return _coded([0], [array.item()])
    if array.dtype.kind in "iuf":
        return np.require(array, np.float64, ["C", "A"])
    if len(array) > 0 and np.all(array == array[0]):
        return _coded([0], array[:1])
    codes: dict[object, int] = {}
    return _coded([codes.setdefault(value, len(codes)) for value in array.tolist()], codes)


def _pandas(column: Any) -> Column:
    if column.dtype.kind in "iuf":
        return _numpy(column.to_numpy(np.float64, na_value=np.nan))
    if column.name in LISTS:
        column = column.map(text)
    # Most text columns hold one value, which is far quicker to see than to encode.
    if len(column) > 0 and isinstance(first := column.iloc[0], str) and (column.array == first).sum() == len(column):
        return _coded([0], [first])
    return _coded(*sys.modules["pandas"].factorize(column))


def _polars(column: Any) -> Column:
    polars = sys.modules["polars"]
    if column.dtype.is_numeric():
        return _numpy(column.cast(polars.Float64).to_numpy())
    if column.dtype.is_nested():
        column = polars.Series([text(cell) for cell in column.to_list()], dtype=polars.String)
    cells = column.cast(polars.String).fill_null("")
    if len(cells) > 0 and (cells == cells[0]).all():
        return _coded([0], [cells[0]])
    values = cells.unique(maintain_order=True)
    return _coded(cells.cast(polars.Enum(values)).to_physical().to_numpy(), values)


def with_answers(frame: Any, columns: AnswerColumns) -> Any:
    """A new frame of the same kind: the queries' columns, then the answers'."""
    texts = {name: _text_column(frame, values, columns.codes) for name, values in columns.texts.items()}
    added = {name: {**columns.numbers, **texts}[name] for name in ANSWER_COLUMNS}
    if _is(frame, "pandas"):
        pandas = sys.modules["pandas"]
        answers = pandas.DataFrame(added, index=frame.index, copy=False)
        own_frame = frame.rename(columns=columns.renamed) if columns.renamed else frame
        return pandas.concat([own_frame.drop(columns="model_id", errors="ignore"), answers], axis=1)
    if _is(frame, "polars"):
        series = [sys.modules["polars"].Series(name, values, nan_to_null=True) for name, values in added.items()]
        return frame.rename(columns.renamed).drop("model_id", strict=False).with_columns(series)
    renamed = columns.renamed
    passed = {}
    for name, values in frame.items():
        is_nested = _flat(name, values) is not values
        passed[renamed.get(name, name)] = values if is_nested else np.broadcast_to(values, len(columns.codes))
    passed.pop("model_id", None)
    return {**passed, **added}


def _text_column(frame: Any, values: list[str], codes: NDArray[np.uint32]) -> Any:
    if _is(frame, "polars"):
        polars = sys.modules["polars"]
        return polars.Series(values, dtype=polars.String).gather(codes)
    if _is(frame, "pandas"):
        categorical = sys.modules["pandas"].Categorical(values)
        row_codes = np.zeros(len(codes), np.int8) if len(categorical.categories) == 1 else categorical.codes[codes]
        return categorical.from_codes(row_codes, dtype=categorical.dtype)
    return np.array(values, dtype=object)[codes]
