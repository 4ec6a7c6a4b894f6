//! The settings that tell one deployment's steps from another's.

use crate::names::value_key;

pub const LLM: &str = "llm";
/// Each is 1 unless it is given.
pub const PARALLELISM: [&str; 4] = ["tp", "ep", "pp", "dp"];

/// A step model knows each of these that its log has. Beside each are the names that engines and benchmarks have for it.
pub const ALWAYS_KEPT: [(&str, &[&str]); 10] = [
    (LLM, &["model", "model_name", "model_path"]),
    ("tp", &["tp_size", "tensor_parallel", "tensor_parallel_size"]),
    ("ep", &["ep_size", "moe_ep", "moe_ep_size", "expert_parallel", "expert_parallel_size"]),
    ("pp", &["pp_size", "pipeline_parallel", "pipeline_parallel_size"]),
    ("dp", &["dp_size", "data_parallel", "data_parallel_size"]),
    ("speculative_tokens", &["num_speculative_tokens", "nextn"]),
    ("cuda_graph_tokens", &[]),
    ("weight_dtype", &[]),
    ("expert_dtype", &[]),
    ("kv_cache_dtype", &["kv_dtype"]),
];

/// It knows these only if they vary in its log's file. Most are AISimulate's.
pub const KEPT_IF_VARYING: [&str; 11] = [
    "moe_tp",
    "cp",
    "weight_quantization",
    "gemm_quant_mode",
    "moe_quant_mode",
    "fmha_quant_mode",
    "comm_quant_mode",
    "moe_backend",
    "attention_backend",
    "enable_wideep",
    "enable_eplb",
];

pub fn all() -> impl Iterator<Item = &'static str> {
    ALWAYS_KEPT.into_iter().map(|(name, _)| name).chain(KEPT_IF_VARYING)
}

/// The setting that a column gives.
pub fn named(column: &str) -> Option<&'static str> {
    let kept = ALWAYS_KEPT.iter().find(|(name, aliases)| *name == column || aliases.contains(&column));
    kept.map(|(name, _)| *name).or_else(|| KEPT_IF_VARYING.into_iter().find(|name| *name == column))
}

/// Whether two values of a setting are one. `Qwen3-32B` is `Qwen/Qwen3-32B`, and `2.0` is `2`.
pub fn are_same(setting: &str, first: &str, second: &str) -> bool {
    let (first, second) = (value_key(setting, first), value_key(setting, second));
    let is_end_of = |end: &str, path: &str| setting == LLM && path.ends_with(&format!("/{end}"));
    let are_equal_numbers = first.parse::<f64>().is_ok_and(|number| second.parse() == Ok(number));
    first == second || are_equal_numbers || is_end_of(&first, &second) || is_end_of(&second, &first)
}
