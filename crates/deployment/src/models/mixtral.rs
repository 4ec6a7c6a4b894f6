//! Mixtral: Mistral with experts.

use crate::blocks::{Gqa, Moe};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MixtralForCausalLM", "mixtral"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa::read(fields)?;
    let experts = Moe::read(fields, "num_local_experts", "num_experts_per_tok", "intermediate_size")?;
    ModelSpec::read(fields, |layer| {
        let attention = attention.in_layer(fields, layer, fields.has("sliding_window"))?;
        Ok(Layer::new("self_attn", attention).then("block_sparse_moe", experts))
    })
}
