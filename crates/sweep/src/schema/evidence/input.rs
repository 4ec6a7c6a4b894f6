//! Tells a numeric column that was an input of the runs from one that was a result of them.
//!
//! An input was varied on its own, and moves the latency. A result follows from the other columns, as another timing
//! does, or has nothing to do with the latency, as an id has. A rate gives the latency back exactly.

use super::factor::{Factor, Observations, ROUNDING_DEVIATION};
use super::grouping::Grouping;
use super::regression::{Partial, Regression};
use kernelcast_features::MAX_SIZES;

/// Half of 5% in log latency: the least by which two levels must differ to be two things.
pub(super) const MIN_EFFECT: f64 = 0.024;
/// With fewer degrees of freedom than this, a regression shows nothing.
pub(super) const MIN_DEGREES_OF_FREEDOM: usize = 4;
/// A column was varied on its own if the others leave this share of its variance, and this much in logs.
const MIN_INDEPENDENT_SHARE: f64 = 0.3;
const MIN_INDEPENDENT_DEVIATION: f64 = 0.15;
/// Where the other columns leave more than this of the log latency, any column may be the missing one.
const MAX_UNEXPLAINED: f64 = 0.25;
/// Replicates that differ by more than this in log latency are more than noise apart.
const MAX_NOISE: f64 = 0.1;
/// A grid has at least this share of all combinations of its levels. Sweeps often skip the largest corner.
const MIN_GRID_SHARE: f64 = 0.5;
/// A column with fewer levels can be within its rounding of anything.
const MIN_LEVELS_OF_DERIVED: usize = 8;
/// Beside its rounding, a derived column is this far in logs from what its latency gives: three digits.
const MIN_PRECISION: f64 = 0.003;

/// What suggests that a column is a result of a run, and no input to it.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::schema) enum ResultSign {
    /// It is named like a result of a run, such as `std`.
    Name,
    /// Its values look like readings: nearly every row has another.
    Values,
}

/// The columns that are known to be inputs. A possible result is tested against them.
pub(in crate::schema) struct Base<'a> {
    observations: &'a Observations,
    sizes: Vec<&'a Factor>,
    /// Each observation's group by the text columns, and by all the columns.
    variants: Vec<u32>,
    configurations: Vec<u32>,
    configuration_count: usize,
    is_grid: bool,
}

