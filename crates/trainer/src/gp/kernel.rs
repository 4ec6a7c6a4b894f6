//! The exponential kernel with automatic relevance determination (ARD), and its fit.
//!
//! ```text
//! k(a, b) = variance * exp(-sum over features of inverse length scale * |a - b|)
//! ```
//!
//! The fit maximises the marginal likelihood, with a normal prior on each log parameter. On a large
//! table that is a composite likelihood, of small neighbourhoods.

use crate::linalg::{Cholesky, dot, sum_over_pairs};
use crate::params::{GpKernelParams, TrainParams};
use crate::random::{Rng, Stream};
use faer::Mat;
use kernelcast_features::fast_math::exp;
use kernelcast_model::simd::Simd;
use kernelcast_sweep::stats::mean;
use ndarray::Array2;
use rand::Rng as _;

/// A table of up to this many rows is one neighbourhood.
const MAX_EXACT_ROWS: usize = 128;
/// A neighbourhood is found among this many rows around its centre, in the sweep's order.
const MAX_SEARCHED_ROWS: usize = 3000;
/// Distances are jittered by up to this in their logarithm. That mixes in further rows, which show the
/// longer length scales.
const JITTER: f32 = 1.0;
/// Many rows outweigh the prior no more than this many do.
const EFFECTIVE_ROWS: usize = 1000;
/// This share of the variance is added to the noise, to keep systems solvable in single precision.
const MIN_NOISE_SHARE: f32 = 1e-3;
/// The optimiser's steps on a table that is one neighbourhood.
const EXACT_STEPS: usize = 40;
/// Neighbourhoods in each of those steps.
const BATCH_SIZE: usize = 3;
/// The learning rate starts here, and falls linearly to 0.
const LEARNING_RATE: f64 = 0.35;
/// A short memory of the gradient, for so few steps.
const BETA_1: f64 = 0.8;
/// The memory of the squared gradient is short too.
const BETA_2: f64 = 0.95;

#[derive(Clone, Debug)]
pub(crate) struct ArdKernel {
    /// For each feature.
    pub inverse_length_scales: Vec<f32>,
    pub variance: f32,
    /// The variance of a measurement's noise.
    pub noise: f32,
}

/// Some rows, with their differences in each feature.
struct Neighbourhood {
    targets: Vec<f64>,
    /// By feature, then by pair of rows `(a, b)` with `b < a`, in that order.
    differences: Vec<Vec<f32>>,
}

impl ArdKernel {
    /// `scales` makes the features comparable to begin with.
    pub fn fit(params: &TrainParams, features: &Array2<f32>, scales: &[f32], targets: &[f32]) -> Self {
        let (mut rng, params) = (params.rng(Stream::KernelNeighbourhoods), &params.gp_kernel);
        let is_exact = targets.len() <= MAX_EXACT_ROWS;
        let scaled = features * &ndarray::aview1(scales);
        let points: Vec<&[f32]> = scaled.rows().into_iter().map(|row| row.to_slice().unwrap_or_default()).collect();
        let mut neighbourhoods = Vec::new();
        for _ in 0..if is_exact { 1 } else { params.neighbourhoods } {
            let rows = if is_exact { (0..targets.len()).collect() } else { nearby_rows(params, &points, &mut rng) };
            neighbourhoods.push(Neighbourhood::new(features, targets, &rows));
        }
        let (steps, batch_size) = if is_exact { (EXACT_STEPS, 1) } else { (params.steps, BATCH_SIZE) };
        let data_weight =
            targets.len().min(EFFECTIVE_ROWS) as f64 / (batch_size * neighbourhoods[0].targets.len()) as f64;

        let variance = mean(targets.iter().map(|&target| f64::from(target).powi(2))).max(1e-8);
        let inverse_lengths =
            scales.iter().map(|&scale| params.prior_inverse_length * f64::from(scale) / scales.len() as f64);
        let prior: Vec<f64> =
            inverse_lengths.chain([variance, params.prior_noise_share * variance]).map(f64::ln).collect();

        // Adam, on the logarithms.
        let mut logs = prior.clone();
        let (mut first_moment, mut second_moment) = (vec![0.0; logs.len()], vec![0.0; logs.len()]);
        for step in 0..steps {
            let kernel = Self::from_logs(&logs);
            let mut gradient: Vec<f64> =
                logs.iter().zip(&prior).map(|(log, prior)| (prior - log) / params.prior_std.powi(2)).collect();
            for neighbourhood in neighbourhoods.iter().cycle().skip(step * batch_size).take(batch_size) {
                let slopes = Simd::best().run(
                    #[inline(always)]
                    |_| neighbourhood.gradient(&kernel, !is_exact),
                );
                for (sum, slope) in gradient.iter_mut().zip(slopes) {
                    *sum += data_weight * slope;
                }
            }
            let learning_rate = LEARNING_RATE * (1.0 - step as f64 / steps as f64);
            for (index, slope) in gradient.into_iter().enumerate() {
                first_moment[index] += (1.0 - BETA_1) * (slope - first_moment[index]);
                second_moment[index] += (1.0 - BETA_2) * (slope * slope - second_moment[index]);
                let first = first_moment[index] / (1.0 - BETA_1.powi(step as i32 + 1));
                let second = second_moment[index] / (1.0 - BETA_2.powi(step as i32 + 1));
                logs[index] += learning_rate * first / (second.sqrt() + 1e-8);
            }
        }
        Self::from_logs(&logs)
    }

