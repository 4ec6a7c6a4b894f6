//! The residual models together. Each predicts `r = ln(latency) - ln(formula)`, and they are blended:
//!
//! ```text
//! r = w * trees + (1 - w) * mean(networks)
//! ```
//!
//! Training uses them all, and saves one network in their place. Older files have trees and several networks.

use super::features::{FeatureContext, MAX_SCALED_FEATURES, OneHot, ScaledFeature};
use super::inputs::Inputs;
use super::network::Network;
use super::trees::ObliviousEnsemble;
use super::weights::Weights;
use crate::categories::EncodedCategories;
use crate::simd::{Simd, lanes};
use kernelcast_features::{FailedCheck, Program, Workload, ensure};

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

/// The residual models for one choice of categories and fixed sizes.
#[derive(Clone, Debug)]
pub struct CompiledResidual {
    inputs: Inputs,
    /// Each network's first bias, with the one-hot features folded in.
    biases: Vec<Weights>,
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

    pub(crate) fn is_one_network(&self) -> bool {
        self.trees.blocks.is_empty() && self.networks.len() == 1
    }

    /// `program` was compiled for these categories and `fixed` sizes.
    pub(crate) fn compile(
        &self,
        categories: &EncodedCategories,
        workload: &Workload,
        program: &Program,
        fixed: &[Option<f64>],
    ) -> CompiledResidual {
        let one_hot = self.one_hot(categories);
        let inputs = Inputs::new(&self.scaled_features, &one_hot, workload, program, fixed);
        let biases = self.networks.iter().map(|network| network.folded_bias(&one_hot)).collect();
        CompiledResidual { inputs, biases }
    }

    #[inline(always)]
    pub fn predict<const N: usize>(
        &self,
        compiled: &CompiledResidual,
        context: &FeatureContext<N>,
        simd: Simd,
    ) -> [ResidualPrediction; N] {
        let inputs = &compiled.inputs;
        let scaled =
            if N == 1 { inputs.read_single(context) } else { inputs.read_batch(&self.scaled_features, context) };
        let scaled = &scaled[..self.scaled_features.len()];
        // One model takes all the queries before the next starts, so that its weights stay in the cache.
        let (mut trees, mut networks) = ([0f32; N], [0f32; N]);
        for (network, bias) in self.networks.iter().zip(&compiled.biases) {
            for (lane, sum) in networks.iter_mut().enumerate() {
                *sum += 1.0 / self.networks.len() as f32 * network.predict(bias, scaled, lane, simd);
            }
        }
        if !self.trees.blocks.is_empty() {
            trees = lanes!(i => self.trees.predict(&inputs.bins(scaled, i), simd));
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
