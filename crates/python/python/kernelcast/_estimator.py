"""One model behind scikit-learn's `fit` and `predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _frames
from ._models import Models, train
from ._native import KernelcastError

try:
    from sklearn.base import BaseEstimator, RegressorMixin

    BASES: tuple[type, ...] = (RegressorMixin, BaseEstimator)
except ImportError:
    BASES = ()


class LatencyRegressor(*BASES):  # type: ignore[misc]
    """Predicts `y`, in its own unit, from a frame or a 2-D array of sizes.

    `op` may name one of kernelcast's ops, whose columns `X` must then have; any other name gets the generic op.
    `columns` names an array's columns. With scikit-learn installed, it works in pipelines and searches.
    """

    models_: Models

    def __init__(self, device: str = "gpu", op: str = "kernel", columns: Sequence[str] | None = None) -> None:
        self.device = device
        self.op = op
        self.columns = columns

    def fit(self, X: Any, y: ArrayLike) -> LatencyRegressor:
        columns = self._columns(X)
        self.names_ = list(columns)
        table = {**columns, "latency": np.asarray(y, np.float64).ravel()}
        self.models_ = train(table, device=self.device, op=self.op)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        if not hasattr(self, "models_"):
            raise KernelcastError("this LatencyRegressor is not fitted yet; call fit first")
        answers = self.models_.predict(self._columns(X, self.names_), device=self.device)
        latencies: NDArray[np.float64] = answers["predicted_latency"]
        for row in np.flatnonzero(np.isnan(latencies))[:1]:
            raise KernelcastError(f"row {row}: {answers['note'][row]}")
        return latencies

    def _columns(self, X: Any, fitted: Sequence[str] | None = None) -> dict[str, Any]:
        if _frames.is_frame(X):
            return {str(name): np.asarray(X[name]) for name in (X if isinstance(X, Mapping) else X.columns)}
        array = np.asarray(X)
        names = fitted or self.columns or [f"x{index}" for index in range(array.shape[-1])]
        if array.ndim != 2 or array.shape[1] != len(names):
            raise KernelcastError(f"X has shape {array.shape}, expected (rows, {len(names)})")
        return dict(zip(names, array.T))
