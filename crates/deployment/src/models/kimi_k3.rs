//! Kimi K3: delta attention with latent attention in every fourth layer, and experts that work in a narrower latent.

use crate::blocks::{Kda, Mla, Mlp, Moe};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["KimiK3ForConditionalGeneration", "KimiLinearForCausalLM", "kimi_linear"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Mla { has_output_gate: fields.flag_or("mla_use_output_gate", false)?, ..Mla::read(fields)? };
    let linear = fields.nested("linear_attn_config");
    let delta_attention = Kda {
        heads: linear.size("num_heads")?,
        head_dim: linear.size("head_dim")?,
        convolution_tokens: linear.size_or("short_conv_kernel_size", 4)?,
        has_full_rank_gate: linear.flag_or("use_full_rank_gate", false)?,
    };
    if !linear.json["kda_layers"].is_array() {
        return Err(linear.bad("kda_layers", "a list of layers"));
    }
    let routed = Moe::read(fields, "num_experts", "num_experts_per_token", "moe_intermediate_size")?;
    let experts = Moe {
        shared_inner: routed.expert.inner * fields.count_or("num_shared_experts", 0)?,
        latent: Some(fields.count_or("routed_expert_hidden_size", 0)?).filter(|&width| width > 0),
        ..routed
    };
    ModelSpec::read(fields, |layer| {
        // This list counts layers from 1.
        let is_linear = linear.lists("kda_layers", layer + 1);
        let start =
            if is_linear { Layer::new("self_attn", delta_attention) } else { Layer::new("self_attn", attention) };
        if layer < fields.count_or("first_k_dense_replace", 0)? {
            Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)))
        } else {
            Ok(start.then("block_sparse_moe", experts))
        }
    })
}
