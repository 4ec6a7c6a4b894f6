//! Histogram gradient boosting of oblivious trees, under Huber's loss.
//!
//! Each tree is fitted to the negative gradients `g = clip(residual, -delta, delta)`, and a leaf of `n`
//! rows gets the value `learning rate * sum of g / (n + L2)`.
//!
//! As in extremely randomised trees, each tree draws its own thresholds, anywhere between two training
//! values. Between them the ensemble then moves in many small steps, where midpoints would make one jump.

mod binning;
mod grower;
mod histogram;

use crate::error::TrainError;
use crate::linalg::sum_over_pairs;
use crate::params::GbdtParams;
use crate::random::Rng;
use binning::BinnedFeature;
use histogram::HistogramBin;
use kernelcast_features::fast_math::{max, min};
use kernelcast_model::residual::{LEAVES, MAX_TREE_FEATURES, ObliviousEnsemble, TREES_PER_BLOCK, TreeBlock};
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray::{Array1, Array2};

/// The largest leaf is stored as this integer, so rounding changes a leaf by under 0.01% of that one.
const LARGEST_LEAF: f32 = 8000.0;

pub(crate) struct Gbdt<'a> {
    pub params: &'a GbdtParams,
    pub blocks: usize,
    pub learning_rate: f32,
    pub rng: Rng,
}

impl Fit<Array2<f32>, Array1<f32>, TrainError> for Gbdt<'_> {
    type Object = ObliviousEnsemble;

    /// The records run from 0 to 1.
    fn fit(&self, dataset: &DatasetBase<Array2<f32>, Array1<f32>>) -> Result<ObliviousEnsemble, TrainError> {
        let columns = dataset.records.columns().into_iter().take(MAX_TREE_FEATURES);
        let features: Vec<BinnedFeature> = columns.map(|values| BinnedFeature::new(values.iter().copied())).collect();
        if !features.iter().any(BinnedFeature::varies) {
            return Ok(ObliviousEnsemble::default());
        }
        let (mut residuals, mut rng) = (dataset.targets.to_vec(), self.rng.clone());
        let (mut blocks, mut leaves) = (vec![TreeBlock::default(); self.blocks], Vec::new());
        for block in &mut blocks {
            for tree in 0..TREES_PER_BLOCK {
                let gradients = self.negative_gradients(&residuals);
                let splits = grower::grow(self.params, &features, &gradients, &mut rng);
                let mut row_leaves = vec![0u8; residuals.len()];
                for (depth, split) in splits.iter().enumerate() {
                    block.features[depth][tree] = split.feature as u8;
                    block.thresholds[depth][tree] = split.threshold;
                    for (leaf, &bin) in row_leaves.iter_mut().zip(&features[split.feature].bins) {
                        *leaf = *leaf * 2 + u8::from(bin > split.threshold);
                    }
                }
                let values = self.leaf_values(&row_leaves, &gradients);
                for (residual, &leaf) in residuals.iter_mut().zip(&row_leaves) {
                    *residual -= values[usize::from(leaf)];
                }
                leaves.extend(values);
            }
        }
        let leaf_scale = leaves.iter().map(|leaf| leaf.abs()).fold(1e-9, f32::max) / LARGEST_LEAF;
        let leaves = leaves.iter().map(|leaf| (leaf / leaf_scale).round() as i16).collect();
        Ok(ObliviousEnsemble { blocks, leaves, leaf_scale })
    }
}

