//! Qwen2 and Qwen2.5, and MiMo-7B, which has their layers.

use crate::blocks::{Gqa, Mlp};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Qwen2ForCausalLM", "MiMoForCausalLM", "qwen2", "qwen2_vl_text", "qwen2_5_vl_text"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (attention, mlp) = (Gqa::read(fields)?, Mlp::gated(fields.size("intermediate_size")?));
    ModelSpec::read(fields, |layer| Ok(Layer::new("self_attn", in_layer(attention, fields, layer)?).then("mlp", mlp)))
}

/// In Qwen's models, the layers from `max_window_layers` on may slide.
pub fn in_layer(attention: Gqa, fields: &Fields, layer: u64) -> Result<Gqa> {
    let has_window = fields.flag_or("use_sliding_window", false)? && fields.has("sliding_window");
    attention.in_layer(fields, layer, has_window && layer >= fields.count_or("max_window_layers", 28)?)
}
