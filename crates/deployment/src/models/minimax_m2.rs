//! MiniMax-M2: experts in every layer, and one norm over all query heads.

use crate::blocks::{Gqa, Moe, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MiniMaxM2ForCausalLM", "minimax_m2"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa { qk_norm: QkNorm::AllHeads, ..Gqa::read_with_default_head_dim(fields, 128)? };
    let experts = Moe::read(fields, "num_local_experts", "num_experts_per_tok", "intermediate_size")?;
    ModelSpec::read(fields, |_| Ok(Layer::new("self_attn", attention).then("block_sparse_moe", experts)))
}
