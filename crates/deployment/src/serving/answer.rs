//! A load's latencies, with their intervals and notes.

use super::calibration::{Calibration, ServingBasis};
use super::covariance::{NOISE_STDS, Point, TPOT, TTFT, WIDTH_PER_STD};
use super::factors::{FACTORS, Factor, Factors};
use super::load::{Arrivals, Load};
use super::steady_state::{Means, SteadyState};
use super::steps::Steps;
use crate::deployment::Deployment;
use crate::error::Result;
use kernelcast_predictor::WordedNote;

/// Where a queue decides, the TTFT is no further below that of a faster GPU than this, as a standard deviation.
const BELOW_FASTER_GPU_STD: f64 = 0.25;
/// A wait for room that is this share of the TTFT gets a note.
const MIN_QUEUED_SHARE: f64 = 0.05;

/// A mean over requests, with the interval that should hold a run's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    pub ms: f64,
    pub low_ms: f64,
    pub high_ms: f64,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServingAnswer {
    /// The time to the first token. It is infinite if requests come faster than they are served, for ever.
    pub ttft: Interval,
    /// The time for each later token.
    pub tpot: Interval,
    pub requests_per_s: f64,
    /// Of output tokens.
    pub tokens_per_s_per_gpu: f64,
    pub basis: ServingBasis,
    /// Whether requests come faster than they can be served.
    pub is_overloaded: bool,
    /// Whether requests wait for room in the cache or in the batch.
    pub is_queued: bool,
    /// Whether it has a pipeline, copies of attention or speculation that no real run has checked.
    pub is_untried: bool,
    /// Whether the engine has no room for the weights and one request. The times are then those of a larger memory.
    pub is_out_of_memory: bool,
    pub notes: Vec<WordedNote>,
}

impl Deployment {
    /// The latencies that the users of a load see. One worker does both their prefills and their decodes.
    pub fn serve(&self, load: &Load, calibration: &Calibration) -> Result<ServingAnswer> {
        serve(&Steps::new(self, load)?, calibration)
    }
}

pub(super) fn serve(steps: &Steps, calibration: &Calibration) -> Result<ServingAnswer> {
    let (deployment, kinships) = (steps.deployment, calibration.kinships(steps.deployment));
    let model = SteadyState { steps, factors: calibration.factors(&kinships), measured_tpot_ms: None };
    let means = model.means()?;
    let points = Point::both(steps, &means, model.slopes(&means)?)?;
    let [(tpot_shift, tpot_std), (ttft_shift, ttft_std)] =
        [TPOT, TTFT].map(|metric| calibration.correction_and_std(&points[metric], &kinships));
    let width_per_std = deployment.level_factor * WIDTH_PER_STD;
    let around = |ms: f64, std: f64| {
        let ratio = (width_per_std * std).exp();
        Interval { ms, low_ms: ms / ratio, high_ms: ms * ratio }
    };
    let mut tpot = around(means.tpot_ms * tpot_shift.exp(), tpot_std);
    let mut ttft = around(means.ttft_ms * ttft_shift.exp(), ttft_std);

    // A queue starts all of a sudden, which no slope shows. So the interval also holds a slower GPU with less room.
    let shifts = likeliest_shifts(&points[TPOT], tpot_std, calibration.prior_stds(&kinships));
    let means_if = |sign: f64| {
        let factors =
            std::array::from_fn(|factor| model.factors.0[factor] * (sign * width_per_std * shifts[factor]).exp());
        let means = SteadyState { factors: Factors(factors), ..model }.means()?;
        Result::Ok((means.tpot_ms * tpot_shift.exp(), means.ttft_ms * ttft_shift.exp()))
    };
    let ((faster_tpot_ms, faster_ttft_ms), (slower_tpot_ms, slower_ttft_ms)) = (means_if(-1.0)?, means_if(1.0)?);
    let is_open = matches!(steps.load.arrivals, Arrivals::RequestRate(_));
    if is_open {
        tpot.low_ms = faster_tpot_ms.min(around(tpot.ms, NOISE_STDS[TPOT]).low_ms);
        tpot.high_ms = slower_tpot_ms.max(around(tpot.ms, NOISE_STDS[TPOT]).high_ms);
    }
    if is_open || is_queued(&means) {
        ttft.low_ms = ttft.low_ms.max(around(faster_ttft_ms, BELOW_FASTER_GPU_STD).low_ms);
    }
    ttft.low_ms = ttft.low_ms.min(faster_ttft_ms).min(ttft.ms);
    ttft.high_ms = ttft.high_ms.max(slower_ttft_ms);

    // A closed loop's users send as fast as they are answered, so a correction of their times is one of its rate too.
    let request_ms = |ttft_ms: f64, tpot_ms: f64| ttft_ms + (steps.load.osl - 1.0) * tpot_ms;
    let requests_per_s = match steps.load.arrivals {
        Arrivals::Concurrency(_) => {
            means.requests_per_s * request_ms(means.ttft_ms, means.tpot_ms) / request_ms(ttft.ms, tpot.ms)
        }
        Arrivals::RequestRate(_) => means.requests_per_s,
    };
    let basis = match kinships.iter().copied().fold(0.0, f64::max) {
        1.0 => ServingBasis::Runs,
        0.0 if deployment.step_model.is_some() => ServingBasis::StepModel,
        0.0 => ServingBasis::Kernels,
        _ => ServingBasis::OtherLayout,
    };
    let mut notes = notes(&model, &means, &ttft)?;
    let is_untried = steps.is_untried() && basis != ServingBasis::Runs;
    if is_untried {
        notes.push(WordedNote::new(
            "untried",
            "no real run has checked pipelines, copies of attention or speculation, so measure one",
        ));
    }
    Ok(ServingAnswer {
        ttft,
        tpot,
        requests_per_s,
        tokens_per_s_per_gpu: requests_per_s * steps.load.osl / deployment.gpus() as f64,
        basis,
        is_overloaded: means.is_overloaded,
        is_queued: is_queued(&means),
        is_untried,
        is_out_of_memory: model.room(1.0) < 1.0,
        notes,
    })
}

