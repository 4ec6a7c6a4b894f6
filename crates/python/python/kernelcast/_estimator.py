"""One model behind scikit-learn's `fit` and `predict`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _frames, _samples
from ._models import Models, train
from ._native import KernelcastError

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError

    BASES: tuple[type, ...] = (RegressorMixin, BaseEstimator)
except ImportError:
    BASES, DataConversionWarning, NotFittedError = (), UserWarning, AttributeError

# A size that can be a fraction stands in for 0 at this share of its smallest value, where the work no longer shows.
NEGLIGIBLE_SHARE = 1e-6


class NotFitted(KernelcastError, NotFittedError):  # type: ignore[misc]
    """`predict` was called before `fit`."""


class LatencyRegressor(*BASES):  # type: ignore[misc]
    """Predicts `y`, in its own unit, from a frame or a 2-D array of sizes.

    `op` may name one of kernelcast's ops, whose columns `X` must then have; any other name gets the generic op.
    `columns` names an array's columns. With scikit-learn installed, it works in pipelines and searches.
    If `y` is all zeros, so are the predictions. A size of 0 gets the latency of the smallest size there can be.
    """

    models_: Models | None

    def __init__(self, device: str = "gpu", op: str = "kernel", columns: Sequence[str] | None = None) -> None:
        self.device = device
        self.op = op
        self.columns = columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.target_tags.positive_only = True
        return tags

    def fit(self, X: Any, y: ArrayLike) -> LatencyRegressor:
        columns = _samples.columns_of(X, self.columns)
        latencies = _samples.latencies_of(y, _frames.encode(columns).rows)
        if np.asarray(y).ndim > 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected", DataConversionWarning, stacklevel=2
            )

        self.models_, self.in_place_of_zero_ = None, {}
        if latencies.any():
            table = {**columns, "latency": latencies}
            # `y` may be in any unit, and comes back in the same one.
            self.models_ = train(table, device=self.device, op=self.op, columns=list(columns), unit="ms")
            self.in_place_of_zero_ = self._smallest_sizes(self.models_, columns)
        self.names_, self.n_features_in_ = list(columns), len(columns)
        if _frames.is_frame(X):
            self.feature_names_in_ = np.array(self.names_, dtype=object)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        if not hasattr(self, "names_"):
            raise NotFitted("this LatencyRegressor is not fitted yet; call fit first")
        columns = _samples.columns_of(X, self.names_)
        if self.models_ is None:
            return np.zeros(_frames.encode(columns).rows)
        for name, smallest in self.in_place_of_zero_.items():
            if name in columns and columns[name].dtype.kind in "iuf":
                columns[name] = np.where(columns[name] == 0, smallest, columns[name])
        answers = self.models_.predict(columns, device=self.device)
        latencies: NDArray[np.float64] = answers["predicted_latency"]
        for row in np.flatnonzero(np.isnan(latencies))[:1]:
            raise KernelcastError(f"row {row}: {answers['note'][row]}")
        return latencies

    def _smallest_sizes(self, models: Models, columns: dict[str, NDArray[Any]]) -> dict[str, float]:
        """For the sizes that the model refuses at 0. For others, such as a sliding window, 0 has a meaning."""
        last_row = {name: column.ravel()[-1:] for name, column in columns.items()}
        smallest = {}
        for name, column in columns.items():
            sizes = column[column > 0] if column.dtype.kind in "iuf" else np.empty(0)
            if len(sizes) == 0:
                continue
            probe = models._native.predict(
                _frames.encode({**last_row, name: [0]}), [("device", self.device)], 0.9, None
            )
            if np.isnan(probe.numbers["predicted_latency"][0]):
                smallest[name] = 1.0 if (sizes % 1 == 0).all() else NEGLIGIBLE_SHARE * float(sizes.min())
        return smallest
