//! Settings of the formula and the residual models.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The forward selection of a generic op's work terms.
    TermSearchParams {
        /// Each candidate is fitted on this many rows, which bounds the time.
        max_rows: usize = 1500 in 10..=1_000_000,
        /// More terms fit noise.
        max_terms: usize = 7 in 1..=12,
        /// A small table gets one term for this many rows.
        rows_per_term: usize = 4 in 1..=100,
        /// Rounds beyond one for each term, in which a better term can replace an earlier one.
        extra_rounds: usize = 3 in 0..=20,
        /// The candidates grow with the square of the sizes, so only the most finely swept are tried.
        max_sizes: usize = 8 in 1..=24,
        /// This many variants get weights of their own. Any more only cost time.
        max_variants: usize = 24 in 1..=4000,
        /// A variant needs this many rows for that.
        min_variant_rows: usize = 6 in 1..=10_000,
        /// If those variants have fewer rows than this in all, the others are used too, with one set of weights.
        ample_rows: usize = 100 in 1..=1_000_000,
        /// A term must take this share off the squared error to join.
        min_gain: f64 = 0.04 in 0.0..=1.0,
        /// It must take off this much more, divided by the rows for each set of weights, as in Akaike's criterion.
        gain_per_row: f64 = 4.0 in 0.0..=100.0,
        /// Squares and quotients extrapolate steeply, so each must gain this much more.
        steep_gain: f64 = 0.25 in 0.0..=10.0,
        /// No sweep is more exact than this relative error, so nothing is gained by fitting below it.
        noise_floor: f64 = 0.01 in 0.0..=1.0,
        /// Rows with a larger relative error count for less.
        huber_delta: f64 = 0.3 in 0.001..=10.0,
        /// Passes of coordinate descent in each non-negative least-squares fit.
        iterations: usize = 60 in 1..=10_000,
        /// A square or a quotient is validated on this top factor of its size's range.
        forward_distance: f64 = 2.0 in 1.1..=100.0,
        /// There it must err this many times less than a plain product.
        forward_gain: f64 = 1.1 in 0.0..=100.0,
        /// Growth that no row shows is expected to be this share of the latency where the rows end, since noise hides that.
        dormant_share: f64 = 0.05 in 0.001..=1.0,
        /// A size can show tile steps if this many of its values above 256 are no multiple of 64.
        min_unaligned_values: usize = 20 in 2..=10_000,
        /// Each such size adds three features, of which there is room for 16.
        max_tiled_sizes: usize = 3 in 0..=5,
    }
}

