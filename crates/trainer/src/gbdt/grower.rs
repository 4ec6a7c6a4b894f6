//! Chooses one oblivious tree's splits, greedily, on a sample of the rows and the features.

use super::binning::{BinnedFeature, Thresholds};
use super::histogram;
use crate::params::GbdtParams;
use crate::random::Rng;
use kernelcast_model::residual::DEPTH;
use rand::Rng as _;
use rand::seq::SliceRandom;

/// A tree always has this many features to choose from.
const MIN_FEATURES: usize = 3;

#[derive(Clone, Copy, Default)]
pub(super) struct LevelSplit {
    pub feature: usize,
    pub threshold: i8,
}

/// Some feature must vary.
pub(super) fn grow(
    params: &GbdtParams,
    features: &[BinnedFeature],
    gradients: &[f32],
    rng: &mut Rng,
) -> [LevelSplit; DEPTH] {
    let rows = sample_rows(params, gradients.len(), rng);
    let gradients: Vec<f32> = rows.iter().map(|&row| gradients[row]).collect();
    let mut sampled: Vec<usize> = (0..features.len()).filter(|&feature| features[feature].varies()).collect();
    sampled.shuffle(rng);
    sampled.truncate(MIN_FEATURES.max((sampled.len() as f64 * params.feature_fraction).ceil() as usize));
    let thresholds: Vec<Thresholds> =
        sampled.iter().map(|&feature| features[feature].draw_thresholds(params.thresholds, &rows, rng)).collect();

    let (mut splits, mut row_leaves) = ([LevelSplit::default(); DEPTH], vec![0u8; rows.len()]);
    for (depth, split) in splits.iter_mut().enumerate() {
        let (mut best_score, mut best_feature, mut best_rank) = (f32::MIN, 0, 0);
        let score =
            |features| histogram::scores(features, &row_leaves, 1 << depth, &gradients, params.l2_regularisation);
        for (feature, scores) in thresholds.chunks(histogram::FEATURES_AT_ONCE).flat_map(score).enumerate() {
            for (rank, score) in scores.into_iter().enumerate() {
                if score >= best_score {
                    (best_score, best_feature, best_rank) = (score, feature, rank);
                }
            }
        }
        let best = &thresholds[best_feature];
        *split = LevelSplit { feature: sampled[best_feature], threshold: best.values[best_rank] };
        for (leaf, &rank) in row_leaves.iter_mut().zip(&best.ranks) {
            *leaf = *leaf * 2 + u8::from(usize::from(rank) > best_rank);
        }
    }
    splits
}

/// A stratified sample: one random row from each stretch of equal length. It is ascending, so reads stay in order.
fn sample_rows(params: &GbdtParams, rows: usize, rng: &mut Rng) -> Vec<usize> {
    let stride = (rows as f64 / params.max_split_rows as f64).max(1.0 / params.row_fraction);
    let mut sampled = Vec::new();
    for stretch in 0..(rows as f64 / stride).ceil() as usize {
        let row = (stretch as f64 + f64::from(rng.r#gen::<f32>())) * stride;
        sampled.push((row as usize).min(rows - 1));
    }
    sampled
}
