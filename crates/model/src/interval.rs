//! The prediction interval: normalised conformal prediction, with one factor for each kind of query.
//!
//! ```text
//! half-width^2 = sum over kinds of factor^2 * unit variance  +  prior width^2
//! ```
//!
//! The half-width is that of the 90% interval, in log latency. `Calibration::unit_variances` says how
//! each kind's variance grows with a query's distance from the rows. Outside them, the upper half is the wider.

use kernelcast_features::fast_math::{max, min};
use kernelcast_features::{FailedCheck, ensure};

/// The ways in which a query can be away from the measured rows, the easiest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryKind {
    /// A hole in the grid.
    Scatter,
    /// Between the measured values of the size axis.
    Gap,
    /// Between the measured values of another size.
    Shape,
    /// Outside the measured values.
    Beyond,
}

/// A number for each kind of query.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByKind<T> {
    pub scatter: T,
    pub gap: T,
    pub shape: T,
    pub beyond: T,
}

/// What makes one answer uncertain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uncertainty {
    /// The mean absolute leave-one-out error of the rows nearby.
    pub error_scale: f32,
    /// The least half-width that holds the repeats of those rows.
    pub repeat_spread: f32,
    /// Its Brownian-bridge variance between measured values: along the size axis, and across the other sizes.
    pub variance_along: f32,
    pub variance_across: f32,
    /// Its log distance past the ends of its curves, and the sum of those outside the grid in other ways.
    pub past_end: f32,
    pub off_grid: f32,
    /// The part of `off_grid` by which its batch is larger than any measured.
    pub larger_batch: f32,
    /// The change in the log of the formula, from the anchor to the query's curve, and from there to the query.
    pub growth_off_grid: f32,
    pub growth_past_end: f32,
    /// The formula's slope where its curves end, in logs. It is 1 if latency is proportional to the size.
    pub end_slope: f32,
    /// The posterior variance of the formula's growth from the anchor to the query.
    pub weight_variance: f32,
    /// The squared half-width that its curves store for this distance past their ends.
    pub curve_variance: f32,
    /// The share of its knots that are in another regime.
    pub other_regime: f32,
    /// The sum of the [`PriorWidths`] that apply.
    pub prior_width: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calibration {
    /// The mean of the rows' `error_scale`.
    pub mean_error_scale: f32,
    pub factors: ByKind<f32>,
    /// A measured row's half-width, as a multiple of its `error_scale`.
    pub measured_factor: f32,
    /// The half-width at other levels, ascending from level 0.
    pub levels: Vec<LevelFactor>,
    /// The unit of log distance for [`ExtrapolationWidths::local`].
    pub unit_log_distance: f32,
    pub extrapolation: ExtrapolationWidths,
    /// The half-width where all of a query's knots are in another regime.
    pub other_regime_width: f32,
    /// Past a flat end, a fixed cost may hide growth that is about to start. The upper half-width gains this share of
    /// what growth in proportion to the size would add.
    pub hidden_growth_share: f32,
    /// For each category, the half-width for a value that no row had.
    pub unseen_value_widths: Vec<f32>,
    /// For each size: further than this many times past the data, an answer gets the note `untested_distance`.
    pub tested_distances: Vec<f32>,
    /// Whether a query's distance is the product of its distances in all sizes, or else the largest of them.
    pub multiplies_distances: bool,
    /// The cap on a half-width, which keeps both ends of an interval within an `f32`.
    pub max_half_width: f32,
    pub prior_widths: PriorWidths,
    /// The sizes that no term reads because each is the product of two that the terms do read.
    pub implied_sizes: Vec<u32>,
}

/// What each source of uncertainty adds to the half-width outside the grid, before the table's own factor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ExtrapolationWidths {
    /// For each unit of the error scale, which grows with the distance. Only older files have a value other than 0.
    pub local: f32,
    /// For each posterior deviation of the formula's growth.
    pub weights: f32,
    /// For each unit of the formula's growth off the grid, where no residual model corrects it.
    pub off_grid_growth: f32,
    /// For the root of the log distance off the grid.
    pub off_grid_distance: f32,
    /// On the upper side only: for each unit of growth, since kernels slow down in ways that no term has.
    pub slowdown: f32,
    /// On the upper side only: for the root of what the growth to a larger batch falls short of proportion. Where a
    /// fixed cost hides the work, the library may change kernels.
    pub larger_batch: f32,
}

