//! The residual models together. Each predicts `r = ln(latency) - ln(formula)`, and they are blended:
//!
//! ```text
//! r = w * trees + (1 - w) * mean(networks)
//! ```

use super::features::{FeatureContext, MAX_SCALED_FEATURES, OneHot, ScaledFeature};
use super::inputs::Inputs;
use super::network::Network;
use super::trees::{ObliviousEnsemble, bin};
use super::weights::Weights;
use crate::categories::EncodedCategories;
use crate::simd::kernels::MAX_TREE_FEATURES;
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
    /// The trees' row, with the varying features at 0.
    constant_bins: [i8; MAX_TREE_FEATURES],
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

    /// `program` was compiled for these categories and `fixed` sizes.
    pub(crate) fn compile(
        &self,
        categories: &EncodedCategories,
        workload: &Workload,
        program: &Program,
        fixed: &[Option<f64>],
    ) -> CompiledResidual {
        let (inputs, one_hot) =
            (Inputs::new(&self.scaled_features, workload, program, fixed), self.one_hot(categories));
        let scaled = &inputs.constants[..self.scaled_features.len()];
        let mut constant_bins = [bin(0.0); MAX_TREE_FEATURES];
        for (slot, &value) in constant_bins.iter_mut().zip(scaled.iter().chain(&one_hot)) {
            *slot = bin(value);
        }
        let biases = self.networks.iter().map(|network| network.folded_bias(&one_hot)).collect();
        CompiledResidual { inputs, constant_bins, biases }
    }

    #[inline(always)]
    pub fn predict<const N: usize>(
        &self,
        compiled: &CompiledResidual,
        context: &FeatureContext<N>,
        simd: Simd,
    ) -> [ResidualPrediction; N] {
        let (mut values, mut bins) = ([[0f32; N]; MAX_SCALED_FEATURES], [compiled.constant_bins; N]);
        for (own, &constant) in values.iter_mut().zip(&compiled.inputs.constants) {
            *own = [constant; N];
        }
        compiled.inputs.read(
            context,
            #[inline(always)]
            |index, own| {
                values[index] = own;
                for (bins, bin) in bins.iter_mut().zip::<[i8; N]>(lanes!(i => bin(own[i]))) {
                    bins[index] = bin;
                }
            },
        );
        // One model takes all the queries before the next starts, so that its weights stay in the cache.
        let (mut trees, mut networks) = ([0f32; N], [0f32; N]);
        for (network, bias) in self.networks.iter().zip(&compiled.biases) {
            for (lane, sum) in networks.iter_mut().enumerate() {
                let inputs = values[..self.scaled_features.len()].iter().map(|own| own[lane]).enumerate();
                *sum += 1.0 / self.networks.len() as f32 * network.predict(bias, inputs, simd);
            }
        }
        for (trees, bins) in trees.iter_mut().zip(&bins) {
            *trees = self.trees.predict(bins, simd);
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
