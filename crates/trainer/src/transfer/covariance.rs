//! The ways in which a new device may differ from its donors, as a weighted sum of covariance functions.

use crate::linalg::sum_over_pairs;
use crate::params::{PlanParams, TransferGpParams};
use kernelcast_features::fast_math::exp;

pub(super) const PARTS: usize = 6;

/// A number for each part of the covariance.
#[derive(Clone, Copy, Default)]
pub(crate) struct ByPart {
    /// Linear in each donor's departure from their mean.
    pub donors: f64,
    /// Linear in the terms' shares and the categories.
    pub costs: f64,
    /// The exponential and the squared-exponential kernel, in length scales that were fitted to the donors.
    pub exponential: f64,
    pub smooth: f64,
    /// The exponential kernel in equal length scales.
    pub isotropic: f64,
    /// The exponential kernel within one variant.
    pub variant: f64,
}

/// One configuration of the new device, before any is measured.
#[derive(Clone, Default)]
pub(crate) struct PriorPoint {
    /// The prior mean: the donors' mean.
    pub log_ms: f64,
    pub variant: u32,
    /// The features of each linear part, each scaled by its weight's prior deviation.
    pub donors: Vec<f32>,
    pub costs: Vec<f32>,
    /// The residual models' features, in length scales that were fitted to the donors, and in equal ones.
    pub ard: Vec<f32>,
    pub isotropic: Vec<f32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Covariance {
    pub variances: ByPart,
    pub smooth_rate: f32,
}

impl ByPart {
    pub fn to_array(self) -> [f64; PARTS] {
        [self.donors, self.costs, self.exponential, self.smooth, self.isotropic, self.variant]
    }

    pub fn from_array([donors, costs, exponential, smooth, isotropic, variant]: [f64; PARTS]) -> Self {
        Self { donors, costs, exponential, smooth, isotropic, variant }
    }

    fn dot(self, other: Self) -> f64 {
        crate::linalg::dot(&self.to_array(), &other.to_array())
    }
}

impl Covariance {
    pub fn prior(params: &TransferGpParams, smooth_rate: f32) -> Self {
        let variances = ByPart {
            donors: params.donor_variance,
            costs: params.cost_variance,
            exponential: params.exponential_variance,
            smooth: params.smooth_variance,
            isotropic: params.isotropic_variance,
            variant: params.variant_variance,
        };
        Self { variances, smooth_rate }
    }

    pub fn for_planning(params: &PlanParams, smooth_rate: f32) -> Self {
        let variances = ByPart {
            donors: params.linear_variance,
            costs: params.linear_variance,
            exponential: params.exponential_variance,
            smooth: params.smooth_variance,
            isotropic: params.isotropic_variance,
            variant: params.variant_variance,
        };
        Self { variances, smooth_rate }
    }

    pub fn between(&self, a: &PriorPoint, b: &PriorPoint) -> f64 {
        self.variances.dot(self.parts(a, b))
    }

    /// Without the linear parts.
    pub(super) fn locally_between(&self, a: &PriorPoint, b: &PriorPoint) -> f64 {
        self.variances.dot(self.local_parts(a, b))
    }

    /// Each part's covariance at unit variance.
    pub(super) fn parts(&self, a: &PriorPoint, b: &PriorPoint) -> ByPart {
        let linear = |a: &[f32], b: &[f32]| sum_over_pairs(a, b, |a, b| a * b).into();
        ByPart { donors: linear(&a.donors, &b.donors), costs: linear(&a.costs, &b.costs), ..self.local_parts(a, b) }
    }

    fn local_parts(&self, a: &PriorPoint, b: &PriorPoint) -> ByPart {
        let decay = |distance: f32| f64::from(exp(-distance.min(30.0)));
        let exponential = decay(sum_over_pairs(&a.ard, &b.ard, |a, b| (a - b).abs()));
        ByPart {
            exponential,
            smooth: decay(self.smooth_rate * sum_over_pairs(&a.ard, &b.ard, |a, b| (a - b) * (a - b))),
            isotropic: decay(sum_over_pairs(&a.isotropic, &b.isotropic, |a, b| (a - b).abs())),
            variant: if a.variant == b.variant { exponential } else { 0.0 },
            ..ByPart::default()
        }
    }
}
