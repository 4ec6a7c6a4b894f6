//! Settings of a model of engine steps.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The fit of a log of engine steps, by Gauss-Newton steps on a split Student-t loss.
    StepFitParams {
        /// With the kernels as its prior, a model needs only this many steps.
        min_steps_with_kernels: usize = 3 in 1..=1000,
        /// Steps whose positions round to the same multiples of this share a cell. A cell of `n` counts as the root of
        /// `n` steps, since steps that follow each other are nearly the same.
        cell_width: f64 = 0.333 in 0.01..=10.0,
        /// A longer log is thinned to about this many, in its fullest cells.
        max_steps: usize = 8000 in 100..=10_000_000,
        /// Of the p-norm of the host's time and the GPU's. They overlap, so it is near their maximum.
        overlap_exponent: i32 = 16 in 2..=32,
        /// Of the loss. Few make its tails heavy, so that stalls don't bend the fit.
        degrees_of_freedom: f64 = 2.5 in 1.0..=100.0,
        /// The loss's scale is this many times wider for slow steps, so that of two modes the fit follows the faster.
        slow_side_scale: f64 = 2.5 in 1.0..=100.0,
        /// A loss whose two sides are alike must raise the log evidence by this much.
        symmetric_penalty: f64 = 1.0 in 0.0..=1000.0,
        /// Its scale must be over this too. Near `min_scale`, the evidence favours it whatever the noise is.
        min_symmetric_scale: f64 = 0.045 in 0.0..=10.0,
        /// The scale starts here, in log latency, so that every step has a say at first.
        first_scale: f64 = 0.3 in 0.01..=10.0,
        /// In one iteration it falls to no less than this share of itself.
        min_scale_share: f64 = 0.7 in 0.0..=1.0,
        /// No formula is more exact than this, in log latency. It keeps the priors from being outweighed.
        min_scale: f64 = 0.022 in 0.001..=1.0,
        /// A regime's scale leans on that of all regimes, as if on this many steps.
        pooled_scale_steps: f64 = 5.0 in 0.1..=1000.0,
        /// The fit has usually converged in half of these.
        iterations: usize = 40 in 1..=1000,
        /// The fewest and most tokens that are tried as the largest CUDA graph, by doublings.
        min_capture_tokens: f64 = 64.0 in 1.0..=512.0,
        /// Above this, no step of a log is left to be eager.
        max_capture_tokens: f64 = 16384.0 in 512.0..=1e6,
        /// Decodes may be eager above a size only if the fast ones there are this many times slower than those just below.
        min_eager_jump: f64 = 1.3 in 1.0..=100.0,
        /// Another size than the engine's default must raise the log evidence by this much.
        other_capture_penalty: f64 = 4.0 in 0.0..=1000.0,
        /// A log that is typically this many times off its kernels is in another unit, or of another model.
        max_kernel_ratio: f64 = 20.0 in 1.5..=1e9,
        /// A step that is this many times off is a stall: no part of the interval, and named by `audit`.
        stall_ratio: f64 = 2.5 in 1.1..=100.0,
    }
}

settings! {
    /// The normal priors of a step model's log weights.
    StepPriorParams {
        /// The deviation of a factor that all kernels share, such as the GPU's clock under load.
        kernel_scale_std: f64 = 0.15 in 0.001..=10.0,
        /// That of one kernel group.
        kernel_std: f64 = 0.2 in 0.001..=10.0,
        /// That of a group with a donor or the data sheet in it.
        stand_in_std: f64 = 0.5 in 0.001..=10.0,
        /// That of a group between regimes.
        kernel_regime_std: f64 = 0.1 in 0.001..=10.0,
        /// That of work which the kernels' sweeps don't show.
        correction_std: f64 = 1.5 in 0.001..=10.0,
        /// Without a config, that of the factor which all terms share, and that of each term.
        guess_std: f64 = 2.0 in 0.001..=10.0,
        /// That of such terms between regimes.
        regime_std: f64 = 1.0 in 0.001..=10.0,
        /// That of any term between decodes in a graph and eager ones, which run the same kernels.
        eager_decode_std: f64 = 0.05 in 0.001..=10.0,
        /// A log's short steps are those at this quantile.
        short_quantile: f64 = 0.1 in 0.0..=1.0,
        /// The fixed GPU time and the host's are each expected to be this share of a short step.
        fixed_share: f64 = 0.5 in 0.001..=1.0,
        /// With kernels, the fixed time that they leave out is this share of a single decode.
        fixed_share_with_kernels: f64 = 0.03 in 0.001..=1.0,
        /// The deviation of the fixed time and of the host's.
        fixed_std: f64 = 1.0 in 0.001..=10.0,
        /// Without a config, an eager step's host time is expected to be at most this, in milliseconds.
        eager_host_ms: f64 = 30.0 in 0.001..=1e4,
        /// With one, it follows from the number of layers, with this deviation.
        eager_host_std: f64 = 0.4 in 0.001..=10.0,
        /// A plan with no steps and no config takes a short step to be this long, in milliseconds.
        guessed_short_ms: f64 = 5.0 in 0.001..=1e4,
    }
}

settings! {
    /// The Gaussian process that corrects a step model's formula. Its deviations are in units of the loss's scale.
    StepCorrectionParams {
        /// The deviation of the part that is smooth in a step's position.
        std: f32 = 1.5 in 0.0..=100.0,
        /// The distance over which that changes.
        length_scale: f32 = 1.5 in 0.01..=100.0,
        /// The deviation of the part that only a step's tokens decide.
        std_in_tokens: f32 = 1.0 in 0.0..=100.0,
        /// The change in the log of the tokens over which that changes.
        length_scale_in_tokens: f32 = 0.3 in 0.01..=100.0,
        /// It starts from the formula's own fit, and so needs few Gauss-Newton steps.
        iterations: usize = 8 in 0..=1000,
    }
}

settings! {
    /// The interval of a step model.
    StepIntervalParams {
        /// Each phase of the log is cut into this many blocks of time, and each is held out once.
        folds: usize = 5 in 2..=100,
        /// The share of steps that may lie below the interval. The rest of the 10% may lie above, where the tail is long.
        share_below: f64 = 0.025 in 0.001..=0.099,
        /// A phase's scores are mixed with those of all steps, as if with this many.
        pooled_steps: f64 = 8.0 in 0.0..=1000.0,
        /// The half-widths to expect from the steps' scatter, in units of the loss's scale.
        prior_below: f64 = 1.0 in 0.0..=100.0,
        /// The slow side's is wider. With symmetric noise, both are this wide.
        prior_above: f64 = 2.7 in 0.0..=100.0,
        /// Those count as at most this many steps. A log's warm-up and its stalls make its own tail a poor guide.
        prior_steps: f64 = 90.0 in 0.01..=1000.0,
        /// Turns a posterior variance into a squared 90% half-width. It is under 1.645 squared, as the priors are wide.
        weight_factor: f32 = 1.5 in 0.0..=100.0,
        /// The half-width for each unit of distance from the nearest landmark, for what the formula has no term for.
        width_per_distance: f32 = 0.045 in 0.0..=10.0,
        /// An engine drifts by this much after its log ends, which no log shows.
        min_width: f32 = 0.04 in 0.0..=10.0,
        /// The deviation of the log of what uneven decodes add, which stays however long the log is.
        unevenness_std: f32 = 0.4 in 0.0..=10.0,
        /// Bounds a query's time, and the file.
        max_landmarks: usize = 256 in 2..=10_000,
        /// An answer more than this many times outside the log gets the note `untested_distance`.
        tested_distance: f32 = 4.0 in 1.0..=1000.0,
    }
}
