//! The features of one prepared query: which are constants, and how to compute the others together.

use super::features::{Feature, FeatureContext, MAX_SCALED_FEATURES, ScaledFeature, log_feature, min_max_scaled};
use super::trees::bin;
use crate::simd::kernels::MAX_TREE_FEATURES;
use crate::simd::lanes;
use kernelcast_features::graph::NodeId;
use kernelcast_features::{MAX_DERIVED_FEATURES, MAX_TERMS, Program, Workload};
use tinyvec::ArrayVec;

/// A single query computes this many features as one vector.
const GROUP: usize = 8;

// A single query picks its features from an array of raw values. The first is 0, and these are where its parts start.
const SHARES: usize = 1;
const DERIVED: usize = SHARES + MAX_TERMS;
const OTHERS: usize = DERIVED + MAX_DERIVED_FEATURES;
const RAW_VALUES: usize = (OTHERS + MAX_SCALED_FEATURES).next_power_of_two();

#[derive(Clone, Debug)]
pub(super) struct Inputs {
    /// The nodes of the derived features that vary, padded to whole groups.
    derived: ArrayVec<[NodeId; MAX_DERIVED_FEATURES]>,
    /// The varying features that are neither those nor a term's share.
    others: Vec<Feature>,
    /// The scaled features.
    groups: ArrayVec<[Group; MAX_SCALED_FEATURES / GROUP]>,
    /// The trees' row, with the one-hot features in their places.
    constant_bins: [i8; MAX_TREE_FEATURES],
}

#[derive(Clone, Debug, Default)]
struct Group {
    /// Indices into the raw values.
    raw: [u8; GROUP],
    low: [f32; GROUP],
    scale: [f32; GROUP],
}

/// By feature, and then by query.
pub(super) type ScaledFeatures<const N: usize> = [[f32; N]; MAX_SCALED_FEATURES];

impl Inputs {
    /// `program` was compiled for these `fixed` sizes.
    pub fn new(
        features: &[ScaledFeature],
        one_hot: &[f32],
        workload: &Workload,
        program: &Program,
        fixed: &[Option<f64>],
    ) -> Self {
        // The raw 0 scales to a constant of any value.
        let constant = |value: f32| (0, -value, 1.0);
        let (mut derived, mut others, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for feature in features {
            if let Some(value) = fixed_value(feature.feature, workload, program, fixed) {
                columns.push(constant(feature.scaled(log_feature(value))));
                continue;
            }
            let raw = match feature.feature {
                Feature::Share(term) => SHARES + usize::from(term),
                Feature::LogDerived(index) => {
                    DERIVED + position_or_push(&mut derived, workload.derived_features[usize::from(index)])
                }
                other => OTHERS + position_or_push(&mut others, other),
            };
            columns.push((raw as u8, feature.low, feature.scale));
        }
        derived.resize(derived.len().next_multiple_of(GROUP), 0);

        let mut groups = vec![Group::default(); features.len().div_ceil(GROUP)];
        for (group, columns) in groups.iter_mut().zip(columns.chunks(GROUP)) {
            for (index, &column) in columns.iter().enumerate() {
                (group.raw[index], group.low[index], group.scale[index]) = column;
            }
        }
        let mut constant_bins = [bin(0.0); MAX_TREE_FEATURES];
        for (slot, &value) in constant_bins[features.len()..].iter_mut().zip(one_hot) {
            *slot = bin(value);
        }
        Self { derived: derived.into_iter().collect(), others, groups: groups.into_iter().collect(), constant_bins }
    }

    /// The features of a batch, each of which is one vector. `features` are those that `new` was given.
    #[inline(always)]
    pub fn read_batch<const N: usize>(
        &self,
        features: &[ScaledFeature],
        context: &FeatureContext<N>,
    ) -> ScaledFeatures<N> {
        let mut all = [[0.0; N]; MAX_SCALED_FEATURES];
        for (feature, scaled) in features.iter().zip(&mut all) {
            let raw = feature.feature.read(context);
            *scaled = lanes!(i => feature.scaled(raw[i]));
        }
        all
    }

    /// The same bits for a single query, where a vector holds a group of features.
    #[inline(always)]
    pub fn read_single<const N: usize>(&self, context: &FeatureContext<N>) -> ScaledFeatures<N> {
        let mut raw = [[0f32; N]; RAW_VALUES];
        let derived = raw[DERIVED..OTHERS].as_chunks_mut::<GROUP>().0;
        for (logs, nodes) in derived.iter_mut().zip(self.derived.as_chunks::<GROUP>().0) {
            for (log, &node) in logs.iter_mut().zip(nodes) {
                let values = context.registers.get(node);
                *log = lanes!(i => log_feature(values[i]));
            }
        }
        raw[SHARES..DERIVED].copy_from_slice(&context.cost.shares);
        for (values, feature) in raw[OTHERS..].iter_mut().zip(&self.others) {
            *values = feature.read(context);
        }

        let mut all = [[0.0; N]; MAX_SCALED_FEATURES];
        for (scaled, group) in all.as_chunks_mut::<GROUP>().0.iter_mut().zip(&self.groups) {
            let mut picked = [[0f32; N]; GROUP];
            for (picked, &index) in picked.iter_mut().zip(&group.raw) {
                *picked = raw[usize::from(index) % RAW_VALUES];
            }
            for (index, values) in picked.iter_mut().enumerate() {
                *values = lanes!(i => min_max_scaled(values[i], group.low[index], group.scale[index]));
            }
            *scaled = picked;
        }
        all
    }

    /// What the trees take of the query in one lane.
    #[inline(always)]
    pub fn bins<const N: usize>(&self, scaled: &[[f32; N]], lane: usize) -> [i8; MAX_TREE_FEATURES] {
        let mut bins = self.constant_bins;
        for (slot, values) in bins.iter_mut().zip(scaled) {
            *slot = bin(values[lane]);
        }
        bins
    }
}

/// The value whose logarithm a feature is, if the fixed sizes decide it.
fn fixed_value(feature: Feature, workload: &Workload, program: &Program, fixed: &[Option<f64>]) -> Option<f64> {
    match feature {
        Feature::LogSize(size) => {
            let size = usize::from(size);
            fixed.get(size).copied().flatten().map(|value| workload.sizes[size].magnitude(value))
        }
        Feature::LogDerived(derived) => program.constant(workload.derived_features[usize::from(derived)]),
        _ => None,
    }
}

fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
