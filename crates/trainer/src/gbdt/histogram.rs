//! Scores a feature's thresholds from a histogram of the gradients.
//!
//! An oblivious tree splits all its leaves at the same threshold, so a threshold's score is the sum
//! over both halves of every leaf of `(sum of gradients)^2 / (rows + L2)`.

use super::binning::Thresholds;

/// More than a feature has thresholds, and a power of two so that indexing needs no check.
const MAX_RANKS: usize = 16;
/// Neighbouring rows share a bin, and each sum waits for the last. Several features' sums don't wait for each other.
pub(super) const FEATURES_AT_ONCE: usize = 4;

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

/// For up to [`FEATURES_AT_ONCE`] features, the score of each threshold, when the sampled rows are in these
/// `row_leaves`, of which there are `leaves`.
pub(super) fn scores(
    features: &[Thresholds],
    row_leaves: &[u8],
    leaves: usize,
    gradients: &[f32],
    l2: f32,
) -> Vec<Vec<f32>> {
    let rows = gradients.len();
    let ranks: [&[u8]; FEATURES_AT_ONCE] = std::array::from_fn(|index| &features[index % features.len()].ranks[..rows]);
    let mut by_leaf = vec![[[HistogramBin::default(); MAX_RANKS]; FEATURES_AT_ONCE]; leaves];
    for (row, (&leaf, &gradient)) in row_leaves.iter().zip(gradients).enumerate() {
        for (histogram, ranks) in by_leaf[usize::from(leaf)].iter_mut().zip(ranks) {
            histogram[usize::from(ranks[row]) % MAX_RANKS].add(gradient, 1.0);
        }
    }
    let mut by_feature: Vec<Vec<f32>> = features.iter().map(|feature| vec![0.0; feature.values.len()]).collect();
    for histograms in &by_leaf {
        for (scores, histogram) in by_feature.iter_mut().zip(histograms) {
            add_scores(scores, histogram, l2);
        }
    }
    by_feature
}

/// Adds what each threshold scores in one leaf.
fn add_scores(scores: &mut [f32], histogram: &[HistogramBin], l2: f32) {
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
