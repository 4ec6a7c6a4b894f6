//! Qwen3's dense models, and the LLM of Qwen3-VL's.

use super::qwen2;
use crate::blocks::{Gqa, Mlp, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Qwen3ForCausalLM", "Qwen3VLForConditionalGeneration", "qwen3"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa { qk_norm: QkNorm::EachHead, ..Gqa::read_with_default_head_dim(fields, 128)? };
    let mlp = Mlp::gated(fields.size("intermediate_size")?);
    ModelSpec::read(fields, |layer| {
        Ok(Layer::new("self_attn", qwen2::in_layer(attention, fields, layer)?).then("mlp", mlp))
    })
}
