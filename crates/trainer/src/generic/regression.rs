//! Non-negative least squares for `latency^p = sum of coefficient * term^p`, in each variant on its own.
//!
//! A row's error is `(sum / latency^p - 1) / p`, which is near its error in log latency and linear in the coefficients.
//! As in the fit of the formula, it counts less a share of the error one doubling down its curve, so that growth decides.

use crate::dataset::{Dataset, MIN_LAG};
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::random::{Rng, permutation};
use faer::Mat;
use kernelcast_features::product::{Factor, Product};
use kernelcast_features::{Workload, size_bits};
use kernelcast_sweep::stats::mean;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// A longer curve is thinned to this many rows.
const MAX_CURVE_ROWS: usize = 24;
/// A variant needs this many rows for coefficients of its own. The smaller variants share one set, each at its own
/// scale, if they have most of the rows. Otherwise they are left out.
const MIN_VARIANT_ROWS: usize = 6;
/// With fewer rows, a variant's scale would take up all that they say.
const MIN_SCALED_ROWS: usize = 3;
/// No sweep is more exact than this relative error, so nothing is gained by fitting below it.
const NOISE: f64 = 0.01;
/// Added to a Gram matrix's unit diagonal, so that equal columns can be solved for.
const RIDGE: f64 = 1e-9;
/// Rows with a larger error in log latency count for less.
const HUBER_DELTA: f64 = 0.1;
const ROBUST_ROUNDS: usize = 6;

pub(super) struct Regression<'a> {
    data: &'a Dataset,
    exponent: i32,
    /// The sampled rows, as indices into `data`. The lags, weights and latencies have an entry for each.
    rows: Vec<usize>,
    /// Each range of `rows` shares one set of coefficients.
    pub groups: Vec<Range<usize>>,
    /// The row one doubling down the curve, and the share of its error to subtract. A row with none names itself.
    lags: Vec<(usize, f64)>,
    /// The root of a row's weight before any fit, and after down-weighting the rows that fit badly.
    base_weights: Vec<f64>,
    weights: Vec<f64>,
    inverse_latencies: Vec<f64>,
    /// Each factor that has been asked for, to the power `p`.
    factor_values: HashMap<Factor, Vec<f64>>,
}

/// The default weighs every row's own error alike.
#[derive(Clone, Copy, Default)]
pub(super) struct Weighting {
    /// The share of the error one doubling down the curve that is subtracted.
    pub correlation: f64,
    /// A row's error counts by this power of how far along its curve it lies.
    pub emphasis: f64,
}

/// The normal equations of one group.
pub(super) struct NormalEquations {
    pub gram: Mat<f64>,
    pub with_target: Vec<f64>,
    pub target_squares: f64,
}

/// The rows that differ only along the size axis, ascending. A size that is `implied` by others changes along with it.
pub(super) fn curves(data: &Dataset, implied: &[usize]) -> Vec<Vec<usize>> {
    let mut curves: BTreeMap<(usize, Vec<u64>), Vec<usize>> = BTreeMap::new();
    for row in 0..data.count() {
        let mut others = size_bits(data.points.sizes(row));
        for &size in implied {
            others[size] = 0;
        }
        others.pop();
        curves.entry((data.points.variant(row), others)).or_default().push(row);
    }
    curves.into_values().collect()
}

/// Random curves of about `max_rows` rows in all, and at most this share of them, in the order of their variants.
pub(super) fn sample_curves(curves: &[Vec<usize>], max_rows: usize, max_share: f64, rng: &mut Rng) -> Vec<Vec<usize>> {
    /// With fewer curves, none can be spared.
    const FEW_CURVES: usize = 12;
    let max_curves = FEW_CURVES.max((max_share * curves.len() as f64) as usize);
    let (mut sampled, mut rows) = (Vec::new(), 0);
    for index in permutation(rng, curves.len()).into_iter().take(max_curves) {
        let (curve, length) = (&curves[index], curves[index].len());
        let kept = length.min(MAX_CURVE_ROWS.max(max_rows / curves.len()));
        sampled.push(Vec::from_iter((0..kept).map(|step| curve[step * (length - 1) / (kept - 1).max(1)])));
        rows += kept;
        if rows >= max_rows {
            break;
        }
    }
    sampled.sort();
    sampled
}

