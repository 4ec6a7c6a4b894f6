//! GPT-OSS: experts, and a sliding window in every second layer.

use crate::blocks::{Gqa, Moe};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["GptOssForCausalLM", "gpt_oss"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa::read_with_default_head_dim(fields, 64)?;
    let experts = Moe::read(fields, "num_local_experts", "num_experts_per_tok", "intermediate_size")?;
    ModelSpec::read(fields, |layer| {
        Ok(Layer::new("self_attn", attention.in_layer(fields, layer, layer.is_multiple_of(2))?).then("mlp", experts))
    })
}
