//! Tests whether a column separates rows that would otherwise count as repeats.
//!
//! Take the configurations that were measured at several of its levels, and at each level the log latency less that
//! configuration's mean: `r`. Noise gives `r` a new value at every configuration. A real difference gives it much the
//! same value as at the configuration before. So with `p = r * (the same level's previous r)`, a column separates if
//! the sum of `p` is a large share of the sum of `r^2`, and far above its standard error, the root of the sum of `p^2`.
//! The faster level may change with another column, so the configurations are taken in the order of each in turn.
//!
//! Where the levels share no configuration, a regression on the sizes stands in for the means.

use super::factor::{Factor, Observations};
use super::grouping::Grouping;
use super::input::{MIN_DEGREES_OF_FREEDOM, MIN_EFFECT};
use super::regression::{Partial, Regression};
use kernelcast_features::MAX_SIZES;
use std::cell::OnceCell;
use std::cmp::Ordering;

/// The share of the differences that must recur at the next configuration.
const MIN_RECURRING_SHARE: f64 = 0.5;
/// In standard errors. Two levels reach it with nine shared configurations, and a few wild rows never do.
const MIN_SIGNIFICANCE: f64 = 4.0;
/// Levels that are typically 1.5 times apart need no such count.
const OBVIOUS_EFFECT: f64 = 0.2;
/// A regression's misfit is larger than noise, so it shows only levels that are 1.25 times apart, and only a few.
const MIN_REGRESSION_EFFECT: f64 = 0.11;
const MAX_REGRESSION_LEVELS: usize = 8;
/// The rows of each level must lie among the others': the sizes leave this share of the variance of its indicator.
const MIN_INTERLEAVING: f64 = 0.6;
/// Repeats that are typically further than this from their median, in log latency, are 1.35 times apart: no noise.
const MAX_DEVIATION_OF_REPEATS: f64 = 0.15;

/// One configuration that has several levels of a factor.
struct Contrast {
    /// Any one of its observations.
    observation: usize,
    /// Each level, and its `r`.
    differences: Vec<(u32, f64)>,
}

/// The observations, sorted so that the replicates of a configuration are together, and its neighbours next.
pub(in crate::schema) struct Replicates<'a> {
    observations: &'a Observations,
    factors: Vec<&'a Factor>,
    order: Vec<usize>,
    /// The length of each configuration's run in `order`.
    runs: Vec<usize>,
    regression: OnceCell<Regression>,
}

#[derive(Clone, Copy)]
pub(in crate::schema) struct Separation {
    /// The standard deviation of the log latency between the levels.
    pub effect: f64,
    /// How many times apart they are, at most.
    pub max_ratio: f64,
}

