//! Finds a generic op's work terms among the products of its size columns.
//!
//! Products join one at a time, each time the one that most lowers the relative error of a
//! non-negative sum, which is fitted to each variant on its own.

use crate::linalg::dot;
use crate::points::Points;
use kernelcast_features::generic::{self, Powers};
use kernelcast_features::math::median;
use kernelcast_features::{Random, Workload};
use std::collections::BTreeSet;

const MOST_SAMPLES: usize = 1500;
const MOST_PRODUCTS: usize = 7;
const MOST_VARYING: usize = 8;
const MOST_GROUPS: usize = 24;
/// A product must take this share off the error to join.
const LEAST_GAIN: f64 = 0.04;
/// Squares and quotients extrapolate steeply, so each must earn this much more.
const STEEP_GAIN: f64 = 0.25;
/// With this many values, a size was swept finely enough to show tile steps.
const FINELY_SWEPT: usize = 40;

/// For each group of samples, a product over the latency.
type Column = Vec<Vec<f64>>;

struct Search<'a> {
    points: &'a Points,
    groups: Vec<Vec<usize>>,
    /// Turns down the rows that the last fit missed by far.
    weights: Column,
}

pub(crate) fn find(bare: &Workload, points: &Points) -> Workload {
    let lines: Vec<Vec<f64>> = (0..bare.sizes.len()).map(|size| points.shapes.lines(bare, size)).collect();
    let varying: Vec<usize> = (0..lines.len()).rev().filter(|&size| lines[size].len() > 1).take(MOST_VARYING).collect();
    let mut search = Search::new(points);
    let mut chosen: Vec<Powers> = vec![vec![0; lines.len()]];
    let room = MOST_PRODUCTS.min(points.len() / 4);

    for _ in 0..room + 3 {
        let columns: Vec<Column> = chosen.iter().map(|powers| search.column(powers)).collect();
        let before = search.fit(&columns.iter().collect::<Vec<_>>()).0;
        let scored =
            neighbours(&chosen, &varying).into_iter().filter(|powers| is_plausible(powers, bare)).map(|powers| {
                let column = search.column(&powers);
                let loss = search.fit(&columns.iter().chain([&column]).collect::<Vec<_>>()).0;
                (loss * penalty(&powers, points.len()), powers)
            });
        let Some((_, best)) =
            scored.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(loss, _)| *loss < before && chosen.len() <= room)
        else {
            break;
        };
        chosen.push(best);
        search.prune(&mut chosen);
        search.reweigh(&chosen);
    }

    let columns: Vec<Column> = chosen.iter().map(|powers| search.column(powers)).collect();
    let weights = search.fit(&columns.iter().collect::<Vec<_>>()).1;
    let typical_ms = |term: usize| median(weights.iter().map(|group| group[term]).filter(|&weight| weight > 0.0));
    let products: Vec<(Powers, f64)> =
        chosen.into_iter().enumerate().skip(1).map(|(term, powers)| (powers, typical_ms(term))).collect();
    let products: Vec<_> = products.into_iter().filter(|(_, ms)| ms.is_normal()).collect();
    let tiled: Vec<usize> = varying
        .into_iter()
        .filter(|&size| lines[size].len() >= FINELY_SWEPT && bare.sizes[size].whole)
        .take(3)
        .collect();
    generic::with_terms(bare, &products, &tiled)
}

/// The items of a batch don't interact, so work never grows with its square.
fn is_plausible(powers: &[i8], workload: &Workload) -> bool {
    powers
        .iter()
        .zip(&workload.sizes)
        .all(|(&power, size)| power < 2 || !(size.name == "b" || size.name.starts_with("batch")))
}

/// By how much a product must lower the error to be worth having.
fn penalty(powers: &[i8], points: usize) -> f64 {
    let steep = powers.iter().filter(|power| !matches!(power, 0 | 1)).count();
    (1.0 + LEAST_GAIN + 4.0 / points as f64) * (1.0 + STEEP_GAIN).powi(steep as i32)
}

