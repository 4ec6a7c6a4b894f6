//! Settings of learning from donors, and of planning.

use super::setting::{Setting, Stage, settings};

settings! {
    /// A model from donors and a few rows.
    TransferParams {
        /// A narrow dtype's peak that rises faster than bfloat16's is seldom reached. Half of that gain, in logs, is
        /// not counted on, and the interval spans from none of it to all.
        unreached_peak_share: f64 = 0.5 in 0.0..=1.0,
        /// A hundred rows cannot weigh more donors than this, and each takes time and memory.
        max_donors: usize = 12 in 1..=1000,
        /// With more configurations than this, a sweep needs donors only for the categories that it lacks,
        /// and for the far ends of its curves.
        max_rows: usize = 1000 in 8..=10_000,
        /// Past this many pseudo-labels, whole curves are left out at random.
        max_pseudo_labels: usize = 150_000 in 100..=10_000_000,
        /// The prior weight of a formula that is fitted to the new rows alone, so that a bad donor can be outvoted.
        own_formula_weight: f64 = 0.25 in 0.0..=1.0,
        /// The prior deviation of that weight.
        own_formula_std: f64 = 0.4 in 0.0..=10.0,
        /// Each row sees that formula as fitted without its fold, or it would seem better than it is.
        own_formula_folds: usize = 10 in 2..=100,
        /// The folds that set the weight of the target-only model. Each is a whole fit.
        target_only_folds: usize = 7 in 2..=100,
        /// A predictive deviation costs the square of the rows, so it is worked out from this many at most.
        max_deviation_rows: usize = 160 in 8..=10_000,
        /// The prior of the 90% half-width, in predictive deviations. Errors have heavier tails than normal ones.
        prior_width_factor: f64 = 2.5 in 0.1..=100.0,
        /// That prior counts as this many rows.
        prior_samples: f64 = 10.0 in 0.001..=1e6,
        /// The log half-width to add where only donors measured the categories.
        donor_category_width: f64 = 0.3 in 0.0..=12.0,
        /// A distilled model's knots hold whole half-widths, so its gap factor is small.
        gap_factor: f32 = 0.3 in 0.0..=100.0,
        /// The same for its shape factor.
        shape_factor: f32 = 0.5 in 0.0..=100.0,
        /// The same for its beyond factor.
        beyond_factor: f32 = 1.0 in 0.0..=100.0,
        /// A measured row's half-width, as a share of its neighbours'.
        measured_factor: f32 = 0.3 in 0.0..=100.0,
    }
}

settings! {
    /// How donors that measured further shape a full sweep's curves past their ends. Deviations are in log latency.
    FarEndParams {
        /// A donor is judged on this many doublings at the top of each curve.
        compared_doublings: usize = 3 in 1..=10,
        /// It has a say in a doubling that ends less than this many times outside its own rows.
        max_donor_distance: f64 = 1.9 in 1.0..=1000.0,
        /// No donor is taken to be more exact than this.
        noise: f64 = 0.01 in 0.0001..=1.0,
        /// The model's own error in a doubling's growth.
        own_std: f64 = 0.1 in 0.0001..=10.0,
        /// The half-width gains this share of the donors' departure from the model's own growth.
        disagreement: f64 = 0.5 in 0.0..=10.0,
    }
}

