//! How wide an answer's interval is.

use super::all_finite;
use kernelcast_features::math::greatest;
use serde::{Deserialize, Serialize};

/// The levels at which `Calibration::level_factors` is known.
pub const LEVELS: [f64; 9] = [0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999];
/// The inner splits reach this many times past their training rows.
pub const TESTED_DISTANCE: f32 = 4.0;

/// The reasons to doubt an answer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Doubt {
    /// The typical log error nearby.
    pub spread: f32,
    /// How far it is from measured values along the size axis, and across the other sizes.
    pub between: f32,
    pub across: f32,
    /// The log distance past the ends of the curves, and outside the grid in other sizes.
    pub past_end: f32,
    pub off_grid: f32,
    /// A log half-width for what no inner split can test.
    pub untested: f32,
}

/// Multipliers that made the inner splits' 90% intervals hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub typical_spread: f32,
    /// For a hole in the grid, a gap between its lines, another shape, and 4 times past its end.
    pub factors: [f32; 4],
    /// For a measured row: the noise of its repeats, or an estimate of that.
    pub measured: f32,
    /// Each of `LEVELS`' half-width over the 90% one.
    pub level_factors: [f32; LEVELS.len()],
}

impl Calibration {
    /// The squared half-width that each of `factors` gives when it is 1.
    #[inline(always)]
    pub fn variances(&self, doubt: &Doubt) -> [f32; 4] {
        // Away from the knots, the error has less to do with the local noise.
        let broad = doubt.spread * self.typical_spread;
        let reach = (doubt.past_end + doubt.off_grid) / TESTED_DISTANCE.ln();
        let beyond = if reach < 1.0 { reach * reach.sqrt() } else { reach * reach };
        [
            doubt.spread * doubt.spread,
            doubt.spread * doubt.spread * doubt.between.sqrt(),
            broad * doubt.across.sqrt(),
            broad.sqrt() * self.typical_spread * beyond,
        ]
    }

    /// The half-width of the 90% interval, in log latency.
    #[inline(always)]
    pub fn half_width(&self, doubt: &Doubt) -> f32 {
        let mut variance = doubt.untested * doubt.untested;
        for (factor, unit) in self.factors.iter().zip(self.variances(doubt)) {
            variance += factor * factor * unit;
        }
        greatest(variance, 1e-10).sqrt()
    }

    /// What to multiply `half_width` by for another level, from 0 to the last of `LEVELS`.
    pub fn level_factor(&self, level: f64) -> f32 {
        let above = LEVELS.partition_point(|&known| known < level).clamp(1, LEVELS.len() - 1);
        let tail = |level: f64| (1.0 - level).ln();
        let share = (tail(level) - tail(LEVELS[above - 1])) / (tail(LEVELS[above]) - tail(LEVELS[above - 1]));
        self.level_factors[above - 1] * (1.0 - share as f32) + self.level_factors[above] * share as f32
    }

    pub(crate) fn is_sound(&self) -> bool {
        let values = || self.factors.iter().chain(&self.level_factors).chain([&self.typical_spread, &self.measured]);
        all_finite(values()) && values().all(|value| *value >= 0.0)
    }
}
