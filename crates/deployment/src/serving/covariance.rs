//! How the model's errors on two loads go together, before any run is seen.

use super::factors::FACTORS;
use super::steady_state::Means;
use super::steps::Steps;
use crate::deployment::Deployment;
use crate::error::Result;
use crate::memory::Footprint;
use crate::parallel::Parallel;

/// Pairs of values are of TPOT, and of TTFT.
pub const TPOT: usize = 0;
pub const TTFT: usize = 1;

/// The share of a factor's variance that another layout on the same GPU has too, and one on another GPU.
const SHARED_BY_LAYOUTS: f64 = 0.45;
const SHARED_BY_DEVICES: f64 = 0.2;
/// What no factor explains varies smoothly with the load. These are standard deviations in log latency: of a part that
/// all layouts on a GPU have, and of a layout's own.
const SHARED_STDS: [f64; 2] = [0.02, 0.11];
const LAYOUT_STDS: [f64; 2] = [0.02, 0.14];
/// The distances over which that changes, in the logs of the running requests, of `isl` and of `osl`.
const LENGTH_SCALES: [f64; 3] = [2.1, 1.8, 1.8];
/// Of one run, about its load's mean.
pub const NOISE_STDS: [f64; 2] = [0.035, 0.064];
/// The priors are for steps whose kernels have this 90% half-width. More than that adds to them.
const USUAL_STEP_WIDTH: f64 = 0.19;
/// What it adds that no real run had a pipeline, copies of attention or speculation.
const UNTRIED_LAYOUT_STD: f64 = 0.1;
/// A 90% half-width over a standard deviation.
pub const WIDTH_PER_STD: f64 = 1.7;

/// What decides whether runs of one deployment say anything of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    llm_and_framework: (f64, String),
    device: String,
    /// The footprints tell dtypes apart.
    layout: (Parallel, f64, Vec<Footprint>),
}

/// TPOT or TTFT of one load.
#[derive(Clone, Debug)]
pub struct Point {
    pub metric: usize,
    /// Of its log, in the log of each factor.
    pub slopes: [f64; FACTORS],
    place: [f64; 3],
    /// For what its steps don't know, such as kernels without a sweep.
    pub further_std: f64,
}

impl Identity {
    pub fn of(deployment: &Deployment) -> Self {
        Self {
            llm_and_framework: (deployment.parameters, deployment.framework.clone()),
            device: deployment.device.name.clone(),
            layout: (deployment.parallel, deployment.speculation.drafted, deployment.stages.clone()),
        }
    }

    /// The share of a factor's variance that two deployments have in common.
    pub fn kinship(&self, other: &Self) -> f64 {
        if self.llm_and_framework != other.llm_and_framework {
            0.0
        } else if self.device != other.device {
            SHARED_BY_DEVICES
        } else if self.layout != other.layout {
            SHARED_BY_LAYOUTS
        } else {
            1.0
        }
    }
}

impl Point {
    pub fn both(steps: &Steps, means: &Means, slopes: [[f64; FACTORS]; 2]) -> Result<[Self; 2]> {
        let decodes = (means.running / steps.lanes()).max(1.0);
        let widths =
            steps.with_nearest(decodes, |answers| [answers.decode.kernels_width, answers.one_chunk.kernels_width])?;
        let place = [means.running, steps.load.isl, steps.load.osl].map(f64::ln);
        Ok([TPOT, TTFT].map(|metric| {
            let of_kernels = (widths[metric].powi(2) - USUAL_STEP_WIDTH.powi(2)).max(0.0).sqrt() / WIDTH_PER_STD;
            let further_std = of_kernels.hypot(if steps.is_untried() { UNTRIED_LAYOUT_STD } else { 0.0 });
            Self { metric, slopes: slopes[metric], place, further_std }
        }))
    }

    /// `kinship` is that of the two points' deployments.
    pub fn covariance(&self, other: &Self, kinship: f64, prior_stds: &[f64; FACTORS]) -> f64 {
        let of_factors =
            (0..FACTORS).map(|factor| prior_stds[factor].powi(2) * self.slopes[factor] * other.slopes[factor]);
        kinship * of_factors.sum::<f64>() + self.covariance_beyond_factors(other, kinship)
    }

    pub fn covariance_beyond_factors(&self, other: &Self, kinship: f64) -> f64 {
        if self.metric != other.metric || kinship < SHARED_BY_LAYOUTS {
            return 0.0;
        }
        let gaps = (0..3).map(|axis| ((self.place[axis] - other.place[axis]) / LENGTH_SCALES[axis]).powi(2));
        let nearness = (-gaps.sum::<f64>() / 2.0).exp();
        let shared = nearness * SHARED_STDS[self.metric].powi(2);
        if kinship < 1.0 {
            return shared;
        }
        // Half of a stand-in's error is the same for every load.
        shared
            + nearness * LAYOUT_STDS[self.metric].powi(2)
            + (1.0 + nearness) / 2.0 * self.further_std * other.further_std
    }
}
