//! A fit with a calibrated interval.

mod conformal;
mod cross_validation;
mod repeats;

pub(crate) use conformal::conformal_quantile;
pub(crate) use repeats::widen_for_repeats;

use crate::error::TrainError;
use crate::formula::priors::Provenance;
use crate::pipeline;
use crate::residual_models::Effort;
use crate::trainer::Trainer;
use cross_validation::{CalibrationSample, cross_validate};
use kernelcast_model::KernelModel;
use kernelcast_model::interval::QueryKind;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;

/// A distance counts as tested if this many held-out rows lay that far out.
const MIN_TESTED_ROWS: usize = 3;

/// Fits `sweep`, and cross-validates on `measured`: the same sweep, less any pseudo-labels.
pub(crate) fn fit_calibrated(trainer: &Trainer, sweep: &Sweep, measured: &Sweep) -> Result<KernelModel, TrainError> {
    let params = trainer.params();

    // 1. Fit all the rows, and beside that each fold, for the errors on its held-out rows.
    let (fit, samples) =
        rayon::join(|| pipeline::fit(trainer, sweep, Effort::Full), || cross_validate(trainer, measured));
    let (mut model, samples) = (fit?.model, samples?);

    // 2. Scale the interval to cover them.
    conformal::calibrate(&params.calibration, Provenance::of(sweep), &samples, &mut model.calibration);
    for (size, tested) in model.calibration.tested_distances.iter_mut().enumerate() {
        *tested = tested_distance(&samples, size);
    }
    model.metadata.cross_validation_errors = errors_by_kind(&samples);
    Ok(model)
}

/// The mean relative error of predictions, given each `ln(measured / predicted)`.
pub(crate) fn mean_relative_error(log_errors: impl Iterator<Item = f64>) -> f32 {
    mean(log_errors.map(|log_error| (-log_error).exp_m1().abs())) as f32
}

/// How many times outside the kept rows enough samples lay along a size, to one decimal.
fn tested_distance(samples: &[CalibrationSample], size: usize) -> f32 {
    let outside = samples.iter().filter_map(|sample| sample.outside).filter(|&(along, _)| along == size);
    let mut distances: Vec<f64> = outside.map(|(_, distance)| distance).collect();
    distances.sort_by(|a, b| b.total_cmp(a));
    distances.get(MIN_TESTED_ROWS - 1).map_or(1.0, |distance| (10.0 * distance).ceil() as f32 / 10.0)
}

fn errors_by_kind(samples: &[CalibrationSample]) -> Vec<(String, f32)> {
    let mut errors = Vec::new();
    for kind in QueryKind::ALL {
        let error =
            mean_relative_error(samples.iter().filter(|sample| sample.kind() == kind).map(|sample| sample.log_error));
        if error.is_finite() {
            errors.push((kind.name().to_owned(), error));
        }
    }
    errors
}
