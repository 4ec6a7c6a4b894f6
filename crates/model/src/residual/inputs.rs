//! The features of one prepared query: which are constants, and how to compute the others together.

use super::features::{Feature, FeatureContext, MAX_SCALED_FEATURES, ScaledFeature, log_feature, min_max_scaled};
use super::trees::bin;
use crate::simd::kernels::MAX_TREE_FEATURES;
use crate::simd::lanes;
use kernelcast_features::graph::NodeId;
use kernelcast_features::{MAX_DERIVED_FEATURES, MAX_TERMS, Program, Workload};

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
    derived: Vec<NodeId>,
    /// The varying features that are neither those nor a term's share.
    others: Vec<Feature>,
    /// The scaled features, and as many one-hot features as fill their last group.
    groups: Vec<Group>,
    /// The trees' row, of which a query keeps the part that follows the groups.
    constant_bins: [i8; MAX_TREE_FEATURES],
}

#[derive(Clone, Debug, Default)]
struct Group {
    /// Indices into the raw values.
    raw: [u8; GROUP],
    low: [f32; GROUP],
    scale: [f32; GROUP],
}

/// What the networks and the trees take.
pub(super) struct FeatureRows<const N: usize> {
    pub scaled: [[f32; N]; MAX_SCALED_FEATURES],
    pub bins: [[i8; MAX_TREE_FEATURES]; N],
}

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
        columns.extend(one_hot.iter().map(|&value| constant(value)));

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
        Self { derived, others, groups, constant_bins }
    }

    /// The features of a batch, each of which is one vector. `features` are those that `new` was given.
    #[inline(always)]
    pub fn read_batch<const N: usize>(
        &self,
        features: &[ScaledFeature],
        context: &FeatureContext<N>,
    ) -> FeatureRows<N> {
        let mut rows = FeatureRows { scaled: [[0.0; N]; MAX_SCALED_FEATURES], bins: [self.constant_bins; N] };
        for (index, (feature, scaled)) in features.iter().zip(&mut rows.scaled).enumerate() {
            let raw = feature.feature.read(context);
            *scaled = lanes!(i => feature.scaled(raw[i]));
            for (bins, bin) in rows.bins.iter_mut().zip::<[i8; N]>(lanes!(i => bin(scaled[i]))) {
                bins[index] = bin;
            }
        }
        rows
    }

    /// The same bits for a single query, where a vector holds a group of features.
    #[inline(always)]
    pub fn read_single<const N: usize>(&self, context: &FeatureContext<N>) -> FeatureRows<N> {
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

        let mut rows = FeatureRows { scaled: [[0.0; N]; MAX_SCALED_FEATURES], bins: [self.constant_bins; N] };
        for (first, group) in (0..MAX_SCALED_FEATURES).step_by(GROUP).zip(&self.groups) {
            let (mut scaled, mut binned) = ([[0f32; N]; GROUP], [[0i8; N]; GROUP]);
            for index in 0..GROUP {
                let raw = &raw[usize::from(group.raw[index]) % RAW_VALUES];
                scaled[index] = lanes!(i => min_max_scaled(raw[i], group.low[index], group.scale[index]));
                binned[index] = lanes!(i => bin(scaled[index][i]));
            }
            rows.scaled[first..first + GROUP].copy_from_slice(&scaled);
            for (lane, bins) in rows.bins.iter_mut().enumerate() {
                for index in 0..GROUP {
                    bins[first + index] = binned[index][lane];
                }
            }
        }
        rows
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
