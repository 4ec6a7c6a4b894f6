//! The ways in which a new device may differ from its donors, as a weighted sum of covariance functions.

use crate::linalg::{dot, sum_over_pairs};
use crate::params::{PlanParams, TransferGpParams};
use kernelcast_features::fast_math::exp;

/// The parts are these, in this order. First the linear ones: in each donor's departure from their mean,
/// in the donors' residuals, and in the terms' shares and the categories. Then those of [`local_parts`].
pub(super) const LINEAR_PARTS: usize = 3;
const LOCAL_PARTS: usize = 5;
pub(super) const PARTS: usize = LINEAR_PARTS + LOCAL_PARTS;
/// The linear part whose features are the donors' departures.
pub(super) const DONOR_PART: usize = 0;

/// One configuration of the new device, before any is measured.
#[derive(Clone, Default)]
pub(crate) struct PriorPoint {
    /// The prior mean: the donors' mean.
    pub log_ms: f64,
    /// Each donor's departure from it.
    pub departures: Vec<f64>,
    /// The donors' mean residual.
    pub donor_residual: f32,
    pub variant: u32,
    /// The features of each linear part, each scaled by its weight's prior deviation.
    pub linear: [Vec<f32>; LINEAR_PARTS],
    /// The residual models' features, in length scales that were fitted to the donors, and in equal ones.
    pub ard: Vec<f32>,
    pub isotropic: Vec<f32>,
}

#[derive(Clone, Copy)]
pub(crate) struct Covariance {
    /// Of each part.
    pub variances: [f64; PARTS],
    pub smooth_rate: f32,
}

impl Covariance {
    pub fn prior(params: &TransferGpParams, smooth_rate: f32) -> Self {
        let variances = [
            params.donor_variance,
            params.donor_residual_variance,
            params.cost_variance,
            params.exponential_variance,
            params.smooth_variance,
            params.isotropic_variance,
            params.variant_variance,
            params.local_residual_variance,
        ];
        Self { variances, smooth_rate }
    }

    pub fn for_planning(params: &PlanParams, smooth_rate: f32) -> Self {
        let linear = params.linear_variance;
        let (exponential, smooth) = (params.exponential_variance, params.smooth_variance);
        let variances =
            [linear, linear, linear, exponential, smooth, params.isotropic_variance, params.variant_variance, 0.0];
        Self { variances, smooth_rate }
    }

    /// For each part, whether it grows when a device is unlike its donors. The others are shares of what donors say.
    pub(super) const GROWS_WITH_DISTANCE: [bool; PARTS] = [false, false, true, true, true, true, true, false];

    pub fn between(&self, a: &PriorPoint, b: &PriorPoint) -> f64 {
        dot(&self.variances, &self.parts(a, b))
    }

    /// Without the linear parts.
    pub(super) fn locally_between(&self, a: &PriorPoint, b: &PriorPoint) -> f64 {
        dot(&self.variances[LINEAR_PARTS..], &local_parts(a, b, self.smooth_rate))
    }

    /// Each part's covariance at unit variance.
    pub(super) fn parts(&self, a: &PriorPoint, b: &PriorPoint) -> [f64; PARTS] {
        let mut parts = [0.0; PARTS];
        for (part, (a, b)) in parts.iter_mut().zip(a.linear.iter().zip(&b.linear)) {
            *part = sum_over_pairs(a, b, |a, b| a * b).into();
        }
        parts[LINEAR_PARTS..].copy_from_slice(&local_parts(a, b, self.smooth_rate));
        parts
    }
}

fn local_parts(a: &PriorPoint, b: &PriorPoint, smooth_rate: f32) -> [f64; LOCAL_PARTS] {
    let decay = |distance: f32| exp(-distance.min(30.0));
    let exponential = decay(sum_over_pairs(&a.ard, &b.ard, |a, b| (a - b).abs()));
    let squared_exponential = decay(smooth_rate * sum_over_pairs(&a.ard, &b.ard, |a, b| (a - b) * (a - b)));
    let isotropic = decay(sum_over_pairs(&a.isotropic, &b.isotropic, |a, b| (a - b).abs()));
    let within_variant = if a.variant == b.variant { exponential } else { 0.0 };
    let local_residual = exponential * a.donor_residual * b.donor_residual;
    [exponential, squared_exponential, isotropic, within_variant, local_residual].map(f64::from)
}
