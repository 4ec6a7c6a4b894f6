//! Gemma 4: a sliding window in five layers of six, wider heads in the sixth, and perhaps experts beside each MLP.

use crate::blocks::{Gqa, Mlp, Moe, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Gemma4ForConditionalGeneration", "Gemma4ForCausalLM", "gemma4_text"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    for field in ["hidden_size_per_layer_input", "num_kv_shared_layers"] {
        if fields.count_or(field, 0)? > 0 {
            return Err(fields.bad(field, "0, as the smallest Gemmas' embeddings and shared caches are not modelled"));
        }
    }
    let local = Gqa { qk_norm: QkNorm::EachHead, ..Gqa::read_with_default_head_dim(fields, 256)? };
    let global_dim = fields.size_or("global_head_dim", 512)?;
    let global = Gqa {
        kv_heads: fields.size_or("num_global_key_value_heads", local.kv_heads)?,
        head_dim: global_dim,
        value_dim: global_dim,
        shares_kv_projection: fields.flag_or("attention_k_eq_v", false)?,
        ..local
    };
    let mlp = Mlp::gated(fields.size("intermediate_size")?);
    let spec = ModelSpec::read(fields, |layer| {
        let attention = local.in_layer(fields, layer, !(layer + 1).is_multiple_of(6))?;
        let dense =
            Layer::new("self_attn", if attention.window.is_some() { attention } else { global }).then("mlp", mlp);
        if fields.flag_or("enable_moe_block", false)? {
            // The experts are the layer's own modules.
            Ok(dense.then("", Moe::read(fields, "num_experts", "top_k_experts", "moe_intermediate_size")?))
        } else {
            Ok(dense)
        }
    })?;
    Ok(ModelSpec { is_tied: fields.flag_or("tie_word_embeddings", true)?, ..spec })
}
