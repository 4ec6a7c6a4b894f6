//! Settings of the prediction interval.

use super::setting::{Setting, Stage, settings};
use kernelcast_model::interval::{ExtrapolationWidths, PriorWidths};

/// The level that all half-widths are given for.
pub const LEVEL: f64 = 0.9;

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
        /// One fold holds out the top this-many times of each curve.
        distance: f32 = 4.0 in 1.1..=1000.0,
        /// Another holds out this much, and the top `distance` times of the batch size too.
        far_distance: f32 = 16.0 in 1.1..=1000.0,
        /// A distance counts as tested if this many held-out rows lay that far out.
        min_tested_rows: usize = 3 in 1..=10_000,
        /// A fold that keeps under this share of the rows says little about the whole model.
        min_kept_share: f64 = 0.2 in 0.0..=1.0,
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
        /// For a query between ticks. It and the next scale with the table's own scatter factor.
        prior_gap: f64 = 2.0 in 0.01..=100.0,
        /// For another shape.
        prior_shape: f64 = 3.5 in 0.01..=100.0,
        /// For a query outside the data. Its parts are scaled to the public sweeps already.
        prior_beyond: f64 = 1.1 in 0.01..=100.0,
        /// The same for a user's formula, or an op that the corpus lacks, which may miss some work.
        unchecked_prior_beyond: f64 = 1.6 in 0.01..=100.0,
        /// The same for the generic op, whose terms may be the wrong ones.
        generic_prior_beyond: f64 = 2.2 in 0.01..=100.0,
        /// How a table extrapolates from a part of its rows says little of how it does from all. So the beyond factor
        /// moves at most this share of the way to its held-out rows', in logs.
        beyond_weight: f64 = 0.4 in 0.0..=1.0,
        /// A prior counts as this many held-out rows.
        prior_samples: f64 = 15.0 in 0.001..=1e6,
        /// One fold can be lucky, but a harder query is never free. The gap factor keeps this share of its prior.
        min_gap_share: f64 = 0.2 in 0.0..=1.0,
        /// The same for the shape factor.
        min_shape_share: f64 = 0.3 in 0.0..=1.0,
        /// The held-out rows' beyond factor counts as at least this share of its prior, and at most the inverse.
        min_beyond_share: f64 = 0.3 in 0.01..=1.0,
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
        /// Repeats that differ by more than this share are more than noise apart, and widen the interval around them.
        max_repeat_noise: f64 = 0.1 in 0.0..=10.0,
        /// That interval reaches this many times as far as they do, so that the next repeat is inside it too.
        repeat_margin: f64 = 1.1 in 1.0..=10.0,
        /// Keeps both ends of an interval within an `f32`.
        max_half_width: f32 = 12.0 in 0.1..=12.0,
    }
}

settings! {
    /// What each source of doubt adds to the log half-width outside the grid. They were fitted for the best interval
    /// score on about 50 tables of the public corpus, and then rounded and adjusted by hand.
    ExtrapolationParams {
        /// A curve follows the Gaussian process for this many doublings past its end, and then the formula's slope.
        doublings: usize = 4 in 1..=6,
        /// The generic op's terms may grow where the kernel doesn't. If a curve's last doubling was flatter than what is
        /// expected of the next, the growth moves this share of the way to it.
        generic_flattening: f32 = 0.4 in 0.0..=1.0,
        /// For the local error scale, which grows with the distance.
        local: f32 = 1.0 in 0.0..=100.0,
        /// For each posterior deviation of the formula's growth.
        weights: f32 = 0.9 in 0.0..=100.0,
        /// For the rise in the Gaussian process's error scale past a curve's end.
        gp_error: f32 = 1.7 in 0.0..=100.0,
        /// For the difference there between the trees' growth and the networks'.
        trees_against_networks: f32 = 0.8 in 0.0..=100.0,
        /// For that between the answer, which never falls, and the Gaussian process.
        answer_against_gp: f32 = 1.0 in 0.0..=100.0,
        /// For that between the answer and the formula's growth alone.
        answer_against_formula: f32 = 0.3 in 0.0..=100.0,
        /// For the formula's growth off the grid, times its error on the rows at the 90% level.
        off_grid_growth: f32 = 0.45 in 0.0..=100.0,
        /// For the root of the log distance off the grid.
        off_grid_distance: f32 = 0.07 in 0.0..=100.0,
        /// On the upper side, for all of the formula's growth.
        slowdown: f32 = 0.04 in 0.0..=100.0,
        /// On the upper side, for the root of what the growth to a larger batch falls short of proportion.
        larger_batch: f32 = 0.18 in 0.0..=100.0,
        /// For knots in another regime, whose residuals don't apply, times that same error of the formula.
        other_regime: f32 = 0.8 in 0.0..=100.0,
    }
}

