//! DeepSeek-V3 and R1, and Kimi K2, which has their layers: latent attention, and shared and routed experts.

use crate::blocks::{Mla, Mlp, Moe};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["DeepseekV3ForCausalLM", "KimiK25ForConditionalGeneration", "deepseek_v3"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Mla::read(fields)?;
    ModelSpec::read(fields, |layer| with_experts(Layer::new("self_attn", attention), fields, layer))
}

pub fn experts(fields: &Fields) -> Result<Moe> {
    let routed = Moe::read(fields, "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size")?;
    Ok(Moe { shared_inner: routed.expert.inner * fields.count_or("n_shared_experts", 0)?, ..routed })
}

/// Ends a layer with its experts, or with an MLP if it is one of the first.
pub fn with_experts(start: Layer, fields: &Fields, layer: u64) -> Result<Layer> {
    let is_late = layer >= fields.count_or("first_k_dense_replace", 0)?;
    if is_late && layer.is_multiple_of(fields.size_or("moe_layer_freq", 1)?) {
        Ok(start.then("mlp", experts(fields)?))
    } else {
        Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)))
    }
}
