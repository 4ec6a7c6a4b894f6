//! Qwen3-Next, Qwen3.5 and later: gated delta nets, with gated attention in every fourth layer.

use super::qwen3_moe;
use crate::blocks::{Gdn, Gqa, Mlp, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &[
    "Qwen3_5ForConditionalGeneration",
    "Qwen3_5ForCausalLM",
    "Qwen3_5MoeForConditionalGeneration",
    "Qwen3_5MoeForCausalLM",
    "Qwen3NextForCausalLM",
];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa {
        qk_norm: QkNorm::EachHead,
        has_output_gate: fields.flag_or("attn_output_gate", true)?,
        ..Gqa::read_with_default_head_dim(fields, 256)?
    };
    let delta_net = Gdn {
        key_heads: fields.size("linear_num_key_heads")?,
        value_heads: fields.size("linear_num_value_heads")?,
        key_dim: fields.size("linear_key_head_dim")?,
        value_dim: fields.size("linear_value_head_dim")?,
        convolution_tokens: fields.size_or("linear_conv_kernel_dim", 4)?,
    };
    let interval = fields.size_or("full_attention_interval", 4)?;
    ModelSpec::read(fields, |layer| {
        let is_full = fields.layer_is("layer_types", layer, ["full_attention", "linear_attention"])?;
        let is_full = is_full.unwrap_or((layer + 1).is_multiple_of(interval));
        let start = if is_full { Layer::new("self_attn", attention) } else { Layer::new("linear_attn", delta_net) };
        if fields.has("num_experts_per_tok") {
            qwen3_moe::with_experts(start, fields, layer)
        } else {
            Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)))
        }
    })
}
