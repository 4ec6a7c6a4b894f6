//! Grouped-query attention and routed experts: Mixtral, Qwen3-MoE and GPT-OSS.

use super::dense;
use crate::architecture::{Architecture, Experts, FeedForward};
use crate::error::DeploymentError;
use crate::fields::Fields;

pub const NAMES: &[&str] = &["MixtralForCausalLM", "Qwen3MoeForCausalLM", "GptOssForCausalLM"];

pub fn read(name: &str, fields: &Fields) -> Result<Architecture, DeploymentError> {
    let (layers, inner) = (fields.layers()?, fields.size("intermediate_size")?);
    let experts = Experts {
        count: fields.size_or("num_local_experts", fields.optional("num_experts")?.unwrap_or(0))?,
        top_k: fields.size("num_experts_per_tok")?,
        inner: if name.starts_with("Qwen") { fields.size("moe_intermediate_size")? } else { inner },
        shared_inner: 0,
    };
    let stride = fields.size_or("decoder_sparse_step", 1)?;
    let is_listed =
        |layer: u64| fields.json["mlp_only_layers"].as_array().is_some_and(|own| own.contains(&layer.into()));
    let sparse = (0..layers).filter(|&layer| (layer + 1).is_multiple_of(stride) && !is_listed(layer)).count() as u64;
    let feed_forward = vec![(layers - sparse, FeedForward::Dense { inner }), (sparse, FeedForward::Experts(experts))];
    Ok(Architecture { feed_forward, ..dense::read(name, fields)? })
}
