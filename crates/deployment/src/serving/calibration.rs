//! Learns from measured runs. It is a Gaussian process on the model's log errors, whose linear part is the factors.

use super::covariance::{Identity, NOISE_STDS, Point, TPOT, TTFT};
use super::factors::{FACTORS, Factor, Factors, PRIOR_STDS};
use super::load::Load;
use super::steady_state::SteadyState;
use super::steps::Steps;
use crate::deployment::Deployment;
use crate::error::{DeploymentError, Result};

/// The work grows with the cube of the runs.
const MAX_RUNS: usize = 300;
/// The model is made linear about the factors so far, this many times.
const ROUNDS: usize = 3;
/// A measurement that is further from what the others predict, in standard deviations, gets noise until it is not.
const MAX_SURPRISE: f64 = 2.5;
/// No factor moves further than this many of its prior's standard deviations.
const MAX_SHIFT: f64 = 5.0;
/// If most runs have a larger log error than this, the priors were wrong, and not the runs.
const MAX_USUAL_ERROR: f64 = 0.3;

/// One measured benchmark.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    deployment: &'a Deployment,
    load: Load,
    measured_ms: [Option<f64>; 2],
}

/// How a run compares with what the other runs and the model say of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RunFit {
    /// Predicted without this run. `None` where the run has no such measurement.
    pub left_out_ttft_ms: Option<f64>,
    pub left_out_tpot_ms: Option<f64>,
    /// Whether it is so far off that it counts for little.
    pub is_outlier: bool,
}

/// What an answer rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServingBasis {
    Kernels,
    /// A model of this deployment's measured steps.
    StepModel,
    /// Runs of this LLM and framework in other layouts, or on other GPUs.
    OtherLayout,
    /// Runs of this very deployment.
    Runs,
}

/// What some runs teach. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Calibration {
    /// Of the runs' deployments, each once.
    identities: Vec<Identity>,
    observations: Vec<Observation>,
    /// The inverse of the observations' covariance, and that times their residuals.
    precision: Vec<Vec<f64>>,
    weights: Vec<f64>,
    fits: Vec<RunFit>,
    /// What is added to the prior variance of the log of the speed.
    further_speed_variance: f64,
}

#[derive(Clone, Debug)]
struct Observation {
    run: usize,
    identity: usize,
    point: Point,
    measured_ms: f64,
    /// The log error that the linear model would have with all factors at 1.
    residual: f64,
}

impl<'a> Run<'a> {
    /// The times are means over the run's requests. One that was not measured is `None`.
    pub fn new(
        deployment: &'a Deployment,
        load: Load,
        ttft_ms: impl Into<Option<f64>>,
        tpot_ms: impl Into<Option<f64>>,
    ) -> Self {
        Self { deployment, load, measured_ms: [tpot_ms.into(), ttft_ms.into()] }
    }

    /// Refuses a value that no run has.
    pub fn check(&self) -> Result<()> {
        for (column, ms) in ["tpot_ms", "ttft_ms"].into_iter().zip(self.measured_ms) {
            if let Some(ms) = ms.filter(|ms| !(0.1..=1e8).contains(ms)) {
                return Err(DeploymentError::bad_option(column, ms, "milliseconds, from 0.1 to 100000000"));
            }
        }
        self.load.check()
    }
}

impl ServingBasis {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::StepModel => "step_model",
            Self::OtherLayout => "other_layout",
            Self::Runs => "runs",
        }
    }
}

impl Calibration {
    pub fn fit(runs: &[Run]) -> Result<Self> {
        if runs.len() > MAX_RUNS {
            return Err(DeploymentError::bad_option("the number of runs", runs.len(), format!("at most {MAX_RUNS}")));
        }
        let mut steps = Vec::new();
        for run in runs {
            run.check()?;
            steps.push(Steps::new(run.deployment, &run.load)?);
        }
        let mut calibration = Self::default();
        for _ in 0..ROUNDS {
            let mut next = Self { fits: vec![RunFit::default(); runs.len()], ..Self::default() };
            for (index, steps) in steps.iter().enumerate() {
                let factors = calibration.factors(&calibration.kinships(steps.deployment));
                let measured_ms = runs[index].measured_ms;
                next.observe(index, measured_ms, &SteadyState { steps, factors, measured_tpot_ms: measured_ms[TPOT] })?;
            }
            next.further_speed_variance = (next.agreed_error().powi(2) - MAX_USUAL_ERROR.powi(2)).max(0.0);
            next.solve();
            calibration = next;
        }
        calibration.leave_each_run_out();
        Ok(calibration)
    }