impl<'a> Regression<'a> {
    pub fn new(
        Weighting { correlation, emphasis }: Weighting,
        bare: &Workload,
        data: &'a Dataset,
        curves: &[Vec<usize>],
        exponent: i32,
    ) -> Self {
        let along = |row: usize| data.points.along_axis(bare, row);
        let by_variant = curves.chunk_by(|a, b| data.points.variant(a[0]) == data.points.variant(b[0]));
        let (large, small): (Vec<_>, Vec<_>) = by_variant.partition(|curves| curves.concat().len() >= MIN_VARIANT_ROWS);
        let mut grouped: Vec<Vec<Vec<usize>>> = large.iter().map(|curves| curves.to_vec()).collect();
        if small.concat().concat().len() > large.concat().concat().len() {
            grouped.push(small.concat());
        }

        let (mut rows, mut groups, mut lags, mut weights) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for curves in grouped {
            let group_start = rows.len();
            for curve in curves {
                let (curve_start, end) = (rows.len(), along(curve[curve.len() - 1]));
                for (step, &row) in curve.iter().enumerate() {
                    let earlier = curve[..step].iter().rposition(|&other| along(other) * MIN_LAG <= along(row));
                    let start_share = 1.0 - (1.0 - correlation * correlation).sqrt();
                    lags.push(
                        earlier.map_or((rows.len(), start_share), |earlier| (curve_start + earlier, correlation)),
                    );
                    // The top of a curve says the most about what comes after it.
                    weights.push((along(row) / end).powf(emphasis));
                    rows.push(row);
                }
            }
            groups.push(group_start..rows.len());
        }
        let inverse_latencies = rows.iter().map(|&row| data.latency_ms[row].powi(-exponent)).collect();
        let (base_weights, factor_values) = (weights.clone(), HashMap::new());
        Self { data, exponent, rows, groups, lags, base_weights, weights, inverse_latencies, factor_values }
    }

