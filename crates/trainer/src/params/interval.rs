//! Settings of the prediction interval.

use super::setting::{Setting, Stage, settings};
use kernelcast_model::interval::{ByKind, PriorWidths};

/// Each level, with its half-width over that at 90%, as they roughly are on the public sweeps.
pub const PRIOR_LEVEL_FACTORS: [(f64, f64); 9] = [
    (0.0, 0.0),
    (0.5, 0.33),
    (0.7, 0.54),
    (0.8, 0.71),
    (0.9, 1.0),
    (0.95, 1.33),
    (0.98, 1.85),
    (0.99, 2.35),
    (0.999, 4.5),
];

settings! {
    /// The folds on which the interval is calibrated. Each imitates one kind of query.
    CrossValidationParams {
        /// The share of the configurations that a random fold holds out.
        scatter_share: f64 = 0.15 in 0.01..=0.5,
        /// The same for a large table, which holds out ticks in the same fold.
        large_scatter_share: f64 = 0.06 in 0.01..=0.5,
        /// A small table needs this many random folds for enough held-out rows.
        small_scatter_folds: usize = 5 in 1..=100,
        /// One tick of the size axis in this many is held out.
        tick_period: usize = 4 in 2..=100,
        /// The same for a large table.
        large_tick_period: usize = 7 in 2..=100,
        /// The top this-many times of each curve is held out. Further out, an answer says `untested_distance`.
        distance: f32 = 4.0 in 1.1..=1000.0,
        /// A fold that keeps under this share of the rows says little about the whole model.
        min_kept_share: f64 = 0.25 in 0.0..=1.0,
        /// It must also keep this many.
        min_kept_rows: usize = 6 in 6..=1000,
        /// A quantile needs no more held-out rows from a fold.
        max_scored_rows: usize = 4000 in 10..=10_000_000,
    }
}

settings! {
    /// The conformal calibration of the interval's four factors. Their priors are rough values on the public sweeps.
    CalibrationParams {
        /// For a hole in the grid.
        prior_scatter: f64 = 2.8 in 0.01..=100.0,
        /// For a query between ticks. It and the next two scale with the table's own scatter factor.
        prior_gap: f64 = 2.0 in 0.01..=100.0,
        /// For another shape.
        prior_shape: f64 = 3.5 in 0.01..=100.0,
        /// For a query past the data.
        prior_beyond: f64 = 6.0 in 0.01..=100.0,
        /// A prior counts as this many held-out rows.
        prior_samples: f64 = 15.0 in 0.001..=1e6,
        /// One fold can be lucky, but a harder query is never free. The gap factor keeps this share of its prior.
        min_gap_share: f64 = 0.2 in 0.0..=1.0,
        /// The same for the shape factor.
        min_shape_share: f64 = 0.3 in 0.0..=1.0,
        /// The same for the beyond factor.
        min_beyond_share: f64 = 0.4 in 0.0..=1.0,
        /// One bad row must not set a factor. A handful of rows can raise it to this many times its prior.
        max_over_prior: f64 = 2.0 in 1.0..=1e6,
        /// That cap rises by 1 for each this many rows.
        samples_per_cap: f64 = 20.0 in 0.001..=1e6,
        /// The scatter factor's prior is at most this share of what would cover all rows, to leave the others room.
        max_scatter_share: f64 = 0.8 in 0.01..=1.0,
        /// The prior of another level's width counts as this many rows in that level's tail.
        prior_tail_samples: f64 = 10.0 in 0.001..=1e6,
        /// With this many repeated configurations, they set a measured row's interval.
        min_repeats: usize = 20 in 2..=100_000,
        /// Keeps both ends of an interval within an `f32`.
        max_half_width: f32 = 12.0 in 0.1..=12.0,
    }
}

settings! {
    /// Log half-widths at 90% for what no fold can test. They are judgements, and go into the model.
    PriorWidthParams {
        /// A category's value that no row had may be twice as fast or as slow.
        unseen_value: f32 = 0.8 in 0.0..=12.0,
        /// Values that were seen, but never together, only lack their interaction.
        unseen_combination: f32 = 0.35 in 0.0..=12.0,
        /// Another algorithm. A test holds this to 85% coverage on real rows.
        unseen_regime: f32 = 1.1 in 0.0..=12.0,
        /// For each unit of log distance past a curve's end, so that even a perfect fit widens.
        past_end: f32 = 0.02 in 0.0..=12.0,
        /// The same past the distance that cross-validation reaches, where a kernel may change in ways that no term has.
        untested: f32 = 0.1 in 0.0..=12.0,
        /// The same outside the range of another size.
        off_grid: f32 = 0.08 in 0.0..=12.0,
        /// The same outside the curves of the query's own variant, as where one kernel was swept at fewer head counts.
        /// It is the median need of 20 such cuts of the tables in `data/`.
        outside_curves: f32 = 0.14 in 0.0..=12.0,
        /// The same along a size with one measured value. A test holds this to 85% coverage on real rows.
        single_value: f32 = 0.3 in 0.0..=12.0,
        /// The same along a size that no term reads, and whose rows showed no effect.
        unscaled: f32 = 0.3 in 0.0..=12.0,
        /// The same if it also had one value. It may well scale the latency in proportion.
        unscaled_single_value: f32 = 1.0 in 0.0..=12.0,
    }
}

impl CalibrationParams {
    pub(crate) fn priors(&self) -> ByKind<f64> {
        [self.prior_scatter, self.prior_gap, self.prior_shape, self.prior_beyond]
    }

    pub(crate) fn min_shares(&self) -> ByKind<f64> {
        [0.0, self.min_gap_share, self.min_shape_share, self.min_beyond_share]
    }
}

impl PriorWidthParams {
    pub(crate) fn for_model(&self) -> PriorWidths {
        PriorWidths {
            unseen_value: self.unseen_value,
            unseen_combination: self.unseen_combination,
            unseen_regime: self.unseen_regime,
            past_end: self.past_end,
            untested: self.untested,
            off_grid: self.off_grid,
            outside_curves: self.outside_curves,
            single_value: self.single_value,
            unscaled: self.unscaled,
            unscaled_single_value: self.unscaled_single_value,
        }
    }
}
