//! Settings of learning from donors, and of planning.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The features in which a new device may differ from its donors.
    TransferPriorParams {
        /// The prior deviation of a donor's weight.
        donor_std: f32 = 0.5 in 0.0..=10.0,
        /// That of the log change in a term's cost.
        term_std: f32 = 0.2 in 0.0..=10.0,
        /// That of the log change in a category's cost.
        category_std: f32 = 0.1 in 0.0..=10.0,
        /// That of the log change in a term's cost within a category.
        category_term_std: f32 = 0.15 in 0.0..=10.0,
        /// They are mixed with this share of equal ones, since a hundred rows show only broad differences.
        isotropic_share: f32 = 0.3 in 0.0..=1.0,
        /// Makes the squared-exponential kernel decay over about the distance between a hundred rows.
        smooth_rate: f32 = 12.0 in 0.0..=1000.0,
    }
}

settings! {
    /// The Gaussian process on the difference from the donors. Each variance is the prior of one part of its
    /// covariance, at its rough value on the public sweeps.
    TransferGpParams {
        /// Linear in each donor's departure from their mean.
        donor_variance: f64 = 1.0 in 1e-9..=100.0,
        /// Linear in the terms' shares and the categories.
        cost_variance: f64 = 0.3 in 1e-9..=100.0,
        /// The exponential kernel.
        exponential_variance: f64 = 0.01 in 1e-9..=100.0,
        /// The squared-exponential kernel.
        smooth_variance: f64 = 0.003 in 1e-9..=100.0,
        /// The isotropic kernel, for a column that matters to no donor.
        isotropic_variance: f64 = 0.003 in 1e-9..=100.0,
        /// The exponential kernel within one variant.
        variant_variance: f64 = 0.002 in 1e-9..=100.0,
        /// A measurement's noise.
        noise_variance: f64 = 0.0007 in 1e-9..=100.0,
        /// A row whose squared leave-one-out error is over this many times its variance may be an outlier.
        outlier_threshold: f64 = 2.0 in 0.0..=1e9,
        /// This share of the excess is added to its noise.
        outlier_noise_share: f64 = 0.5 in 0.0..=10.0,
    }
}

settings! {
    /// A model from donors and a data sheet, with no rows. The widths were fitted by leaving each of eight GPUs
    /// out of twelve public tables.
    ZeroShotParams {
        /// Device distance is the log ratio of the peak rates, plus this much of the bandwidths'.
        bandwidth_weight: f64 = 0.5 in 0.0..=10.0,
        /// A donor this much further than the closest one has 1/e of its weight.
        length_scale: f64 = 0.2 in 0.001..=100.0,
        /// The share of the donors' residuals that a device of another generation doesn't have.
        residual_loss: f64 = 0.7 in 0.0..=1.0,
        /// The log half-width at 90% for a twin of a donor.
        base_width: f64 = 0.12 in 0.001..=12.0,
        /// What each unit of device distance adds to it.
        width_per_distance: f64 = 0.62 in 0.0..=12.0,
        /// What each unit of the donors' disagreement adds, in quadrature.
        width_per_disagreement: f64 = 1.3 in 0.0..=12.0,
    }
}

settings! {
    /// The choice of what to measure, under an assumed covariance with the parts of `transfer_gp`.
    PlanParams {
        /// Of each linear part. It is high, so that the first rows pin those down.
        linear_variance: f64 = 3.0 in 0.0..=100.0,
        /// Of the exponential kernel.
        exponential_variance: f64 = 0.1 in 0.0..=100.0,
        /// Of the squared-exponential kernel.
        smooth_variance: f64 = 0.03 in 0.0..=100.0,
        /// Of the isotropic kernel.
        isotropic_variance: f64 = 0.1 in 0.0..=100.0,
        /// Of the kernel within one variant.
        variant_variance: f64 = 0.02 in 0.0..=100.0,
        /// Of a row's noise. Little noise spreads the rows out.
        noise_variance: f64 = 0.003 in 1e-6..=100.0,
    }
}