settings! {
    /// The fit of the formula's parameters, by Levenberg-Marquardt. Priors are on their logarithms.
    FormulaParams {
        /// A few dozen parameters need no more rows.
        max_rows: usize = 3000 in 10..=10_000_000,
        /// The formula's errors are systematic, so many rows outweigh the priors no more than this many do.
        effective_rows: f64 = 80.0 in 1.0..=1e6,
        /// Log errors past this count in proportion, not squared. It is also the noise's scale.
        huber_delta: f64 = 0.05 in 0.001..=10.0,
        /// The correlation of the formula's errors at two rows of one curve. From 0.6 to 0.85 extrapolates best.
        autocorrelation: f64 = 0.6 in 0.0..=0.99,
        /// The earlier of those rows is at least this many times smaller: about one doubling.
        min_lag: f64 = 1.9 in 1.0..=100.0,
        /// The solve is cubic in the groups of offsets, so rarer ones are fitted one by one.
        max_joint_groups: usize = 48 in 1..=500,
        /// The prior deviation of a shared weight from the data sheet's.
        prior_std: f64 = 0.6 in 0.001..=100.0,
        /// The same without work terms or a data sheet to go by, where the rows have to say more.
        vague_prior_std: f64 = 1.6 in 0.001..=100.0,
        /// The same for the network's weight. Clusters of one GPU have from one port for each node to one for each GPU.
        network_prior_std: f64 = 1.5 in 0.001..=100.0,
        /// The prior deviation of a category's or a regime's offset.
        offset_std: f64 = 0.4 in 0.001..=100.0,
        /// The same for the generic op, whose terms don't account for dtypes.
        generic_offset_std: f64 = 1.2 in 0.001..=100.0,
        /// A regime changes the kernels, but hardly their fixed cost. Left free, its floor would take up a few
        /// bad rows at its small end.
        regime_floor_std: f64 = 0.15 in 0.001..=100.0,
        /// The same for the launch overhead.
        regime_overhead_std: f64 = 0.06 in 0.001..=100.0,
        /// The priors of the floor and the overhead go by this quantile of the latencies.
        floor_quantile: f64 = 0.03 in 0.0..=1.0,
        /// Each starts this far below it, so that the two together come close to it.
        floor_log_offset: f64 = -1.0 in -10.0..=0.0,
        /// Without corpus priors neither starts above the share of it that the terms leave, or this if that is less.
        min_fixed_share: f64 = 0.1 in 0.01..=1.0,
        /// The prior of `ln(p - 1)` within a stage: work that half overlaps.
        stage_exponent: f64 = 0.0 in -10.0..=3.0,
        /// The same for the generic op, whose terms were found as a plain sum.
        generic_stage_exponent: f64 = -1.5 in -10.0..=3.0,
        /// The prior of `ln(q - 1)`: launches hide only in part behind the GPU's work.
        launch_exponent: f64 = -1.0 in -10.0..=3.0,
        /// A p-norm with this exponent is within 6% of the maximum of two operands.
        max_exponent: f64 = 12.0 in 1.0..=100.0,
        /// The fit usually converges in under half as many.
        max_iterations: usize = 40 in 1..=10_000,
        /// It stops when a step takes less than this share off the loss.
        tolerance: f64 = 3e-4 in 0.0..=1.0,
        /// Marquardt's lambda at the start.
        initial_damping: f64 = 0.01 in 1e-9..=1e3,
        /// Lambda is multiplied by this after a step that fails.
        damping_increase: f64 = 5.0 in 1.1..=100.0,
        /// It is divided by this after a step that succeeds.
        damping_decrease: f64 = 4.0 in 1.0..=100.0,
        /// After this many failed steps in a row, the fit is at a minimum.
        max_failed_steps: usize = 8 in 1..=100,
    }
}

settings! {
    /// The fit of the priors to the public corpus, by `examples/fit_priors.rs`.
    CorpusPriorParams {
        /// Of expectation-maximisation. Stopping early keeps a term that few rows show near the op's own estimate.
        rounds: usize = 3 in 1..=100,
        /// The op's mean counts as this many tables of a framework, and its own estimate as this many of the op.
        mean_tables: f64 = 0.5 in 0.0..=100.0,
        /// The same for the spread, which needs more tables.
        spread_tables: f64 = 2.0 in 0.0..=100.0,
        /// The corpus has few kinds of GPU, so the next may differ more than they do.
        min_std: f64 = 0.25 in 0.01..=10.0,
    }
}

settings! {
    /// The features of the residual models and the Gaussian process. A log size is scaled to unit deviation.
    FeatureParams {
        /// Bounds the networks' first layer. The most even splits of the rows are kept.
        max_one_hot: usize = 64 in 0..=1000,
        /// A term's share that varies less than this says nothing.
        min_share_std: f64 = 0.02 in 0.0..=1.0,
        /// A share is scaled by this, so that a quarter of the time counts as one deviation of a size.
        share_scale: f32 = 4.0 in 0.01..=100.0,
        /// A one-hot feature is scaled by this, which gives an even split unit deviation.
        one_hot_scale: f32 = 2.0 in 0.01..=100.0,
        /// A feature that nearly always has one value is scaled as if it had this deviation.
        min_std: f64 = 0.1 in 0.001..=1.0,
    }
}

