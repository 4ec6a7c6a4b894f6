//! Llama 2 and 3.

use crate::blocks::{Gqa, Mlp};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["LlamaForCausalLM", "llama"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let (attention, mlp) = (Gqa::read(fields)?, Mlp::gated(fields.size("intermediate_size")?));
    ModelSpec::read(fields, |_| Ok(Layer::new("self_attn", attention).then("mlp", mlp)))
}
