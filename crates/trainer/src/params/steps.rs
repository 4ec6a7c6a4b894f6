//! Settings of a model of engine steps.

use super::setting::{Setting, Stage, settings};

settings! {
    /// The fit of a log of engine steps, by Gauss-Newton steps on a split Student-t loss.
    StepFitParams {
        /// Of the loss. Few make its tails heavy, so that stalls don't bend the fit.
        degrees_of_freedom: f64 = 2.5 in 1.0..=100.0,
        /// The loss's scale is this many times wider for slow steps, so that of two modes the fit follows the faster.
        slow_side_scale: f64 = 2.5 in 1.0..=100.0,
        /// A loss whose two sides are alike must raise the log evidence by this much.
        symmetric_penalty: f64 = 1.0 in 0.0..=1000.0,
        /// Its scale must be over this too. Near `min_scale`, the evidence favours it whatever the noise is.
        min_symmetric_scale: f64 = 0.045 in 0.0..=10.0,
        /// No formula is more exact than this, in log latency. It keeps the priors from being outweighed.
        min_scale: f64 = 0.022 in 0.001..=1.0,
        /// Another size than the engine's default must raise the log evidence by this much.
        other_capture_penalty: f64 = 4.0 in 0.0..=1000.0,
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
        /// The deviation of the fixed time and of the host's.
        fixed_std: f64 = 1.0 in 0.001..=10.0,
        /// With one, it follows from the number of layers, with this deviation.
        eager_host_std: f64 = 0.4 in 0.001..=10.0,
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
    }
}

settings! {
    /// The interval of a step model.
    StepIntervalParams {
        /// The share of steps that may lie below the interval. The rest of the 10% may lie above, where the tail is long.
        share_below: f64 = 0.025 in 0.001..=0.099,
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
    }
}