    pub fn rows_per_group(&self) -> f64 {
        self.rows.len() as f64 / self.groups.len().max(1) as f64
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// A term over the latency, to the power `p`.
    fn ratios(&mut self, term: &Product) -> Vec<f64> {
        let mut ratios = self.inverse_latencies.clone();
        for factor in term.factors() {
            let value = |&row: &usize| factor.value(self.data.points.sizes(row)).powi(self.exponent);
            let values = self.factor_values.entry(*factor).or_insert_with(|| self.rows.iter().map(value).collect());
            for (ratio, value) in ratios.iter_mut().zip(values) {
                *ratio *= *value;
            }
        }
        ratios
    }

    fn transformed(&self, values: &[f64]) -> Vec<f64> {
        let scale = 1.0 / f64::from(self.exponent);
        let rows = values.iter().zip(&self.lags).zip(&self.weights);
        rows.map(|((value, &(earlier, share)), weight)| scale * weight * (value - share * values[earlier])).collect()
    }

    pub fn column(&mut self, term: &Product) -> Vec<f64> {
        let ratios = self.ratios(term);
        self.transformed(&ratios)
    }

    pub fn target(&self) -> Vec<f64> {
        self.transformed(&vec![1.0; self.rows.len()])
    }

    pub fn normal_equations(&self, columns: &[Vec<f64>]) -> Vec<NormalEquations> {
        let (target, mut equations) = (self.target(), Vec::new());
        for rows in &self.groups {
            let product = |a: &[f64], b: &[f64]| dot(&a[rows.clone()], &b[rows.clone()]);
            equations.push(NormalEquations {
                gram: Mat::from_fn(columns.len(), columns.len(), |a, b| product(&columns[a], &columns[b])),
                with_target: columns.iter().map(|column| product(column, &target)).collect(),
                target_squares: product(&target, &target) + NOISE * NOISE * product(&self.weights, &self.weights),
            });
        }
        equations
    }

    /// One round of iteratively reweighted least squares, for the pseudo-Huber loss. Returns each group's
    /// coefficients, and their mean error in log latency.
    pub fn reweight(&mut self, terms: &[Product]) -> (Vec<Vec<f64>>, f64) {
        let ratios: Vec<Vec<f64>> = terms.iter().map(|term| self.ratios(term)).collect();
        let columns: Vec<Vec<f64>> = ratios.iter().map(|ratios| self.transformed(ratios)).collect();
        let all: Vec<usize> = (0..terms.len()).collect();
        let coefficients: Vec<Vec<f64>> =
            self.normal_equations(&columns).iter().map(|group| group.solve(&all).0).collect();

        let mut fitted = vec![0.0; self.rows.len()];
        for (rows, coefficients) in self.groups.iter().zip(&coefficients) {
            for (ratios, &coefficient) in ratios.iter().zip(coefficients) {
                add_scaled(&mut fitted[rows.clone()], coefficient, &ratios[rows.clone()]);
            }
        }
        let log_errors: Vec<f64> = fitted.iter().map(|ratio| ratio.max(1e-9).ln() / f64::from(self.exponent)).collect();
        self.rescale_variants(&log_errors);
        let mut error_sum = 0.0;
        for (row, &(earlier, share)) in self.lags.iter().enumerate() {
            let error = log_errors[row] - share * log_errors[earlier];
            self.weights[row] = self.base_weights[row] * (HUBER_DELTA / HUBER_DELTA.hypot(error)).sqrt();
            error_sum += self.base_weights[row].powi(2) * error.hypot(NOISE);
        }
        (coefficients, error_sum / dot(&self.base_weights, &self.base_weights))
    }

    /// Variants that share their coefficients may differ by a factor, which says nothing of how they grow.
    fn rescale_variants(&mut self, log_errors: &[f64]) {
        for group in &self.groups {
            let variant_of = |index: usize| self.data.points.variant(self.rows[index]);
            let indices = Vec::from_iter(group.clone());
            let variants = indices.chunk_by(|&a, &b| variant_of(a) == variant_of(b));
            for variant in variants.filter(|variant| (MIN_SCALED_ROWS..group.len()).contains(&variant.len())) {
                let log_scale = mean(variant.iter().map(|&index| log_errors[index]));
                for &index in variant {
                    self.inverse_latencies[index] *= (-log_scale * f64::from(self.exponent)).exp();
                }
            }
        }
    }

    /// Each variant's coefficients, and their mean error in log latency.
    pub fn fit_robustly(mut self, terms: &[Product]) -> (Vec<Option<Vec<f64>>>, f64) {
        for _ in 1..ROBUST_ROUNDS {
            self.reweight(terms);
        }
        let (by_group, error) = self.reweight(terms);
        let mut by_variant = vec![None; self.data.variants.len()];
        for (rows, coefficients) in self.groups.iter().zip(by_group) {
            for &row in &self.rows[rows.clone()] {
                by_variant[self.data.points.variant(row)].get_or_insert_with(|| coefficients.clone());
            }
        }
        (by_variant, error)
    }
}

impl NormalEquations {
    /// The factor of the Gram matrix of some columns, each scaled to unit length, and those scales.
    pub fn factorise(&self, columns: &[usize]) -> Option<(Cholesky, Vec<f64>)> {
        let scales: Vec<f64> = columns.iter().map(|&column| self.gram[(column, column)].sqrt().recip()).collect();
        let scaled = |a: usize, b: usize| {
            self.gram[(columns[a], columns[b])] * scales[a] * scales[b] + RIDGE * f64::from(a == b)
        };
        Some((Cholesky::new(&Mat::from_fn(columns.len(), columns.len(), scaled))?, scales))
    }

    /// A coefficient for every column, and the loss, if only `allowed` are used. The most negative coefficient is set
    /// to 0 until none is left.
    pub fn solve(&self, allowed: &[usize]) -> (Vec<f64>, f64) {
        let mut active: Vec<usize> =
            allowed.iter().copied().filter(|&column| self.gram[(column, column)].is_normal()).collect();
        let mut coefficients = vec![0.0; self.with_target.len()];
        while let Some((factor, scales)) = self.factorise(&active) {
            let right_side: Vec<f64> =
                active.iter().zip(&scales).map(|(&column, scale)| self.with_target[column] * scale).collect();
            let solution = factor.solve(&right_side);
            let Some(lowest) = (0..active.len()).min_by(|&a, &b| solution[a].total_cmp(&solution[b])) else { break };
            if solution[lowest] >= 0.0 {
                for (index, &column) in active.iter().enumerate() {
                    coefficients[column] = solution[index] * scales[index];
                }
                break;
            }
            active.remove(lowest);
        }
        let loss = self.target_squares - dot(&coefficients, &self.with_target);
        (coefficients, loss)
    }
}
