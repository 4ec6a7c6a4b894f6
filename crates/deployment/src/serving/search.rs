//! The layouts that are worth trying, and the most load that a deployment serves within targets.

use super::answer::{Interval, ServingAnswer, serve};
use super::calibration::Calibration;
use super::load::{Arrivals, Load, MAX_USERS};
use super::steps::Steps;
use crate::checkpoint::Config;
use crate::deployment::Deployment;
use crate::error::Result;

/// A rate is found to within this ratio.
const RATE_PRECISION: f64 = 1.002;
/// The rates that are tried, in requests a second.
const RATES: [f64; 2] = [1e-4, 1e5];
/// Past this, a server's GPUs are in several nodes, and tensor parallelism is too slow.
const MAX_TP: u32 = 8;

/// The most that the mean TTFT and the mean TPOT may be, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Targets {
    pub max_ttft_ms: Option<f64>,
    pub max_tpot_ms: Option<f64>,
}

/// The copies of a deployment that serve a rate within targets.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fleet {
    pub replicas: u64,
    /// If the latencies are at the low end of their intervals, and at the high end. `None` if then no count is enough.
    pub fewest_replicas: u64,
    pub most_replicas: Option<u64>,
    /// Of one replica, with its share of the rate.
    pub answer: ServingAnswer,
}

impl Targets {
    /// The larger of the two latencies, each over its target. Up to 1, the answer meets them.
    pub fn shortfall(&self, answer: &ServingAnswer) -> f64 {
        self.shortfall_of(answer, |interval| interval.ms)
    }

    fn shortfall_of(&self, answer: &ServingAnswer, pick: Pick) -> f64 {
        let over = |interval: &Interval, target: Option<f64>| target.map_or(0.0, |target| pick(interval) / target);
        // Without a target for it, a TTFT must still be finite.
        if answer.is_out_of_memory || pick(&answer.ttft).is_infinite() {
            return f64::INFINITY;
        }
        over(&answer.ttft, self.max_ttft_ms).max(over(&answer.tpot, self.max_tpot_ms))
    }
}

/// Takes one of an interval's three numbers.
type Pick = fn(&Interval) -> f64;

impl Deployment {
    /// The most users of a closed loop who are served within the targets, or 1 if not even one is.
    /// The load's own arrivals don't matter.
    pub fn most_users(&self, load: &Load, targets: &Targets, calibration: &Calibration) -> Result<f64> {
        let meets = |users: f64| {
            let answer = self.serve(&Load { arrivals: Arrivals::Concurrency(users), ..*load }, calibration)?;
            // Users who only wait for room add latency and no throughput.
            Result::Ok(targets.shortfall(&answer) <= 1.0 && !answer.is_queued)
        };
        let (mut few, mut many) = (1.0, 2.0);
        while many <= load.num_prompts.unwrap_or(MAX_USERS).min(MAX_USERS) && meets(many)? {
            (few, many) = (many, 2.0 * many);
        }
        many = many.min(load.num_prompts.map_or(many, |prompts| prompts + 1.0)).min(MAX_USERS);
        while many - few > 1.0 {
            let middle = ((few + many) / 2.0).floor();
            *(if meets(middle)? { &mut few } else { &mut many }) = middle;
        }
        Ok(few)
    }

    /// The copies that serve `request_rate` within the targets, if requests are spread over them at random. `None` if no
    /// number of them does. The load's own arrivals and length don't matter.
    pub fn fleet(
        &self,
        load: &Load,
        request_rate: f64,
        targets: &Targets,
        calibration: &Calibration,
    ) -> Result<Option<Fleet>> {
        let at = |rate| Load { arrivals: Arrivals::RequestRate(rate), num_prompts: None, ..*load };
        let mut steps = Steps::new(self, &at(request_rate))?;
        let mut answer_at = |rate: f64| {
            steps.load = at(rate);
            serve(&steps, calibration)
        };
        let mut replicas_for = |pick: Pick| -> Result<Option<u64>> {
            let [mut slow, mut fast] =
                [RATES[0].min(request_rate), RATES[1].min(request_rate * RATE_PRECISION.powi(2))];
            if targets.shortfall_of(&answer_at(slow)?, pick) > 1.0 {
                return Ok(None);
            }
            // Only the count is wanted, so it stops once both ends give the same.
            while fast > slow * RATE_PRECISION && (request_rate / slow).ceil() > (request_rate / fast).ceil() {
                let middle = (slow * fast).sqrt();
                *(if targets.shortfall_of(&answer_at(middle)?, pick) <= 1.0 { &mut slow } else { &mut fast }) = middle;
            }
            Ok(Some((request_rate / slow).ceil() as u64))
        };
        let Some(replicas) = replicas_for(|interval| interval.ms)? else { return Ok(None) };
        let fewest_replicas = replicas_for(|interval| interval.low_ms)?.unwrap_or(replicas).min(replicas);
        let most_replicas = replicas_for(|interval| interval.high_ms)?.map(|most| most.max(replicas));
        Ok(Some(Fleet { replicas, fewest_replicas, most_replicas, answer: answer_at(request_rate / replicas as f64)? }))
    }
}

/// The `tp`, `ep` and `pp` that are worth trying on up to `max_gpus`. Those that are `given` are kept.
pub fn layouts(config: &Config, given: [Option<u32>; 3], max_gpus: u32) -> Vec<[u32; 3]> {
    let has_experts = config.active_parameters() < config.parameters();
    let powers = || (0..=12).map(|power| 1u32 << power).take_while(move |&count| count <= max_gpus);
    let or_each = |given: Option<u32>, each: Vec<u32>| given.map_or(each, |count| vec![count]);
    let mut layouts = Vec::new();
    for tp in or_each(given[0], powers().filter(|&tp| tp <= MAX_TP).collect()) {
        // Experts are split as attention is, or each GPU has whole ones, or each also has its own copy of attention.
        let groups = powers()
            .filter(|&ep| ep == 1 || (has_experts && (ep == tp || (ep > tp && (tp == 1 || given[0].is_some())))));
        for ep in or_each(given[1], groups.collect()) {
            // A pipeline is for a model that needs more than a node.
            for pp in or_each(given[2], powers().filter(|&pp| pp == 1 || (tp == MAX_TP && ep <= tp)).collect()) {
                if u64::from(tp.max(ep)) * u64::from(pp) <= u64::from(max_gpus) {
                    layouts.push([tp, ep, pp]);
                }
            }
        }
    }
    layouts
}
