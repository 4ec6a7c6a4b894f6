//! A fit with a calibrated interval.

mod conformal;
mod cross_validation;
mod repeats;

pub(crate) use conformal::conformal_quantile;
pub(crate) use repeats::widen_for_repeats;

use crate::error::TrainError;
use crate::params::{BlendParams, Provenance};
use crate::pipeline::FittedPipeline;
use crate::residual_models::Effort;
use crate::suspects::Expectation;
use crate::trainer::Trainer;
use cross_validation::{CalibrationSample, cross_validate};
use kernelcast_model::KernelModel;
use kernelcast_model::interval::QueryKind;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::stats::mean;

/// Fits `sweep`, and cross-validates on `measured`: the same sweep, less any pseudo-labels.
pub(crate) fn fit_calibrated(trainer: &Trainer, sweep: &Sweep, measured: &Sweep) -> Result<KernelModel, TrainError> {
    Ok(fit_with_expectations(trainer, sweep, measured)?.0)
}

/// The same, with what each configuration was expected to be.
pub(crate) fn fit_with_expectations(
    trainer: &Trainer,
    sweep: &Sweep,
    measured: &Sweep,
) -> Result<(KernelModel, Vec<Expectation>), TrainError> {
    let params = trainer.params();

    // 1. Fit all the rows, and beside that each fold, for the errors on its held-out rows.
    let (pipeline, samples) =
        rayon::join(|| FittedPipeline::fit(trainer, sweep, Effort::Full), || cross_validate(trainer, measured));
    let (mut pipeline, samples) = (pipeline?, samples?);

    // 2. Blend the residual models by those errors, and build the grid on that blend.
    pipeline.mean.residual.tree_weight = tree_weight(&params.blend, &samples);
    let expectations = std::mem::take(&mut pipeline.expectations);
    let mut model = pipeline.into_model();

    // 3. Scale the interval to cover them.
    conformal::calibrate(&params.calibration, Provenance::of(sweep), &samples, &mut model.calibration);
    for (size, tested) in model.calibration.tested_distances.iter_mut().enumerate() {
        *tested = tested_distance(&samples, size, params.cross_validation.min_tested_rows);
    }
    model.metadata.cross_validation_errors = errors_by_kind(&samples);
    Ok((model, expectations))
}

/// The weight from 0 to 1, in tenths, at which a blend has the lowest error.
pub(crate) fn best_blend(error: impl Fn(f64) -> f64) -> f64 {
    let errors = (0..=10).map(|tenths| f64::from(tenths) / 10.0).map(|weight| (weight, error(weight)));
    errors.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(weight, _)| weight)
}

/// The mean relative error of predictions, given each `ln(measured / predicted)`.
pub(crate) fn mean_relative_error(log_errors: impl Iterator<Item = f64>) -> f32 {
    mean(log_errors.map(|log_error| (-log_error).exp_m1().abs())) as f32
}

/// The best weight of the trees beside the networks, shrunk toward its prior.
fn tree_weight(params: &BlendParams, samples: &[CalibrationSample]) -> f32 {
    // Outside the data they are read at the anchor, not at the query.
    let samples: Vec<_> = samples.iter().filter(|sample| sample.kind() != QueryKind::Beyond).collect();
    let best = best_blend(|weight| {
        mean(
            samples
                .iter()
                .map(|sample| f64::from(sample.formula_residual - sample.residuals.blend(weight as f32)).abs()),
        )
    });
    let count = samples.len() as f32;
    let shift = params.max_shift * count / (count + params.prior_samples);
    params.prior_tree_weight + shift * (best as f32 - params.prior_tree_weight)
}

/// How many times outside the kept rows at least `min_rows` samples lay along a size, to one decimal.
fn tested_distance(samples: &[CalibrationSample], size: usize, min_rows: usize) -> f32 {
    let outside = samples.iter().filter_map(|sample| sample.outside).filter(|&(along, _)| along == size);
    let mut distances: Vec<f64> = outside.map(|(_, distance)| distance).collect();
    distances.sort_by(|a, b| b.total_cmp(a));
    distances.get(min_rows - 1).map_or(1.0, |distance| (10.0 * distance).ceil() as f32 / 10.0)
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
