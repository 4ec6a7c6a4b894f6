//! DeepSeek-V4: compressed attention, experts in every layer, and several residual streams.

use super::deepseek_v3;
use crate::blocks::{CompressedAttention, Mhc};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["DeepseekV4ForCausalLM", "deepseek_v4"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (streams, experts) = (Mhc { streams: fields.size("hc_mult")? }, deepseek_v3::experts(fields)?);
    ModelSpec::read(fields, |layer| {
        Ok(Layer::new("hc", streams).then("attn", CompressedAttention::read(fields, layer)?).then("ffn", experts))
    })
}
