//! Finds a generic op's work terms among the products of its sizes, by stepwise regression.
//!
//! Products join one at a time, each time the one that most lowers the squared relative error of a
//! non-negative sum. That sum is fitted to each variant on its own. After each, products that it has
//! made needless are dropped, and rows that are still far off get less weight.
//!
//! A square or a quotient extrapolates steeply, so it must also pass a forward validation: fitted without the largest
//! values of its size, it must predict those rows better than the best plain product does.

use crate::dataset::Dataset;
use crate::linalg::dot;
use crate::params::{TermSearchParams, TrainParams};
use crate::random::{Stream, sample};
use kernelcast_features::ops::generic::{self, Powers};
use kernelcast_features::{SizeKind, Workload, distinct};
use kernelcast_sweep::stats::median;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Each candidate is fitted on this many rows, which bounds the time.
const MAX_ROWS: usize = 1500;
/// A small table gets one term for this many rows.
const ROWS_PER_TERM: usize = 4;
/// Rounds beyond one for each term, in which a better term can replace an earlier one.
const EXTRA_ROUNDS: usize = 3;
/// The candidates grow with the square of the sizes, so only the most finely swept are tried.
const MAX_SIZES: usize = 8;
/// This many variants get weights of their own. Any more only cost time.
const MAX_VARIANTS: usize = 24;
/// A variant needs this many rows for that.
const MIN_VARIANT_ROWS: usize = 6;
/// If those variants have fewer rows than this in all, the others are used too, with one set of weights.
const AMPLE_ROWS: usize = 100;
/// No sweep is more exact than this relative error, so nothing is gained by fitting below it.
const NOISE_FLOOR: f64 = 0.01;
/// Passes of coordinate descent in each non-negative least-squares fit.
const ITERATIONS: usize = 60;
/// A square or a quotient is validated on this top factor of its size's range.
const FORWARD_DISTANCE: f64 = 2.0;
/// A size can show tile steps if this many of its values above 256 are no multiple of 64.
const MIN_UNALIGNED_VALUES: usize = 20;
/// Each such size adds three features, of which there is room for 16.
const MAX_TILED_SIZES: usize = 3;

/// A column of the design matrix: for each group and each of its rows, `weight * product / latency`.
type Column = Vec<Vec<f64>>;

struct Search<'a> {
    params: &'a TermSearchParams,
    data: &'a Dataset,
    /// The rows of each group that is fitted on its own.
    groups: Vec<Vec<usize>>,
    /// The square root of each row's weight. It is also the target, since a perfect sum over the latency is 1.
    row_weights: Column,
}

struct LeastSquaresFit {
    loss: f64,
    /// By group, then by column.
    coefficients: Vec<Vec<f64>>,
}

/// The `bare` workload, with terms.
pub(crate) fn find_terms(params: &TrainParams, bare: &Workload, data: &Dataset) -> Workload {
    let (mut search, params) = (Search::new(params, data), &params.term_search);
    let values: Vec<usize> = (0..bare.sizes.len()).map(|size| data.points.ticks(bare, size).len()).collect();
    let is_free = |size: &usize| values[*size] > 1 && !is_product_of_others(*size, &values, data);
    let varying: Vec<usize> = (0..values.len()).rev().filter(is_free).take(MAX_SIZES).collect();
    let max_terms = params.max_terms.min(data.count() / ROWS_PER_TERM);

    // The first product is the constant, which the formula's floor then takes over.
    let mut chosen: Vec<Powers> = vec![vec![0; values.len()]];
    for _ in 0..max_terms + EXTRA_ROUNDS {
        if chosen.len() > max_terms {
            break;
        }
        let Some(best) = search.best_addition(&chosen, candidates(&chosen, &varying, bare)) else { break };
        chosen.push(best);
        search.prune(&mut chosen);
        search.reweight(&chosen);
    }

    let coefficients = search.fit(&search.columns(&chosen)).coefficients;
    let mut products = Vec::new();
    for (term, powers) in chosen.into_iter().enumerate().skip(1) {
        let prior_ms = median(coefficients.iter().map(|group| group[term]).filter(|&ms| ms > 0.0));
        if prior_ms.is_normal() {
            products.push((powers, prior_ms));
        }
    }
    if let Some(dormant) = varying.first().and_then(|&size| dormant_term(params, &products, size, bare, data)) {
        products.push(dormant);
    }
    // On round sizes alone, the residual models would mistake "small" for "off a tile's edge", and invent steps.
    let mut tiled = Vec::new();
    for size in varying.into_iter().filter(|&size| bare.sizes[size].whole) {
        let values = distinct((0..data.count()).map(|row| data.points.sizes(row)[size]));
        if values.iter().filter(|&value| *value > 256.0 && value % 64.0 != 0.0).count() >= MIN_UNALIGNED_VALUES {
            tiled.push((size, values));
        }
    }
    tiled.truncate(MAX_TILED_SIZES);
    generic::with_terms(bare, &products, &tiled)
}

