//! From a log of steps to a calibrated model.

use super::calibration::calibrate;
use super::log::{Form, weighted};
use super::model::assemble;
use super::selection::{Trial, best_fit};
use crate::error::TrainError;
use crate::steps::calibration::STALL_RATIO;
use crate::trainer::MIN_CONFIGURATIONS;
use crate::trainer::Trainer;
use kernelcast_model::step::{CompiledStep, StepModel};
use kernelcast_sweep::Sweep;
use kernelcast_sweep::audit::{Check, Finding};
use kernelcast_sweep::stats::median;
use std::sync::Arc;

/// With the kernels as its prior, a model needs only this many steps.
const MIN_STEPS_WITH_KERNELS: usize = 3;
/// A log that is typically this many times off its kernels is in another unit, or of another model.
const MAX_KERNEL_RATIO: f64 = 20.0;

/// Its metadata has only the sizes and the errors.
pub(crate) fn train(trainer: &Trainer, sweep: &Sweep) -> Result<StepModel, TrainError> {
    let params = trainer.params();
    let (found, needed, with_config) = (sweep.rows.len(), MIN_CONFIGURATIONS, MIN_STEPS_WITH_KERNELS);
    if found < if sweep.kernels.is_some() { with_config } else { needed } {
        return Err(TrainError::TooFewSteps { found, needed, with_config });
    }

    // 1. Weigh the steps, so that a long run of like ones doesn't outvote the rest.
    let rows = weighted(sweep, 0..found);

    if sweep.kernels.is_some() {
        let form = Form::usual(sweep);
        let ratio = median(rows.iter().map(|&(row, _)| sweep.rows[row].latency_ms / form.kernels_ms(sweep.sizes(row))));
        if ratio.ln().abs() > MAX_KERNEL_RATIO.ln() {
            return Err(TrainError::UnlikeKernels { ratio });
        }
    }

    // 2. Fit the formula for each size of the largest CUDA graphs, and take the one with the most evidence.
    let Trial { form, steps, fit, .. } = best_fit(trainer, sweep, &rows)?;

    // 3. Choose the landmarks, and fit the formula again together with a correction at those.
    let mut model = assemble(params, sweep, &form, &steps, &fit);

    // 4. Calibrate the interval on held-out stretches of time.
    calibrate(params, (sweep, &form, &steps), &fit, &mut model);
    Ok(model)
}

/// The steps that are far from what the log's model gives.
pub(crate) fn stalls(trainer: &Trainer, sweep: &Sweep) -> Result<Vec<Finding>, TrainError> {
    let (model, mut findings) = (CompiledStep::new(Arc::new(train(trainer, sweep)?)), Vec::new());
    for (row, step) in sweep.rows.iter().enumerate() {
        let expected_ms = model.predict(sweep.sizes(row)).latency_ms;
        if (step.latency_ms / expected_ms).ln().abs() > STALL_RATIO.ln() {
            findings.push(Finding { check: Check::Outlier, row, expected_ms });
        }
    }
    Ok(findings)
}
