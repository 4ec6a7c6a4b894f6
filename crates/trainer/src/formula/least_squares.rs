//! Levenberg-Marquardt under the pseudo-Huber loss, by iteratively reweighted least squares.
//!
//! With `d` Huber's delta and `c` a row's weight, it minimises
//!
//! ```text
//! c * sum of (sqrt(1 + e^2 / d^2) - 1)  +  1/2 * sum of precision * (parameter - prior mean)^2
//! ```
//!
//! The formula's errors run along a curve, and extrapolation needs only its growth. So `e` is a row's error in log
//! latency, less a share of an earlier row's: the Prais-Winsten transformation for autocorrelated errors.

use super::gradient::{Evaluation, FormulaShape, Parameters};
use crate::linalg::{Cholesky, add_scaled};
use crate::params::FormulaParams;
use faer::Mat;
use kernelcast_features::MAX_TERMS;

/// Marquardt's lambda at the start.
const INITIAL_DAMPING: f64 = 0.01;
/// Lambda is multiplied by this after a step that fails.
const DAMPING_INCREASE: f64 = 5.0;
/// Lambda is divided by this after a step that succeeds.
const DAMPING_DECREASE: f64 = 4.0;
/// After this many failed steps in a row, the fit is at a minimum.
const MAX_FAILED_STEPS: usize = 8;

/// One measured configuration.
pub(super) struct Point {
    /// The log of each term's time at its prior cost.
    pub log_terms: [f64; MAX_TERMS],
    pub log_ms: f64,
}

pub(super) struct Sample {
    pub point: Point,
    /// A row further down the same curve.
    pub earlier: Option<Point>,
}

/// Rows whose parameter vector is the sum of the same groups, and of `fixed`.
pub(super) struct Block<'a> {
    pub groups: Vec<usize>,
    pub fixed: Parameters,
    pub samples: &'a [Sample],
}

/// Its unknowns are one group's parameters after the other's.
pub(super) struct Problem<'a> {
    pub params: &'a FormulaParams,
    pub shape: &'a FormulaShape,
    pub blocks: Vec<Block<'a>>,
    pub row_weight: f64,
    pub prior_mean: Vec<f64>,
    pub prior_precision: Vec<f64>,
}

/// The Gauss-Newton approximation of the Hessian, and the negative gradient.
struct NormalEquations {
    hessian: Mat<f64>,
    descent: Vec<f64>,
}

impl Problem<'_> {
    pub fn minimise(&self) -> Vec<f64> {
        let params = self.params;
        let mut unknowns = self.prior_mean.clone();
        let (mut loss, mut damping) = (self.loss(&unknowns), INITIAL_DAMPING);
        for _ in 0..params.max_iterations {
            let equations = self.normal_equations(&unknowns);
            let loss_before = loss;
            for _ in 0..MAX_FAILED_STEPS {
                if let Some(moved) = equations.step_from(&unknowns, damping) {
                    let moved_loss = self.loss(&moved);
                    if moved_loss < loss {
                        unknowns = moved;
                        loss = moved_loss;
                        damping /= DAMPING_DECREASE;
                        break;
                    }
                }
                damping *= DAMPING_INCREASE;
            }
            if loss >= loss_before * (1.0 - params.tolerance) {
                break;
            }
        }
        unknowns
    }

    /// The posterior covariance at the mode: the inverse of the Hessian.
    pub fn covariance(&self, unknowns: &[f64]) -> Mat<f64> {
        let hessian = Cholesky::new(&self.normal_equations(unknowns).hessian);
        let prior = |row: usize, column: usize| f64::from(row == column) / self.prior_precision[row];
        hessian.map_or_else(|| Mat::from_fn(unknowns.len(), unknowns.len(), prior), |hessian| hessian.inverse())
    }

    /// A sample's error, and the gradient of its prediction.
    fn error(&self, parameters: &Parameters, sample: &Sample) -> (f64, Parameters) {
        let Evaluation { log_ms, mut gradient } = self.shape.evaluate(parameters, &sample.point.log_terms);
        let mut error = sample.point.log_ms - log_ms;
        let correlation = self.params.autocorrelation;
        if let Some(earlier) = &sample.earlier {
            let before = self.shape.evaluate(parameters, &earlier.log_terms);
            error -= correlation * (earlier.log_ms - before.log_ms);
            add_scaled(&mut gradient, -correlation, &before.gradient);
        } else {
            let scale = (1.0 - correlation * correlation).sqrt();
            error *= scale;
            gradient = gradient.map(|slope| slope * scale);
        }
        (error, gradient)
    }

    fn parameters_of(&self, block: &Block, unknowns: &[f64]) -> Parameters {
        let (mut sum, width) = (block.fixed, self.shape.parameters());
        for group in &block.groups {
            add_scaled(&mut sum, 1.0, &unknowns[group * width..(group + 1) * width]);
        }
        sum
    }

    fn loss(&self, unknowns: &[f64]) -> f64 {
        let delta = self.params.huber_delta;
        let mut loss = 0.0;
        for (index, value) in unknowns.iter().enumerate() {
            loss += 0.5 * self.prior_precision[index] * (value - self.prior_mean[index]).powi(2);
        }
        for block in &self.blocks {
            let parameters = self.parameters_of(block, unknowns);
            for sample in block.samples {
                let (error, _) = self.error(&parameters, sample);
                loss += self.row_weight * (delta.hypot(error) / delta - 1.0);
            }
        }
        loss
    }

    fn normal_equations(&self, unknowns: &[f64]) -> NormalEquations {
        let (delta, width) = (self.params.huber_delta, self.shape.parameters());
        let mut hessian = Mat::zeros(unknowns.len(), unknowns.len());
        let mut descent = Vec::new();
        for (index, value) in unknowns.iter().enumerate() {
            hessian[(index, index)] = self.prior_precision[index];
            descent.push(self.prior_precision[index] * (self.prior_mean[index] - value));
        }
        for block in &self.blocks {
            // A block's rows have the same gradient in each of its groups, so they are summed once.
            let parameters = self.parameters_of(block, unknowns);
            let (mut block_hessian, mut block_descent) = (vec![Parameters::default(); width], Parameters::default());
            for sample in block.samples {
                let (error, gradient) = self.error(&parameters, sample);
                let weight = self.row_weight / (delta * delta.hypot(error));
                add_scaled(&mut block_descent, weight * error, &gradient);
                for (row, slope) in block_hessian.iter_mut().zip(gradient) {
                    add_scaled(row, weight * slope, &gradient);
                }
            }
            for &a in &block.groups {
                add_scaled(&mut descent[a * width..(a + 1) * width], 1.0, &block_descent);
                for (offset, block_row) in block_hessian.iter().enumerate() {
                    let column = hessian.col_as_slice_mut(a * width + offset);
                    for &b in &block.groups {
                        add_scaled(&mut column[b * width..(b + 1) * width], 1.0, block_row);
                    }
                }
            }
        }
        NormalEquations { hessian, descent }
    }
}

