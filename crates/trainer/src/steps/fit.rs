//! The maximum of the posterior, by iteratively reweighted Gauss-Newton steps, and the Laplace approximation around it.
//!
//! ```text
//! latency = (host^q + (sum of weight_t * prior ms_t)^q)^(1/q)
//! ```

use super::log::{Form, Observation};
use super::prior::{Prior, log_quantile};
use crate::linalg::{Cholesky, add_scaled};
use crate::params::{StepFitParams, TrainParams};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use kernelcast_features::MAX_TERMS;
use kernelcast_features::ops::engine_step::{DECODE, REGIMES};
use kernelcast_sweep::stats::shrunk;

/// The longest step in any log weight, and how often a step that gains nothing is halved.
const MAX_STEP: f64 = 1.0;
const MAX_HALVINGS: usize = 6;
/// The fit ends when no parameter and no log scale moves by more.
const TOLERANCE: f64 = 1e-3;
/// One start has the host's time this share of its prior. The other has it at this quantile of its regime's steps.
const LOW_HOST_SHARE: f64 = 0.5;
const HIGH_HOST_QUANTILE: f64 = 0.25;
/// The exponent of the p-norm of the host's time and the GPU's. They overlap, so it is near their maximum.
pub(crate) const OVERLAP_EXPONENT: i32 = 16;
/// The scale starts here, in log latency, so that every step has a say at first.
const FIRST_SCALE: f64 = 0.3;
/// In one iteration it falls to no less than this share of itself.
const MIN_SCALE_SHARE: f64 = 0.7;
/// A regime's scale leans on that of all regimes, as if on this many steps.
const POOLED_SCALE_STEPS: f64 = 5.0;
/// The fit has usually converged in half of these.
const ITERATIONS: usize = 40;
/// The correction starts from the fitted formula, and so needs few Gauss-Newton steps.
const CORRECTION_ITERATIONS: usize = 8;

pub(super) struct Fit {
    /// In the order of the prior's.
    pub parameters: Vec<f64>,
    pub covariance: Mat<f64>,
    /// Of each regime's loss, on its fast side.
    pub scales: [f64; REGIMES],
    pub noise: Noise,
    /// The negative log evidence, but for a constant.
    pub cost: f64,
}

/// The shape of the steps' scatter about the formula.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Noise {
    /// With a long tail or a second mode on the slow side, as most engines have.
    Skewed,
    Symmetric,
}

struct Problem<'a> {
    noise: Noise,
    params: &'a StepFitParams,
    steps: &'a [Observation],
    prior: Prior,
    terms: usize,
    /// A row for each step. The parameters after the formula's weigh these columns, whose sum adds to its log.
    basis: Mat<f64>,
}

/// The loss has a minimum in which the host bounds the short steps, and one in which it doesn't. Both are tried.
pub(super) fn fit(params: &TrainParams, form: &Form, steps: &[Observation], noise: Noise) -> Fit {
    let (prior, terms) = (Prior::new(&params.step_prior, form, steps), form.terms());
    let (mut low, mut high) = (prior.mean.clone(), prior.mean.clone());
    for regime in 0..REGIMES {
        let host = regime * (terms + 1) + terms;
        let in_regime = steps.iter().filter(|step| step.regime == regime && regime != DECODE);
        low[host] += LOW_HOST_SHARE.ln();
        high[host] = log_quantile(in_regime, HIGH_HOST_QUANTILE).unwrap_or(low[host]);
    }
    let problem = Problem { noise, params: &params.step_fit, steps, prior, terms, basis: Mat::zeros(steps.len(), 0) };
    let [low, high] = [low, high].map(|start| problem.solve(start));
    if high.cost < low.cost { high } else { low }
}