impl Gbdt<'_> {
    fn negative_gradients(&self, residuals: &[f32]) -> Vec<f32> {
        let mean_size = sum_over_pairs(residuals, residuals, |residual, _| residual.abs()) / residuals.len() as f32;
        let delta = self.params.huber_delta * mean_size;
        residuals.iter().map(|residual| min(max(*residual, -delta), delta)).collect()
    }

    fn leaf_values(&self, row_leaves: &[u8], gradients: &[f32]) -> [f32; LEAVES] {
        // Neighbouring rows share a leaf. They take turns among several sums, so that none waits for the last.
        const TURNS: usize = 4;
        let mut by_turn = [[HistogramBin::default(); LEAVES]; TURNS];
        for (row, (&leaf, &gradient)) in row_leaves.iter().zip(gradients).enumerate() {
            by_turn[row % TURNS][usize::from(leaf) % LEAVES].add(gradient, 1.0);
        }
        let mut sums = [HistogramBin::default(); LEAVES];
        for (leaf, part) in by_turn.iter().flat_map(|parts| parts.iter().enumerate()) {
            sums[leaf].add(part.gradient, part.count);
        }
        sums.map(|sum| self.learning_rate * sum.gradient / (sum.count + self.params.l2_regularisation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Stream, seeded};
    use crate::reference::weyl;
    use kernelcast_model::residual::bin;
    use kernelcast_model::simd::Simd;

    fn fit(
        params: &GbdtParams,
        blocks: usize,
        records: Array2<f32>,
        targets: Array1<f32>,
    ) -> impl Fn(&[f32]) -> f32 + use<> {
        let booster = Gbdt { params, blocks, learning_rate: 0.2, rng: seeded(0, Stream::Boosting) };
        let ensemble = booster.fit(&DatasetBase::new(records, targets)).unwrap();
        move |row| {
            ensemble.predict(&std::array::from_fn(|feature| row.get(feature).map_or(0, |&x| bin(x))), Simd::Portable)
        }
    }

    /// With squared loss and one split, each tree takes the share `rate * n / (n + L2)` of what is left.
    #[test]
    fn two_groups_approach_their_means_geometrically() {
        let params = GbdtParams { huber_delta: 1e6, l2_regularisation: 100.0, ..GbdtParams::default() };
        let records = Array2::from_shape_fn((40, 1), |(row, _)| if row < 10 { 0.0 } else { 1.0 });
        let predict = fit(&params, 1, records, (0..40).map(|row| if row < 10 { -1.0 } else { 0.5 }).collect());
        for (x, rows, mean) in [(0.0, 10.0, -1.0), (1.0, 30.0, 0.5)] {
            let expected = mean * (1.0 - (1.0 - 0.2 * rows / (rows + 100.0f32)).powi(32));
            // Each of 32 leaves is rounded by up to half of 1/8000 of the largest, which is 0.023.
            assert!((predict(&[x]) - expected).abs() < 5e-5, "{} for {expected}", predict(&[x]));
        }
    }

    /// A step, an interaction and a wave, with noise of 0.02 and one outlier in 100.
    #[test]
    fn is_as_accurate_as_lightgbm() {
        const LIGHTGBM_PREDICTIONS: [f32; 12] = [
            0.28141, 0.04449, 0.44948, -0.00204, -0.03409, 0.36948, 0.11548, 0.28384, -0.03821, 0.38638, 0.38642,
            0.12742,
        ];
        const LIGHTGBM_ERROR: f32 = 0.00425;
        let x = |row: usize| [2, 3, 5].map(|prime| (17.0 * weyl(row, prime)).floor() as f32 / 16.0);
        let truth = |[a, b, c]: [f32; 3]| (if a > 0.5 { 0.3 } else { 0.0 }) + 0.2 * b * c + 0.1 * (6.0 * b).sin();
        let noise = |row: usize| 0.04 * (weyl(row, 7) as f32 - 0.5) + if row.is_multiple_of(100) { 2.3 } else { 0.0 };
        let records = Array2::from_shape_fn((2000, 3), |(row, feature)| x(row)[feature]);
        let predict =
            fit(&GbdtParams::default(), 3, records, (0..2000).map(|row| truth(x(row)) + noise(row)).collect());

        // Its trees are not oblivious, its thresholds are not random and its delta is fixed, so the two
        // fit the noise differently. They may differ by as much as that noise, on a signal of 0.7.
        for (row, theirs) in (2000..).zip(LIGHTGBM_PREDICTIONS) {
            assert!((predict(&x(row)) - theirs).abs() < 0.02, "row {row}: {}", predict(&x(row)));
        }
        // A quarter allows for those differences. Under a squared loss, the outliers alone would add 0.023.
        let error = (2000..3000).map(|row| (predict(&x(row)) - truth(x(row))).abs()).sum::<f32>() / 1000.0;
        assert!(error < 1.25 * LIGHTGBM_ERROR, "{error}");
    }
}
