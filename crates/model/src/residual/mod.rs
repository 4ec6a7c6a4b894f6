//! The residual models, which predict what the formula misses, and the features that they see.

mod ensemble;
mod features;
mod inputs;
mod network;
mod trees;
mod weights;

pub use crate::simd::kernels::{DEPTH, LEAVES, MAX_TREE_FEATURES, TREES_PER_BLOCK, TreeBlock};
pub use ensemble::{CompiledResidual, ResidualModels, ResidualPrediction};
pub use features::{Feature, FeatureContext, MAX_SCALED_FEATURES, OneHot, ScaledFeature};
pub use network::{NARROW, Network, WIDE};
pub use trees::{ObliviousEnsemble, bin};
pub use weights::Weights;