    /// One for each run, in order.
    pub fn fits(&self) -> &[RunFit] {
        &self.fits
    }

    /// Of a deployment with each observation's.
    pub(super) fn kinships(&self, deployment: &Deployment) -> Vec<f64> {
        if self.observations.is_empty() {
            return Vec::new();
        }
        let identity = Identity::of(deployment);
        let of_identity: Vec<f64> = self.identities.iter().map(|known| known.kinship(&identity)).collect();
        self.observations.iter().map(|observation| of_identity[observation.identity]).collect()
    }

    /// Of the logs of the factors, for a deployment with these kinships.
    pub(super) fn prior_stds(&self, kinships: &[f64]) -> [f64; FACTORS] {
        let mut stds = PRIOR_STDS;
        if kinships.iter().any(|&kinship| kinship > 0.0) {
            stds[Factor::Speed as usize] = stds[Factor::Speed as usize].hypot(self.further_speed_variance.sqrt());
        }
        stds
    }

    /// The posterior means of a deployment's factors.
    pub(super) fn factors(&self, kinships: &[f64]) -> Factors {
        let (mut shifts, stds) = ([0.0; FACTORS], self.prior_stds(kinships));
        for ((observation, weight), kinship) in self.observations.iter().zip(&self.weights).zip(kinships) {
            for (factor, shift) in shifts.iter_mut().enumerate() {
                *shift += kinship * weight * stds[factor] * observation.point.slopes[factor];
            }
        }
        Factors(std::array::from_fn(|factor| (stds[factor] * shifts[factor].clamp(-MAX_SHIFT, MAX_SHIFT)).exp()))
    }

    /// The log correction that the factors leave over, and the standard deviation of a new run about the answer.
    pub(super) fn correction_and_std(&self, point: &Point, kinships: &[f64]) -> (f64, f64) {
        let (mut correction, mut covariances) = (0.0, Vec::with_capacity(kinships.len()));
        let stds = &self.prior_stds(kinships);
        for ((observation, weight), &kinship) in self.observations.iter().zip(&self.weights).zip(kinships) {
            correction += weight * point.covariance_beyond_factors(&observation.point, kinship);
            covariances.push(point.covariance(&observation.point, kinship, stds));
        }
        let explained: f64 =
            self.precision.iter().zip(&covariances).map(|(row, covariance)| covariance * dot(row, &covariances)).sum();
        (
            correction,
            ((point.covariance(point, 1.0, stds) - explained).max(0.0) + NOISE_STDS[point.metric].powi(2)).sqrt(),
        )
    }

    fn observe(&mut self, run: usize, measured_ms: [Option<f64>; 2], model: &SteadyState) -> Result<()> {
        let identity = Identity::of(model.steps.deployment);
        let identity = self.identities.iter().position(|known| *known == identity).unwrap_or_else(|| {
            self.identities.push(identity);
            self.identities.len() - 1
        });
        let means = model.means()?;
        for point in Point::both(model.steps, &means, model.slopes(&means)?)? {
            let predicted_ms = [means.tpot_ms, means.ttft_ms][point.metric];
            // A rate that the model takes for too high has no TTFT to compare with.
            if let Some(measured_ms) = measured_ms[point.metric].filter(|_| predicted_ms.is_finite()) {
                let residual = (measured_ms / predicted_ms).ln() + dot(&point.slopes, &model.factors.0.map(f64::ln));
                self.observations.push(Observation { run, identity, point, measured_ms, residual });
            }
        }
        Ok(())
    }

    /// The log error of TPOT that most runs reach, in one direction. One run alone agrees with nothing.
    fn agreed_error(&self) -> f64 {
        let of_tpot = self.observations.iter().filter(|observation| observation.point.metric == TPOT);
        let mut errors: Vec<f64> = of_tpot.map(|observation| observation.residual).collect();
        errors.sort_by(f64::total_cmp);
        if errors.len() < 2 { 0.0 } else { errors[(errors.len() - 1) / 2].max(0.0) + errors[errors.len() / 2].min(0.0) }
    }

