//! Shapes and columns that several ops share.

use super::routing::Load;
use crate::columns::SizeKind::{Batch, Gpus, Heads, Length, Shape};
use crate::columns::Zero;
use crate::definition::{Cells, Definition};
use crate::expr::{Expr, if_mentions, size};

/// MLA caches a rank-512 latent and a 64-wide rotary key for each token, shared by all heads.
pub const CACHED_ELEMENTS: f64 = 576.0;
/// FLOPs for each head and query-key pair when attention runs on the cache as it is.
pub const ABSORBED_FLOPS: f64 = 2.0 * (576.0 + 512.0);
/// Sparse attention keeps this many earlier tokens for each query.
pub const KEPT_TOKENS: f64 = 2048.0;
/// An fp8 key of 128 elements and its scale.
pub const INDEXER_KEY_BYTES: f64 = 132.0;
/// Tensor cores take this many rows at once, so fewer cost the same.
pub const TILE_ROWS: f64 = 64.0;

/// The regimes of every op that communicates.
pub const NODE_REGIMES: [&str; 2] = ["GPUs within one node", "GPUs across nodes"];

/// On a log scale, no window stands past any window that is swept.
const NO_WINDOW: Zero = Zero::Unlimited { magnitude: 1_048_576.0 };

/// The dimensions of an MLA layer. They are in no column, and follow from `architecture`.
pub struct Mla {
    pub hidden: Expr,
    /// Key, rotary and value elements of one head.
    pub head_width: Expr,
    pub head_weights: Expr,
    pub down_weights: Expr,
    pub indexer_heads: Expr,
    pub indexer_weights: Expr,
}

impl Mla {
    pub fn new() -> Self {
        let by_model = |deepseek: f64, glm: f64| if_mentions("architecture", "glm", glm, deepseek);
        let (hidden, query_rank) = (by_model(7168.0, 6144.0), by_model(1536.0, 2048.0));
        let (key, value) = (by_model(128.0, 192.0), by_model(128.0, 256.0));
        let indexer_heads = by_model(64.0, 32.0);
        Self {
            head_width: &key + 64.0 + &value,
            head_weights: &query_rank * (&key + 64.0) + 512.0 * (&key + &value) + &value * &hidden,
            down_weights: &hidden * (&query_rank + CACHED_ELEMENTS),
            indexer_weights: 128.0 * &query_rank * &indexer_heads + &hidden * (128.0 + &indexer_heads),
            indexer_heads,
            hidden,
        }
    }
}

/// The categories and labels of every MLA table. `tp_size` only says how `num_heads` came about.
pub fn mla_columns() -> Definition {
    Definition::default().category("mla_dtype", None).category("kv_cache_dtype", None).labels(["tp_size"])
}

/// Those of a whole attention module.
pub fn module_columns() -> Definition {
    mla_columns().category("architecture", Some("DeepseekV3ForCausalLM")).optional(["model"])
}

/// Those of a module whose dimensions follow `model`.
pub fn sparse_module_columns(default_model: &str) -> Definition {
    Definition::default()
        .category("model", Some(default_model))
        .category("gemm_type", Some("bfloat16"))
        .category("kv_cache_dtype", Some("bfloat16"))
        .labels(["tp_size"])
        .optional(["mla_dtype", "architecture"])
}

/// The collector of the wide expert-parallel modules labels them `fp8_block`; the bare kernels never are.
pub fn is_wide_ep(cells: Cells) -> bool {
    cells("mla_dtype").as_deref() == Some("fp8_block")
}

impl Definition {
    /// Prompts of `isl` new tokens after `step` cached ones.
    pub(super) fn prefill_sizes(self) -> Self {
        self.sizes(Heads, ["num_heads"])
            .size_with(Length, "step", Zero::Nothing, Some(0.0))
            .sizes(Batch, ["batch_size"])
            .sizes(Length, ["isl"])
    }

    /// One new token for each sequence, whose cache holds `isl + step` tokens.
    pub(super) fn decode_sizes(self) -> Self {
        self.size_with(Length, "isl", Zero::Impossible, Some(1.0))
            .sizes(Heads, ["num_heads"])
            .sizes(Batch, ["batch_size"])
            .size_with(Length, "step", Zero::Nothing, None)
    }

    pub(super) fn kv_len_is_isl_plus_step(self) -> Self {
        self.alias("kv_len", "step", size("step") - size("isl"))
    }

    pub(super) fn grouped_query_columns() -> Self {
        Self::default()
            .category("attn_dtype", Some("bfloat16"))
            .category("kv_cache_dtype", None)
            .size_with(Shape, "beam_width", Zero::Impossible, Some(1.0))
            .sizes(Shape, ["head_dim"])
            .size_with(Shape, "window_size", NO_WINDOW, Some(0.0))
            .sizes(Shape, ["num_key_value_heads"])
            .at_most("num_key_value_heads", "num_heads")
    }

    pub(super) fn with_expert_columns(self) -> Self {
        self.category("moe_dtype", None)
            .category("distribution", None)
            .sizes(Shape, ["hidden_size", "inter_size", "topk", "num_experts"])
            .sizes(Gpus, ["moe_tp_size", "moe_ep_size"])
            .sizes(Batch, ["num_tokens"])
            .at_most("topk", "num_experts")
            .at_most("moe_ep_size", "num_experts")
    }
}

/// The rows that a grouped GEMM computes: each active expert fills at least one tile, and on average half of its last.
pub fn padded_rows(Load { rows, active_experts }: &Load) -> Expr {
    (rows + TILE_ROWS / 2.0 * active_experts).max(TILE_ROWS * active_experts)
}

/// The tokens that a query attends to, of `length` cached ones.
pub fn within_window(length: &Expr) -> Expr {
    let window = size("window_size");
    window.above(0.0).choose(length.min(&window), length)
}

/// Query-key pairs of one causal prompt, when each query sees at most `limit` keys.
pub fn causal_pairs(limit: &Expr) -> Expr {
    let [new, cached] = ["isl", "step"].map(size);
    // The first `growing` queries each see one key more than the last; the rest see `limit`.
    let growing = (limit - &cached).max(0.0).min(&new);
    &growing * (&cached + (&growing + 1.0) * 0.5) + (&new - &growing) * limit
}

/// The same with no limit.
pub fn all_causal_pairs() -> Expr {
    let [new, cached] = ["isl", "step"].map(size);
    &new * (cached + (&new + 1.0) * 0.5)
}
