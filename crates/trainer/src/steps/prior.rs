//! The normal prior of a step model's parameters: for each regime, the log weight of each term and then the log of the
//! host's time.

use super::log::{Form, Observation};
use crate::linalg::Cholesky;
use crate::params::StepPriorParams;
use faer::Mat;
use kernelcast_features::ops::engine_step::{Certainty, DECODE, EAGER_DECODE, EAGER_PREFILL, REGIMES};
use kernelcast_sweep::stats::{median, quantile};

/// The prior deviation of a term between decodes in a graph and eager ones, which run the same kernels.
const EAGER_DECODE_STD: f64 = 0.05;
/// A log's short steps are those at this quantile.
const SHORT_QUANTILE: f64 = 0.1;
/// The fixed GPU time and the host's are each expected to be this share of a short step.
const FIXED_SHARE: f64 = 0.5;
/// With kernels, the fixed time that they leave out is this share of a single decode.
const FIXED_SHARE_WITH_KERNELS: f64 = 0.03;
/// Without a config, an eager step's host time is expected to be at most this, in milliseconds.
const EAGER_HOST_MS: f64 = 30.0;
/// A plan with no steps and no config takes a short step to be this long, in milliseconds.
const GUESSED_SHORT_MS: f64 = 5.0;

pub(super) struct Prior {
    pub mean: Vec<f64>,
    pub precision: Mat<f64>,
}

/// One parameter's prior, in every regime.
struct Spread {
    /// Of the factor that it shares with other terms.
    scale_std: f64,
    term_std: f64,
    regime_std: f64,
}

/// The log latency at a quantile of some steps, if there are any.
pub(super) fn log_quantile<'a>(steps: impl Iterator<Item = &'a Observation>, share: f64) -> Option<f64> {
    Some(quantile(steps.map(|step| step.log_ms), share)).filter(|log_ms| log_ms.is_finite())
}

impl Prior {
    pub fn new(params: &StepPriorParams, form: &Form, steps: &[Observation]) -> Self {
        let (terms, width) = (form.terms(), form.terms() + 1);
        let log_short = match form.kernels {
            Some(_) => form.single_decode_ms().ln(),
            None => log_quantile(steps.iter(), SHORT_QUANTILE).unwrap_or(GUESSED_SHORT_MS.ln()),
        };
        let fixed_share = if form.kernels.is_some() { FIXED_SHARE_WITH_KERNELS } else { FIXED_SHARE };
        let log_ratio = |step: &Observation| step.log_ms - (step.prior_ms.iter().sum::<f64>() + GUESSED_SHORT_MS).ln();
        let log_scale = Some(median(steps.iter().map(log_ratio))).filter(|log| log.is_finite()).unwrap_or(0.0);

        let (mut mean, mut covariance) = (Vec::new(), Mat::zeros(REGIMES * width, REGIMES * width));
        for regime in 0..REGIMES {
            for certainty in &form.certainties {
                mean.push(match certainty {
                    Certainty::Guess => log_scale,
                    Certainty::Fixed => log_short + fixed_share.ln(),
                    _ => 0.0,
                });
            }
            let (log_host, deviation) = host(params, form, steps, regime, log_short);
            mean.push(log_host);
            covariance[(regime * width + terms, regime * width + terms)] = deviation * deviation;
        }
        let spreads: Vec<Spread> = form.certainties.iter().map(|&certainty| spread(params, certainty)).collect();
        let all = || (0..REGIMES).flat_map(|regime| (0..terms).map(move |term| (regime, term)));
        for (regime, term) in all() {
            for (other_regime, other) in all() {
                let mut shared = spreads[term].scale_std * spreads[other].scale_std;
                if term == other {
                    shared += spreads[term].term_std.powi(2);
                    let kernels_of = |regime| if regime == EAGER_DECODE { DECODE } else { regime };
                    if kernels_of(regime) == kernels_of(other_regime) {
                        shared += spreads[term].regime_std.powi(2);
                    }
                    if regime == EAGER_DECODE && other_regime == EAGER_DECODE {
                        shared += EAGER_DECODE_STD.powi(2);
                    }
                }
                covariance[(regime * width + term, other_regime * width + other)] = shared;
            }
        }
        // Every deviation is above 0, so the covariance is positive definite.
        let precision =
            Cholesky::new(&covariance).map_or_else(|| Mat::identity(mean.len(), mean.len()), |factor| factor.inverse());
        Self { mean, precision }
    }

    /// With further parameters, whose mean is 0.
    pub fn extended(mut self, precision: &Mat<f64>) -> Self {
        let (before, added) = (self.mean.len(), precision.nrows());
        self.mean.resize(before + added, 0.0);
        self.precision.resize_with(before + added, before + added, |_, _| 0.0);
        self.precision.submatrix_mut(before, before, added, added).copy_from(precision);
        self
    }

    /// The gradient of its negative log density.
    pub fn gradient(&self, parameters: &[f64]) -> Vec<f64> {
        let offset = |index: usize| parameters[index] - self.mean[index];
        let of_row =
            |row: usize| (0..parameters.len()).map(|column| self.precision[(row, column)] * offset(column)).sum();
        (0..parameters.len()).map(of_row).collect()
    }

    /// Its negative log density, but for a constant.
    pub fn penalty(&self, parameters: &[f64]) -> f64 {
        let offsets = parameters.iter().zip(&self.mean).map(|(parameter, mean)| parameter - mean);
        0.5 * offsets.zip(self.gradient(parameters)).map(|(offset, gradient)| offset * gradient).sum::<f64>()
    }
}

fn spread(params: &StepPriorParams, certainty: Certainty) -> Spread {
    let (scale_std, term_std, regime_std) = match certainty {
        Certainty::Guess => (params.guess_std, params.guess_std, params.regime_std),
        Certainty::Kernel | Certainty::Unevenness => {
            (params.kernel_scale_std, params.kernel_std, params.kernel_regime_std)
        }
        Certainty::StandIn => (params.kernel_scale_std, params.stand_in_std, params.kernel_regime_std),
        Certainty::Correction => (0.0, params.correction_std, params.regime_std),
        Certainty::Fixed => (0.0, params.fixed_std, params.regime_std),
    };
    Spread { scale_std, term_std, regime_std }
}

/// The mean and deviation of the log of the host's time in a regime.
fn host(params: &StepPriorParams, form: &Form, steps: &[Observation], regime: usize, log_short: f64) -> (f64, f64) {
    let short_in = |regime| log_quantile(steps.iter().filter(|step| step.regime == regime), SHORT_QUANTILE);
    let regime_short = short_in(regime);
    match (regime, form.kernels) {
        (EAGER_PREFILL | EAGER_DECODE, Some(kernels)) => (kernels.eager_host_ms.ln(), params.eager_host_std),
        (EAGER_PREFILL | EAGER_DECODE, None) => {
            let short = regime_short.or_else(|| short_in(EAGER_PREFILL)).unwrap_or(f64::INFINITY);
            (short.min(EAGER_HOST_MS.ln()), params.fixed_std)
        }
        (_, Some(_)) => (log_short + FIXED_SHARE.ln(), params.fixed_std),
        (_, None) => (regime_short.unwrap_or(log_short) + FIXED_SHARE.ln(), params.fixed_std),
    }
}