impl<'a> Base<'a> {
    /// `grouping` is by all of `factors`, and `variants` by those that are text.
    pub fn new(
        observations: &'a Observations,
        factors: &[&'a Factor],
        grouping: &Grouping,
        variants: &Grouping,
    ) -> Self {
        let sizes: Vec<&Factor> =
            factors.iter().copied().filter(|factor| factor.is_numeric()).take(MAX_SIZES).collect();
        let ((configurations, configuration_count), (variants, variant_count)) =
            (grouping.numbered(), variants.numbered());
        let combinations = variant_count as f64 * sizes.iter().map(|size| size.count as f64).product::<f64>();
        let is_grid = sizes.len() >= 2 && configuration_count as f64 >= MIN_GRID_SHARE * combinations;
        Self { observations, sizes, variants, configurations, configuration_count, is_grid }
    }

    pub fn has_sizes(&self) -> bool {
        !self.sizes.is_empty()
    }

    /// Whether it is a grid of which this factor is no further dimension. `with_it` counts the groups by both.
    pub fn is_grid_without(&self, factor: &Factor, with_it: usize) -> bool {
        self.is_grid && with_it * 2 <= self.configuration_count * factor.count
    }

    pub fn has_replicates(&self) -> bool {
        let replicates = self.observations.count() - self.configuration_count;
        replicates >= MIN_DEGREES_OF_FREEDOM && replicates * 4 >= self.observations.count()
    }

    fn among_replicates(&self) -> Regression {
        Regression::new((0..self.observations.count()).collect(), &self.configurations, |_| 1.0)
    }

    fn power_law(&self) -> Regression {
        Regression::new(self.observations.sample.clone(), &self.variants, |_| 1.0).with_powers(&self.sizes)
    }

    /// Where the rows cannot tell, it is an input unless it is named like a result.
    pub fn is_input(&self, factor: &Factor, sign: ResultSign) -> bool {
        let regression =
            if self.has_replicates() { self.among_replicates() } else { self.power_law().with_curvature(&self.sizes) };
        if regression.degrees_of_freedom() < MIN_DEGREES_OF_FREEDOM {
            return sign == ResultSign::Values && factor.is_whole();
        }
        let partial = Partial::new(&regression, &regression.logs_of(factor), self.observations);
        let is_independent =
            partial.independent_share >= MIN_INDEPENDENT_SHARE && partial.deviation >= MIN_INDEPENDENT_DEVIATION;
        let has_effect = partial.has_effect(MIN_EFFECT);
        if is_independent && has_effect {
            return true;
        }
        if sign == ResultSign::Name {
            return false;
        }
        let may_be_missing = partial.unexplained > MAX_UNEXPLAINED && (self.has_replicates() || !self.is_grid);
        let explains_most = has_effect && partial.correlation.powi(2) > 0.5;
        if !factor.is_whole() {
            let tells_rows_apart = self.has_replicates() && partial.unexplained > MAX_NOISE && explains_most;
            return tells_rows_apart || (is_independent && may_be_missing);
        }
        // A count that follows from the sizes, such as a batch's tokens, is a size too.
        let is_explained = partial.independent_share < MIN_INDEPENDENT_SHARE && !factor.is_nearly_unique;
        let follows_sizes = is_explained || self.is_product_of_sizes(factor);
        follows_sizes || may_be_missing || (explains_most && partial.correlation > 0.0)
    }

    fn is_product_of_sizes(&self, factor: &Factor) -> bool {
        let regression = self.power_law();
        regression.deviation(&regression.residual(&regression.logs_of(factor))) < 1e-6
    }

    /// Whether it is a product of powers of the sizes over the latency, or times it, to within its rounding.
    pub fn is_derived(&self, factor: &Factor) -> bool {
        let observations = self.observations;
        let number = |index: usize| factor.numbers[factor.levels[index] as usize];
        // A size that divides the work looks the same, but it tells rows apart.
        let tells_rows_apart = || {
            let regression = self.among_replicates();
            regression.deviation(&regression.residual(&observations.log_ms)) > MAX_NOISE
        };
        if factor.count < MIN_LEVELS_OF_DERIVED || (!factor.is_nearly_unique && tells_rows_apart()) {
            return false;
        }
        let sample =
            self.observations.sample.iter().copied().filter(|&index| (1e-30..1e30).contains(&number(index))).collect();
        let weight = |index: usize| {
            let column_rounding = ROUNDING_DEVIATION * factor.step / number(index);
            1.0 / column_rounding.hypot(observations.rounding[index]).hypot(MIN_PRECISION)
        };
        let regression = Regression::new(sample, &self.variants, weight).with_powers(&self.sizes);
        let logs: Vec<f64> = regression.sample.iter().map(|&index| number(index).ln()).collect();
        let (column_left, latency) =
            (regression.residual(&logs), regression.residual(&regression.log_latencies(observations)));
        let misfit = |power: f64| {
            regression
                .deviation(&column_left.iter().zip(&latency).map(|(log, ms)| log - power * ms).collect::<Vec<_>>())
        };
        // In deviations of the rounding: it fits with the latency, and clearly doesn't without.
        let fits = |power: f64| misfit(power) < 1.5 && misfit(0.0) > 2.0 * misfit(power).max(1.0);
        let may_be_time = factor.is_nearly_unique && !factor.is_whole();
        regression.degrees_of_freedom() >= MIN_DEGREES_OF_FREEDOM && (fits(-1.0) || (may_be_time && fits(1.0)))
    }
}
