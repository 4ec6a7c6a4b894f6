//! Learns which rows are alike: the kernel `variance * exp(-sum of weight * |difference|)`, by the
//! marginal likelihood of small neighbourhoods.

use crate::linalg::{Cholesky, dot};
use kernelcast_features::Random;
use kernelcast_features::math::{exp, mean};
use kernelcast_predictor::parts::vector::Vectors;
use ndarray::Array2;

/// This many rows or fewer are one neighbourhood.
const ALL_AT_ONCE: usize = 128;
const NEIGHBOURHOODS: usize = 48;
const NEIGHBOURHOOD_ROWS: usize = 64;
const MOST_POOLED: usize = 10_000;
/// The prior's standard deviation on each log parameter.
const PRIOR_SPREAD: f64 = 1.5;

#[derive(Clone, Debug)]
pub(crate) struct Metric {
    /// For each column.
    pub weights: Vec<f32>,
    pub variance: f32,
    pub noise: f32,
}

/// Some rows, with their distances in each column.
struct Neighbourhood {
    values: Vec<f64>,
    /// By column: one for each pair below the diagonal.
    gaps: Vec<Vec<f32>>,
}

impl Metric {
    /// `scales` makes the columns comparable to begin with.
    pub fn learn(columns: &Array2<f32>, scales: &[f32], values: &[f32]) -> Self {
        let variance = mean(values.iter().map(|&value| f64::from(value).powi(2))).max(1e-8);
        let weights = scales.iter().map(|&scale| 1.5 * f64::from(scale) / scales.len() as f64);
        let prior: Vec<f64> = weights.chain([variance, 0.1 * variance]).map(f64::ln).collect();
        let neighbourhoods = neighbourhoods(columns, scales, values);
        let (steps, per_step) = if neighbourhoods.len() == 1 { (40, 1) } else { (64, 3) };
        let evidence = values.len().min(1000) as f64 / (per_step * neighbourhoods[0].values.len()) as f64;

        // Adam, on the logarithms.
        let mut logs = prior.clone();
        let (mut momentum, mut energy) = (vec![0.0; logs.len()], vec![0.0; logs.len()]);
        for step in 0..steps {
            let mut slope: Vec<f64> =
                logs.iter().zip(&prior).map(|(log, prior)| (prior - log) / PRIOR_SPREAD.powi(2)).collect();
            for neighbourhood in neighbourhoods.iter().cycle().skip(step * per_step).take(per_step) {
                let own = Vectors::best().run(
                    #[inline(always)]
                    |_| neighbourhood.slope(&Self::from_logs(&logs), neighbourhoods.len() > 1),
                );
                slope.iter_mut().zip(own).for_each(|(slope, own)| *slope += evidence * own);
            }
            let (rate, age) = (0.35 * (1.0 - step as f64 / steps as f64), step as i32 + 1);
            for (index, slope) in slope.into_iter().enumerate() {
                momentum[index] += 0.2 * (slope - momentum[index]);
                energy[index] += 0.05 * (slope * slope - energy[index]);
                logs[index] += rate * momentum[index]
                    / (1.0 - 0.8f64.powi(age))
                    / ((energy[index] / (1.0 - 0.95f64.powi(age))).sqrt() + 1e-8);
            }
        }
        Self::from_logs(&logs)
    }

    fn from_logs(logs: &[f64]) -> Self {
        let mut weights: Vec<f32> = logs.iter().map(|log| log.exp() as f32).collect();
        let (noise, variance) = (weights.pop().unwrap_or(1.0), weights.pop().unwrap_or(1.0));
        // Some noise keeps the systems solvable in single precision.
        Self { weights, variance, noise: noise + 1e-3 * variance }
    }

    pub fn distance(&self, a: &[f32], b: &[f32]) -> f32 {
        self.weights.iter().zip(a).zip(b).map(|((weight, a), b)| weight * (a - b).abs()).sum()
    }
}

