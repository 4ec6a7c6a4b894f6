//! The residual models together. Each predicts `r = ln(latency) - ln(formula)`, and they are blended:
//!
//! ```text
//! r = w * trees + (1 - w) * mean(networks)
//! ```

use super::features::{FeatureContext, MAX_SCALED_FEATURES, OneHot, ScaledFeature};
use super::network::{CompiledNetwork, Network};
use super::trees::{ObliviousEnsemble, bin};
use crate::categories::EncodedCategories;
use crate::simd::kernels::MAX_TREE_FEATURES;
use crate::simd::{Simd, lanes};
use kernelcast_features::{FailedCheck, Workload, ensure};

/// The default has no models, and predicts 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResidualModels {
    pub scaled_features: Vec<ScaledFeature>,
    pub one_hot_features: Vec<OneHot>,
    pub trees: ObliviousEnsemble,
    pub networks: Vec<Network>,
    /// The `w` of the blend.
    pub tree_weight: f32,
}

/// The residual models for one choice of categories.
#[derive(Clone, Debug)]
pub struct CompiledResidual {
    /// The trees' row, with the one-hot features filled in and the scaled ones at 0.
    one_hot_bins: [i8; MAX_TREE_FEATURES],
    networks: Vec<CompiledNetwork>,
}

/// The log residual that each kind of model predicts.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResidualPrediction {
    pub trees: f32,
    pub networks: f32,
}

impl ResidualPrediction {
    #[inline(always)]
    pub fn blend(self, tree_weight: f32) -> f32 {
        tree_weight * self.trees + (1.0 - tree_weight) * self.networks
    }
}

impl ResidualModels {
    pub fn one_hot(&self, categories: &EncodedCategories) -> Vec<f32> {
        self.one_hot_features.iter().map(|feature| feature.value(categories)).collect()
    }

    pub(crate) fn compile(&self, categories: &EncodedCategories) -> CompiledResidual {
        let one_hot = self.one_hot(categories);
        let mut one_hot_bins = [bin(0.0); MAX_TREE_FEATURES];
        for (slot, &value) in one_hot_bins[self.scaled_features.len()..].iter_mut().zip(&one_hot) {
            *slot = bin(value);
        }
        let networks = self.networks.iter().map(|network| network.compile(&one_hot)).collect();
        CompiledResidual { one_hot_bins, networks }
    }

    #[inline(always)]
    pub fn predict<const N: usize>(
        &self,
        compiled: &CompiledResidual,
        context: &FeatureContext<N>,
        simd: Simd,
    ) -> [ResidualPrediction; N] {
        let mut rows = [[0f32; MAX_SCALED_FEATURES]; N];
        for (index, feature) in self.scaled_features.iter().enumerate().take(MAX_SCALED_FEATURES) {
            let raw = feature.feature.read(context);
            let scaled: [f32; N] = lanes!(i => feature.scaled(raw[i]));
            for (row, value) in rows.iter_mut().zip(scaled) {
                row[index] = value;
            }
        }
        // One model takes all the rows before the next starts, so that its weights stay in the cache.
        let (mut trees, mut networks) = ([0f32; N], [0f32; N]);
        for network in &compiled.networks {
            network.add_to(&mut networks, 1.0 / compiled.networks.len() as f32, &rows, simd);
        }
        for (row, trees) in rows.iter().zip(&mut trees) {
            let mut bins = compiled.one_hot_bins;
            for index in 0..MAX_SCALED_FEATURES {
                // A slot is either scaled or one-hot, and the other row holds the bin of 0 there.
                bins[index] ^= bin(row[index]) ^ bin(0.0);
            }
            *trees = self.trees.predict(&bins, simd);
        }
        lanes!(i => ResidualPrediction { trees: trees[i], networks: networks[i] })
    }

    pub(crate) fn validate(&self, workload: &Workload) -> Result<(), FailedCheck> {
        ensure(self.scaled_features.len() <= MAX_SCALED_FEATURES, "there are at most 32 scaled features")?;
        for feature in &self.scaled_features {
            feature.validate(workload)?;
        }
        for feature in &self.one_hot_features {
            ensure((0.0..=1.0).contains(&feature.mean), "a one-hot feature's mean is from 0 to 1")?;
        }
        for network in &self.networks {
            network.validate(self.scaled_features.len(), self.one_hot_features.len())?;
        }
        ensure((0.0..=1.0).contains(&self.tree_weight), "the trees' weight is from 0 to 1")?;
        self.trees.validate()
    }
}
