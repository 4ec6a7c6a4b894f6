//! Settings that concern a table as a whole.

use super::setting::{Setting, Stage, settings};

settings! {
    /// What a table must have, and how the fit is sized to it.
    TableParams {
        /// The seed of every random choice in training.
        seed: u64 = 0 in 0..=4_294_967_295u64,
        /// Fewer leave nothing to cross-validate on.
        min_configurations: usize = 8 in 8..=1000,
        /// Up to this many configurations a fit is cheap, and overfits. So cross-validation uses more folds, and
        /// trains as long as the final fit does.
        small_rows: usize = 200 in 8..=100_000,
        /// Past this many, a table gets larger residual models and fewer folds.
        large_rows: usize = 3000 in 8..=10_000_000,
    }
}

settings! {
    /// The trees that say which kernel ran, and where rows cost nothing.
    DecisionTreeParams {
        /// Bounds a query's time.
        max_depth: usize = 24 in 1..=64,
        /// linfa-trees counts in `f32`, and sorts every column for each split.
        max_rows_per_split: usize = 4000 in 10..=1_000_000,
        /// A thin sweep's tree must hold up in this many folds of cross-validation.
        folds: usize = 5 in 2..=20,
        /// Its accuracy there must be halfway between guessing among two kernels and knowing.
        min_accuracy: f64 = 0.75 in 0.0..=1.0,
    }
}

settings! {
    /// What `audit` calls an outlier, and an answer a `suspect_row`.
    AuditParams {
        /// A lone row must be this far from the others' prediction in log latency: about 25%.
        min_error: f32 = 0.22 in 0.0..=5.0,
        /// It must also be this many times the local error scale off.
        min_standardised_error: f32 = 6.0 in 1.0..=100.0,
        /// A spike must stand this far out from its neighbours in log latency: about a third.
        min_spike: f32 = 0.28 in 0.0..=5.0,
    }
}
