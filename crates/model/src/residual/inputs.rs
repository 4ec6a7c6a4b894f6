//! The scaled features of one prepared query: which are constants, and how to compute the others together.

use super::features::{Feature, FeatureContext, MAX_SCALED_FEATURES, ScaledFeature, log_feature};
use crate::simd::lanes;
use kernelcast_features::graph::NodeId;
use kernelcast_features::{MAX_DERIVED_FEATURES, Program, Workload};

/// A single query takes the logarithms of this many derived features as one vector.
const LOGS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Inputs {
    /// The values of the features that the fixed sizes decide, and 0 for the others.
    pub constants: [f32; MAX_SCALED_FEATURES],
    /// Those others, each with its index. A derived feature's own index is into `derived` here.
    varying: Vec<(u8, ScaledFeature)>,
    /// The nodes of the varying derived features, padded to whole vectors.
    derived: Vec<NodeId>,
}

impl Inputs {
    /// `program` was compiled for these `fixed` sizes.
    pub fn new(features: &[ScaledFeature], workload: &Workload, program: &Program, fixed: &[Option<f64>]) -> Self {
        let mut inputs = Self::default();
        for (index, mut own) in features.iter().copied().enumerate() {
            let constant = match own.feature {
                Feature::LogSize(size) => {
                    let size = usize::from(size);
                    fixed.get(size).copied().flatten().map(|value| workload.sizes[size].magnitude(value))
                }
                Feature::LogDerived(derived) => program.constant(workload.derived_features[usize::from(derived)]),
                _ => None,
            };
            if let Some(value) = constant {
                inputs.constants[index] = own.scaled(log_feature(value));
                continue;
            }
            if let Feature::LogDerived(derived) = &mut own.feature {
                let node = workload.derived_features[usize::from(*derived)];
                let known = inputs.derived.iter().position(|&other| other == node);
                *derived = known.unwrap_or(inputs.derived.len()) as u16;
                inputs.derived.extend(known.is_none().then_some(node));
            }
            inputs.varying.push((index as u8, own));
        }
        inputs.derived.resize(inputs.derived.len().next_multiple_of(LOGS), 0);
        inputs
    }

    /// Passes each varying feature's index and scaled values to `take`. They have the bits that [`Feature::read`]
    /// leads to.
    #[inline(always)]
    pub fn read<const N: usize>(&self, context: &FeatureContext<N>, mut take: impl FnMut(usize, [f32; N])) {
        let mut logs = [[0f32; LOGS]; MAX_DERIVED_FEATURES / LOGS];
        if N == 1 {
            for (logs, nodes) in logs.iter_mut().zip(self.derived.as_chunks::<LOGS>().0) {
                *logs = logs_of(nodes, context);
            }
        }
        for (index, own) in &self.varying {
            let raw: [f32; N] = match own.feature {
                Feature::LogDerived(at) if N == 1 => [logs.as_flattened()[usize::from(at)]; N],
                Feature::LogDerived(at) => {
                    let values = context.registers.get(self.derived[usize::from(at)]);
                    lanes!(i => log_feature(values[i]))
                }
                other => other.read(context),
            };
            take(usize::from(*index) % MAX_SCALED_FEATURES, lanes!(i => own.scaled(raw[i])));
        }
    }
}

#[inline(always)]
fn logs_of<const N: usize, const QUERIES: usize>(nodes: &[NodeId; N], context: &FeatureContext<QUERIES>) -> [f32; N] {
    let values: [f64; N] = lanes!(i => context.registers.get(nodes[i])[0]);
    lanes!(i => log_feature(values[i]))
}
