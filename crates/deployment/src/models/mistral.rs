//! Mistral: Llama with an optional sliding window.

use crate::blocks::{Gqa, Mlp};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MistralForCausalLM", "mistral"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (attention, mlp) = (Gqa::read(fields)?, Mlp::gated(fields.size("intermediate_size")?));
    ModelSpec::read(fields, |layer| {
        Ok(Layer::new("self_attn", attention.in_layer(fields, layer, fields.has("sliding_window"))?).then("mlp", mlp))
    })
}