/// Something for the lower half of an interval, and for the upper.
#[derive(Clone, Copy, Debug, Default)]
pub struct BySide<T> {
    pub below: T,
    pub above: T,
}

/// The half-width of the interval at one level, over that at 90%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LevelFactor {
    pub level: f64,
    pub factor: f32,
}

/// Half-widths for what no held-out row can test. From `past_end` on, they are for each unit of log distance.
/// Only format 1 has `past_end` and `off_grid`, in place of the [`ExtrapolationWidths`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriorWidths {
    /// Values that were all seen, but never together.
    pub unseen_combination: f32,
    pub unseen_regime: f32,
    pub past_end: f32,
    pub off_grid: f32,
    /// Outside the curves of the query's own variant, where other variants have rows. Past 1, the root of
    /// the log distance counts.
    pub outside_curves: f32,
    /// Along a size that was measured at one value.
    pub single_value: f32,
    /// No more of the log distance counts for that. From a cached prefix of 0, any other is many times out.
    pub max_single_value_distance: f32,
    /// Along a size that no term reads.
    pub unscaled: f32,
    /// Along a size of which both hold.
    pub unscaled_single_value: f32,
}

impl<T: Copy> ByKind<T> {
    /// In the order of [`QueryKind::ALL`].
    #[inline(always)]
    pub fn to_array(self) -> [T; 4] {
        [self.scatter, self.gap, self.shape, self.beyond]
    }

    pub fn from_array([scatter, gap, shape, beyond]: [T; 4]) -> Self {
        Self { scatter, gap, shape, beyond }
    }

    pub fn of(self, kind: QueryKind) -> T {
        self.to_array()[kind as usize]
    }
}

impl<T> BySide<T> {
    pub fn side(self, is_above: bool) -> T {
        if is_above { self.above } else { self.below }
    }
}

impl QueryKind {
    pub const ALL: [Self; 4] = [Self::Scatter, Self::Gap, Self::Shape, Self::Beyond];

    /// The name of the split that asks such queries.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scatter => "scatter",
            Self::Gap => "gap",
            Self::Shape => "shape",
            Self::Beyond => "beyond",
        }
    }
}

impl Calibration {
    /// The squared half-width that each kind of query adds when its factor is 1.
    #[inline(always)]
    pub fn unit_variances(&self, uncertainty: &Uncertainty) -> BySide<ByKind<f32>> {
        let local = uncertainty.error_scale * uncertainty.error_scale;
        // Away from the knots, the error has less to do with the local noise.
        let broad = uncertainty.error_scale * self.mean_error_scale;
        let (gap, shape) = (local * uncertainty.variance_along.sqrt(), broad * uncertainty.variance_across.sqrt());
        let is_outside = uncertainty.past_end + uncertainty.off_grid > 0.0;
        let beyond = if is_outside { self.extrapolation_variances(uncertainty, broad) } else { BySide::default() };
        let with = |beyond| ByKind { scatter: local, gap, shape, beyond };
        BySide { below: with(beyond.below), above: with(beyond.above) }
    }

    #[inline(always)]
    fn extrapolation_variances(&self, uncertainty: &Uncertainty, broad: f32) -> BySide<f32> {
        let (widths, square) = (&self.extrapolation, |x: f32| x * x);
        let distance = (uncertainty.past_end + uncertainty.off_grid) / self.unit_log_distance;
        let spread = if distance < 1.0 { distance * distance.sqrt() } else { distance * distance };
        let below = square(widths.local) * broad.sqrt() * self.mean_error_scale * spread
            + square(widths.weights) * uncertainty.weight_variance
            + square(widths.off_grid_growth * uncertainty.growth_off_grid)
            + square(widths.off_grid_distance) * uncertainty.off_grid
            + uncertainty.curve_variance;
        let growth = max(uncertainty.growth_off_grid + uncertainty.growth_past_end, 0.0);
        let shortfall = max(uncertainty.larger_batch - max(uncertainty.growth_off_grid, 0.0), 0.0);
        BySide { below, above: below + square(widths.slowdown * growth) + square(widths.larger_batch) * shortfall }
    }