/// The products one or two factors away from a chosen one, and those of nearly all sizes.
fn neighbours(chosen: &[Powers], varying: &[usize]) -> BTreeSet<Powers> {
    let mut all = vec![0; chosen[0].len()];
    varying.iter().for_each(|&size| all[size] = 1);
    let changed = |powers: &Powers, size: usize, change: i8| {
        let mut powers = powers.clone();
        powers[size] += change;
        powers
    };
    let mut found = BTreeSet::from([all.clone()]);
    for base in chosen.iter().chain([&all]) {
        for &first in varying {
            let raised = changed(base, first, 1);
            found.extend(varying.iter().flat_map(|&second| [1, -1].map(|change| changed(&raised, second, change))));
            found.extend([raised, changed(base, first, -1)]);
        }
    }
    let count = |powers: &Powers, power: i8| powers.iter().filter(|&&own| own == power).count();
    found.retain(|powers| {
        powers.iter().all(|power| (-1..=2).contains(power))
            && count(powers, 2) <= 1
            && count(powers, -1) <= 2
            && !chosen.contains(powers)
    });
    found
}

impl<'a> Search<'a> {
    fn new(points: &'a Points) -> Self {
        let samples = Random::new(2).sample(points.len(), MOST_SAMPLES);
        let by_variant = samples.chunk_by(|&a, &b| points.shapes.variants[a] == points.shapes.variants[b]);
        let mut groups: Vec<Vec<usize>> = by_variant.map(<[usize]>::to_vec).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        // Variants too small to fit alone share one group.
        let own = groups.iter().take(MOST_GROUPS).take_while(|group| group.len() >= 12).count();
        let rest = groups.split_off(own).concat();
        groups.extend((!rest.is_empty()).then_some(rest));
        Self { points, weights: groups.iter().map(|group| vec![1.0; group.len()]).collect(), groups }
    }

    fn column(&self, powers: &[i8]) -> Column {
        let value = |(&point, weight): (&usize, &f64)| {
            weight * generic::product(powers, self.points.shapes.sizes(point)) / self.points.latency_ms[point]
        };
        self.groups
            .iter()
            .zip(&self.weights)
            .map(|(group, weights)| group.iter().zip(weights).map(value).collect())
            .collect()
    }

    /// The squared relative error of the best non-negative sum, and each group's weights in it.
    fn fit(&self, columns: &[&Column]) -> (f64, Vec<Vec<f64>>) {
        let fit_group = |(group, target): (usize, &Vec<f64>)| {
            let gram: Vec<Vec<f64>> =
                columns.iter().map(|a| columns.iter().map(|b| dot(&a[group], &b[group])).collect()).collect();
            let pull: Vec<f64> = columns.iter().map(|column| dot(&column[group], target)).collect();
            let mut x = vec![0.0; columns.len()];
            for term in (0..60).flat_map(|_| (0..columns.len()).rev()).filter(|&term| gram[term][term].is_normal()) {
                x[term] = (x[term] + (pull[term] - dot(&gram[term], &x)) / gram[term][term]).max(0.0);
            }
            let fitted: f64 = gram.iter().zip(&x).map(|(row, own)| own * dot(row, &x)).sum();
            // No sweep is more exact than 1%, so nothing is gained by fitting below that.
            (dot(target, target) * (1.0 + 1e-4) - 2.0 * dot(&pull, &x) + fitted, x)
        };
        let (losses, weights): (Vec<f64>, Vec<_>) = self.weights.iter().enumerate().map(fit_group).unzip();
        (losses.iter().sum(), weights)
    }

    /// Drops the products that the newest has made needless.
    fn prune(&self, chosen: &mut Vec<Powers>) {
        for term in (1..chosen.len() - 1).rev() {
            let columns: Vec<Column> = chosen.iter().map(|powers| self.column(powers)).collect();
            let without: Vec<&Column> =
                columns.iter().enumerate().filter(|(other, _)| *other != term).map(|(_, column)| column).collect();
            if self.fit(&without).0
                < self.fit(&columns.iter().collect::<Vec<_>>()).0 * penalty(&chosen[term], self.points.len()).sqrt()
            {
                chosen.remove(term);
            }
        }
    }

    fn reweigh(&mut self, chosen: &[Powers]) {
        let columns: Vec<Column> = chosen.iter().map(|powers| self.column(powers)).collect();
        let fitted = self.fit(&columns.iter().collect::<Vec<_>>()).1;
        for (group, weights) in self.weights.iter_mut().enumerate() {
            for (sample, weight) in weights.iter_mut().enumerate() {
                let ratio: f64 =
                    columns.iter().zip(&fitted[group]).map(|(column, x)| x * column[group][sample] / *weight).sum();
                *weight = (0.3 / 0.3f64.hypot(ratio - 1.0)).sqrt().max(1e-3);
            }
        }
    }
}
