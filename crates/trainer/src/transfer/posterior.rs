//! Gaussian process regression on the new device's difference from its donors.
//!
//! With `K` the covariance of the measured rows, noise included, and `alpha = K^-1 y`:
//!
//! ```text
//! mean = prior mean + k . alpha        variance = k(x, x) - k^T K^-1 k
//! leave-one-out error of row i = alpha_i / (K^-1)_ii,  with variance 1 / (K^-1)_ii
//! ```

use super::covariance::{Covariance, PriorPoint};
use super::variance_components;
use crate::linalg::{Cholesky, dot};
use crate::params::TrainParams;
use crate::transfer::variance_components::MIN_NOISE;
use faer::Mat;
use kernelcast_features::FailedCheck;

/// Their fit is cubic in the rows, so it uses this many at most.
const MAX_FITTED_ROWS: usize = 160;

/// A measured configuration.
pub(super) struct Observation {
    pub point: PriorPoint,
    pub log_ms: f64,
}

pub(super) struct LeaveOneOut {
    pub error: f64,
    /// What that error was expected to be, as a standard deviation.
    pub deviation: f64,
}

pub(super) struct Posterior<'a> {
    observations: &'a [Observation],
    covariance: Covariance,
    noise: f64,
    factor: Cholesky,
    alpha: Vec<f64>,
    /// The posterior mean of the weights of each linear part's features.
    pub donor_weights: Vec<f64>,
    cost_weights: Vec<f64>,
    /// For each observation.
    pub leave_one_out: Vec<LeaveOneOut>,
}

impl Observation {
    fn difference(&self) -> f64 {
        self.log_ms - self.point.log_ms
    }
}

impl<'a> Posterior<'a> {
    /// Fits the covariance too. There must be an observation.
    pub fn fit(all: &TrainParams, observations: &'a [Observation]) -> Result<Self, FailedCheck> {
        const SINGULAR: FailedCheck =
            FailedCheck { condition: "the covariance of the difference from the donors is positive definite" };
        let params = &all.transfer_gp;
        let sampled = observations.iter().step_by(observations.len().div_ceil(MAX_FITTED_ROWS));
        let (points, differences): (Vec<_>, Vec<_>) =
            sampled.map(|observation| (&observation.point, observation.difference())).unzip();
        let prior = Covariance::prior(params, all.transfer_prior.smooth_rate);
        let (covariance, noise) = variance_components::fit(params, prior, &points, &differences).ok_or(SINGULAR)?;
        let noise = noise + MIN_NOISE;

        let rows = observations.len();
        let mut lower = Mat::zeros(rows, rows);
        for a in 0..rows {
            for b in a..rows {
                lower[(b, a)] = covariance.between(&observations[a].point, &observations[b].point);
            }
            lower[(a, a)] += noise;
        }
        // A row that the others can't explain gets more noise, and so counts for less.
        let first = Self::condition(observations, covariance, noise, &lower).ok_or(SINGULAR)?;
        let mut extra_noise = Vec::new();
        for (row, LeaveOneOut { error, deviation }) in first.leave_one_out.iter().enumerate() {
            let excess = error * error - params.outlier_threshold * deviation * deviation;
            extra_noise.push(params.outlier_noise_share * excess.max(0.0));
            lower[(row, row)] += extra_noise[row];
        }
        let mut posterior = Self::condition(observations, covariance, noise, &lower).ok_or(SINGULAR)?;
        for (left_out, extra_noise) in posterior.leave_one_out.iter_mut().zip(extra_noise) {
            left_out.deviation = (left_out.deviation.powi(2) - extra_noise).max(MIN_NOISE).sqrt();
        }
        Ok(posterior)
    }

    /// `lower` is the lower triangle of `K`.
    fn condition(
        observations: &'a [Observation],
        covariance: Covariance,
        noise: f64,
        lower: &Mat<f64>,
    ) -> Option<Self> {
        let factor = Cholesky::new(lower)?;
        let alpha = factor.solve(&observations.iter().map(Observation::difference).collect::<Vec<_>>());
        let inverse = factor.inverse();
        let mut leave_one_out = Vec::new();
        for (row, precision) in inverse.diagonal().column_vector().iter().enumerate() {
            leave_one_out.push(LeaveOneOut { error: alpha[row] / precision, deviation: precision.recip().sqrt() });
        }
        let weights = |variance: f64, features: fn(&PriorPoint) -> &[f32]| {
            let mut weights = vec![0.0; observations.first().map_or(0, |first| features(&first.point).len())];
            for (observation, alpha) in observations.iter().zip(&alpha) {
                for (weight, &feature) in weights.iter_mut().zip(features(&observation.point)) {
                    *weight += variance * alpha * f64::from(feature);
                }
            }
            weights
        };
        let donor_weights = weights(covariance.variances.donors, |point| &point.donors);
        let cost_weights = weights(covariance.variances.costs, |point| &point.costs);
        Some(Self { observations, covariance, noise, factor, alpha, donor_weights, cost_weights, leave_one_out })
    }

    pub fn log_ms(&self, point: &PriorPoint) -> f64 {
        // The linear parts are summed through their weights, which is far quicker than row by row.
        let mut log_ms = point.log_ms;
        let features = point.donors.iter().chain(&point.costs);
        for (weight, &feature) in self.donor_weights.iter().chain(&self.cost_weights).zip(features) {
            log_ms += weight * f64::from(feature);
        }
        for (observation, alpha) in self.observations.iter().zip(&self.alpha) {
            log_ms += alpha * self.covariance.locally_between(point, &observation.point);
        }
        log_ms
    }

    /// The standard deviation of a new measurement here.
    pub fn deviation(&self, point: &PriorPoint) -> f64 {
        let to_rows: Vec<f64> =
            self.observations.iter().map(|observation| self.covariance.between(point, &observation.point)).collect();
        let whitened = self.factor.whiten(&to_rows);
        ((self.covariance.between(point, point) - dot(&whitened, &whitened)).max(0.0) + self.noise).sqrt()
    }
}

#[test]
fn agrees_with_scikit_learn() {
    use crate::reference::*;
    let point = |row: usize| {
        let scaled = gp_point(row).into_iter().zip(GP_INVERSE_LENGTH_SCALES).map(|(x, scale)| x * scale);
        PriorPoint { ard: scaled.collect(), ..PriorPoint::default() }
    };
    let mut covariance = Covariance { variances: Default::default(), smooth_rate: 1.0 };
    covariance.variances.exponential = GP_VARIANCE;
    let rows: Vec<_> = (0..GP_ROWS).map(|row| Observation { point: point(row), log_ms: gp_target(row) }).collect();
    let noise = |a, b| if a == b { GP_NOISE } else { 0.0 };
    let matrix = Mat::from_fn(GP_ROWS, GP_ROWS, |a, b| covariance.between(&point(a), &point(b)) + noise(a, b));
    let posterior = Posterior::condition(&rows, covariance, GP_NOISE, &matrix).unwrap();
    for query in 0..3 {
        let (point, with_noise) = (point(GP_ROWS + query), SKLEARN_DEVIATIONS[query].hypot(GP_NOISE.sqrt()));
        assert!((posterior.log_ms(&point) - SKLEARN_MEANS[query]).abs() < GP_TOLERANCE);
        assert!((posterior.deviation(&point) - with_noise).abs() < GP_TOLERANCE);
    }
    assert!((posterior.leave_one_out[0].error - SKLEARN_ERROR_WITHOUT_FIRST_ROW).abs() < GP_TOLERANCE);
}
