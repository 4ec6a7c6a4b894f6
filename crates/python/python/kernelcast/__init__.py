"""Learns how long GPU kernels take, and predicts shapes that nobody measured.

>>> models = kernelcast.load()
>>> mla = models.prepare(device="H200", op_name="mla_generation", kernel_source="fa3", num_heads=128)
>>> mla(batch_size=32, isl=4096)
0.1645
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._measure import measure
from ._models import KernelcastWarning, Models, evaluate, load, train
from ._native import Answer, Deployment, KernelcastError, Prepared, StepAnswer, __version__
from ._serving import serving

if TYPE_CHECKING:
    from ._estimator import LatencyRegressor

__all__ = [
    "Answer",
    "Deployment",
    "KernelcastError",
    "KernelcastWarning",
    "LatencyRegressor",
    "Models",
    "Prepared",
    "StepAnswer",
    "__version__",
    "evaluate",
    "load",
    "measure",
    "serving",
    "train",
]


def __getattr__(name: str) -> Any:
    # The estimator imports scikit-learn, which takes a second.
    if name == "LatencyRegressor":
        from ._estimator import LatencyRegressor

        return LatencyRegressor
    raise AttributeError(f"module 'kernelcast' has no attribute {name!r}")
