//! Fits the variance of each part of the covariance, and the noise's, to the new device's rows.
//!
//! It takes Newton steps on their logarithms toward the posterior mode, with the average information
//! matrix for the curvature, as in AI-REML. With `K_i` the scaled parts and `alpha = K^-1 y`:
//!
//! ```text
//! gradient_i = (alpha^T K_i alpha - trace(K^-1 K_i)) / 2
//! curvature_ij = alpha^T K_i K^-1 K_j alpha / 2
//! ```

use super::covariance::{ByPart, Covariance, PARTS, PriorPoint};
use crate::linalg::{Cholesky, dot};
use crate::params::TransferGpParams;
use faer::Mat;

/// The parts, and then the noise.
const COMPONENTS: usize = PARTS + 1;
/// The prior variance of each variance's logarithm.
const LOG_VARIANCE: f64 = 2.25;
/// The fit takes this many Newton steps.
const ITERATIONS: usize = 12;
/// Added to the curvature, since the likelihood is flat in a variance that is near 0.
const DAMPING: f64 = 0.3;
/// No step changes a log variance by more.
const MAX_STEP: f64 = 1.0;
/// Keeps the systems solvable when the rows agree with the donors exactly.
pub(crate) const MIN_NOISE: f64 = 1e-5;

/// Returns the covariance and the noise's variance. `differences` are the rows' from their prior means.
pub(super) fn fit(
    params: &TransferGpParams,
    prior: Covariance,
    points: &[&PriorPoint],
    differences: &[f64],
) -> Option<(Covariance, f64)> {
    let rows = points.len();
    let mut components = vec![Mat::<f64>::zeros(rows, rows); PARTS];
    for (a, first) in points.iter().enumerate() {
        for (b, second) in points.iter().enumerate() {
            for (component, value) in components.iter_mut().zip(prior.parts(first, second).to_array()) {
                component[(b, a)] = value;
            }
        }
    }
    components.push(Mat::identity(rows, rows));
    let prior_logs: Vec<f64> =
        prior.variances.to_array().iter().chain([&params.noise_variance]).map(|variance| variance.ln()).collect();

    let mut logs = prior_logs.clone();
    for _ in 0..ITERATIONS {
        let scaled: Vec<Mat<f64>> =
            components.iter().zip(&logs).map(|(component, log)| component * log.exp()).collect();
        let total = scaled.iter().fold(Mat::<f64>::identity(rows, rows) * MIN_NOISE, |sum, part| sum + part);
        let factor = Cholesky::new(&total)?;
        let (inverse, alpha) = (factor.inverse(), factor.solve(differences));
        let from_prior: Vec<f64> = logs.iter().zip(&prior_logs).map(|(log, prior)| log - prior).collect();

        let (mut gradient, mut whitened) = (Vec::new(), Vec::new());
        for (index, part) in scaled.iter().enumerate() {
            // All these matrices are symmetric, so a column is a row.
            let times_alpha: Vec<f64> = (0..rows).map(|row| dot(part.col_as_slice(row), &alpha)).collect();
            let trace: f64 = (0..rows).map(|row| dot(part.col_as_slice(row), inverse.col_as_slice(row))).sum();
            gradient.push(0.5 * (dot(&times_alpha, &alpha) - trace) - from_prior[index] / LOG_VARIANCE);
            whitened.push(factor.whiten(&times_alpha));
        }
        let curvature = Mat::from_fn(COMPONENTS, COMPONENTS, |a, b| {
            0.5 * dot(&whitened[a], &whitened[b]) + (1.0 / LOG_VARIANCE + DAMPING) * f64::from(a == b)
        });
        for (log, step) in logs.iter_mut().zip(Cholesky::new(&curvature)?.solve(&gradient)) {
            *log += step.clamp(-MAX_STEP, MAX_STEP);
        }
    }
    let variances = ByPart::from_array(std::array::from_fn(|part| logs[part].exp()));
    Some((Covariance { variances, ..prior }, logs[PARTS].exp()))
}
