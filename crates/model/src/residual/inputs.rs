//! The scaled features of one prepared query: which are constants, and how to compute the others together.

use super::features::{Feature, FeatureContext, MAX_SCALED_FEATURES, ScaledFeature, log_feature, scaled};
use crate::simd::kernels::CHUNK;
use crate::simd::lanes;
use kernelcast_features::graph::NodeId;
use kernelcast_features::{Program, Workload};

/// By feature, and then by query.
pub(super) type Values<const N: usize> = [[f32; N]; MAX_SCALED_FEATURES];

/// Each list has the indices of some features, with what they read.
#[derive(Clone, Debug, Default)]
pub(super) struct Inputs {
    /// The values of the features that the fixed sizes decide, and 0 for the others.
    pub constants: [f32; MAX_SCALED_FEATURES],
    /// The indices of those others.
    pub varying: Vec<u8>,
    sizes: Vec<(u8, u16)>,
    derived: Vec<(u8, NodeId)>,
    shares: Vec<(u8, u16)>,
    others: Vec<(u8, Feature)>,
    /// One past the last feature that is a logarithm.
    logs_end: usize,
    /// A constant's scale is 0.
    low: [f32; MAX_SCALED_FEATURES],
    scale: [f32; MAX_SCALED_FEATURES],
}

impl Inputs {
    /// `program` was compiled for these `fixed` sizes.
    pub fn new(features: &[ScaledFeature], workload: &Workload, program: &Program, fixed: &[Option<f64>]) -> Self {
        let mut inputs = Self::default();
        for (index, own) in features.iter().enumerate() {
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
            (inputs.low[index], inputs.scale[index]) = (own.low, own.scale);
            if matches!(own.feature, Feature::LogSize(_) | Feature::LogDerived(_)) {
                inputs.logs_end = index + 1;
            }
            let index = index as u8;
            inputs.varying.push(index);
            match own.feature {
                Feature::LogSize(size) => inputs.sizes.push((index, size)),
                Feature::LogDerived(at) => inputs.derived.push((index, workload.derived_features[usize::from(at)])),
                Feature::Share(term) => inputs.shares.push((index, term)),
                other => inputs.others.push((index, other)),
            }
        }
        inputs
    }

    /// The varying features, scaled, and 0 for the others. They have the bits that [`Feature::read`] leads to.
    #[inline(always)]
    pub fn read<const N: usize>(&self, context: &FeatureContext<N>) -> Values<N> {
        let slot = |index: u8| usize::from(index) % MAX_SCALED_FEATURES;
        let mut values = [[0f32; N]; MAX_SCALED_FEATURES];

        // A batch fills a vector with queries, and a single query fills one with its features.
        let mut arguments = [1f64; MAX_SCALED_FEATURES];
        for &(index, size) in &self.sizes {
            let (column, own) = (&context.workload.sizes[usize::from(size)], &context.sizes[usize::from(size)]);
            match N {
                1 => arguments[slot(index)] = column.magnitude(own[0]),
                _ => values[slot(index)] = lanes!(i => log_feature(column.magnitude(own[i]))),
            }
        }
        for &(index, node) in &self.derived {
            let own = context.registers.get(node);
            match N {
                1 => arguments[slot(index)] = own[0],
                _ => values[slot(index)] = lanes!(i => log_feature(own[i])),
            }
        }
        if N == 1 {
            let chunks = values.as_flattened_mut().as_chunks_mut::<CHUNK>().0.iter_mut();
            for (logs, arguments) in chunks.zip(arguments.as_chunks::<CHUNK>().0).take(self.logs_end.div_ceil(CHUNK)) {
                for (log, &argument) in logs.iter_mut().zip(arguments) {
                    *log = log_feature(argument);
                }
            }
        }

        for &(index, term) in &self.shares {
            values[slot(index)] = context.cost.shares[usize::from(term)];
        }
        for &(index, feature) in &self.others {
            values[slot(index)] = feature.read(context);
        }
        for (index, own) in values.iter_mut().enumerate() {
            *own = lanes!(i => scaled(own[i], self.low[index], self.scale[index]));
        }
        values
    }
}
