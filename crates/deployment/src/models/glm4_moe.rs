//! GLM-4.5: grouped-query attention, with DeepSeek-V3's dense first layers and its shared and routed experts.

use super::deepseek_v3;
use crate::blocks::{Gqa, QkNorm};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["Glm4MoeForCausalLM", "glm4_moe"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    let qk_norm = if fields.flag_or("use_qk_norm", false)? { QkNorm::EachHead } else { QkNorm::None };
    let attention = Gqa { qk_norm, ..Gqa::read(fields)? };
    ModelSpec::read(fields, |layer| deepseek_v3::with_experts(Layer::new("self_attn", attention), fields, layer))
}
