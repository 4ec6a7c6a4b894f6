//! Fits a Gaussian process together with the formula, for the structure that its terms can't follow.
//!
//! The process is a weighted sum of covariances with the landmarks. So it has as much freedom as the log has kinds of
//! steps, and what it explains no longer bends the formula's weights.

use super::fit::{Fit, refit_with_basis};
use super::log::{Form, Observation};
use crate::params::{StepCorrectionParams, TrainParams};
use faer::Mat;
use kernelcast_model::step::{CorrectionCovariance, Landmark, squared_distance};

/// Keeps the landmarks' covariance positive definite.
const JITTER: f64 = 1e-3;

pub(super) fn covariance(params: &StepCorrectionParams) -> CorrectionCovariance {
    CorrectionCovariance {
        variance: params.std.powi(2),
        rate: 0.5 / params.length_scale.powi(2),
        variance_in_tokens: params.std_in_tokens.powi(2),
        rate_in_tokens: 0.5 / params.length_scale_in_tokens.powi(2),
    }
}

/// Sets the landmarks' weights, and returns the formula's parameters that go with them.
pub(super) fn fit_correction(
    params: &TrainParams,
    (form, steps): (&Form, &[Observation]),
    of_formula: &Fit,
    landmarks: &mut [Landmark],
) -> Vec<f64> {
    let covariance = covariance(&params.step_correction);
    let between = |regime: usize, position: &[f32], landmark: &Landmark| {
        let distance = squared_distance(position, &landmark.position);
        let is_of_regime = regime == usize::from(landmark.regime);
        if is_of_regime { f64::from(covariance.between(position, &landmark.position, distance)) } else { 0.0 }
    };
    let basis = Mat::from_fn(steps.len(), landmarks.len(), |step, landmark| {
        let Observation { regime, position, .. } = &steps[step];
        of_formula.scales[*regime] * between(*regime, position, &landmarks[landmark])
    });
    let precision = Mat::from_fn(landmarks.len(), landmarks.len(), |row, column| {
        let Landmark { regime, position, .. } = &landmarks[row];
        between(usize::from(*regime), position, &landmarks[column]) + if row == column { JITTER } else { 0.0 }
    });
    let mut parameters = refit_with_basis(params, (form, steps), of_formula, basis, &precision);
    for (landmark, weight) in landmarks.iter_mut().zip(parameters.split_off(of_formula.parameters.len())) {
        landmark.weight = (weight * of_formula.scales[usize::from(landmark.regime)]) as f32;
    }
    parameters
}
