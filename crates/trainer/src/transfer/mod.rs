//! A model for a new device, from other devices' models and its own rows: none, a few, or a full sweep.

pub(crate) mod covariance;
mod distil;
pub(crate) mod donor;
mod far_end;
mod few_shot;
mod posterior;
pub(crate) mod prior;
mod support_set;
mod target_only;
mod variance_components;
mod zero_shot;

use crate::calibration::fit_calibrated;
use crate::error::TrainError;
use crate::trainer::Trainer;
use crate::transfer::few_shot::MAX_OBSERVED_ROWS;
use kernelcast_model::KernelModel;
use kernelcast_sweep::{Configuration, Sweep};
use std::sync::Arc;

/// A calibrated model of a sweep, which leans on those of the `donors` that can answer for its columns.
pub(crate) fn fit(
    trainer: &Trainer,
    sweep: &Sweep,
    configurations: &[Configuration],
    donors: &[Arc<KernelModel>],
) -> Result<KernelModel, TrainError> {
    let donors: Vec<&KernelModel> =
        donors.iter().map(Arc::as_ref).filter(|model| donor::can_answer(model, &sweep.workload)).collect();
    if donors.is_empty() {
        return fit_calibrated(trainer, sweep, sweep);
    }
    let is_full_sweep = configurations.len() > MAX_OBSERVED_ROWS;
    let mut model = match few_shot::fit(trainer, sweep, configurations, &donors, is_full_sweep)? {
        Some(model) => model,
        None => fit_calibrated(trainer, sweep, sweep)?,
    };
    let weights = far_end::shape(&mut model, sweep.sheet.as_ref(), &donors);
    if model.metadata.donors.is_empty() {
        let used = donors.iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
        model.metadata.donors = used.map(|(donor, weight)| (donor.metadata.key.id(), weight as f32)).collect();
    }
    Ok(model)
}
