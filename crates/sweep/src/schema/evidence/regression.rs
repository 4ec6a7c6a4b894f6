//! Weighted least squares with an intercept for each group. It gives only residuals.
//!
//! Each group's mean is taken out first. What is left is projected off the features' span, which an SVD gives.

use super::factor::{Factor, Observations};
use faer::{Col, Mat};

/// A singular value under this is rounding: its direction is a combination of the other features.
const MIN_SINGULAR_VALUE: f64 = 1e-7;

pub(super) struct Regression {
    /// The observations that it uses.
    pub sample: Vec<usize>,
    /// For each of those: its group, and the inverse of its standard deviation.
    groups: Vec<usize>,
    weights: Vec<f64>,
    group_count: usize,
    /// Weighted and centred, each over the length that it had before the centring.
    features: Vec<Vec<f64>>,
    /// Its orthonormal columns span the features.
    basis: Mat<f64>,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Regression {
    /// With intercepts alone. `groups` has a number for every observation.
    pub fn new(sample: Vec<usize>, groups: &[u32], weight: impl Fn(usize) -> f64) -> Self {
        let mut present: Vec<u32> = sample.iter().map(|&index| groups[index]).collect();
        present.sort_unstable();
        present.dedup();
        Self {
            groups: sample.iter().map(|&index| present.partition_point(|&group| group < groups[index])).collect(),
            weights: sample.iter().map(|&index| weight(index)).collect(),
            group_count: present.len(),
            features: Vec::new(),
            basis: Mat::zeros(sample.len(), 0),
            sample,
        }
    }

    /// Adds the logarithm of each size, so that it fits any product of their powers.
    pub fn with_powers(self, sizes: &[&Factor]) -> Self {
        let logs = sizes.iter().map(|size| self.logs_of(size)).collect();
        self.with_features(logs)
    }

    /// Adds the squares of those logarithms, and the square and cube of their sum. That follows a latency which
    /// rises from a floor.
    pub fn with_curvature(self, sizes: &[&Factor]) -> Self {
        let (mut sums, mut features) = (vec![0.0; self.sample.len()], Vec::new());
        for size in sizes {
            let logs = self.logs_of(size);
            sums.iter_mut().zip(&logs).for_each(|(sum, log)| *sum += log);
            features.push(logs.iter().map(|log| log * log).collect());
        }
        for power in [2, 3] {
            features.push(sums.iter().map(|sum| sum.powi(power)).collect());
        }
        self.with_features(features)
    }

    fn with_features(mut self, features: Vec<Vec<f64>>) -> Self {
        for feature in features {
            let length = feature.iter().zip(&self.weights).map(|(x, weight)| (x * weight).powi(2)).sum::<f64>().sqrt();
            if length.is_normal() {
                self.features.push(self.centred(&feature).iter().map(|x| x / length).collect());
            }
        }
        let matrix = Mat::from_fn(self.sample.len(), self.features.len(), |row, feature| self.features[feature][row]);
        if let Ok(svd) = matrix.thin_svd() {
            let rank = svd.S().column_vector().iter().filter(|&&value| value > MIN_SINGULAR_VALUE).count();
            self.basis = svd.U().subcols(0, rank).to_owned();
        }
        self
    }

    pub fn logs_of(&self, factor: &Factor) -> Vec<f64> {
        let logs = factor.logs();
        self.sample.iter().map(|&index| logs[factor.levels[index] as usize]).collect()
    }

    pub fn log_latencies(&self, observations: &Observations) -> Vec<f64> {
        self.sample.iter().map(|&index| observations.log_ms[index]).collect()
    }

    /// What the fit leaves of a value for each of the sample, times their weights.
    pub fn residual(&self, values: &[f64]) -> Vec<f64> {
        let centred: Col<f64> = self.centred(values).into_iter().collect();
        (&centred - &self.basis * (self.basis.transpose() * &centred)).iter().copied().collect()
    }

    /// Each value less its group's mean, times its weight.
    fn centred(&self, values: &[f64]) -> Vec<f64> {
        let (mut sums, mut totals) = (vec![0.0; self.group_count], vec![0.0; self.group_count]);
        for ((&group, weight), value) in self.groups.iter().zip(&self.weights).zip(values) {
            sums[group] += weight * weight * value;
            totals[group] += weight * weight;
        }
        let mut centred = Vec::new();
        for ((&group, weight), value) in self.groups.iter().zip(&self.weights).zip(values) {
            centred.push(weight * (value - sums[group] / totals[group]));
        }
        centred
    }

    pub fn degrees_of_freedom(&self) -> usize {
        self.sample.len().saturating_sub(self.group_count + self.basis.ncols())
    }

    /// The standard deviation that a residual estimates.
    pub fn deviation(&self, residual: &[f64]) -> f64 {
        (dot(residual, residual) / self.degrees_of_freedom().max(1) as f64).sqrt()
    }
}

/// How a column and the log latency go together, once a regression has taken the other columns out of both.
pub(super) struct Partial {
    /// The standard deviation that is left of the column, and its share of the whole column's variance.
    pub deviation: f64,
    pub independent_share: f64,
    /// The standard deviation that is left of the log latency.
    pub unexplained: f64,
    pub correlation: f64,
    degrees_of_freedom: f64,
}

impl Partial {
    pub fn new(regression: &Regression, column: &[f64], observations: &Observations) -> Self {
        let (column_left, latency) =
            (regression.residual(column), regression.residual(&regression.log_latencies(observations)));
        let deviation = regression.deviation(&column_left);
        Self {
            deviation,
            independent_share: (deviation / crate::stats::standard_deviation(column.iter().copied())).powi(2),
            unexplained: regression.deviation(&latency),
            correlation: dot(&column_left, &latency)
                / (dot(&column_left, &column_left) * dot(&latency, &latency)).sqrt().max(1e-300),
            degrees_of_freedom: regression.degrees_of_freedom() as f64,
        }
    }

    /// Whether the column moves the log latency by this standard deviation, beyond what chance would.
    pub fn has_effect(&self, min_effect: f64) -> bool {
        /// Of Student's t. Fewer than one in a thousand random columns reach it.
        const MIN_T: f64 = 4.0;
        let explained = self.correlation * self.correlation;
        let t_squared = explained * (self.degrees_of_freedom - 1.0) / (1.0 - explained).max(1e-12);
        t_squared >= MIN_T * MIN_T && self.correlation.abs() * self.unexplained >= min_effect
    }
}