impl<'a> Replicates<'a> {
    pub fn new(observations: &'a Observations, mut factors: Vec<&'a Factor>) -> Self {
        factors.sort_by_key(|factor| (factor.is_numeric(), factor.count));
        let compare = |&a: &usize, &b: &usize| {
            let mut orders = factors.iter().map(|factor| factor.levels[a].cmp(&factor.levels[b]));
            let by_target = observations.targets[a].cmp(&observations.targets[b]);
            by_target.then_with(|| orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
        };
        let mut order: Vec<usize> = (0..observations.count()).collect();
        order.sort_unstable_by(compare);
        let runs = order.chunk_by(|a, b| compare(a, b).is_eq()).map(<[usize]>::len).collect();
        Self { observations, factors, order, runs, regression: OnceCell::new() }
    }

    /// A setting has the same few levels throughout: no more than `max_turnover` times those of one configuration.
    /// A rounded result moves with the latency, and so has many more.
    pub fn separation(&self, factor: &Factor, max_turnover: usize) -> Option<Separation> {
        let (mut shared, mut max_levels, mut max_range) = (Vec::new(), 1, 0f64);
        for run in self.replicated() {
            let mut means = self.level_means(factor, run);
            if means.len() < 2 {
                continue;
            }
            let logs = || means.iter().map(|&(_, log_ms)| log_ms);
            max_levels = max_levels.max(means.len());
            max_range = max_range.max(logs().fold(f64::MIN, f64::max) - logs().fold(f64::MAX, f64::min));
            let centre = crate::stats::mean(logs());
            means.iter_mut().for_each(|(_, log_ms)| *log_ms -= centre);
            shared.push(Contrast { observation: run[0], differences: means });
        }
        if shared.len() < 2 {
            return self.separation_by_regression(factor);
        }
        if factor.count > max_levels.saturating_mul(max_turnover) || max_range < 2.0 * MIN_EFFECT {
            return None;
        }
        let mut order: Vec<&Contrast> = shared.iter().collect();
        let mut effect = recurring_effect(&order, factor.count);
        for other in self.factors.iter().rev().take(MAX_SIZES) {
            if effect.is_none() {
                order.sort_by_key(|contrast| other.levels[contrast.observation]);
                effect = recurring_effect(&order, factor.count);
            }
        }
        effect.map(|effect| Separation { effect, max_ratio: max_range.exp() })
    }

    /// The observations of each configuration that has several.
    fn replicated(&self) -> impl Iterator<Item = &[usize]> {
        let mut rest = &self.order[..];
        self.runs.iter().filter_map(move |&length| rest.split_off(..length).filter(|run| run.len() > 1))
    }

    /// How many times apart two repeats typically are, if many rows have repeats and that is far more than noise.
    pub fn disagreement(&self) -> Option<f64> {
        let (mut deviations, mut repeated) = (Vec::new(), 0);
        for run in self.replicated() {
            let logs = || run.iter().map(|&observation| self.observations.log_ms[observation]);
            let centre = crate::stats::median(logs());
            deviations.push(crate::stats::mean(logs().map(|log_ms| (log_ms - centre).abs())));
            repeated += run.len();
        }
        let typical = crate::stats::median(deviations);
        (repeated * 4 >= self.order.len() && typical > MAX_DEVIATION_OF_REPEATS).then(|| (2.0 * typical).exp())
    }

    fn on_sizes(&self) -> &Regression {
        self.regression.get_or_init(|| {
            let (mut sizes, texts): (Vec<&Factor>, Vec<&Factor>) =
                self.factors.iter().partition(|factor| factor.is_numeric());
            sizes.truncate(MAX_SIZES);
            let (variants, _) = Grouping::new(self.observations, texts.into_iter().enumerate()).numbered();
            Regression::new(self.observations.sample.clone(), &variants, |_| 1.0)
                .with_powers(&sizes)
                .with_curvature(&sizes)
        })
    }

    /// Each level among some observations, with its mean log latency.
    fn level_means(&self, factor: &Factor, run: &[usize]) -> Vec<(u32, f64)> {
        let mut all: Vec<(u32, f64)> = run
            .iter()
            .map(|&observation| (factor.levels[observation], self.observations.log_ms[observation]))
            .collect();
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let levels = all.chunk_by(|a, b| a.0 == b.0);
        levels.map(|level| (level[0].0, crate::stats::mean(level.iter().map(|point| point.1)))).collect()
    }

    fn separation_by_regression(&self, factor: &Factor) -> Option<Separation> {
        if factor.count > MAX_REGRESSION_LEVELS || factor.count * MIN_DEGREES_OF_FREEDOM > self.observations.count() {
            return None;
        }
        let regression = self.on_sizes();
        // A column that follows from one other adds nothing to it.
        if self
            .factors
            .iter()
            .any(|other| !other.is_nearly_unique && Grouping::new(self.observations, [(0, *other)]).determines(factor))
        {
            return None;
        }
        for level in 0..factor.count as u32 {
            let indicator: Vec<f64> =
                regression.sample.iter().map(|&observation| f64::from(factor.levels[observation] == level)).collect();
            let partial = Partial::new(regression, &indicator, self.observations);
            if partial.independent_share >= MIN_INTERLEAVING
                && partial.correlation.powi(2) >= MIN_RECURRING_SHARE
                && partial.has_effect(MIN_REGRESSION_EFFECT)
            {
                let effect = partial.correlation.abs() * partial.unexplained;
                return Some(Separation { effect, max_ratio: (effect / partial.deviation).exp() });
            }
        }
        None
    }

    /// The same for a size that has other values in every row, and so no levels to compare.
    pub fn trend(&self, factor: &Factor) -> Option<Separation> {
        let mut groups = vec![0; self.order.len()];
        let numbers = self.runs.iter().zip(0..).flat_map(|(&length, group)| std::iter::repeat_n(group, length));
        self.order.iter().zip(numbers).for_each(|(&index, group)| groups[index] = group);
        let among_replicates = Regression::new((0..groups.len()).collect(), &groups, |_| 1.0);
        let has_replicates = among_replicates.degrees_of_freedom() * 4 >= groups.len();
        let regression = if has_replicates { &among_replicates } else { self.on_sizes() };
        let partial = Partial::new(regression, &regression.logs_of(factor), self.observations);
        let effect = partial.correlation.abs() * partial.unexplained;
        let residual = regression.residual(&regression.log_latencies(self.observations));
        let max_ratio = (2.0 * residual.iter().fold(0f64, |largest, error| largest.max(error.abs()))).exp();
        let is_independent = has_replicates || partial.independent_share >= MIN_INTERLEAVING;
        let separates = is_independent
            && partial.has_effect(OBVIOUS_EFFECT)
            && partial.correlation.powi(2) >= MIN_RECURRING_SHARE / 2.0;
        separates.then_some(Separation { effect, max_ratio })
    }
}

/// The standard deviation of the part of `r` that recurs from one of these to the next, if it separates the levels.
fn recurring_effect(contrasts: &[&Contrast], levels: usize) -> Option<f64> {
    let mut previous = vec![None; levels];
    let (mut products, mut squared_products, mut squares) = (Vec::new(), 0.0, 0.0);
    for &(level, difference) in contrasts.iter().flat_map(|contrast| &contrast.differences) {
        if let Some(before) = previous[level as usize].replace(difference) {
            products.push(difference * before);
            squared_products += (difference * before).powi(2);
            squares += (difference * difference + before * before) / 2.0;
        }
    }
    let sum: f64 = products.iter().sum();
    let effect = (sum / products.len() as f64).max(0.0).sqrt();
    let is_obvious = crate::stats::median(products) >= OBVIOUS_EFFECT * OBVIOUS_EFFECT;
    let is_significant = is_obvious || sum >= MIN_SIGNIFICANCE * squared_products.sqrt();
    (is_significant && effect >= MIN_EFFECT && sum >= MIN_RECURRING_SHARE * squares).then_some(effect)
}