/// The likeliest changes of the factors' logs that make the log of a TPOT longer by `tpot_std`, and less room.
fn likeliest_shifts(tpot: &Point, tpot_std: f64, mut stds: [f64; FACTORS]) -> [f64; FACTORS] {
    let [speed, room] = [Factor::Speed, Factor::Room].map(|factor| factor as usize);
    stds[speed] = stds[speed].hypot(NOISE_STDS[TPOT]).hypot(tpot.further_std);
    let variance: f64 = stds.iter().zip(tpot.slopes).map(|(std, slope)| (std * slope).powi(2)).sum();
    let scale = tpot_std / variance.max(tpot_std.powi(2));
    let mut shifts: [f64; FACTORS] = std::array::from_fn(|factor| scale * stds[factor].powi(2) * tpot.slopes[factor]);
    shifts[room] = -stds[room];
    shifts
}

fn is_queued(means: &Means) -> bool {
    means.queued_ms > MIN_QUEUED_SHARE * means.ttft_ms
}

fn notes(model: &SteadyState, means: &Means, ttft: &Interval) -> Result<Vec<WordedNote>> {
    let (steps, deployment, mut notes) = (model.steps, model.steps.deployment, Vec::new());
    if model.room(1.0) < 1.0 {
        let what = if model.room(1.0) < 0.0 { "the weights" } else { "one request beside the weights" };
        let words = format!("the engine has no room for {what}, so these are the times of a GPU with more memory");
        notes.push(WordedNote::new("out_of_memory", words));
    }
    if means.is_overloaded {
        let rate = means.requests_per_s;
        let words =
            format!("it serves at most {rate:.3} requests a second, so the queue grows for as long as they come");
        notes.push(WordedNote::new("overloaded", words));
    } else if is_queued(means) {
        let scheduler = deployment.engine.scheduler;
        let is_of_cache = model.max_running()
            < steps.load.max_num_seqs.unwrap_or(scheduler.max_requests) * deployment.parallel.attention_dp as f64;
        let limit = if is_of_cache { "the cache has room for" } else { "max_num_seqs allows" };
        let (running, queued_ms) = (model.max_running().floor(), means.queued_ms);
        let words = format!("{limit} {running:.0} requests, and a request waits {queued_ms:.0} ms for its turn");
        notes.push(WordedNote::new("queued", words));
    } else if ttft.high_ms.is_infinite() {
        notes.push(WordedNote::new(
            "near_overload",
            "a GPU at the slow end of the interval would not keep up with this rate",
        ));
    }
    let decodes = (means.running / steps.lanes()).max(1.0);
    steps.with_nearest(decodes, |answers| {
        let default_graphs = deployment.engine.graphs.max_tokens;
        if answers.decode.launch_ms > 0.0 && !deployment.has_given_graphs {
            let (batch, unit) = match deployment.engine.graphs.has_pieces {
                true => (decodes * (1.0 + deployment.speculation.drafted), "tokens"),
                false => (decodes, "requests"),
            };
            if batch > default_graphs {
                let words = format!(
                    "this takes CUDA graphs for {batch:.0} {unit}, and the engine's default ends at {default_graphs}"
                );
                notes.push(WordedNote::new("needs_graphs", words));
            }
        }
        notes.extend(deployment.notes_of_served_steps([&answers.decode, &answers.one_chunk]));
    })?;
    Ok(notes)
}