    /// The squared half-width that no factor scales.
    #[inline(always)]
    pub fn prior_variances(&self, uncertainty: &Uncertainty) -> BySide<f32> {
        let other_regime = self.other_regime_width * uncertainty.other_regime;
        let below = uncertainty.prior_width * uncertainty.prior_width + other_regime * other_regime;
        let flatness = max(1.0 - uncertainty.end_slope, 0.0);
        let shortfall = max(uncertainty.past_end - uncertainty.growth_past_end, 0.0);
        let hidden = self.hidden_growth_share * flatness * flatness * shortfall;
        BySide { below, above: below + hidden * hidden }
    }

    /// The log half-widths, at the level that `level_factor` stands for.
    #[inline(always)]
    pub(crate) fn half_widths(&self, uncertainty: &Uncertainty, level_factor: f32) -> BySide<f32> {
        let (prior, unit) = (self.prior_variances(uncertainty), self.unit_variances(uncertainty));
        BySide {
            below: self.half_width(prior.below, unit.below, uncertainty.repeat_spread, level_factor),
            above: self.half_width(prior.above, unit.above, uncertainty.repeat_spread, level_factor),
        }
    }

    #[inline(always)]
    fn half_width(&self, prior_variance: f32, unit_variances: ByKind<f32>, least: f32, level_factor: f32) -> f32 {
        let mut variance = prior_variance;
        for (factor, unit_variance) in self.factors.to_array().into_iter().zip(unit_variances.to_array()) {
            variance += factor * factor * unit_variance;
        }
        min(max(max(variance, 1e-10).sqrt(), least) * level_factor, self.max_half_width)
    }

    /// The log half-width at a measured row, where it stands for the noise of a repeat.
    #[inline(always)]
    pub(crate) fn measured_half_width(&self, uncertainty: &Uncertainty, level_factor: f32) -> f32 {
        let half_width = max(self.measured_factor * uncertainty.error_scale, uncertainty.repeat_spread);
        min(half_width * level_factor, self.max_half_width)
    }

    pub(crate) fn validate(&self, sizes: usize, categories: usize) -> Result<(), FailedCheck> {
        let prior = &self.prior_widths;
        let mut widths = vec![self.mean_error_scale, self.measured_factor, self.other_regime_width];
        let ExtrapolationWidths { local, weights, off_grid_growth, off_grid_distance, slowdown, larger_batch } =
            self.extrapolation;
        widths.extend([
            local,
            weights,
            off_grid_growth,
            off_grid_distance,
            slowdown,
            larger_batch,
            self.hidden_growth_share,
        ]);
        widths.extend(&self.unseen_value_widths);
        ensure(self.unseen_value_widths.len() == categories, "each category has a width for an unseen value")?;
        widths.extend(self.factors.to_array());
        widths.extend([prior.unseen_combination, prior.unseen_regime, prior.past_end]);
        widths.extend([
            prior.off_grid,
            prior.outside_curves,
            prior.single_value,
            prior.max_single_value_distance,
            prior.unscaled,
            prior.unscaled_single_value,
        ]);
        ensure(widths.iter().all(|width| (0.0..=f32::MAX).contains(width)), "the interval's factors are not negative")?;
        LevelFactor::validate(&self.levels)?;
        ensure((0.01..=100.0).contains(&self.unit_log_distance), "the interval's unit of distance is positive")?;
        let tested = &self.tested_distances;
        ensure(
            tested.len() == sizes && tested.iter().all(|&distance| distance >= 1.0),
            "each size has a tested distance",
        )?;
        ensure((0.0..=12.0).contains(&self.max_half_width), "a log half-width is at most 12")
    }
}

impl LevelFactor {
    /// The half-width at a level over that at 90%, interpolated in the log of the tail's probability.
    pub fn at(levels: &[Self], level: f64) -> f32 {
        let next = levels.partition_point(|known| known.level < level).clamp(1, levels.len() - 1);
        let (below, above) = (levels[next - 1], levels[next]);
        let log_tail = |level: f64| (1.0 - level).ln();
        let share = (log_tail(level) - log_tail(below.level)) / (log_tail(above.level) - log_tail(below.level));
        below.factor * (1.0 - share as f32) + above.factor * share as f32
    }

    pub(crate) fn validate(levels: &[Self]) -> Result<(), FailedCheck> {
        let ascend = levels.len() >= 2 && levels.is_sorted_by(|a, b| a.level < b.level);
        let is_valid = |known: &Self| (0.0..1.0).contains(&known.level) && (0.0..=f32::MAX).contains(&known.factor);
        ensure(ascend && levels.iter().all(is_valid), "the interval's levels ascend from 0 to 1")
    }
}
