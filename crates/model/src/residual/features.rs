//! What the residual models see of a query: scaled features, then one-hot features.

use crate::categories::EncodedCategories;
use crate::formula::Cost;
use crate::simd::lanes;
use kernelcast_features::fast_math::{ln_f64, max, min};
use kernelcast_features::{FailedCheck, Registers, Workload, ensure};

pub const MAX_SCALED_FEATURES: usize = 32;

/// A number that changes with a query's sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    LogSize(u16),
    /// The log of one of the op's derived features.
    LogDerived(u16),
    /// A term's share of the formula's time.
    Share(u16),
    /// The share that the terms leave.
    FixedShare,
    LogFormula,
    /// 1 in this regime, and 0 in the others.
    InRegime(u16),
}

/// A feature under min-max scaling, clipped to its training range. Far from the data the residual
/// models then level off, and the formula sets the slope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScaledFeature {
    pub feature: Feature,
    pub low: f32,
    pub scale: f32,
}

/// 1 if a category has one value, and else 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OneHot {
    pub category: u16,
    pub code: u16,
    /// Its mean over the training rows, which is imputed where the category's value is unseen.
    pub mean: f32,
}

/// What features are read from: `N` queries, with their work counts and the formula's result.
pub struct FeatureContext<'a, const N: usize> {
    pub workload: &'a Workload,
    pub sizes: &'a [[f64; N]],
    pub registers: &'a Registers<N>,
    pub cost: &'a Cost<N>,
}

#[inline(always)]
pub(super) fn log_feature(value: f64) -> f32 {
    ln_f64(max(value, 1e-30))
}

#[inline(always)]
pub(super) fn min_max_scaled(raw: f32, low: f32, scale: f32) -> f32 {
    min(max((raw - low) * scale, 0.0), 1.0)
}

impl Feature {
    #[inline(always)]
    pub fn read<const N: usize>(self, context: &FeatureContext<N>) -> [f32; N] {
        let FeatureContext { workload, sizes, registers, cost } = *context;
        match self {
            Self::LogSize(size) => {
                let (column, values) = (&workload.sizes[usize::from(size)], &sizes[usize::from(size)]);
                lanes!(i => log_feature(column.magnitude(values[i])))
            }
            Self::LogDerived(index) => {
                let values = registers.get(workload.derived_features[usize::from(index)]);
                lanes!(i => log_feature(values[i]))
            }
            Self::Share(term) => cost.shares[usize::from(term)],
            Self::FixedShare => {
                let mut left = [1f32; N];
                for share in &cost.shares[..workload.terms.len()] {
                    left = lanes!(i => left[i] - share[i]);
                }
                left
            }
            Self::LogFormula => cost.log_ms,
            Self::InRegime(regime) => lanes!(i => f32::from(u8::from(cost.regime[i] == usize::from(regime)))),
        }
    }

    /// Whether it is a share of the formula's time.
    pub fn is_share(self) -> bool {
        matches!(self, Self::Share(_) | Self::FixedShare)
    }
}

impl ScaledFeature {
    /// From 0 to 1.
    #[inline(always)]
    pub fn scaled(&self, raw: f32) -> f32 {
        min_max_scaled(raw, self.low, self.scale)
    }

    pub(crate) fn validate(&self, workload: &Workload) -> Result<(), FailedCheck> {
        let exists = match self.feature {
            Feature::LogSize(size) => usize::from(size) < workload.sizes.len(),
            Feature::LogDerived(index) => usize::from(index) < workload.derived_features.len(),
            Feature::Share(term) => usize::from(term) < workload.terms.len(),
            Feature::FixedShare | Feature::LogFormula | Feature::InRegime(_) => true,
        };
        ensure(exists, "a feature reads something that the op has")?;
        ensure(self.low.is_finite() && self.scale.is_finite(), "a feature's scaling is finite")
    }
}

impl OneHot {
    pub fn value(&self, categories: &EncodedCategories) -> f32 {
        let code = categories.codes.get(usize::from(self.category)).copied().flatten();
        code.map_or(self.mean, |code| f32::from(u8::from(code == self.code)))
    }
}
