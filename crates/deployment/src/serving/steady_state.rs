//! The mean latencies of a load, from its typical steps. docs/serving.md has the equations.

use super::factors::{FACTORS, Factor, Factors};
use super::load::{Arrivals, Load};
use super::steps::{Steps, Times};
use crate::cost::overlapped;
use crate::error::Result;

/// Halvings of the range, in logs, in which the requests in the system are sought.
const BISECTIONS: usize = 24;
/// The change of a factor's log over which slopes are taken.
const SLOPE_STEP: f64 = 0.05;
/// A slope past this is that of a queue at its brink, and says nothing of what lies a little further.
const MAX_SLOPE: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
pub struct Means {
    /// Infinite if requests come faster than they are served, for ever.
    pub ttft_ms: f64,
    pub tpot_ms: f64,
    pub requests_per_s: f64,
    /// The requests that the engine works on at once.
    pub running: f64,
    /// The part of the TTFT in which a request waits for room.
    pub queued_ms: f64,
    pub is_overloaded: bool,
}

/// What a request meets while a fixed number run.
#[derive(Clone, Copy)]
struct Cycle {
    times: Times,
    /// From its arrival until the engine starts on it.
    delay_ms: f64,
    /// From then to its first token.
    prefill_ms: f64,
    decode_step_ms: f64,
    /// What other requests' prompts add to each of its decode steps.
    stall_ms: f64,
    /// The prompts that arrive during one of those steps.
    prompts_in_a_step: f64,
    total_ms: f64,
}

pub struct SteadyState<'a> {
    pub steps: &'a Steps<'a>,
    pub factors: Factors,
    /// Of a run with Poisson arrivals. Near capacity a little more speed empties the batch, and a fit would diverge. So
    /// the model takes the rate at which it has as many requests as the run had.
    pub measured_tpot_ms: Option<f64>,
}