    fn solve(&mut self) {
        let stds = &self.prior_stds(&[1.0]);
        let covariance = |first: &Observation, second: &Observation| {
            let kinship = self.identities[first.identity].kinship(&self.identities[second.identity]);
            first.point.covariance(&second.point, kinship, stds)
        };
        let mut matrix = Vec::new();
        for (index, first) in self.observations.iter().enumerate() {
            let mut row: Vec<f64> = self.observations.iter().map(|second| covariance(first, second)).collect();
            row[index] += NOISE_STDS[first.point.metric].powi(2);
            matrix.push(row);
        }
        self.precision = inverse(matrix);

        // The worst goes first, so that a wild run does not make its neighbours look wild too.
        let residuals: Vec<f64> = self.observations.iter().map(|observation| observation.residual).collect();
        for round in 0..=residuals.len() {
            self.weights = self.precision.iter().map(|row| dot(row, &residuals)).collect();
            let surprises = self
                .weights
                .iter()
                .enumerate()
                .map(|(index, weight)| (index, weight.abs() / self.precision[index][index].sqrt()));
            let Some((worst, surprise)) = surprises.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            if surprise <= 1.01 * MAX_SURPRISE || round == residuals.len() {
                break;
            }
            self.add_noise(worst, ((surprise / MAX_SURPRISE).powi(2) - 1.0) / self.precision[worst][worst]);
            self.fits[self.observations[worst].run].is_outlier |= surprise > 2.0 * MAX_SURPRISE;
        }
    }

    /// This is the Sherman-Morrison update.
    fn add_noise(&mut self, index: usize, variance: f64) {
        let column = self.precision[index].clone();
        let scale = variance / (1.0 + variance * column[index]);
        for (row, of_row) in self.precision.iter_mut().zip(&column) {
            row.iter_mut().zip(&column).for_each(|(cell, of_column)| *cell -= scale * of_row * of_column);
        }
    }

    /// The errors of a block that is left out are the inverse of its block of the precision, times its weights.
    fn leave_each_run_out(&mut self) {
        let indices: Vec<usize> = (0..self.observations.len()).collect();
        for block in indices.chunk_by(|&a, &b| self.observations[a].run == self.observations[b].run) {
            let covariance = inverse(
                block.iter().map(|&row| block.iter().map(|&column| self.precision[row][column]).collect()).collect(),
            );
            for (&index, row) in block.iter().zip(&covariance) {
                let Observation { run, point, measured_ms, .. } = &self.observations[index];
                let predicted_ms = Some(measured_ms / dot(row, &self.weights[block[0]..]).exp());
                match point.metric {
                    TPOT => self.fits[*run].left_out_tpot_ms = predicted_ms,
                    TTFT.. => self.fits[*run].left_out_ttft_ms = predicted_ms,
                }
            }
        }
    }
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

/// Gauss-Jordan elimination in place. A covariance needs no pivoting.
fn inverse(mut matrix: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for pivot in 0..matrix.len() {
        let mut pivot_row = std::mem::take(&mut matrix[pivot]);
        let scale = 1.0 / std::mem::replace(&mut pivot_row[pivot], 1.0);
        pivot_row.iter_mut().for_each(|cell| *cell *= scale);
        for row in matrix.iter_mut().filter(|row| !row.is_empty()) {
            let multiple = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&pivot_row).for_each(|(cell, of_pivot)| *cell -= multiple * of_pivot);
        }
        matrix[pivot] = pivot_row;
    }
    matrix
}

#[test]
fn a_matrix_times_its_inverse_is_the_identity() {
    let matrix = vec![vec![4.0, 1.0, 0.5], vec![1.0, 3.0, -1.0], vec![0.5, -1.0, 2.0]];
    for (row, of_inverse) in inverse(matrix.clone()).iter().enumerate() {
        for (column, of_matrix) in matrix.iter().enumerate() {
            assert!((dot(of_inverse, of_matrix) - f64::from(row == column)).abs() < 1e-12);
        }
    }
}