impl NormalEquations {
    /// Marquardt's step: it scales the diagonal by `1 + damping`.
    fn step_from(&self, unknowns: &[f64], damping: f64) -> Option<Vec<f64>> {
        let mut damped = self.hessian.clone();
        for index in 0..unknowns.len() {
            damped[(index, index)] *= 1.0 + damping;
        }
        let mut moved = unknowns.to_vec();
        add_scaled(&mut moved, 1.0, &Cholesky::new(&damped)?.solve(&self.descent));
        Some(moved)
    }
}

/// SciPy's BFGS minimises the loss at the top of this file, with a formula and a gradient of its own.
#[test]
fn finds_the_minimum_that_scipy_does() {
    use crate::reference::weyl;
    const SCIPY_PARAMETERS: [f64; 7] = [0.5022, -0.29723, 0.19967, -5.13144, -3.49514, 0.87646, 0.40216];
    let shape = || FormulaShape { stages: vec![0..2, 2..3], terms: 3, max_exponent: 12.0 };
    let padded =
        |values: &[f64]| -> Parameters { std::array::from_fn(|index| values.get(index).copied().unwrap_or(0.0)) };
    let sample = |row: usize| {
        let mut log_terms = [0.0; MAX_TERMS];
        log_terms[..3].copy_from_slice(&[2, 3, 5].map(|prime| 9.0 * weyl(row, prime) - 8.0));
        let truth = shape().evaluate(&padded(&[0.5, -0.3, 0.2, -5.0, -3.5, 1.0, 0.5]), &log_terms).log_ms;
        let outlier = if row.is_multiple_of(50) { 1.0 } else { 0.0 };
        Sample { point: Point { log_terms, log_ms: truth + 0.06 * (weyl(row, 7) - 0.5) + outlier }, earlier: None }
    };
    let fit = |params: FormulaParams| {
        let (params, samples) = (
            FormulaParams { autocorrelation: 0.0, huber_delta: 0.05, ..params },
            (0..150).map(sample).collect::<Vec<_>>(),
        );
        let blocks = vec![Block { groups: vec![0], fixed: Parameters::default(), samples: &samples }];
        let (prior_mean, prior_precision) = (vec![0.0, 0.0, 0.0, -4.5, -4.5, 0.0, -1.0], vec![0.6f64.powi(-2); 7]);
        Problem { params: &params, shape: &shape(), blocks, row_weight: 1.0, prior_mean, prior_precision }.minimise()
    };

    // The exponents pass through single precision, which blurs the minimum in its flattest direction.
    let converged = fit(FormulaParams { tolerance: 0.0, max_iterations: 500, ..FormulaParams::default() });
    assert!(converged.iter().zip(SCIPY_PARAMETERS).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3), "{converged:?}");

    // The default stops early, but what it leaves must be far below the rows' own noise of 3%.
    let (ours, theirs) = (padded(&fit(FormulaParams::default())), padded(&SCIPY_PARAMETERS));
    for Point { log_terms, .. } in (0..150).map(|row| sample(row).point) {
        assert!(
            (shape().evaluate(&ours, &log_terms).log_ms - shape().evaluate(&theirs, &log_terms).log_ms).abs() < 3e-3
        );
    }
}
