//! The prediction interval: normalised conformal prediction, with one factor for each kind of query.
//!
//! ```text
//! half-width^2 = sum over kinds of factor^2 * unit variance  +  prior width^2
//! ```
//!
//! The half-width is that of the 90% interval, in log latency. `Calibration::unit_variances` says how
//! each kind's variance grows with a query's distance from the rows.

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

/// A number for each kind of query, in the order of [`QueryKind::ALL`].
pub type ByKind<T> = [T; 4];

/// What makes one answer uncertain.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uncertainty {
    /// The mean absolute leave-one-out error of the rows nearby.
    pub error_scale: f32,
    /// Its Brownian-bridge variance between measured values: along the size axis, and across the other sizes.
    pub variance_along: f32,
    pub variance_across: f32,
    /// Its log distance past the ends of its curves, and the sum of those outside the grid in other ways.
    pub past_end: f32,
    pub off_grid: f32,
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
    /// The log distance at which the unit variance of [`QueryKind::Beyond`] is anchored.
    pub unit_log_distance: f32,
    /// Further than this many times past the data, an answer gets the note `untested_distance`.
    pub tested_distance: f32,
    /// Whether a query's distance is the product of its distances in all sizes, or else the largest of them.
    pub multiplies_distances: bool,
    /// The cap on a half-width, which keeps both ends of an interval within an `f32`.
    pub max_half_width: f32,
    pub prior_widths: PriorWidths,
}

/// The half-width of the interval at one level, over that at 90%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LevelFactor {
    pub level: f64,
    pub factor: f32,
}

/// Half-widths for what no held-out row can test. From `past_end` on, they are for each unit of log distance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PriorWidths {
    pub unseen_value: f32,
    /// Values that were all seen, but never together.
    pub unseen_combination: f32,
    pub unseen_regime: f32,
    pub past_end: f32,
    /// Past the tested distance.
    pub untested: f32,
    pub off_grid: f32,
    /// Outside the curves of the query's own variant, where other variants have rows.
    pub outside_curves: f32,
    /// Along a size that was measured at one value.
    pub single_value: f32,
    /// Along a size that no term reads.
    pub unscaled: f32,
    /// Along a size of which both hold.
    pub unscaled_single_value: f32,
}

impl QueryKind {
    pub const ALL: ByKind<Self> = [Self::Scatter, Self::Gap, Self::Shape, Self::Beyond];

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
    pub fn unit_variances(&self, uncertainty: &Uncertainty) -> ByKind<f32> {
        let local = uncertainty.error_scale * uncertainty.error_scale;
        // Away from the knots, the error has less to do with the local noise.
        let broad = uncertainty.error_scale * self.mean_error_scale;
        let distance = (uncertainty.past_end + uncertainty.off_grid) / self.unit_log_distance;
        let growth = if distance < 1.0 { distance * distance.sqrt() } else { distance * distance };
        [
            local,
            local * uncertainty.variance_along.sqrt(),
            broad * uncertainty.variance_across.sqrt(),
            broad.sqrt() * self.mean_error_scale * growth,
        ]
    }

    /// The log half-width, at the level that `level_factor` stands for.
    #[inline(always)]
    pub(crate) fn half_width(&self, uncertainty: &Uncertainty, level_factor: f32) -> f32 {
        let mut variance = uncertainty.prior_width * uncertainty.prior_width;
        for (factor, unit_variance) in self.factors.iter().zip(self.unit_variances(uncertainty)) {
            variance += factor * factor * unit_variance;
        }
        min(max(variance, 1e-10).sqrt() * level_factor, self.max_half_width)
    }

    /// The same for a measured row, where it stands for the noise of a repeat.
    #[inline(always)]
    pub(crate) fn measured_half_width(&self, error_scale: f32, level_factor: f32) -> f32 {
        min(self.measured_factor * error_scale * level_factor, self.max_half_width)
    }

    /// The half-width at a level over that at 90%, interpolated in the log of the tail's probability.
    pub fn level_factor(&self, level: f64) -> f32 {
        let next = self.levels.partition_point(|known| known.level < level).clamp(1, self.levels.len() - 1);
        let (below, above) = (self.levels[next - 1], self.levels[next]);
        let log_tail = |level: f64| (1.0 - level).ln();
        let share = (log_tail(level) - log_tail(below.level)) / (log_tail(above.level) - log_tail(below.level));
        below.factor * (1.0 - share as f32) + above.factor * share as f32
    }

    pub(crate) fn validate(&self) -> Result<(), FailedCheck> {
        let prior = &self.prior_widths;
        let mut widths = vec![self.mean_error_scale, self.measured_factor];
        widths.extend(self.factors.iter().chain(self.levels.iter().map(|level| &level.factor)));
        widths.extend([
            prior.unseen_value,
            prior.unseen_combination,
            prior.unseen_regime,
            prior.past_end,
            prior.untested,
        ]);
        widths.extend([
            prior.off_grid,
            prior.outside_curves,
            prior.single_value,
            prior.unscaled,
            prior.unscaled_single_value,
        ]);
        ensure(widths.iter().all(|width| (0.0..=f32::MAX).contains(width)), "the interval's factors are not negative")?;
        let ascend = self.levels.len() >= 2 && self.levels.is_sorted_by(|a, b| a.level < b.level);
        let are_shares = self.levels.iter().all(|known| (0.0..1.0).contains(&known.level));
        ensure(ascend && are_shares, "the interval's levels ascend from 0 to 1")?;
        ensure((0.01..=100.0).contains(&self.unit_log_distance), "the interval's unit of distance is positive")?;
        ensure(self.tested_distance >= 1.0, "the tested distance is at least 1")?;
        ensure((0.0..=12.0).contains(&self.max_half_width), "a log half-width is at most 12")
    }
}
