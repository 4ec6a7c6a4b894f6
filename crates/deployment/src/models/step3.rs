//! Step 3.7 Flash: shared and routed experts, and a sliding window in three layers of four.

use crate::blocks::{Gqa, Mlp, Moe, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Step3p7FlashForCausalLM"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention = Gqa { qk_norm: QkNorm::EachHead, ..Gqa::read_with_default_head_dim(fields, 128)? };
    let experts = Moe {
        shared_inner: fields.count_or("share_expert_dim", 0)?,
        shared_module: "share_expert",
        ..Moe::read(fields, "num_experts", "num_experts_per_tok", "moe_intermediate_size")?
    };
    ModelSpec::read(fields, |layer| {
        let start = Layer::new("self_attn", attention.in_layer(fields, layer, !layer.is_multiple_of(4))?);
        if layer < fields.count_or("first_k_dense_replace", 0)? {
            Ok(start.then("mlp", Mlp::gated(fields.size("intermediate_size")?)))
        } else {
            Ok(start.then("moe", experts))
        }
    })
}
