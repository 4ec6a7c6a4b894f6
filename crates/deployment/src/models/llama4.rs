//! Llama 4: one shared and one routed expert for each token, and attention within chunks in three layers of four.

use crate::blocks::{Gqa, Mlp, Moe, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Llama4ForConditionalGeneration", "Llama4ForCausalLM", "llama4_text"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let global = Gqa::read_with_default_head_dim(fields, 128)?;
    // No sweep has chunks. A window of their size keeps as many tokens as a chunk does at its end.
    let chunked = Gqa {
        window: Some(fields.size_or("attention_chunk_size", 8192)?),
        qk_norm: if fields.flag_or("use_qk_norm", true)? { QkNorm::EachHead } else { QkNorm::None },
        ..global
    };
    let routed = Moe::read(fields, "num_local_experts", "num_experts_per_tok", "intermediate_size")?;
    let experts = Moe { shared_inner: routed.expert.inner, shared_module: "shared_expert", ..routed };
    ModelSpec::read(fields, |layer| {
        let is_global = (layer + 1).is_multiple_of(fields.size_or("no_rope_layer_interval", 4)?);
        let start = Layer::new("self_attn", if is_global { global } else { chunked });
        if (layer + 1).is_multiple_of(fields.size_or("interleave_moe_layer_step", 1)?) {
            Ok(start.then("feed_forward", experts))
        } else {
            Ok(start.then("feed_forward", Mlp::gated(fields.size("intermediate_size_mlp")?)))
        }
    })
}
