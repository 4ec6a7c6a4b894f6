//! Settings of the formula and the residual models.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The search for a generic op's work terms. A penalty is the fall in the log of the squared error that something must bring.
    TermSearchParams {
        /// This many formulas are searched for, and averaged.
        formulas: usize = 9 in 1..=100,
        /// The best of them is chosen with this many times the penalties below.
        choice_strictness: f64 = 1.5 in 0.0..=100.0,
        /// A row's error counts by this power of how far along its curve it lies.
        end_emphasis: f64 = 0.2 in 0.0..=2.0,
        /// More terms fit noise.
        max_terms: usize = 7 in 1..=9,
        /// For each term.
        term_penalty: f64 = 0.02 in 0.0..=10.0,
        /// For each term too, divided by the rows of a variant, as in Akaike's criterion.
        penalty_per_row: f64 = 4.0 in 0.0..=100.0,
        /// For each size in a term.
        factor_penalty: f64 = 0.01 in 0.0..=10.0,
        /// For a size that a term has twice, and so extrapolates steeply.
        square_penalty: f64 = 0.15 in 0.0..=10.0,
        /// For a size that divides.
        divisor_penalty: f64 = 0.08 in 0.0..=10.0,
        /// For a size that saturates, or that counts only past a constant.
        limit_penalty: f64 = 0.14 in 0.0..=10.0,
        /// Growth that no row shows is expected to be this share of the latency where the rows end, since noise hides that.
        dormant_share: f64 = 0.01 in 0.001..=1.0,
    }
}

settings! {
    /// The fit of the formula's parameters, by Levenberg-Marquardt. Priors are on their logarithms.
    FormulaParams {
        /// A few dozen parameters need no more rows.
        max_rows: usize = 3000 in 10..=10_000_000,
        /// The formula's errors are systematic, so many rows outweigh the priors no more than this many do.
        effective_rows: f64 = 100.0 in 1.0..=1e6,
        /// Log errors past this count in proportion, not squared. It is also the noise's scale.
        huber_delta: f64 = 0.05 in 0.001..=10.0,
        /// The correlation of the formula's errors at two rows of one curve. From 0.6 to 0.85 extrapolates best.
        autocorrelation: f64 = 0.6 in 0.0..=0.99,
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
        /// The fit usually converges in under half as many.
        max_iterations: usize = 40 in 1..=10_000,
        /// It stops when a step takes less than this share off the loss.
        tolerance: f64 = 3e-4 in 0.0..=1.0,
    }
}

settings! {
    /// Gradient boosting of oblivious trees.
    GbdtParams {
        /// The trees' weight beside the networks, which do better on most public sweeps.
        weight: f32 = 0.25 in 0.0..=1.0,
        /// Past the end of a curve they go flat, and have only this weight beside several networks. A lone network needs them to steady it.
        weight_past_end: f32 = 0.05 in 0.0..=1.0,
        /// Blocks of 32 trees.
        blocks: usize = 3 in 0..=64,
        /// A large table has this in its place.
        large_blocks: usize = 6 in 0..=64,
        /// High, because few trees are quick to fit.
        learning_rate: f32 = 0.2 in 0.001..=1.0,
        /// A large table has this in its place.
        large_learning_rate: f32 = 0.3 in 0.001..=1.0,
        /// Every leaf is taken to hold this many more rows with no gradient.
        l2_regularisation: f32 = 3.0 in 0.001..=1000.0,
        /// Huber's delta, as a multiple of the mean absolute residual, so that it follows the residuals down.
        huber_delta: f32 = 1.5 in 0.01..=1e6,
        /// Each tree draws this many thresholds for each feature.
        thresholds: usize = 8 in 1..=15,
        /// Each tree chooses among this share of the features.
        feature_fraction: f64 = 0.5 in 0.01..=1.0,
        /// A tree chooses its splits on this share of the rows, and fits its leaves on all.
        row_fraction: f64 = 0.77 in 0.01..=1.0,
        /// It chooses them on this many rows at most, which bounds the time.
        max_split_rows: usize = 4000 in 10..=10_000_000,
    }
}

settings! {
    /// The training of the networks, by Muon.
    MlpParams {
        /// A small table has this many networks of width 32, whose mean has less variance than one has. A large table has one of width 64.
        teachers: usize = 5 in 1..=16,
        /// A model keeps this share of a lone network's prediction. The grid holds the rest, and interpolating that errs in other ways.
        lone_network_share: f32 = 0.8 in 0.0..=1.0,
        /// The deviation of the noise that is added to the features, in their own deviations.
        input_noise: f32 = 0.04 in 0.0..=10.0,
        /// Rows in a step.
        batch_size: usize = 256 in 1..=65_536,
        /// A large table has this in its place.
        large_batch_size: usize = 512 in 1..=65_536,
        /// The steps are this many times the square root of the rows.
        steps_per_root_row: f64 = 7.0 in 1.0..=10_000.0,
        /// However few the rows are, a network needs this many steps to fit them.
        min_steps: f64 = 180.0 in 1.0..=1e7,
        /// Bounds the time.
        max_steps: f64 = 900.0 in 1.0..=1e7,
        /// The first layer's peak, from which it falls linearly to 0. It is high, as sharp steps need large weights.
        first_learning_rate: f64 = 0.12 in 1e-6..=10.0,
        /// That of the hidden layer.
        hidden_learning_rate: f64 = 0.08 in 1e-6..=10.0,
        /// That of the output layer.
        output_learning_rate: f64 = 0.05 in 1e-6..=10.0,
        /// The share of the earlier gradients that a step keeps.
        momentum: f64 = 0.92 in 0.0..=0.999,
        /// The Newton-Schulz iterations that orthogonalise an update. More fit faster, and extrapolate worse.
        iterations: usize = 2 in 0..=10,
        /// The share that every weight loses in a step at the peak. It keeps the network smooth between rows.
        weight_decay: f64 = 0.006 in 0.0..=1.0,
        /// Huber's delta, as a multiple of the mean absolute target.
        huber_delta: f32 = 0.5 in 0.001..=1000.0,
    }
}
