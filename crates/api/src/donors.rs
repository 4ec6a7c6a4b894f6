//! Chooses the donors of a model: models of the same op from other devices or versions.

use crate::error::{Error, Usage};
use kernelcast_features::Key;
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::fold;
use kernelcast_model::{KernelModel, Metadata, Model};
use kernelcast_predictor::Models;
use kernelcast_trainer::Trainer;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A hundred rows cannot weigh more donors than this, and each takes time and memory.
const MAX_DONORS: usize = 12;

/// The models of this key's op, but for its own.
pub(crate) fn donors_for(donors: Option<&Models>, key: &Key) -> Result<Vec<Arc<KernelModel>>, Error> {
    let Some(donors) = donors else { return Ok(Vec::new()) };
    let id = key.id();
    load(donors, &fold(&key.framework), |donor| donor.key.op == key.op && donor.key.id() != id)
}

/// Whether a model is of this op. With no op, every model is.
pub(crate) fn has_op(metadata: &Metadata, op: Option<&str>) -> bool {
    op.is_none_or(|op| metadata.has_op(op))
}

/// Zero-shot models for a device, from the donors and its data sheet: one for each op and framework, or for this one.
pub(crate) fn zero_shot(
    trainer: &Trainer,
    donors: &Models,
    (device, sheet): &(String, DataSheet),
    op: Option<&str>,
    framework: Option<&str>,
) -> Result<Vec<Model>, Error> {
    if donors.catalog().is_made_on_demand() && op.is_none() {
        return Err(Usage::AllOfPublic("name an op").into());
    }
    let group_of = |donor: &Metadata| (donor.key.op.clone(), fold(&donor.key.framework));
    let measured = donors.catalog().metadata().filter(|donor| has_op(donor, op) && can_be_donor(donor));
    let mut groups: BTreeSet<_> = measured.map(group_of).collect();
    if let Some(framework) = framework.map(fold).filter(|wanted| groups.iter().any(|(_, offered)| offered == wanted)) {
        groups.retain(|(_, offered)| *offered == framework);
    }
    let mut models = Vec::new();
    for group in groups {
        let (group_op, framework) = &group;
        let donors = load(donors, framework, |donor| has_op(donor, op) && group_of(donor) == group)?;
        models
            .push(trainer.zero_shot(device, *sheet, &donors).map_err(|error| Error::training(group_op, error))?.into());
    }
    Ok(models)
}

/// It needs rows of its own. A step model is of one LLM and layout, and says little of another.
pub(crate) fn can_be_donor(metadata: &Metadata) -> bool {
    metadata.rows > 0 && !metadata.is_of_steps()
}

/// The wanted models that can be donors. Those of this framework come first, and then the largest.
fn load(
    donors: &Models,
    framework: &str,
    is_wanted: impl Fn(&Metadata) -> bool,
) -> Result<Vec<Arc<KernelModel>>, Error> {
    let catalog = donors.catalog();
    let mut wanted: Vec<(usize, &Metadata)> =
        catalog.metadata().enumerate().filter(|(_, donor)| is_wanted(donor) && can_be_donor(donor)).collect();
    wanted.sort_by_key(|(_, donor)| (fold(&donor.key.framework) != framework, Reverse(donor.configurations)));
    if catalog.is_made_on_demand() {
        // Each must be trained first, so take only the fullest sweep of each GPU.
        let mut devices = BTreeSet::new();
        wanted.retain(|(_, donor)| devices.insert(&donor.key.device));
    }
    wanted.truncate(MAX_DONORS);
    catalog.make_all(wanted.iter().map(|&(index, _)| index))?;
    let loaded = wanted.into_iter().map(|(index, _)| catalog.model(index)).collect::<Result<Vec<_>, _>>()?;
    Ok(loaded.iter().filter_map(Model::as_kernel).cloned().collect())
}
