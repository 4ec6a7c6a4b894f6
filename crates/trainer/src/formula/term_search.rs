//! Finds a generic op's work terms among the products of its sizes, by stepwise regression.
//!
//! Products join one at a time, each time the one that most lowers the squared relative error of a
//! non-negative sum. That sum is fitted to each variant on its own. After each, products that it has
//! made needless are dropped, and rows that are still far off get less weight.

use crate::dataset::Dataset;
use crate::linalg::dot;
use crate::params::{TermSearchParams, TrainParams};
use crate::random::{Stream, sample};
use kernelcast_features::ops::generic::{self, Powers};
use kernelcast_features::{SizeKind, Workload};
use kernelcast_sweep::stats::median;
use std::cmp::Reverse;
use std::collections::BTreeSet;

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
    let varying: Vec<usize> = (0..values.len()).rev().filter(|&size| values[size] > 1).take(params.max_sizes).collect();
    let max_terms = params.max_terms.min(data.count() / params.rows_per_term);

    // The first product is the constant, which the formula's floor then takes over.
    let mut chosen: Vec<Powers> = vec![vec![0; values.len()]];
    for _ in 0..max_terms + params.extra_rounds {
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
    let shows_tiles = |size: &usize| values[*size] >= params.min_values_for_tiles && bare.sizes[*size].whole;
    let tiled: Vec<usize> = varying.into_iter().filter(shows_tiles).take(params.max_tiled_sizes).collect();
    generic::with_terms(bare, &products, &tiled)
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
    let count = |power: i8| powers.iter().filter(|&&own| own == power).count();
    let squares_a_batch =
        powers.iter().zip(&workload.sizes).any(|(&power, size)| power == 2 && size.kind == SizeKind::Batch);
    powers.iter().all(|power| (-1..=2).contains(power)) && count(2) <= 1 && count(-1) <= 2 && !squares_a_batch
}

impl<'a> Search<'a> {
    fn new(params: &'a TrainParams, data: &'a Dataset) -> Self {
        let rows = sample(&mut params.rng(Stream::TermSearchRows), data.count(), params.term_search.max_rows);
        let params = &params.term_search;
        let by_variant = rows.chunk_by(|&a, &b| data.points.variant(a) == data.points.variant(b));
        let mut groups: Vec<Vec<usize>> = by_variant.map(<[usize]>::to_vec).collect();
        groups.sort_by_key(|group| Reverse(group.len()));
        let large =
            groups.iter().take(params.max_variants).filter(|group| group.len() >= params.min_variant_rows).count();
        let rest = groups.split_off(large).concat();
        if !rest.is_empty() {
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
        let steep_factors = powers.iter().filter(|power| !matches!(power, 0 | 1)).count();
        let plain = 1.0 + self.params.min_gain + self.params.gain_per_row / self.data.count() as f64;
        plain * (1.0 + self.params.steep_gain).powi(steep_factors as i32)
    }

    /// The candidate that is most worth adding, if any is.
    fn best_addition(&self, chosen: &[Powers], candidates: BTreeSet<Powers>) -> Option<Powers> {
        let mut columns = self.columns(chosen);
        let (mut best, mut best_loss) = (None, self.fit(&columns).loss);
        for powers in candidates {
            columns.push(self.column(&powers));
            let loss = self.fit(&columns).loss * self.required_gain(&powers);
            columns.pop();
            if loss < best_loss {
                best = Some(powers);
                best_loss = loss;
            }
        }
        best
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
            for _ in 0..self.params.iterations {
                for term in (0..columns.len()).rev().filter(|&term| gram[term][term].is_normal()) {
                    x[term] = (x[term] + (with_target[term] - dot(&gram[term], &x)) / gram[term][term]).max(0.0);
                }
            }
            let fitted: f64 = gram.iter().zip(&x).map(|(row, own)| own * dot(row, &x)).sum();
            fit.loss +=
                dot(target, target) * (1.0 + self.params.noise_floor.powi(2)) - 2.0 * dot(&with_target, &x) + fitted;
            fit.coefficients.push(x);
        }
        fit
    }
}
