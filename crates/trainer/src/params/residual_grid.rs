//! Settings of the Gaussian process, and of the grid that stores its results.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The fit of the ARD kernel, by Adam on the log marginal likelihood of small neighbourhoods.
    GpKernelParams {
        /// A table of up to this many rows is one neighbourhood.
        max_exact_rows: usize = 128 in 128..=2000,
        /// A larger one is sampled by this many.
        neighbourhoods: usize = 48 in 2..=1000,
        /// The time is cubic in their size.
        neighbourhood_rows: usize = 64 in 4..=128,
        /// A neighbourhood is found among this many rows around its centre, in the sweep's order.
        max_searched_rows: usize = 10_000 in 200..=10_000_000,
        /// Distances are jittered by up to this in their logarithm. That mixes in further rows, which show the
        /// longer length scales.
        jitter: f32 = 1.0 in 0.0..=10.0,
        /// Many rows outweigh the prior no more than this many do.
        effective_rows: usize = 1000 in 1..=1_000_000,
        /// The prior inverse length scales sum to this, over the scaled features.
        prior_inverse_length: f64 = 1.5 in 0.001..=1000.0,
        /// The prior of the noise's variance, as a share of the residuals'.
        prior_noise_share: f64 = 0.05 in 1e-6..=1.0,
        /// The prior deviation of each log parameter.
        prior_std: f64 = 1.5 in 0.01..=100.0,
        /// This share of the variance is added to the noise, to keep systems solvable in single precision.
        min_noise_share: f32 = 1e-3 in 1e-5..=1.0,
        /// The optimiser's steps on a table that is one neighbourhood.
        exact_steps: usize = 40 in 1..=10_000,
        /// Steps on a larger one, whose gradients are noisy.
        steps: usize = 64 in 1..=10_000,
        /// Neighbourhoods in each of those steps.
        batch_size: usize = 3 in 1..=1000,
        /// At the start. It falls linearly to 0.
        learning_rate: f64 = 0.35 in 0.001..=2.0,
        /// A short memory of the gradient, for so few steps.
        beta_1: f64 = 0.8 in 0.0..=0.999,
        /// The same for its square.
        beta_2: f64 = 0.95 in 0.0..=0.9999,
    }
}

settings! {
    /// Kriging from the 32 nearest rows.
    GpParams {
        /// A search of the k-d tree stops after this many leaves, which bounds its time on large tables.
        max_leaves: usize = 40 in 1..=1_000_000,
        /// Among rows, kriging does better with only this share of the residual models' prediction in its mean.
        residual_model_weight: f32 = 0.6 in 0.0..=1.0,
        /// The same in a table with enough rows to fit those models well.
        ample_residual_model_weight: f32 = 0.85 in 0.0..=1.0,
        /// That takes more rows than this.
        ample_rows: usize = 10_000 in 1..=100_000_000,
        /// A row that the residual models cannot fit is probably noisy. This share of its squared misfit is added
        /// to its noise.
        misfit_as_noise: f32 = 0.3 in 0.0..=10.0,
        /// In the local error scale, the neighbour of rank `r` has the weight `1 / (r + this)`.
        rank_offset: f32 = 5.0 in 0.1..=1000.0,
        /// The whole table's mean has this weight beside them.
        global_weight: f32 = 0.25 in 0.001..=1000.0,
        /// No measurement is more exact than this, in log latency.
        min_error_scale: f32 = 5e-4 in 1e-6..=1.0,
        /// A formula fits a handful of rows too well for their errors to say much. So this, over the number of rows, is
        /// added to the error scale in quadrature.
        few_rows_error_scale: f32 = 0.7 in 0.0..=100.0,
        /// An answer may beat the roofline by as much as one of this many nearest rows does.
        roofline_neighbours: usize = 4 in 0..=32,
    }
}

settings! {
    /// Where the grid gets knots, and how a query interpolates them. The last five go into the model.
    GridParams {
        /// Whole curves are filled in only while the full grid has no more knots than this.
        max_completed_knots: usize = 16_000 in 0..=100_000,
        /// Holes in curves are filled only while that makes no more knots than this for each row.
        knots_per_row: usize = 4 in 1..=1000,
        /// The same for scattered rows, whose curves are nearly all holes.
        scattered_knots_per_row: usize = 24 in 1..=1000,
        /// Bounds a model's size, unless its rows alone need more.
        max_knots: usize = 400_000 in 100_000..=100_000_000,
        /// A table with that many rows may still have this many knots for each.
        min_knots_per_row: f64 = 1.5 in 1.0..=100.0,
        /// A wide step between ticks is cut at each doubling, into this many parts at most.
        max_subdivisions: f64 = 6.0 in 1.0..=64.0,
        /// With fewer rows for each curve, the rows are scattered.
        min_rows_per_curve: f64 = 2.5 in 1.0..=100.0,
        /// They are also if under this share of their steps along a curve go to the next tick: a thin sample.
        min_adjacent_share: f64 = 0.3 in 0.0..=1.0,
        /// That test needs this many rows for each tick.
        min_rows_per_tick: usize = 5 in 1..=1000,
        /// An axis's inverse length scale is the kernel's mean rate at this many rows.
        probes: usize = 64 in 1..=100_000,
        /// Each is moved by this factor.
        probe_step: f64 = 1.5 in 1.01..=10.0,
        /// Enough for a query that is off the grid in four sizes besides the size axis.
        max_corners: u32 = 16 in 1..=16,
        /// A measurement's own noise reaches this share of the way to the next knot, so that answers don't jump.
        nugget_range: f32 = 0.3 in 0.001..=1.0,
        /// It reaches this far in log size where there is no next knot.
        nugget_range_outside: f32 = 0.2 in 0.001..=10.0,
        /// Across a tile's edge another kernel runs, which has only this share of a knot's residual.
        correlation_across_tiles: f32 = 0.7 in 0.0..=1.0,
        /// A size that a query leaves out is filled in from the matching rows if there are this many. One or two
        /// could be a coincidence.
        min_rows_to_fill_in: u32 = 3 in 1..=1000,
    }
}