fn neighbourhoods(columns: &Array2<f32>, scales: &[f32], values: &[f32]) -> Vec<Neighbourhood> {
    let gather = |rows: &[usize]| {
        let pairs = || (0..rows.len()).flat_map(|a| (0..a).map(move |b| (rows[a], rows[b])));
        let gaps =
            columns.columns().into_iter().map(|column| pairs().map(|(a, b)| (column[a] - column[b]).abs()).collect());
        Neighbourhood { values: rows.iter().map(|&row| values[row].into()).collect(), gaps: gaps.collect() }
    };
    if values.len() <= ALL_AT_ONCE {
        return vec![gather(&(0..values.len()).collect::<Vec<_>>())];
    }
    let mut random = Random::new(4);
    let around = |_| {
        // Rows are sorted, so those near the centre in that order hold its nearest.
        let centre = random.below(values.len());
        let first = centre.saturating_sub(MOST_POOLED / 2).min(values.len().saturating_sub(MOST_POOLED));
        // The jitter mixes in some further rows, which show the longer length scales.
        let distance = |row: usize| {
            let gaps = columns
                .row(row)
                .into_iter()
                .zip(columns.row(centre))
                .zip(scales)
                .map(|((a, b), scale)| scale * (a - b).abs());
            (gaps.sum::<f32>() * exp(2.0 * (random.unit() as f32 - 0.5)), row)
        };
        let mut rows: Vec<(f32, usize)> = (first..values.len().min(first + MOST_POOLED)).map(distance).collect();
        rows.select_nth_unstable_by(NEIGHBOURHOOD_ROWS, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut rows: Vec<usize> = rows[..NEIGHBOURHOOD_ROWS].iter().map(|row| row.1).collect();
        rows.sort_unstable();
        gather(&rows)
    };
    (0..NEIGHBOURHOODS).map(around).collect()
}

impl Neighbourhood {
    /// The log likelihood's slope in the log of each weight, the variance and the noise. With
    /// `own_scale`, a rough neighbourhood doesn't outweigh the calm ones.
    #[inline(always)]
    fn slope(&self, metric: &Metric, own_scale: bool) -> Vec<f64> {
        let size = self.values.len();
        let mut shared = vec![0f32; size * (size - 1) / 2];
        for (gaps, weight) in self.gaps.iter().zip(&metric.weights) {
            for (sum, gap) in shared.iter_mut().zip(gaps) {
                *sum += weight * gap;
            }
        }
        for value in &mut shared {
            *value = metric.variance * exp(-value.min(30.0));
        }
        let covariance = Array2::from_shape_fn((size, size), |(a, b)| match (a.max(b), a.min(b)) {
            (a, b) if a == b => f64::from(metric.variance + metric.noise),
            (a, b) => f64::from(shared[a * (a - 1) / 2 + b]),
        });
        let Some(factor) = Cholesky::new(covariance) else { return Vec::new() };
        let (inverse, solved) = (factor.inverse(), factor.solve(self.values.clone()));
        let scale = if own_scale { (dot(&solved, &self.values) / size as f64).max(1e-6) } else { 1.0 };
        let pull = |a: usize, b: usize| solved[a] * solved[b] / scale - inverse[a * size + b];

        let pairs = (0..size).flat_map(|a| (0..a).map(move |b| (a, b)));
        let pulls: Vec<f32> = pairs.zip(&shared).map(|((a, b), shared)| pull(a, b) as f32 * shared).collect();
        let diagonal = 0.5 * (0..size).map(|a| pull(a, a)).sum::<f64>();
        let mut slope = Vec::new();
        for (gaps, weight) in self.gaps.iter().zip(&metric.weights) {
            let mut sums = [0f32; 8];
            for (gaps, pulls) in gaps.chunks(8).zip(pulls.chunks(8)) {
                sums.iter_mut().zip(gaps).zip(pulls).for_each(|((sum, gap), pull)| *sum += gap * pull);
            }
            slope.push(f64::from(-weight * sums.iter().sum::<f32>()));
        }
        let off_diagonal: f64 = pulls.iter().copied().map(f64::from).sum();
        slope.extend([off_diagonal + diagonal * f64::from(metric.variance), diagonal * f64::from(metric.noise)]);
        slope
    }
}
