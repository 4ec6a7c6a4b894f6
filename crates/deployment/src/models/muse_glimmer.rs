//! Muse Glimmer: gated attention, with a sliding window in three layers of four.

use crate::blocks::{Gqa, Mlp, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["MuseGlimmerForConditionalGeneration", "muse_glimmer_text"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let attention =
        Gqa { qk_norm: QkNorm::EachHead, has_output_gate: true, ..Gqa::read_with_default_head_dim(fields, 128)? };
    let mlp = Mlp::gated(fields.size("intermediate_size")?);
    ModelSpec::read(fields, |layer| {
        let attention = attention.in_layer(fields, layer, !(layer + 1).is_multiple_of(4))?;
        Ok(Layer::new("self_attn", attention).then("mlp", mlp))
    })
}