impl SteadyState<'_> {
    pub fn means(&self) -> Result<Means> {
        match self.steps.load.arrivals {
            Arrivals::Concurrency(users) => self.closed_loop(users),
            Arrivals::RequestRate(rate) => self.poisson(rate / 1e3 * self.slowdown_of_run(rate / 1e3)?),
        }
    }

    /// How the logs of TPOT and of TTFT change with the log of each factor.
    pub fn slopes(&self, at: &Means) -> Result<[[f64; FACTORS]; 2]> {
        let mut slopes = [[0.0; FACTORS]; 2];
        for factor in 0..FACTORS {
            let moved = SteadyState { factors: self.factors.shifted(factor, SLOPE_STEP), ..*self }.means()?;
            for (slopes, ratio) in slopes.iter_mut().zip([moved.tpot_ms / at.tpot_ms, moved.ttft_ms / at.ttft_ms]) {
                slopes[factor] =
                    if ratio.is_nan() { 0.0 } else { (ratio.ln() / SLOPE_STEP).clamp(-MAX_SLOPE, MAX_SLOPE) };
            }
        }
        Ok(slopes)
    }

    /// How many requests each copy of attention has room for, if each has this share of its output.
    pub fn room(&self, output_share: f64) -> f64 {
        let (deployment, load) = (self.steps.deployment, &self.steps.load);
        let policy = deployment.engine.memory;
        let policy = load.gpu_memory_utilization.map_or(policy, |share| (policy.with_utilization)(policy, share));
        let length = load.isl + output_share * load.osl;
        let capacity = deployment.device.sheet.memory_bytes;
        let stages =
            deployment.stages.iter().map(|stage| stage.after(1.0, |window| length.min(window), &policy, capacity));
        stages.map(|memory| memory.batches_that_fit()).fold(f64::INFINITY, f64::min)
    }

    /// The most requests that run at once. If not even one has room, the answer is that of a GPU with more memory.
    pub fn max_running(&self) -> f64 {
        let (deployment, scheduler) = (self.steps.deployment, self.steps.deployment.engine.scheduler);
        let mut most = self.steps.load.max_num_seqs.unwrap_or(scheduler.max_requests);
        if self.room(1.0) >= 1.0 {
            most = most.min(self.factors[Factor::Room] * self.room(scheduler.reserved_output_share)).max(1.0);
        }
        most * deployment.parallel.attention_dp as f64
    }

    fn closed_loop(&self, users: f64) -> Result<Means> {
        let Load { osl, num_prompts, .. } = self.steps.load;
        let users = users.min(num_prompts.unwrap_or(users));
        let running = users.min(self.max_running());
        let cycle = self.cycle(running)?;
        // A benchmark's first requests come at once. On average they meet half the usual prompts, and half the queue.
        let burst_share = num_prompts.map_or(0.0, |prompts| users / prompts);
        let queued_ms = (users / running - 1.0) * cycle.total_ms * (1.0 - burst_share / 2.0);
        let usual_ms = cycle.delay_ms + cycle.prefill_ms;
        let ttft_ms = usual_ms + burst_share * (self.burst_ms(&cycle.times, users, running) - usual_ms) + queued_ms;
        let tpot_ms = (cycle.decode_step_ms + cycle.stall_ms * (1.0 - burst_share / 2.0)) / self.tokens_per_step();
        let requests_per_s = (1e3 * users / (ttft_ms + (osl - 1.0) * tpot_ms)).min(1e3 * running / cycle.total_ms);
        Ok(Means { ttft_ms, tpot_ms, requests_per_s, running, queued_ms, is_overloaded: false })
    }

    /// The requests that run, if each takes `total_ms`. By Little's law, one meets `rate * total_ms` others.
    fn running_at(&self, rate_per_ms: f64, total_ms: impl Fn(&Cycle) -> f64) -> Result<f64> {
        let is_enough = |running: f64| {
            let mut others = rate_per_ms * total_ms(&self.cycle(running)?);
            if let Some(prompts) = self.steps.load.num_prompts.map(|prompts| (prompts - 1.0).max(1e-9)) {
                // The first and last requests of a benchmark meet fewer.
                let share = others / prompts;
                others = prompts * if share < 1.0 { share * (1.0 - share / 3.0) } else { 1.0 - 1.0 / (3.0 * share) };
            }
            Result::Ok(running >= 1.0 + others)
        };
        let most = self.max_running();
        let (mut few, mut enough) = (1.0, most.min(2.0));
        while enough < most && !is_enough(enough)? {
            (few, enough) = (enough, most.min(2.0 * enough));
        }
        for _ in 0..BISECTIONS {
            let middle = (few * enough).sqrt();
            *(if is_enough(middle)? { &mut enough } else { &mut few }) = middle;
        }
        Ok(enough)
    }

    /// A measured TPOT over the model's for as many requests.
    fn slowdown_of_run(&self, rate_per_ms: f64) -> Result<f64> {
        let Some(measured_ms) = self.measured_tpot_ms else { return Ok(1.0) };
        let running = self.running_at(rate_per_ms, |cycle| cycle.total_ms * measured_ms / self.tpot_ms(cycle))?;
        Ok(measured_ms / self.tpot_ms(&self.cycle(running)?))
    }

    fn tpot_ms(&self, cycle: &Cycle) -> f64 {
        (cycle.decode_step_ms + cycle.stall_ms) / self.tokens_per_step()
    }

    fn poisson(&self, rate_per_ms: f64) -> Result<Means> {
        let (most, running) = (self.max_running(), self.running_at(rate_per_ms, |cycle| cycle.total_ms)?);
        let (cycle, full) = (self.cycle(running)?, self.cycle(most)?);
        let utilisation = rate_per_ms * full.total_ms / most;
        let mut means = Means {
            ttft_ms: 0.0,
            tpot_ms: self.tpot_ms(&cycle),
            requests_per_s: 1e3 * rate_per_ms,
            running,
            queued_ms: 0.0,
            is_overloaded: utilisation >= 1.0,
        };

        // In a benchmark that ends, the queue cannot grow by more than chance and the excess of arrivals put into it.
        let (prompts, service_ms) = (self.steps.load.num_prompts.unwrap_or(f64::INFINITY), full.total_ms / most);
        let grown = if utilisation > 1.0 { (prompts - 1.0) * (1.0 - 1.0 / utilisation) } else { 0.0 };
        let longest_ms = service_ms * ((prompts - 1.0).sqrt() + grown) / 2.0;
        // The requests of a short benchmark may all have room.
        let share_without_room = (1.0 - most / prompts).max(0.0);
        if means.is_overloaded {
            means.requests_per_s /= utilisation;
            means.queued_ms = share_without_room * longest_ms;
        } else {
            means.queued_ms =
                share_without_room * self.wait_for_room_ms(rate_per_ms, most, utilisation)?.min(longest_ms);
        }

        // A prompt waits for the rest of the prefill that it meets, and for those that came during it, as in an M/D/1 queue.
        let (times, fit) = (&cycle.times, self.prompts_that_fit());
        let together = given_any(cycle.prompts_in_a_step).min(fit);
        let prefill_ms = self.prefill_ms(times, together);
        let busy_share = (rate_per_ms * prefill_ms / together).min(1.0);
        let idle_at_best = (1.0 - rate_per_ms * self.prefill_ms(times, fit) / fit).max(1.0 - utilisation).max(0.0);
        let behind_prompts_ms = (busy_share * prefill_ms / 2.0 / idle_at_best).min(longest_ms - means.queued_ms);
        means.ttft_ms = cycle.delay_ms + prefill_ms + behind_prompts_ms + means.queued_ms;
        Ok(means)
    }

    /// The number of requests is a birth-death chain, which loses them at the rate of a closed loop of as many.
    fn wait_for_room_ms(&self, rate_per_ms: f64, most: f64, utilisation: f64) -> Result<f64> {
        // This is the chance of the count so far, among the counts up to it.
        let (mut count, mut chance) = (0.0, 1.0);
        while count < most {
            let stride = (count / 8.0).max(1.0).min(most - count);
            let middle = (count + (stride + 1.0) / 2.0).min(most);
            chance *= (rate_per_ms * self.cycle(middle)?.total_ms / middle).powf(stride).min(f64::MAX.sqrt());
            chance /= 1.0 + stride * chance;
            count += stride;
            if chance < 1e-9 {
                return Ok(0.0);
            }
        }
        let tail = chance * utilisation / (1.0 - utilisation);
        let waiting = tail / (1.0 - utilisation) / (1.0 + tail);
        // Requests of like lengths wait half as long as those of the chain, whose lengths are exponential.
        Ok(waiting / rate_per_ms / 2.0)
    }

    fn cycle(&self, running: f64) -> Result<Cycle> {
        let all_decoding = self.cycle_with(running, running)?;
        // Requests that wait for their prefill make the decode steps smaller, which matters if they are many.
        let waiting = (running - 1.0) * all_decoding.prefill_ms / all_decoding.total_ms;
        let many = (waiting - 0.1 * running).max(0.0) / 0.9;
        if many > 0.0 { self.cycle_with(running, running - many) } else { Ok(all_decoding) }
    }

    fn cycle_with(&self, running: f64, decoding: f64) -> Result<Cycle> {
        let (engine, chunks) = (&self.steps.deployment.engine, self.steps.chunks);
        let times = self.steps.times((decoding / self.steps.lanes()).max(1.0), &self.factors)?;
        let decode_step_ms = overlapped(times.decode.total_ms(), times.decode_launch_ms);
        let (others, decode_steps) = (running - 1.0, (self.steps.load.osl - 1.0) / self.tokens_per_step());
        let (mixes_phases, fit) = (engine.scheduler.mixes_phases, self.prompts_that_fit());
        let lag_steps = self.factors[Factor::Lag] * engine.overheads.lag_steps;

        // During a request's life, each other user sends one prompt. Some come just before its own, and the rest later.
        let steps_of_waiting = if mixes_phases { chunks - 1.0 } else { lag_steps };
        let prompts_in_a_step = others / (engine.overheads.wave_steps + steps_of_waiting / 2.0 + decode_steps);
        // An engine that stops its decodes for prefills gathers the prompts of its whole lag.
        let prompts_per_step = given_any(prompts_in_a_step * if mixes_phases { 1.0 } else { lag_steps }).min(fit);
        let decodes_ms = if mixes_phases { chunks * decode_step_ms } else { 0.0 };
        let prompt_ms = (self.prefill_ms(&times, prompts_per_step) - decodes_ms).max(1e-6) / prompts_per_step;
        let mut stall_ms = prompts_in_a_step * prompt_ms;
        if mixes_phases {
            // A decode takes no longer than a full step. Prompts beyond that queue up.
            stall_ms = stall_ms.min((self.prefill_ms(&times, fit) / chunks - decode_step_ms).max(0.0));
        }
        let prompts_ahead = others - decode_steps * stall_ms / prompt_ms;

        let is_busy = -(-others).exp_m1();
        let delay_ms = self.server_ms() + is_busy * lag_steps * decode_step_ms;
        let prefill_ms = self.prefill_ms(&times, 1.0 + prompts_ahead);
        let total_ms = delay_ms + prefill_ms + decode_steps * (decode_step_ms + stall_ms);
        Ok(Cycle { times, delay_ms, prefill_ms, decode_step_ms, stall_ms, prompts_in_a_step, total_ms })
    }

    /// The steps in which some prompts are computed, over all lanes.
    fn prefill_ms(&self, times: &Times, prompts: f64) -> f64 {
        let (deployment, lanes) = (self.steps.deployment, self.steps.lanes());
        let in_a_step = prompts.min(self.prompts_that_fit());
        // All lanes wait for the one with the most prompts. Shared experts get the prompts of all copies of attention.
        let in_busiest_lane = in_a_step / lanes + (1.0 - 1.0 / lanes) * (in_a_step / lanes).sqrt().max(1.0);
        let in_busiest_lane = in_busiest_lane.min(self.steps.chunks_per_step);
        let for_each_copy = if deployment.parallel.attention_dp > 1 { in_a_step / lanes } else { in_busiest_lane };
        let added = |first: f64, next: f64, chunks: f64| first * chunks.min(1.0) + next * (chunks - 1.0).max(0.0);
        let local_ms = added(times.first_chunk.local_ms, times.next_chunk.local_ms, in_busiest_lane);
        let shared_ms = added(times.first_chunk.shared_ms, times.next_chunk.shared_ms, for_each_copy);
        let gpu_ms = match deployment.engine.scheduler.mixes_phases {
            true => times.decode.total_ms() + local_ms + shared_ms,
            // However few the tokens are, the experts' weights are read.
            false if for_each_copy < 1.0 => local_ms + shared_ms.max(times.decode.shared_ms),
            false => local_ms + shared_ms,
        };
        self.steps.chunks * overlapped(gpu_ms, times.prefill_launch_ms) * prompts / in_a_step
    }

    /// The mean TTFT of users who all start at once. The first gets a step to itself, and the others fill those after it.
    fn burst_ms(&self, times: &Times, users: f64, running: f64) -> f64 {
        let each_ms = self.factors[Factor::Burst] * self.steps.deployment.engine.overheads.burst_ms;
        let (others, in_a_step) = (running - 1.0, (running - 1.0).clamp(1.0, self.prompts_that_fit()));
        let others_ms = self.prefill_ms(times, in_a_step) * (others / in_a_step + 1.0) / 2.0;
        self.server_ms() + each_ms * (users - 1.0) / 2.0 + self.prefill_ms(times, 1.0) + others / running * others_ms
    }

    fn prompts_that_fit(&self) -> f64 {
        self.steps.lanes() * self.steps.chunks_per_step
    }

    fn server_ms(&self) -> f64 {
        let overheads = self.steps.deployment.engine.overheads;
        overheads.server_ms + overheads.tokenising_ms * self.steps.load.isl
    }

    fn tokens_per_step(&self) -> f64 {
        // An output's later tokens take at least one step.
        (1.0 + self.steps.deployment.speculation.accepted).min(self.steps.load.osl - 1.0).max(1.0)
    }
}

/// The mean of a Poisson count, over the times that it is not 0.
fn given_any(mean: f64) -> f64 {
    if mean > 0.0 { mean / -(-mean).exp_m1() } else { 1.0 }
}
