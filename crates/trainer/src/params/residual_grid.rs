//! Settings of the Gaussian process, whose results the residual grid stores.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The fit of the ARD kernel, by Adam on the log marginal likelihood of small neighbourhoods.
    GpKernelParams {
        /// A large table is sampled by this many neighbourhoods.
        neighbourhoods: usize = 32 in 2..=1000,
        /// The time is cubic in their size.
        neighbourhood_rows: usize = 64 in 4..=128,
        /// The prior inverse length scales sum to this, over the scaled features.
        prior_inverse_length: f64 = 1.2 in 0.001..=1000.0,
        /// The prior of the noise's variance, as a share of the residuals'.
        prior_noise_share: f64 = 0.05 in 1e-6..=1.0,
        /// The prior deviation of each log parameter.
        prior_std: f64 = 1.0 in 0.01..=100.0,
        /// Adam takes this many steps on a sampled table, whose gradients are noisy.
        steps: usize = 32 in 1..=10_000,
    }
}

settings! {
    /// Kriging from the 32 nearest rows.
    GpParams {
        /// Among rows, kriging does better with only this share of the residual models' prediction in its mean.
        residual_model_weight: f32 = 0.6 in 0.0..=1.0,
        /// The same in a large table, which has the rows to fit those models well.
        large_residual_model_weight: f32 = 0.85 in 0.0..=1.0,
        /// A row that the residual models cannot fit is probably noisy. This share of its squared misfit is added
        /// to its noise.
        misfit_as_noise: f32 = 0.3 in 0.0..=10.0,
        /// A formula fits a handful of rows too well for their errors to say much. So this, over the number of rows, is
        /// added to the error scale in quadrature.
        few_rows_error_scale: f32 = 0.7 in 0.0..=100.0,
    }
}