/// The formula's parameters, and then a weight for each column of `basis`. Those have a prior of this `precision`.
pub(super) fn refit_with_basis(
    params: &TrainParams,
    (form, steps): (&Form, &[Observation]),
    start: &Fit,
    basis: Mat<f64>,
    precision: &Mat<f64>,
) -> Vec<f64> {
    let prior = Prior::new(&params.step_prior, form, steps).extended(precision);
    let mut parameters = start.parameters.clone();
    parameters.resize(prior.mean.len(), 0.0);
    let problem = Problem { noise: start.noise, params: &params.step_fit, steps, prior, terms: form.terms(), basis };
    for _ in 0..CORRECTION_ITERATIONS {
        if problem.improve(&mut parameters, &start.scales) < TOLERANCE {
            break;
        }
    }
    parameters
}

impl Problem<'_> {
    fn solve(&self, mut parameters: Vec<f64>) -> Fit {
        let mut scales = [FIRST_SCALE; REGIMES];
        for _ in 0..ITERATIONS {
            let moved = self.improve(&mut parameters, &scales);
            let next = self.next_scales(&parameters, &scales);
            let has_settled = scales.iter().zip(next).all(|(old, new)| (new / old).ln().abs() < TOLERANCE);
            scales = next;
            if has_settled && moved < TOLERANCE {
                break;
            }
        }
        let (hessian, size) = (Cholesky::new(&self.linearise(&parameters, &scales).0), parameters.len());
        Fit {
            cost: self.objective(&parameters, &scales)
                + 0.5 * hessian.as_ref().map_or(f64::INFINITY, Cholesky::log_determinant),
            // A model with these numbers fails its check.
            covariance: hessian.map_or_else(|| Mat::full(size, size, f64::NAN), |factor| factor.inverse()),
            parameters,
            scales,
            noise: self.noise,
        }
    }

    /// Takes as much of a Gauss-Newton step as lowers the objective, and returns the largest change of a parameter.
    fn improve(&self, parameters: &mut Vec<f64>, scales: &[f64; REGIMES]) -> f64 {
        let (hessian, gradient) = self.linearise(parameters, scales);
        let Some(step) = &Cholesky::new(&hessian).map(|factor| factor.solve(&gradient)) else { return 0.0 };
        let largest = |changes: &[f64]| changes.iter().fold(0.0, |largest: f64, change| largest.max(change.abs()));
        let longest = largest(&step[..self.formula_parameters()]);
        let (before, mut share) = (self.objective(parameters, scales), (MAX_STEP / longest).min(1.0));
        for _ in 0..MAX_HALVINGS {
            let tried: Vec<f64> =
                parameters.iter().zip(step).map(|(parameter, step)| parameter - share * step).collect();
            if self.objective(&tried, scales) < before {
                *parameters = tried;
                return share * largest(step);
            }
            share /= 2.0;
        }
        0.0
    }

    fn slow_side_scale(&self) -> f64 {
        if self.noise == Noise::Skewed { self.params.slow_side_scale } else { 1.0 }
    }

    fn formula_parameters(&self) -> usize {
        REGIMES * (self.terms + 1)
    }

    /// Calls `visit` with each step, its residual over its side's widening, that widening, and the derivatives of the
    /// formula's log in its regime's parameters.
    fn each_step(&self, parameters: &[f64], mut visit: impl FnMut(&Observation, f64, f64, &[f64])) {
        let (terms, q) = (self.terms, OVERLAP_EXPONENT);
        let (log_weights, of_basis) = parameters.split_at(self.formula_parameters());
        let weights: Vec<f64> = log_weights.iter().map(|log| log.exp()).collect();
        let mut corrections = vec![0.0; self.steps.len()];
        for (column, &weight) in of_basis.iter().enumerate() {
            add_scaled(&mut corrections, weight, self.basis.col_as_slice(column));
        }
        let mut slopes = [0.0; MAX_TERMS + 1];
        for (step, correction) in self.steps.iter().zip(corrections) {
            let (regime_weights, mut gpu_ms) = (&weights[step.regime * (terms + 1)..], 0.0);
            for term in 0..terms {
                slopes[term] = regime_weights[term] * step.prior_ms[term];
                gpu_ms += slopes[term];
            }
            let (larger, smaller) = (gpu_ms.max(regime_weights[terms]), gpu_ms.min(regime_weights[terms]));
            let power = (smaller / larger).powi(q);
            let residual = step.log_ms - correction - larger.ln() - power.ln_1p() / f64::from(q);
            let gpu_share = if gpu_ms == larger { 1.0 } else { power } / (1.0 + power);
            let widening = if residual > 0.0 { self.slow_side_scale() } else { 1.0 };
            slopes[..terms].iter_mut().for_each(|ms| *ms *= gpu_share / gpu_ms);
            slopes[terms] = 1.0 - gpu_share;
            visit(step, residual / widening, widening, &slopes[..=terms]);
        }
    }

    /// The negative log posterior.
    fn objective(&self, parameters: &[f64], scales: &[f64; REGIMES]) -> f64 {
        // The density is normalised by the mean of its two sides' scales.
        let log_scales = scales.map(|scale| (scale * (1.0 + self.slow_side_scale()) / 2.0).ln());
        let nu = self.params.degrees_of_freedom;
        let mut sum = self.prior.penalty(parameters);
        self.each_step(parameters, |step, residual, _, _| {
            let loss = 0.5 * (nu + 1.0) * ((residual / scales[step.regime]).powi(2) / nu).ln_1p();
            sum += step.weight * (loss + log_scales[step.regime]);
        });
        sum
    }

    /// How much Student's t believes a residual, as a weight of least squares.
    fn belief(&self, residual: f64, scale: f64) -> f64 {
        let nu = self.params.degrees_of_freedom;
        (nu + 1.0) / (nu + (residual / scale).powi(2))
    }

    /// The objective's Gauss-Newton Hessian, and its gradient.
    fn linearise(&self, parameters: &[f64], scales: &[f64; REGIMES]) -> (Mat<f64>, Vec<f64>) {
        let (mut hessian, mut gradient) = (self.prior.precision.clone(), self.prior.gradient(parameters));
        // A column for each step, times the root of its weight of least squares.
        let (mut jacobian, mut index) = (Mat::<f64>::zeros(parameters.len(), self.steps.len()), 0);
        self.each_step(parameters, |step, residual, widening, slopes| {
            let (scale, column) = (scales[step.regime], jacobian.col_as_slice_mut(index));
            let root_weight = (step.weight * self.belief(residual, scale)).sqrt() / scale;
            add_scaled(&mut column[step.regime * slopes.len()..], root_weight / widening, slopes);
            for (slope, value) in column[self.formula_parameters()..].iter_mut().zip(self.basis.row(index).iter()) {
                *slope = root_weight / widening * value;
            }
            add_scaled(&mut gradient, -root_weight * residual, column);
            index += 1;
        });
        matmul(&mut hessian, Accum::Add, &jacobian, jacobian.transpose(), 1.0, Par::Seq);
        (hessian, gradient)
    }

    /// A step of expectation-maximisation.
    fn next_scales(&self, parameters: &[f64], scales: &[f64; REGIMES]) -> [f64; REGIMES] {
        let (params, mut squares, mut counts) = (self.params, [0.0; REGIMES], [0.0; REGIMES]);
        self.each_step(parameters, |step, residual, _, _| {
            squares[step.regime] += step.weight * self.belief(residual, scales[step.regime]) * residual * residual;
            counts[step.regime] += step.weight;
        });
        let mean = |square: f64, count: f64| square / count.max(f64::MIN_POSITIVE);
        let overall = mean(squares.iter().sum(), counts.iter().sum());
        std::array::from_fn(|regime| {
            let variance = shrunk(mean(squares[regime], counts[regime]), counts[regime], overall, POOLED_SCALE_STEPS);
            (variance + params.min_scale.powi(2)).sqrt().max(MIN_SCALE_SHARE * scales[regime])
        })
    }
}