settings! {
    /// Which rows are kept out of the residual models and the Gaussian process.
    OutlierParams {
        /// An outlier is this far from the formula and from its neighbours in log latency: a factor of 2.
        min_residual: f64 = 0.7 in 0.01..=10.0,
        /// It is also this many of their median absolute deviations from them.
        min_deviations: f64 = 6.0 in 0.0..=100.0,
        /// Their median holds even if three of them are outliers too.
        neighbours: usize = 7 in 1..=32,
        /// For fitting the kernel, residuals are clipped at this many times their median size.
        clip_factor: f64 = 10.0 in 1.0..=1000.0,
        /// They are never clipped below this.
        min_clip: f64 = 0.05 in 0.0..=10.0,
    }
}

settings! {
    /// Gradient boosting of oblivious trees.
    GbdtParams {
        /// Blocks of 32 trees. Each adds to a query's time.
        blocks: usize = 3 in 0..=64,
        /// The same for a large table.
        large_blocks: usize = 6 in 0..=64,
        /// High, because the trees are few.
        learning_rate: f32 = 0.2 in 0.001..=1.0,
        /// The same for a large table.
        large_learning_rate: f32 = 0.3 in 0.001..=1.0,
        /// Every leaf is taken to hold this many more rows with no gradient.
        l2_regularisation: f32 = 3.0 in 0.001..=1000.0,
        /// Huber's delta, as a multiple of the mean absolute residual, so that it follows the residuals down.
        huber_delta: f32 = 1.5 in 0.01..=1e6,
        /// Each tree draws this many thresholds for each feature.
        thresholds: usize = 8 in 1..=15,
        /// Each tree chooses among this share of the features.
        feature_fraction: f64 = 0.5 in 0.01..=1.0,
        /// It always has this many to choose from.
        min_features: usize = 3 in 1..=48,
        /// A tree chooses its splits on this share of the rows, and fits its leaves on all.
        row_fraction: f64 = 0.77 in 0.01..=1.0,
        /// It chooses them on this many at most, which bounds the time.
        max_split_rows: usize = 12_000 in 10..=100_000_000,
    }
}

settings! {
    /// The training of the networks, by AdamW.
    MlpParams {
        /// Networks of width 32. Their mean has less variance than one has. A large table gets one of width 64.
        networks: usize = 2 in 1..=16,
        /// This many more inform the grid, and are then dropped. They steady extrapolation, and cost a query nothing.
        teacher_networks: usize = 4 in 0..=16,
        /// Rows in a step.
        batch_size: usize = 128 in 1..=65_536,
        /// The same for a large table.
        large_batch_size: usize = 256 in 1..=65_536,
        /// The steps are this many times the square root of the rows.
        steps_per_root_row: f64 = 40.0 in 1.0..=10_000.0,
        /// Bounds the time.
        max_steps: f64 = 7000.0 in 1.0..=1e7,
        /// A fit that only has to show how large the errors are takes this share of the steps.
        quick_step_fraction: f64 = 0.3 in 0.01..=1.0,
        /// The peak, from which it falls linearly to 0.
        learning_rate: f64 = 0.016 in 1e-6..=1.0,
        /// Adam's first estimates of the gradients' size are rough.
        warm_up_steps: f64 = 30.0 in 1.0..=10_000.0,
        /// A short memory, for a short training.
        beta_2: f32 = 0.99 in 0.5..=0.9999,
        /// Keeps Adam's division finite in single precision.
        epsilon: f32 = 1e-7 in 1e-12..=0.01,
        /// Keeps the network smooth between rows.
        weight_decay: f32 = 0.02 in 0.0..=1.0,
        /// Huber's delta, as a multiple of the mean absolute target.
        huber_delta: f32 = 0.3 in 0.001..=1000.0,
        /// The output layer starts small, so that training starts from the formula.
        output_gain: f64 = 0.1 in 0.0..=10.0,
    }
}

settings! {
    /// The weight of the trees beside the networks.
    BlendParams {
        /// The networks do better on most public sweeps.
        prior_tree_weight: f32 = 0.2 in 0.0..=1.0,
        /// The weight moves at most this share of the way to the best in cross-validation, which is noisy.
        max_shift: f32 = 0.4 in 0.0..=1.0,
        /// With this many held-out rows, it moves half as far.
        prior_samples: f32 = 300.0 in 0.001..=1e6,
    }
}
