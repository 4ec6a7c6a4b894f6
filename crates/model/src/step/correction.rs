//! The Gaussian process that corrects a step model's formula near the steps of its log.

use kernelcast_features::fast_math::exp;

/// The sum of two squared exponentials, between steps of one regime.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CorrectionCovariance {
    /// Of the part that is smooth in a step's whole position. A rate is 1 over twice a squared length scale.
    pub variance: f32,
    pub rate: f32,
    /// Of the part that only its tokens decide. Each CUDA graph has kernels of its own, whatever the caches hold.
    pub variance_in_tokens: f32,
    pub rate_in_tokens: f32,
}

impl CorrectionCovariance {
    /// `squared_distance` is that of the two positions.
    pub fn between(&self, first: &[f32], second: &[f32], squared_distance: f32) -> f32 {
        const MAX_EXPONENT: f32 = 40.0;
        let decay = |exponent: f32| exp(-exponent.min(MAX_EXPONENT));
        self.variance * decay(self.rate * squared_distance)
            + self.variance_in_tokens * decay(self.rate_in_tokens * (first[0] - second[0]).powi(2))
    }
}
