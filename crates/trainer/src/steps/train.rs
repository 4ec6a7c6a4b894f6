//! From a log of steps to a calibrated model.

use super::calibration::calibrate;
use super::fit::{Fit, fit};
use super::log::{Form, Observation, weighted};
use super::model::assemble;
use crate::error::TrainError;
use crate::trainer::Trainer;
use kernelcast_features::step::DEFAULT_CAPTURE_TOKENS;
use kernelcast_model::Model;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::audit::{Check, Finding};
use kernelcast_sweep::stats::median;
use rayon::prelude::*;

/// Its metadata has only the sizes and the errors.
pub(crate) fn train(trainer: &Trainer, sweep: &Sweep) -> Result<Model, TrainError> {
    let (params, own) = (trainer.params(), &trainer.params().step_fit);
    let (found, needed, with_config) = (sweep.rows.len(), params.table.min_configurations, own.min_steps_with_kernels);
    if found < if sweep.kernels.is_some() { with_config } else { needed } {
        return Err(TrainError::TooFewSteps { found, needed, with_config });
    }

    // 1. Weigh the steps, so that a long run of like ones doesn't outvote the rest.
    let rows = weighted(own, sweep, 0..found);

    if let Some(kernels) = &sweep.kernels {
        let form = Form::new(DEFAULT_CAPTURE_TOKENS, Some(kernels));
        let ratio = median(rows.iter().map(|&(row, _)| sweep.rows[row].latency_ms / form.kernels_ms(sweep.sizes(row))));
        if ratio.ln().abs() > own.max_kernel_ratio.ln() {
            return Err(TrainError::UnlikeKernels { ratio });
        }
    }

    // 2. Fit the formula for each size of the largest CUDA graph, and take the one with the most evidence.
    let doublings = std::iter::successors(Some(own.min_capture_tokens), |tokens| Some(2.0 * tokens));
    let sizes: Vec<f64> = doublings.take_while(|&tokens| tokens <= own.max_capture_tokens).collect();
    let fit_for = |capture_tokens: f64| -> Result<(Form, Vec<Observation>, Fit), TrainError> {
        trainer.check_running()?;
        let form = Form::new(capture_tokens, sweep.kernels.as_deref());
        let steps: Vec<Observation> = rows.iter().map(|&(row, weight)| form.observe(sweep, row, weight)).collect();
        let mut fit = fit(params, &form, &steps);
        fit.cost += if capture_tokens == DEFAULT_CAPTURE_TOKENS { 0.0 } else { own.other_capture_penalty };
        Ok((form, steps, fit))
    };
    let fits = sizes.into_par_iter().map(fit_for).collect::<Result<Vec<_>, _>>()?;
    let best = fits.into_iter().min_by(|a, b| a.2.cost.total_cmp(&b.2.cost));
    let (form, steps, fit) = best.map_or_else(|| fit_for(DEFAULT_CAPTURE_TOKENS), Ok)?;

    // 3. Calibrate the interval on held-out stretches of time.
    let mut model = assemble(params, sweep, &form, &steps, &fit);
    calibrate(params, (sweep, &form, &steps), fit.scales, &mut model);
    Ok(model)
}

/// The steps that are far from what the log's model gives.
pub(crate) fn stalls(trainer: &Trainer, sweep: &Sweep) -> Result<Vec<Finding>, TrainError> {
    let model = train(trainer, sweep)?;
    let (specialised, mut findings) = (model.specialise(model.variant(0)), Vec::new());
    for (row, own) in sweep.rows.iter().enumerate() {
        let expected_ms = model.predict(&specialised, sweep.sizes(row)).latency_ms;
        if (own.latency_ms / expected_ms).ln().abs() > trainer.params().step_fit.stall_ratio.ln() {
            findings.push(Finding { check: Check::Outlier, row, expected_ms });
        }
    }
    Ok(findings)
}
