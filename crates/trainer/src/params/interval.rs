//! Settings of the prediction interval.

use super::setting::{Setting, Stage, settings};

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
        /// That for the generic op. The disagreement of its formulas already widens its interval.
        generic_prior_beyond: f64 = 1.25 in 0.01..=100.0,
        /// How a table extrapolates from a part of its rows says little of how it does from all. So the beyond factor
        /// moves at most this share of the way to its held-out rows', in logs.
        beyond_weight: f64 = 0.4 in 0.0..=1.0,
        /// That share for the generic op, whose folds find other terms than the whole table does.
        generic_beyond_weight: f64 = 0.1 in 0.0..=1.0,
        /// A prior counts as this many held-out rows.
        prior_samples: f64 = 15.0 in 0.001..=1e6,
    }
}

settings! {
    /// How a generic op's curve goes on past its end, and what each source of uncertainty adds to the log half-width outside
    /// the grid. The widths were fitted for the best interval score on the public corpus, and then rounded and adjusted.
    ExtrapolationParams {
        /// The generic op's terms may grow where the kernel doesn't. If a curve's last doubling was flatter than what is
        /// expected of the next, the growth moves this share of the way to it.
        generic_flattening: f32 = 0.4 in 0.0..=1.0,
        /// Past a curve's end, the mean of the generic op's formulas has this weight beside the Gaussian process.
        ensemble_weight: f32 = 0.3 in 0.0..=1.0,
        /// For each standard deviation of the growth among the generic op's formulas.
        ensemble_spread: f32 = 1.6 in 0.0..=100.0,
        /// For the difference between their mean and the Gaussian process.
        ensemble_against_gp: f32 = 1.1 in 0.0..=100.0,
        /// For each posterior deviation of the formula's growth.
        weights: f32 = 0.9 in 0.0..=100.0,
        /// For the rise in the Gaussian process's error scale past a curve's end.
        gp_error: f32 = 1.7 in 0.0..=100.0,
        /// For the difference there between the trees' growth and the networks'.
        trees_against_networks: f32 = 0.8 in 0.0..=100.0,
        /// For the formula's growth off the grid, times its error on the rows at the 90% level.
        off_grid_growth: f32 = 0.45 in 0.0..=100.0,
        /// For the root of the log distance off the grid.
        off_grid_distance: f32 = 0.07 in 0.0..=100.0,
        /// On the upper side, for all of the formula's growth. The generic op has the spread of its formulas in its place.
        slowdown: f32 = 0.04 in 0.0..=100.0,
        /// On the upper side, for the root of what the growth to a larger batch falls short of proportion.
        larger_batch: f32 = 0.18 in 0.0..=100.0,
        /// That for the generic op, whose terms may miss what a larger batch costs.
        generic_larger_batch: f32 = 0.47 in 0.0..=100.0,
        /// For knots in another regime, whose residuals don't apply, times that same error of the formula.
        other_regime: f32 = 0.8 in 0.0..=100.0,
        /// Past a flat end, the upper half-width gains this share of what proportional growth would add. It is small,
        /// because the op's terms and the corpus say when growth starts.
        hidden_growth: f32 = 0.04 in 0.0..=2.0,
        /// That share for a user's formula, or an op that the corpus lacks.
        unchecked_hidden_growth: f32 = 0.3 in 0.0..=2.0,
        /// That share for the generic op, if some of its rows are clearly past their fixed costs.
        generic_hidden_growth: f32 = 0.2 in 0.0..=2.0,
        /// If none is, growth may start right after the last row.
        flat_hidden_growth: f32 = 0.8 in 0.0..=2.0,
    }
}
