//! MiniMax-M3: a few dense layers, and then sparse attention with shared and routed experts.

use crate::blocks::{Gqa, Mlp, Moe, Msa, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MiniMaxM3ForCausalLM", "MiniMaxM3SparseForConditionalGeneration", "minimax_m3"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (full, sparse) = (Gqa { qk_norm: QkNorm::EachHead, ..Gqa::read(fields)? }, Msa::read(fields)?);
    let experts = Moe {
        shared_inner: fields.count_or("shared_intermediate_size", 0)?,
        ..Moe::read(fields, "num_local_experts", "num_experts_per_tok", "intermediate_size")?
    };
    let sparse_fields = fields.nested("sparse_attention_config");
    ModelSpec::read(fields, |layer| {
        let is_sparse = sparse_fields.layer_is("sparse_attention_freq", layer, [1, 0])?.unwrap_or(true);
        let start = if is_sparse { Layer::new("self_attn", sparse) } else { Layer::new("self_attn", full) };
        if fields.layer_is("moe_layer_freq", layer, [1, 0])?.unwrap_or(true) {
            Ok(start.then("block_sparse_moe", experts))
        } else {
            Ok(start.then("mlp", Mlp::gated(fields.size("dense_intermediate_size")?)))
        }
    })
}