/// Whether a size is always two others multiplied, as the tokens of a batch are. It would hide a square in a plain
/// product. `values` has each size's number of values.
fn is_product_of_others(size: usize, values: &[usize], data: &Dataset) -> bool {
    let others: Vec<usize> = (0..values.len()).filter(|&other| other != size && values[other] > 1).collect();
    let is_product_of = |a: usize, b: usize| {
        (0..data.count()).map(|row| data.points.sizes(row)).all(|sizes| sizes[size] == sizes[a] * sizes[b])
    };
    others.iter().any(|&a| others.iter().any(|&b| a < b && is_product_of(a, b)))
}

/// No kernel stays flat for ever. If no product grows along the most finely swept size, this is one that is about to.
fn dormant_term(
    params: &TermSearchParams,
    products: &[(Powers, f64)],
    axis: usize,
    bare: &Workload,
    data: &Dataset,
) -> Option<(Powers, f64)> {
    let [_, .., end] = data.points.ticks(bare, axis)[..] else { return None };
    let powers = (0..bare.sizes.len()).map(|size| (size == axis).into()).collect();
    let prior_ms = params.dormant_share * median(data.latency_ms.iter().copied()) / end;
    products.iter().all(|(powers, _)| powers[axis] <= 0).then_some((powers, prior_ms))
}

/// The sizes that a product squares or divides by.
fn steep_sizes(powers: &[i8]) -> impl Iterator<Item = usize> {
    (0..powers.len()).filter(|&size| !matches!(powers[size], 0 | 1))
}

/// The plausible products that are one or two factors away from a chosen one, or from that of all sizes.
fn candidates(chosen: &[Powers], varying: &[usize], workload: &Workload) -> BTreeSet<Powers> {
    let changed = |powers: &Powers, size: usize, change: i8| {
        let mut powers = powers.clone();
        powers[size] += change;
        powers
    };
    let all_sizes: Powers = (0..workload.sizes.len()).map(|size| varying.contains(&size).into()).collect();
    let mut found = BTreeSet::from([all_sizes.clone()]);
    for base in chosen.iter().chain([&all_sizes]) {
        for &first in varying {
            let raised = changed(base, first, 1);
            for &second in varying {
                found.extend([changed(&raised, second, 1), changed(&raised, second, -1)]);
            }
            found.extend([raised, changed(base, first, -1)]);
        }
    }
    found.retain(|powers| is_plausible(powers, workload) && !chosen.contains(powers));
    found
}

/// A product may have one square and two divisors. The items of a batch don't interact, so that is never squared.
fn is_plausible(powers: &[i8], workload: &Workload) -> bool {
    let count = |power: i8| powers.iter().filter(|&&found| found == power).count();
    let squares_a_batch =
        powers.iter().zip(&workload.sizes).any(|(&power, size)| power == 2 && size.kind == SizeKind::Batch);
    powers.iter().all(|power| (-1..=2).contains(power)) && count(2) <= 1 && count(-1) <= 2 && !squares_a_batch
}

impl<'a> Search<'a> {
    fn new(params: &'a TrainParams, data: &'a Dataset) -> Self {
        let rows = sample(&mut params.rng(Stream::TermSearchRows), data.count(), MAX_ROWS);
        let params = &params.term_search;
        let by_variant = rows.chunk_by(|&a, &b| data.points.variant(a) == data.points.variant(b));
        let mut groups: Vec<Vec<usize>> = by_variant.map(<[usize]>::to_vec).collect();
        groups.sort_by_key(|group| Reverse(group.len()));
        let large = groups.iter().take(MAX_VARIANTS).filter(|group| group.len() >= MIN_VARIANT_ROWS).count();
        // The rest may differ in scale, so they share weights only if they are needed.
        let rest = groups.split_off(large).concat();
        if !rest.is_empty() && groups.iter().flatten().count() < AMPLE_ROWS {
            groups.push(rest);
        }
        Self { params, data, row_weights: groups.iter().map(|group| vec![1.0; group.len()]).collect(), groups }
    }

    fn column(&self, powers: &[i8]) -> Column {
        let mut column = self.row_weights.clone();
        for (values, rows) in column.iter_mut().zip(&self.groups) {
            for (value, &row) in values.iter_mut().zip(rows) {
                *value *= generic::product(powers, self.data.points.sizes(row)) / self.data.latency_ms[row];
            }
        }
        column
    }

    fn columns(&self, products: &[Powers]) -> Vec<Column> {
        products.iter().map(|powers| self.column(powers)).collect()
    }

    /// The factor by which a product must lower the loss to be worth having.
    fn required_gain(&self, powers: &[i8]) -> f64 {
        let steep_factors = steep_sizes(powers).count();
        let rows_per_group = self.groups.iter().flatten().count() as f64 / self.groups.len() as f64;
        let plain = 1.0 + self.params.min_gain + self.params.gain_per_row / rows_per_group;
        plain * (1.0 + self.params.steep_gain).powi(steep_factors as i32)
    }

