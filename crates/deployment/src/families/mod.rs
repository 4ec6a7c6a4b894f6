//! The registry of model families. A new one is one file in this folder, and its line below.

mod dense;
mod mla;
mod moe;

use crate::architecture::Architecture;
use crate::error::DeploymentError;
use crate::fields::Fields;

type Reader = fn(&str, &Fields) -> Result<Architecture, DeploymentError>;

/// The names in a config's `architectures`, and the function that reads such a config.
const FAMILIES: [(&[&str], Reader); 3] =
    [(dense::NAMES, dense::read), (moe::NAMES, moe::read), (mla::NAMES, mla::read)];

pub(crate) fn read(fields: &Fields) -> Result<Architecture, DeploymentError> {
    let name = fields.json["architectures"][0].as_str();
    let name =
        name.ok_or_else(|| fields.bad("architectures", "a list with the model's class, as in Hugging Face's configs"))?;
    let Some((_, read)) = FAMILIES.iter().find(|(names, _)| names.contains(&name)) else {
        let known = FAMILIES.iter().flat_map(|(names, _)| names.iter().copied()).collect();
        return Err(DeploymentError::UnknownArchitecture { file: fields.file.clone(), name: name.to_owned(), known });
    };
    let mut architecture = read(name, fields)?;
    architecture.attention.retain(|(layers, _)| *layers > 0);
    architecture.feed_forward.retain(|(layers, _)| *layers > 0);
    if architecture.experts().is_some_and(|experts| experts.top_k > experts.count) {
        return Err(fields.bad("num_experts_per_tok", "at most the number of experts"));
    }
    Ok(architecture)
}
