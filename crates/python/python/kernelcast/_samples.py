"""Checks `X` and `y` as scikit-learn expects. Its checks look for the words in these messages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _frames
from ._native import KernelcastError


def columns_of(X: Any, names: Sequence[str] | None) -> dict[str, NDArray[Any]]:
    """A frame's columns, or an array's under these names."""
    if hasattr(X, "tocsr"):
        raise KernelcastError("X is sparse, and only dense data is supported")
    if _frames.is_frame(X):
        return {str(name): np.asarray(X[name]) for name in (X if isinstance(X, Mapping) else X.columns)}
    array = np.asarray(X)
    if array.ndim != 2:
        raise KernelcastError(f"X has shape {array.shape}, expected (rows, columns). Reshape your data.")
    if array.shape[1] == 0:
        raise KernelcastError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if names is None:
        names = [f"x{index}" for index in range(array.shape[1])]
    if array.shape[1] != len(names):
        raise KernelcastError(
            f"X has {array.shape[1]} features, but LatencyRegressor is expecting {len(names)} features as input."
        )
    return {name: _sizes_or_text(column) for name, column in zip(names, array.T)}


def _sizes_or_text(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype.kind == "c":
        raise KernelcastError("Complex data not supported in X")
    if column.dtype.kind in "bSU" or (column.dtype.kind == "O" and any(isinstance(cell, str) for cell in column)):
        return column
    sizes = column.astype(np.float64)
    if not np.isfinite(sizes).all():
        raise KernelcastError("X has NaN or inf, expected sizes")
    if (sizes < 0).any():
        raise KernelcastError("Negative values in data: X must hold sizes of 0 or more")
    return sizes


def latencies_of(y: Any, rows: int) -> NDArray[np.float64]:
    if y is None:
        raise KernelcastError("LatencyRegressor requires y to be passed, but the target y is None")
    latencies = np.asarray(y, np.float64).ravel()
    if len(latencies) != rows:
        raise KernelcastError(f"X has {rows} rows, and y has {len(latencies)} values")
    if rows < 2:
        raise KernelcastError(f"cannot fit a model to {rows} sample(s)")
    return latencies
