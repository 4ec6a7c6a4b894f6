//! MiMo-V2: experts, and a short window with heads of its own in most layers.

use super::deepseek_v3;
use crate::blocks::{Gqa, Mlp};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MiMoV2FlashForCausalLM", "mimo_v2_flash"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let full = Gqa { value_dim: fields.size("v_head_dim")?, ..Gqa::read(fields)? };
    let sliding = Gqa {
        heads: fields.size("swa_num_attention_heads")?,
        kv_heads: fields.size("swa_num_key_value_heads")?,
        head_dim: fields.size("swa_head_dim")?,
        value_dim: fields.size("swa_v_head_dim")?,
        window: Some(fields.size("sliding_window")?),
        ..full
    };
    ModelSpec::read(fields, |layer| {
        let slides = fields.layer_is("hybrid_layer_pattern", layer, [1, 0])?;
        let slides = slides.ok_or_else(|| fields.bad("hybrid_layer_pattern", "0 or 1 for each layer"))?;
        let start = Layer::new("self_attn", if slides { sliding } else { full });
        if fields.layer_is("moe_layer_freq", layer, [1, 0])?.unwrap_or(true) {
            Ok(start.then("mlp", deepseek_v3::experts(fields)?))
        } else {
            Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)))
        }
    })
}
