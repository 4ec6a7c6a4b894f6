//! DeepSeek-V3.2 and GLM-5: DeepSeek-V3's layers with sparse attention.

use super::deepseek_v3;
use crate::blocks::Dsa;
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["DeepseekV32ForCausalLM", "GlmMoeDsaForCausalLM", "deepseek_v32", "glm_moe_dsa"];

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    ModelSpec::read(fields, |layer| {
        let mut attention = Dsa::read(fields)?;
        attention.has_indexer = fields.layer_is("indexer_types", layer, ["full", "shared"])?.unwrap_or(true);
        deepseek_v3::with_experts(Layer::new("self_attn", attention), fields, layer)
    })
}