settings! {
    /// The features in which a new device may differ from its donors.
    TransferPriorParams {
        /// The prior deviation of a donor's weight.
        donor_std: f32 = 0.5 in 0.0..=10.0,
        /// That of how much of a donor's residual carries over.
        donor_residual_std: f32 = 0.25 in 0.0..=10.0,
        /// That of the log change in a term's cost.
        term_std: f32 = 0.2 in 0.0..=10.0,
        /// That of the log change in a category's cost.
        category_std: f32 = 0.1 in 0.0..=10.0,
        /// That of the log change in a term's cost within a category.
        category_term_std: f32 = 0.15 in 0.0..=10.0,
        /// Only this many one-hot features get those two, which bounds the time.
        max_one_hot: usize = 12 in 0..=1000,
        /// Length scales are fitted to two donors' difference, plus this share of the first one's residual.
        donor_residual_share: f32 = 0.3 in 0.0..=10.0,
        /// They are mixed with this share of equal ones, since a hundred rows show only broad differences.
        isotropic_share: f32 = 0.3 in 0.0..=1.0,
        /// In the isotropic kernel, another category is this far away.
        one_hot_distance: f32 = 0.3 in 0.0..=10.0,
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
        /// Linear in the donors' residuals.
        donor_residual_variance: f64 = 1.0 in 1e-9..=100.0,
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
        /// The exponential kernel times the donors' residuals, which may carry over in one region only.
        local_residual_variance: f64 = 0.1 in 1e-9..=100.0,
        /// A measurement's noise.
        noise_variance: f64 = 0.0007 in 1e-9..=100.0,
        /// The prior variance of each one's logarithm.
        log_variance: f64 = 2.25 in 0.001..=100.0,
        /// That of a factor which those share that grow when a device is unlike its donors.
        shared_log_variance: f64 = 4.0 in 0.0..=100.0,
        /// Their fit is cubic in the rows, so it uses this many at most.
        max_rows: usize = 160 in 8..=10_000,
        /// Its Newton steps.
        iterations: usize = 12 in 0..=1000,
        /// Added to the curvature, since the likelihood is flat in a variance that is near 0.
        damping: f64 = 0.3 in 0.0..=100.0,
        /// No step changes a log variance by more.
        max_step: f64 = 1.0 in 0.01..=10.0,
        /// Keeps the systems solvable when the rows agree with the donors exactly.
        min_noise: f64 = 1e-5 in 1e-9..=1.0,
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
        /// No pair of GPUs in that fit was further apart.
        max_distance: f64 = 2.0 in 0.0..=100.0,
        /// What each unit of the donors' disagreement adds, in quadrature.
        width_per_disagreement: f64 = 1.3 in 0.0..=12.0,
        /// Each donor is predicted from the others on this many rows, to see whether the widths are enough.
        rows_per_donor: usize = 500 in 1..=1_000_000,
        /// In that test, the widths as they are count as this many more donors.
        prior_donors: usize = 2 in 1..=1000,
    }
}

settings! {
    /// The choice of what to measure, under an assumed covariance with the parts of `transfer_gp`. The donors'
    /// local residuals are left out, since chasing them picks the oddest rows.
    PlanParams {
        /// The choice is quadratic in the candidates, so it is made among a random sample of them.
        max_candidates: usize = 3000 in 600..=20_000,
        /// Each variant has this many in that sample, however rare it is.
        min_per_variant: usize = 2 in 0..=1000,
        /// Past this many rows, choosing well hardly beats choosing at random.
        max_greedy_rows: usize = 600 in 1..=10_000,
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
        /// Of an average row's noise. Little noise spreads the rows out.
        noise_variance: f64 = 0.003 in 1e-6..=100.0,
        /// This share of it grows with the donors' squared disagreement, where a row says less about the rest.
        disagreement_share: f64 = 0.3 in 0.0..=1.0,
        /// Added to every disagreement, so that a single donor gives equal noise.
        min_disagreement: f64 = 0.01 in 1e-9..=10.0,
        /// Without donors, latencies are guessed from the terms, with this launch floor in milliseconds.
        guessed_floor_ms: f64 = 0.01 in 1e-6..=1000.0,
        /// A generic op has no terms yet, so each unit of the product of its sizes is guessed to take this long.
        guessed_ms_per_unit: f64 = 1e-9 in 1e-15..=1.0,
        /// No guess for a generic op is longer, in milliseconds.
        max_guessed_ms: f64 = 1e4 in 1.0..=1e9,
    }
}
