//! The registry of architectures. A new one is one file in this folder and one line below.
//!
//! A file has `NAMES`, which are the classes that a config's `architectures` may name and the `model_type`s that a
//! multimodal checkpoint's `text_config` may have, and `build`, which reads such a config.

use crate::config::fields::Fields;
use crate::error::{DeploymentError, Result};
use crate::spec::ModelSpec;

type Build = fn(&Fields) -> Result<ModelSpec>;

macro_rules! registry {
    ($($file:ident),* $(,)?) => {
        $(mod $file;)*
        const ARCHITECTURES: &[(&[&str], Build)] = &[$(($file::NAMES, $file::build)),*];
    };
}

#[rustfmt::skip]
registry![
    deci_lm,
    deepseek_v3,
    deepseek_v32,
    deepseek_v4,
    gemma4,
    glm4_moe,
    gpt_oss,
    kimi_k3,
    llama,
    llama4,
    mimo_v2,
    minimax_m2,
    minimax_m3,
    mistral,
    mixtral,
    muse_glimmer,
    nemotron_h,
    qwen2,
    qwen3,
    qwen3_5,
    qwen3_moe,
    step3,
];

/// `names` are the config's for its architecture, and the first that is known decides.
pub fn build(names: &[&str], fields: &Fields) -> Result<ModelSpec> {
    for name in names {
        if let Some((_, build)) = ARCHITECTURES.iter().find(|(known, _)| known.contains(name)) {
            return build(fields);
        }
    }
    Err(DeploymentError::UnknownArchitecture {
        file: fields.file.clone(),
        name: names[0].to_owned(),
        known: ARCHITECTURES.iter().map(|(known, _)| known[0]).collect(),
    })
}
