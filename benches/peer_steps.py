"""AISimulate's sum of kernels for a whole step."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from peer_package import SYSTEMS

CONFIGS = SYSTEMS.parent / "model_configs"
DEVICE, SYSTEM, FRAMEWORK, VERSION = "H200", "h200_sxm", "vllm", "0.24.0"


def step_model(folder: str, tp: int, ep: int) -> Any:
    """`folder` holds the model's config.json."""
    layout = {"tp": tp, "moe_tp_size": tp // ep, "moe_ep_size": ep, "worker_type": "aggregated"}
    kernels = {"system": SYSTEM, "backend": FRAMEWORK, "backend_version": VERSION, "estimation_mode": "op_level"}
    models = import_module("aisimulate_core.sdk.rust_engine_step").RustForwardPassPerfModel
    return models.best_available({"model": folder, **layout, **kernels})