    /// The candidate that is most worth adding, if any is.
    fn best_addition(&self, chosen: &[Powers], candidates: BTreeSet<Powers>) -> Option<Powers> {
        let mut columns = self.columns(chosen);
        let loss_before = self.fit(&columns).loss;
        let mut gains = Vec::new();
        for powers in candidates {
            columns.push(self.column(&powers));
            gains.push((self.fit(&columns).loss * self.required_gain(&powers), powers));
            columns.pop();
        }
        gains.retain(|(loss, _)| *loss < loss_before);
        gains.sort_by(|a, b| a.0.total_cmp(&b.0));

        let with = |powers: Option<&Powers>| self.columns(&chosen.iter().chain(powers).cloned().collect::<Vec<_>>());
        let mut ranked = gains.iter().map(|(_, powers)| powers);
        let plain = with(ranked.clone().find(|powers| steep_sizes(powers).next().is_none()));
        // A square can pass for the sharp knee of two plain terms that overlap, which the formula's p-norm has anyway.
        let loss = |columns: &[Column], size: usize| {
            [1, 2, 4].map(|p| self.forward_loss(columns, size, p)).into_iter().fold(f64::INFINITY, f64::min)
        };
        let is_borne_out = |powers: &&Powers| {
            steep_sizes(powers)
                .all(|size| loss(&with(Some(powers)), size) * self.params.forward_gain <= loss(&plain, size))
        };
        ranked.find(is_borne_out).cloned()
    }

    /// The error on the rows with the largest values of a size, of a p-norm that is fitted to the others.
    fn forward_loss(&self, columns: &[Column], size: usize, p: i32) -> f64 {
        let value = |row: usize| self.data.points.sizes(row)[size];
        let cut = self.groups.iter().flatten().map(|&row| value(row)).fold(0.0, f64::max) / FORWARD_DISTANCE;
        let mut kept = columns.to_vec();
        for column in &mut kept {
            let rows = self.groups.iter().flatten().zip(self.row_weights.iter().flatten());
            for (cell, (&row, weight)) in column.iter_mut().flatten().zip(rows) {
                *cell = if value(row) <= cut { weight * (*cell / weight).powi(p) } else { 0.0 };
            }
        }
        let mut loss = 0.0;
        for (group, coefficients) in self.fit(&kept).coefficients.iter().enumerate() {
            for (index, _) in self.groups[group].iter().enumerate().filter(|(_, row)| value(**row) > cut) {
                let weight = self.row_weights[group][index];
                let powers = columns
                    .iter()
                    .zip(coefficients)
                    .map(|(column, scale)| scale * (column[group][index] / weight).powi(p));
                loss += weight * (powers.sum::<f64>().powf(1.0 / f64::from(p)) - 1.0).abs();
            }
        }
        loss
    }

    /// Drops the products that the newest has made needless. Staying takes half the gain of joining.
    fn prune(&self, chosen: &mut Vec<Powers>) {
        for term in (1..chosen.len() - 1).rev() {
            let mut columns = self.columns(chosen);
            let loss_with = self.fit(&columns).loss;
            columns.remove(term);
            if self.fit(&columns).loss < loss_with * self.required_gain(&chosen[term]).sqrt() {
                chosen.remove(term);
            }
        }
    }

    /// One round of iteratively reweighted least squares, for the pseudo-Huber loss.
    fn reweight(&mut self, chosen: &[Powers]) {
        let (columns, delta) = (self.columns(chosen), self.params.huber_delta);
        let coefficients = self.fit(&columns).coefficients;
        for (group, weights) in self.row_weights.iter_mut().enumerate() {
            for (row, weight) in weights.iter_mut().enumerate() {
                let terms = columns.iter().zip(&coefficients[group]);
                let ratio = terms.map(|(column, ms)| ms * column[group][row]).sum::<f64>() / *weight;
                *weight = (delta / delta.hypot(ratio - 1.0)).sqrt().max(1e-3);
            }
        }
    }

    /// Non-negative least squares in each group, by coordinate descent.
    fn fit(&self, columns: &[Column]) -> LeastSquaresFit {
        let mut fit = LeastSquaresFit { loss: 0.0, coefficients: Vec::new() };
        for (group, target) in self.row_weights.iter().enumerate() {
            let products_with =
                |other: &[f64]| columns.iter().map(|column| dot(&column[group], other)).collect::<Vec<f64>>();
            let gram: Vec<Vec<f64>> = columns.iter().map(|column| products_with(&column[group])).collect();
            let with_target = products_with(target);
            let mut x = vec![0.0; columns.len()];
            for _ in 0..ITERATIONS {
                for term in (0..columns.len()).rev().filter(|&term| gram[term][term].is_normal()) {
                    x[term] = (x[term] + (with_target[term] - dot(&gram[term], &x)) / gram[term][term]).max(0.0);
                }
            }
            let fitted: f64 = gram.iter().zip(&x).map(|(row, coefficient)| coefficient * dot(row, &x)).sum();
            fit.loss += dot(target, target) * (1.0 + NOISE_FLOOR.powi(2)) - 2.0 * dot(&with_target, &x) + fitted;
            fit.coefficients.push(x);
        }
        fit
    }
}
