"""Says how the peer stores each kind of table, and how it is asked for one of its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from peer_package import common, operations

Row = Mapping[Any, Any]

# The wide-EP op takes a parallelism, from which it works out DeepSeek-V3's heads on one GPU.
DEEPSEEK_HEADS = 128


@dataclass(frozen=True)
class Query:
    """An op, which holds the shape, and the sizes at which the engine runs it."""

    op: Any
    is_prefill: bool
    batch_size: int
    length: int = 1
    prefix: int = 0


@dataclass(frozen=True)
class Kind:
    family: str
    name: str
    query: Callable[[Row], Query]


def _prefill(op: Any, row: Row) -> Query:
    return Query(op, True, row["batch_size"], row["isl"], row["step"])


def _decode(op: Any, row: Row) -> Query:
    return Query(op, False, row["batch_size"], row["isl"] + row["step"])


def _cache(row: Row) -> Any:
    return common.KVCacheQuantMode[row["kv_cache_dtype"]]


def _gemm(row: Row) -> Query:
    op = operations.GEMM("op", 1.0, row["n"], row["k"], common.GEMMQuantMode[row["gemm_dtype"]])
    return Query(op, False, row["m"])


def _wideep_mla_decode(row: Row) -> Query:
    parallelism, rest = divmod(DEEPSEEK_HEADS, row["num_heads"])
    if rest:
        raise ValueError(f"no parallelism gives {row['num_heads']} heads")
    dtype = common.FMHAQuantMode[row["mla_dtype"]]
    return _decode(
        operations.WideEPGenerationMLA("op", 1.0, parallelism, _cache(row), dtype, row["kernel_source"]), row
    )


def _mla_prefill(row: Row) -> Query:
    dtype = common.FMHAQuantMode[row["mla_dtype"]]
    return _prefill(operations.ContextMLA("op", 1.0, row["num_heads"], _cache(row), dtype), row)


def _mla_decode(row: Row) -> Query:
    return _decode(operations.GenerationMLA("op", 1.0, row["num_heads"], _cache(row)), row)


def _dsa_prefill(row: Row) -> Query:
    dtypes = _cache(row), common.FMHAQuantMode[row["mla_dtype"]], common.GEMMQuantMode[row["gemm_type"]]
    return _prefill(operations.ContextDSAModule("op", 1.0, row["num_heads"], *dtypes, row["architecture"]), row)


def _dsa_decode(row: Row) -> Query:
    dtypes = _cache(row), common.GEMMQuantMode[row["gemm_type"]]
    return _decode(operations.GenerationDSAModule("op", 1.0, row["num_heads"], *dtypes, row["architecture"]), row)


def _attention_decode(row: Row) -> Query:
    heads = row["num_heads"], row["num_key_value_heads"]
    shape = row.get("window_size", 0), row["head_dim"]
    op = operations.GenerationAttention("op", 1.0, *heads, _cache(row), *shape, lane_order=[row["kernel_source"]])
    return _decode(op, row)


def _experts(row: Row) -> dict[str, Any]:
    shape = {name: row[name] for name in ("hidden_size", "inter_size", "topk", "num_experts", "moe_ep_size")}
    routing = {"workload_distribution": row["distribution"], "attention_dp_size": 1}  # num_tokens is global already
    return {**shape, **routing, "quant_mode": common.MoEQuantMode[row["moe_dtype"]]}


def _deepep_decode(row: Row) -> Query:
    op = operations.MoEExpertCompute("op", 1.0, inference_phase="generation", **_experts(row))
    return Query(op, False, row["num_tokens"])


def _moe(row: Row) -> Query:
    return Query(operations.MoE("op", 1.0, moe_tp_size=row["moe_tp_size"], **_experts(row)), False, row["num_tokens"])


def _nccl(row: Row) -> Query:
    dtype = common.CommQuantMode[row["nccl_dtype"]]
    return Query(operations.NCCL("op", 1.0, row["op_name"], row["message_size"], row["num_gpus"], dtype), False, 1)


WIDEEP_MLA_DECODE = Kind("mla", "wideep_generation_mla", _wideep_mla_decode)
NCCL = Kind("comm", "nccl", _nccl)

# Prefill attention is left out: its op adds rotary and cache-write time to what the table measured.
_BY_OP_NAME = {
    "gemm": Kind("gemm", "gemm", _gemm),
    "context_mla": Kind("mla", "context_mla", _mla_prefill),
    "mla_generation": Kind("mla", "generation_mla", _mla_decode),
    "dsa_context_module": Kind("sparse_attention", "dsa_context_module", _dsa_prefill),
    "dsa_generation_module": Kind("sparse_attention", "dsa_generation_module", _dsa_decode),
    "generation_attention": Kind("attention", "generation_attention", _attention_decode),
    "moe_generation": Kind("moe", "wideep_generation_moe", _deepep_decode),
    "moe": Kind("moe", "moe", _moe),
}


def kind_of(row: Row) -> Kind:
    """Raises LookupError for an op that this adapter doesn't cover."""
    name = row["op_name"]
    if "nccl_dtype" in row:
        return NCCL
    if name == "mla_generation" and row["mla_dtype"] == "fp8_block":
        return WIDEEP_MLA_DECODE
    if name not in _BY_OP_NAME:
        raise LookupError(f"the peer's adapter doesn't cover {name}")
    return _BY_OP_NAME[name]