settings! {
    /// Log half-widths at 90% for what no fold can test. They are judgements, and go into the model.
    PriorWidthParams {
        /// A category's value that no row had may be twice as fast or as slow.
        unseen_value: f64 = 0.8 in 0.0..=12.0,
        /// That counts as this many values, beside how much the category's measured values differ.
        unseen_value_samples: f64 = 0.3 in 0.001..=1e6,
        /// Fewer values say too little of the next, and keep the prior.
        min_values: usize = 4 in 2..=1000,
        /// Their differences are worked out at this many rows.
        sampled_rows: usize = 300 in 1..=1_000_000,
        /// Past a flat end, the upper half-width gains this share of what proportional growth would add. It is small,
        /// because the op's terms and the corpus say when growth starts.
        hidden_growth: f32 = 0.04 in 0.0..=2.0,
        /// The same for a user's formula, or an op that the corpus lacks.
        unchecked_hidden_growth: f32 = 0.3 in 0.0..=2.0,
        /// The same for the generic op, where nothing says so. Growth may start right after the last row.
        generic_hidden_growth: f32 = 0.8 in 0.0..=2.0,
        /// Values that were seen, but never together, only lack their interaction.
        unseen_combination: f32 = 0.35 in 0.0..=12.0,
        /// Another algorithm. A test holds this to 85% coverage on real rows.
        unseen_regime: f32 = 0.6 in 0.0..=12.0,
        /// For the log distance (past 1, its root) outside the curves of the query's own variant, as where one kernel was swept at
        /// fewer head counts. A test holds this to 85% coverage on real rows.
        outside_curves: f32 = 0.15 in 0.0..=12.0,
        /// For each unit of log distance along a size with one measured value, where no row checks the terms. A test
        /// holds this to 85% coverage on real rows.
        single_value: f32 = 0.2 in 0.0..=12.0,
        /// No more of that distance counts. From a cached prefix of 0, any other is thousands of times out.
        max_single_value_distance: f32 = 1.4 in 0.0..=100.0,
        /// For each unit of log distance along a size that no term reads, and whose rows showed no effect.
        unscaled: f32 = 0.3 in 0.0..=12.0,
        /// The same if it also had one value. It may well scale the latency in proportion.
        unscaled_single_value: f32 = 1.0 in 0.0..=12.0,
    }
}

/// How far an op's terms can be trusted outside a table's rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Provenance {
    /// They have been fitted to the corpus.
    Corpus,
    /// A user's formula, or an op that the corpus lacks.
    Unchecked,
    Generic,
}

impl ExtrapolationParams {
    /// `formula_error` is the formula's error on the rows, at the 90% level.
    pub(crate) fn for_model(&self, formula_error: f32) -> ExtrapolationWidths {
        ExtrapolationWidths {
            local: self.local,
            weights: self.weights,
            off_grid_growth: self.off_grid_growth * formula_error,
            off_grid_distance: self.off_grid_distance,
            slowdown: self.slowdown,
            larger_batch: self.larger_batch,
        }
    }
}

impl CalibrationParams {
    pub(crate) fn prior_beyond(&self, provenance: Provenance) -> f64 {
        match provenance {
            Provenance::Corpus => self.prior_beyond,
            Provenance::Unchecked => self.unchecked_prior_beyond,
            Provenance::Generic => self.generic_prior_beyond,
        }
    }
}

impl PriorWidthParams {
    pub(crate) fn hidden_growth_share(&self, provenance: Provenance) -> f32 {
        match provenance {
            Provenance::Corpus => self.hidden_growth,
            Provenance::Unchecked => self.unchecked_hidden_growth,
            Provenance::Generic => self.generic_hidden_growth,
        }
    }

    pub(crate) fn for_model(&self) -> PriorWidths {
        PriorWidths {
            unseen_combination: self.unseen_combination,
            unseen_regime: self.unseen_regime,
            outside_curves: self.outside_curves,
            single_value: self.single_value,
            max_single_value_distance: self.max_single_value_distance,
            unscaled: self.unscaled,
            unscaled_single_value: self.unscaled_single_value,
            ..PriorWidths::default()
        }
    }
}