    /// `logs` has those of the inverse length scales, the variance and the noise.
    fn from_logs(logs: &[f64]) -> Self {
        let values: Vec<f32> = logs.iter().map(|log| log.exp() as f32).collect();
        let features = values.len() - 2;
        let (variance, noise) = (values[features], values[features + 1]);
        Self { inverse_length_scales: values[..features].to_vec(), variance, noise: noise + MIN_NOISE_SHARE * variance }
    }
}

/// The rows around a random one, ascending.
fn nearby_rows(params: &GpKernelParams, points: &[&[f32]], rng: &mut Rng) -> Vec<usize> {
    // Rows are sorted, so those near the centre in that order hold its nearest.
    let (count, window) = (points.len(), MAX_SEARCHED_ROWS);
    let centre = rng.gen_range(0..count);
    let first = centre.saturating_sub(window / 2).min(count.saturating_sub(window));
    let mut by_distance = Vec::new();
    for row in first..count.min(first + window) {
        let distance = sum_over_pairs(points[row], points[centre], |a, b| (a - b).abs());
        by_distance.push((distance * exp(JITTER * rng.gen_range(-1.0..1.0)), row));
    }
    by_distance.select_nth_unstable_by(params.neighbourhood_rows, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut rows: Vec<usize> = by_distance[..params.neighbourhood_rows].iter().map(|&(_, row)| row).collect();
    rows.sort_unstable();
    rows
}

impl Neighbourhood {
    fn new(features: &Array2<f32>, targets: &[f32], rows: &[usize]) -> Self {
        let mut differences = Vec::new();
        for column in features.columns() {
            let mut of_feature = Vec::new();
            for (index, &a) in rows.iter().enumerate() {
                of_feature.extend(rows[..index].iter().map(|&b| (column[a] - column[b]).abs()));
            }
            differences.push(of_feature);
        }
        Self { targets: rows.iter().map(|&row| targets[row].into()).collect(), differences }
    }

    /// The gradient of the log marginal likelihood in each log parameter `t`, which is
    /// `1/2 * trace((alpha alpha^T - K^-1) dK/dt)` with `alpha = K^-1 y`. Empty if `K` is singular.
    ///
    /// With `profile_scale`, the neighbourhood's own scale is fitted, so that a rough one doesn't outweigh calm ones.
    #[inline(always)]
    fn gradient(&self, kernel: &ArdKernel, profile_scale: bool) -> Vec<f64> {
        let rows = self.targets.len();
        let pair = |a: usize, b: usize| a * (a - 1) / 2 + b;
        let mut distances = vec![0f32; rows * (rows - 1) / 2];
        for (differences, rate) in self.differences.iter().zip(&kernel.inverse_length_scales) {
            for (distance, difference) in distances.iter_mut().zip(differences) {
                *distance += rate * difference;
            }
        }
        let mut covariances = distances;
        for value in &mut covariances {
            *value = kernel.variance * exp(-value.min(30.0));
        }
        let mut lower = Mat::zeros(rows, rows);
        for a in 0..rows {
            lower[(a, a)] = f64::from(kernel.variance + kernel.noise);
            for b in 0..a {
                lower[(a, b)] = f64::from(covariances[pair(a, b)]);
            }
        }
        let Some(factor) = Cholesky::new(&lower) else { return Vec::new() };
        let (inverse, alpha) = (factor.inverse(), factor.solve(&self.targets));
        let scale = if profile_scale { (dot(&alpha, &self.targets) / rows as f64).max(1e-6) } else { 1.0 };

        // Each pair's part of the gradient in the log variance, and the diagonal's for a unit change.
        let (mut by_pair, mut diagonal) = (covariances, 0.0);
        for a in 0..rows {
            let inverse = inverse.col_as_slice(a);
            diagonal += 0.5 * (alpha[a] * alpha[a] / scale - inverse[a]);
            for b in 0..a {
                by_pair[pair(a, b)] *= (alpha[a] * alpha[b] / scale - inverse[b]) as f32;
            }
        }
        let mut gradient = Vec::new();
        for (differences, rate) in self.differences.iter().zip(&kernel.inverse_length_scales) {
            gradient.push(f64::from(-rate * sum_over_pairs(differences, &by_pair, |a, b| a * b)));
        }
        gradient.push(by_pair.iter().copied().map(f64::from).sum::<f64>() + diagonal * f64::from(kernel.variance));
        gradient.push(diagonal * f64::from(kernel.noise));
        gradient
    }
}
