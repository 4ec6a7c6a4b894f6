//! Settings that concern a table as a whole.

use super::setting::{Setting, Stage, settings};

settings! {
    /// What a table must have, and how the fit is sized to it.
    TableParams {
        /// The seed of every random choice in training.
        seed: u64 = 0 in 0..=4_294_967_295u64,
        /// Up to this many configurations a fit is cheap, and overfits. So cross-validation uses more folds.
        small_rows: usize = 200 in 8..=100_000,
        /// Past this many, a table gets larger residual models and fewer folds.
        large_rows: usize = 3000 in 8..=10_000_000,
    }
}

impl TableParams {
    pub(crate) fn is_large(&self, configurations: usize) -> bool {
        configurations > self.large_rows
    }
}
