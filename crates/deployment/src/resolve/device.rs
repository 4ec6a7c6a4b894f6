//! Finds the GPU that a user means, and its data sheet.

use crate::error::{DeploymentError, Result};
use crate::options::Options;
use kernelcast_features::device::{self, DataSheet, Peak};
use kernelcast_features::names::fold;
use kernelcast_model::Catalog;
use kernelcast_predictor::PrepareError;
use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub struct Device {
    pub name: String,
    pub sheet: DataSheet,
}

impl Device {
    pub fn find(catalog: &Catalog, options: &Options) -> Result<Self> {
        let name = full_name(catalog, options)?;
        let mut models = catalog.metadata().enumerate().filter(|(_, model)| is_same(&model.key.device, &name));
        let of_a_model = || models.find_map(|(index, _)| catalog.model(index).ok()?.mean().current_sheet(&name));
        match options.sheet.or(device::find(&name).map(|known| known.sheet)).or_else(of_a_model) {
            Some(sheet) => Ok(Self { name, sheet }),
            None => {
                let known = device::KNOWN.iter().map(|known| known.system).collect();
                Err(DeploymentError::UnknownDevice { device: name, known })
            }
        }
    }

    /// How unlike another GPU is: the log ratios of bandwidth and of peak FLOPs. `None` if it has no data sheet.
    pub fn distance_to(&self, other: &str) -> Option<f64> {
        let rates = |sheet: &DataSheet| [sheet.memory_bytes_per_s, sheet.flops_per_s(Peak::Bfloat16)];
        let pairs = rates(&self.sheet).into_iter().zip(rates(&device::find(other)?.sheet));
        Some(pairs.map(|(ours, theirs)| (ours / theirs).ln().abs()).sum())
    }
}

pub fn is_same(first: &str, second: &str) -> bool {
    fold(first) == fold(second) || device::find(first).is_some_and(|known| device::find(second) == Some(known))
}

/// A known device's full name, or else that of the only one that the words can mean.
fn full_name(catalog: &Catalog, options: &Options) -> Result<String> {
    let typed = &options.device;
    let full = |name: &str| device::find(name).map_or(name, |known| known.names[0]).to_owned();
    let with_models = || catalog.metadata().map(|model| model.key.device.as_str());
    if device::find(typed).is_some() || options.sheet.is_some() || with_models().any(|name| is_same(name, typed)) {
        return Ok(full(typed));
    }
    let can_mean = |name: &&str| device::can_mean(typed, name);
    let mut choices: BTreeSet<String> = with_models().filter(can_mean).map(full).collect();
    if choices.is_empty() {
        choices = device::KNOWN.iter().map(|known| known.names[0]).filter(can_mean).map(full).collect();
    }
    if choices.len() > 1 {
        let (column, choices) = ("device".to_owned(), choices.into_iter().collect());
        return Err(PrepareError::Ambiguous { column, choices }.into());
    }
    Ok(choices.pop_first().unwrap_or_else(|| typed.clone()))
}
