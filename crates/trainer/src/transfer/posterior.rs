//! The prior, conditioned on the new device's rows.

use super::prior::{Belief, Prior};
use crate::linalg::{Cholesky, add_scaled, dot};
use ndarray::Array2;

/// The deviations to try for the part of the difference that is not linear, and the noise's share of it.
const DEVIATIONS: [f64; 8] = [0.01, 0.02, 0.04, 0.07, 0.11, 0.18, 0.3, 0.6];
const NOISE_SHARES: [f64; 4] = [0.02, 0.07, 0.2, 0.6];
/// The same for how far the linear part strays from the donors' mean.
const LINEAR_SCALES: [f64; 3] = [0.15, 1.0, 5.0];
/// The search is cubic in the rows, so it uses this many at most.
const MOST_SEARCHED: usize = 160;

/// A measured configuration.
#[derive(Clone)]
pub(super) struct Observation {
    pub belief: Belief,
    pub log_ms: f64,
}

#[derive(Clone, Copy)]
struct Scales {
    variance: f64,
    noise: f64,
    linear: f64,
}

pub(super) struct Posterior<'a> {
    prior: &'a Prior,
    observations: &'a [Observation],
    scales: Scales,
    factor: Cholesky,
    solved: Vec<f64>,
    /// The linear part's weights, for each of a belief's slopes.
    pub slopes: Vec<f64>,
    /// For each observation: its error when left out, and the deviation expected then.
    pub left_out: Vec<(f64, f64)>,
}

impl<'a> Posterior<'a> {
    pub fn new(prior: &'a Prior, observations: &'a [Observation]) -> Option<Self> {
        let searched: Vec<Observation> =
            observations.iter().step_by(observations.len().div_ceil(MOST_SEARCHED)).cloned().collect();
        let scales = likeliest(prior, &searched)?;
        let parts = Parts::new(prior, observations);
        // A row that the others can't explain counts for less in the second round.
        let first = Self::solve(prior, observations, &parts, scales, &vec![0.0; observations.len()])?;
        let doubts: Vec<f64> = first
            .left_out
            .iter()
            .map(|(error, deviation)| 0.5 * (error * error - 2.0 * deviation * deviation).max(0.0))
            .collect();
        let second = Self::solve(prior, observations, &parts, scales, &doubts)?;
        let left_out = second
            .left_out
            .iter()
            .zip(&doubts)
            .map(|((error, deviation), doubt)| (*error, (deviation * deviation - doubt).max(1e-8).sqrt()));
        Some(Self { left_out: left_out.collect(), ..second })
    }

    fn solve(
        prior: &'a Prior,
        observations: &'a [Observation],
        parts: &Parts,
        scales: Scales,
        doubts: &[f64],
    ) -> Option<Self> {
        let factor = Cholesky::new(parts.covariance(scales) + Array2::from_diag(&ndarray::aview1(doubts)))?;
        let solved = factor.solve(differences(observations));
        let precisions = factor.inverse().into_iter().step_by(solved.len() + 1);
        let left_out = solved
            .iter()
            .zip(precisions)
            .map(|(solved, precision)| (solved / precision, precision.sqrt().recip()))
            .collect();
        let mut slopes = vec![0.0; observations.first()?.belief.slopes.len()];
        observations.iter().zip(&solved).for_each(|(observation, solved)| {
            add_scaled(&mut slopes, solved * scales.linear, &observation.belief.slopes)
        });
        Some(Self { prior, observations, scales, factor, solved, slopes, left_out })
    }

    pub fn log_ms(&self, belief: &Belief) -> f64 {
        let nearby = self
            .observations
            .iter()
            .zip(&self.solved)
            .map(|(other, solved)| solved * self.prior.correlation(belief, &other.belief));
        belief.log_ms + dot(&self.slopes, &belief.slopes) + self.scales.variance * nearby.sum::<f64>()
    }

    /// The deviation of a new measurement here.
    pub fn deviation(&self, belief: &Belief) -> f64 {
        let Scales { variance, noise, linear } = self.scales;
        let covariance = |other: &Belief| linear * self.prior.covariance(belief, other, variance / linear);
        let explained = self.factor.whiten(self.observations.iter().map(|other| covariance(&other.belief)).collect());
        ((covariance(belief) - dot(&explained, &explained)).max(0.0) + noise).sqrt()
    }
}

/// The two kinds of covariance between the observations, at unit scale.
struct Parts {
    nearby: Array2<f64>,
    linear: Array2<f64>,
}

impl Parts {
    fn new(prior: &Prior, observations: &[Observation]) -> Self {
        let between = |value: &dyn Fn(&Belief, &Belief) -> f64| {
            Array2::from_shape_fn((observations.len(), observations.len()), |(a, b)| {
                value(&observations[a].belief, &observations[b].belief)
            })
        };
        Self { nearby: between(&|a, b| prior.correlation(a, b)), linear: between(&|a, b| dot(&a.slopes, &b.slopes)) }
    }

    fn covariance(&self, scales: Scales) -> Array2<f64> {
        &self.nearby * scales.variance
            + &self.linear * scales.linear
            + Array2::<f64>::eye(self.nearby.nrows()) * scales.noise
    }
}

fn differences(observations: &[Observation]) -> Vec<f64> {
    observations.iter().map(|observation| observation.log_ms - observation.belief.log_ms).collect()
}

fn likeliest(prior: &Prior, observations: &[Observation]) -> Option<Scales> {
    let parts = Parts::new(prior, observations);
    let choices = DEVIATIONS.iter().flat_map(|deviation| {
        let variance = deviation * deviation;
        NOISE_SHARES
            .iter()
            .flat_map(move |share| LINEAR_SCALES.map(|linear| Scales { variance, noise: share * variance, linear }))
    });
    let surprise = |scales: Scales| {
        let factor = Cholesky::new(parts.covariance(scales))?;
        let whitened = factor.whiten(differences(observations));
        Some((dot(&whitened, &whitened) + factor.log_determinant(), scales))
    };
    choices.filter_map(surprise).min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}
