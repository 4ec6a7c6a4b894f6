//! Scores a feature's thresholds from a histogram of the gradients.
//!
//! An oblivious tree splits all its leaves at the same threshold, so a threshold's score is the sum
//! over both halves of every leaf of `(sum of gradients)^2 / (rows + L2)`.

use super::binning::Thresholds;
use kernelcast_model::residual::LEAVES;

/// More than a feature has thresholds, and a power of two so that indexing needs no check.
const MAX_RANKS: usize = 16;
/// The leaves before the last split.
const MAX_PARENTS: usize = LEAVES / 2;

#[derive(Clone, Copy, Default)]
pub(super) struct HistogramBin {
    pub gradient: f32,
    pub count: f32,
}

impl HistogramBin {
    pub fn add(&mut self, gradient: f32, count: f32) {
        self.gradient += gradient;
        self.count += count;
    }

    fn score(self, l2: f32) -> f32 {
        self.gradient * self.gradient / (self.count + l2)
    }
}

/// The score of each threshold, when the sampled rows are in these `row_leaves`, of which there are `leaves`.
pub(super) fn scores(
    thresholds: &Thresholds,
    row_leaves: &[u8],
    leaves: usize,
    gradients: &[f32],
    l2: f32,
) -> Vec<f32> {
    let mut histograms = [[HistogramBin::default(); MAX_RANKS]; MAX_PARENTS];
    for ((&leaf, &rank), &gradient) in row_leaves.iter().zip(&thresholds.ranks).zip(gradients) {
        histograms[usize::from(leaf) % MAX_PARENTS][usize::from(rank) % MAX_RANKS].add(gradient, 1.0);
    }
    let mut scores = vec![0.0; thresholds.values.len()];
    for histogram in &histograms[..leaves] {
        let (mut left, mut right) = (HistogramBin::default(), HistogramBin::default());
        for bin in &histogram[..=scores.len()] {
            right.add(bin.gradient, bin.count);
        }
        for (score, bin) in scores.iter_mut().zip(histogram) {
            left.add(bin.gradient, bin.count);
            right.add(-bin.gradient, -bin.count);
            *score += left.score(l2) + right.score(l2);
        }
    }
    scores
}
