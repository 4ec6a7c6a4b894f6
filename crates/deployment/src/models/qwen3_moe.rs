//! Qwen3's models with experts, and the LLM of Qwen3-VL's.

use super::qwen2;
use crate::blocks::{Gqa, Mlp, Moe, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Qwen3MoeForCausalLM", "Qwen3VLMoeForConditionalGeneration", "qwen3_moe"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa { qk_norm: QkNorm::EachHead, ..Gqa::read(fields)? };
    ModelSpec::read(fields, |layer| {
        with_experts(Layer::new("self_attn", qwen2::in_layer(attention, fields, layer)?), fields, layer)
    })
}

/// Ends a layer with its experts, or with an MLP if the config exempts it.
pub fn with_experts(start: Layer, fields: &Fields, layer: u64) -> Result<Layer> {
    if fields.lists("mlp_only_layers", layer) || !(layer + 1).is_multiple_of(fields.size_or("decoder_sparse_step", 1)?)
    {
        return Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)));
    }
    // Later releases of transformers save the count under its second name.
    let count = if fields.has("num_local_experts") { "num_local_experts" } else { "num_experts" };
    let experts = Moe {
        shared_inner: fields.count_or("shared_expert_intermediate_size", 0)?,
        shared_module: "shared_expert",
        has_shared_gate: true,
        ..Moe::read(fields, count, "num_experts_per_tok", "moe_intermediate_size")?
    };
    Ok(start.then("mlp", experts))
}
