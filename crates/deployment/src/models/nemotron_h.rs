//! Nemotron-H and Nemotron 3: each layer is one block, which is Mamba-2, attention, an MLP or experts. None has a gate.

use crate::blocks::{Gqa, Mamba2, Mlp, Moe};
use crate::config::fields::Fields;
use crate::error::Result;
use crate::spec::{Layer, ModelSpec};

pub const NAMES: &[&str] = &["NemotronHForCausalLM", "nemotron_h"];

const MAX_LAYERS: usize = 4096;

pub fn build(fields: &Fields) -> Result<ModelSpec> {
    // Older configs have a letter for each layer, and newer ones a word.
    let (field, kinds): (_, Vec<&str>) = match fields.json["layers_block_type"].as_array() {
        Some(kinds) => ("layers_block_type", kinds.iter().map(|kind| kind.as_str().unwrap_or_default()).collect()),
        None => {
            let pattern = fields.json["hybrid_override_pattern"].as_str().unwrap_or_default();
            ("hybrid_override_pattern", pattern.split_inclusive(|_| true).collect())
        }
    };
    let unknown = || fields.bad(field, "mamba (M), attention (*), mlp (-) or moe (E) for each of up to 4096 layers");
    if !(1..=MAX_LAYERS).contains(&kinds.len()) {
        return Err(unknown());
    }
    let mut layers = Vec::new();
    for kind in kinds {
        layers.push(match kind {
            "M" | "mamba" => Layer::new("mixer", mamba(fields)?),
            "*" | "attention" => Layer::new("mixer", attention(fields)?),
            "-" | "mlp" => Layer::new("mixer", Mlp { inner: fields.size("intermediate_size")?, is_gated: false }),
            "E" | "moe" => Layer::new("mixer", experts(fields)?),
            _ => return Err(unknown()),
        });
    }
    let mut spec = ModelSpec::with_layers(fields, layers)?;
    if fields.count_or("n_routed_experts", 0)? > 0 {
        spec.draft = Some(Layer::new("mixer", attention(fields)?).then("mixer", experts(fields)?));
    }
    Ok(spec)
}

fn attention(fields: &Fields) -> Result<Gqa> {
    Gqa::read_with_default_head_dim(fields, fields.size_or("attention_head_dim", 128)?)
}

fn mamba(fields: &Fields) -> Result<Mamba2> {
    Ok(Mamba2 {
        heads: fields.size("mamba_num_heads")?,
        head_dim: fields.size("mamba_head_dim")?,
        state_dim: fields.size("ssm_state_size")?,
        groups: fields.size("n_groups")?,
        convolution_tokens: fields.size_or("conv_kernel", 4)?,
        state_element_bytes: if fields.json["mamba_ssm_cache_dtype"] == "float32" { 4.0 } else { 2.0 },
    })
}

fn experts(fields: &Fields) -> Result<Moe> {
    let routed = Moe::read(fields, "n_routed_experts", "num_experts_per_tok", "moe_intermediate_size")?;
    Ok(Moe {
        expert: Mlp { is_gated: false, ..routed.expert },
        shared_inner: fields.count_or("moe_shared_expert_intermediate_size", 0)?,
        latent: Some(fields.count_or("moe_latent_size", 0)?).filter(|&width| width > 0),
        ..routed
    })
}
