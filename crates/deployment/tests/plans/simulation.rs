//! A plain simulation of an engine, step by step, which the steady-state model is held to.

use kernelcast_deployment::Deployment;
use kernelcast_deployment::serving::{Arrivals, Load};
use rand::{Rng, SeedableRng};
use std::collections::VecDeque;

/// What the docs give for an engine on an H200.
pub struct Engine {
    pub name: &'static str,
    mixes_phases: bool,
    lag_steps: f64,
    tokenising_ms: f64,
}

pub const VLLM: Engine = Engine { name: "vllm", mixes_phases: true, lag_steps: 3.33, tokenising_ms: 0.0083 };
pub const SGLANG: Engine = Engine { name: "sglang", mixes_phases: false, lag_steps: 10.0, tokenising_ms: 0.006 };
const BUDGET: u64 = 8192;
const PREFILL_FACTOR: f64 = 1.093;

#[derive(Default)]
struct Request {
    arrival_ms: f64,
    /// When the engine first sees it.
    seen_ms: f64,
    first_token_ms: f64,
    prompt: u64,
    output: u64,
    cached: u64,
}

/// The mean TTFT and TPOT, and the requests a second. Without `num_prompts`, the first and last tenth are left out.
pub fn simulate(deployment: &Deployment, engine: &Engine, load: &Load, requests: usize) -> [f64; 3] {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let (mut waiting, mut running, mut done) = (VecDeque::new(), Vec::<Request>::new(), Vec::new());
    let mut arrivals: VecDeque<f64> = match load.arrivals {
        Arrivals::Concurrency(users) => (0..users as usize).map(|_| 0.0).collect(),
        Arrivals::RequestRate(rate) => (0..requests)
            .scan(0.0, |ms, _| Some(*ms - 1e3 * random.r#gen::<f64>().ln() / rate).inspect(|next| *ms = *next))
            .collect(),
    };
    let (mut now_ms, mut sent, mut decode_ms) = (0.0f64, arrivals.len(), 0.0);
    while done.len() < requests {
        if running.is_empty() && waiting.is_empty() {
            now_ms = now_ms.max(arrivals[0]);
        }
        while let Some(arrival_ms) = arrivals.pop_front_if(|ms| *ms <= now_ms) {
            let [prompt, output] = [load.isl, load.osl].map(|mean| (mean * random.gen_range(0.8..1.2)).round() as u64);
            // It is seen at the end of a step, which is half a step of the lag.
            let lag_ms = if running.is_empty() { 0.0 } else { (engine.lag_steps - 0.5) * decode_ms };
            let seen_ms = arrival_ms + 4.4 + engine.tokenising_ms * load.isl + lag_ms;
            waiting.push_back(Request {
                arrival_ms,
                seen_ms,
                prompt,
                output,
                cached: load.prefix as u64,
                ..Request::default()
            });
        }
        if running.is_empty() {
            now_ms = now_ms.max(waiting[0].seen_ms);
        }
        while waiting.front().is_some_and(|first| first.seen_ms <= now_ms)
            && (running.len() as f64) < load.max_num_seqs.unwrap_or(1e9)
        {
            running.extend(waiting.pop_front());
        }

        let has_prompts = running.iter().any(|request| request.cached < request.prompt);
        let (mut budget, mut batch) = (BUDGET, Vec::new());
        for (index, request) in running.iter().enumerate() {
            let new = request.prompt.checked_sub(request.cached).filter(|&left| left > 0).map(|left| left.min(budget));
            budget -= new.unwrap_or(0);
            batch.push((index, new.unwrap_or(u64::from(engine.mixes_phases || !has_prompts)), request.cached));
        }
        batch.retain(|(_, new, _)| *new > 0);
        let (new, cached): (Vec<u64>, Vec<u64>) = batch.iter().map(|&(_, new, cached)| (new, cached)).unzip();
        let step_ms = deployment.answer(&new, &cached).unwrap().latency_ms;
        now_ms += if has_prompts { PREFILL_FACTOR * step_ms } else { step_ms };
        decode_ms = if has_prompts { decode_ms } else { step_ms };

        for (index, new, _) in batch {
            running[index].cached += new;
            if running[index].cached == running[index].prompt {
                running[index].first_token_ms = now_ms;
            }
        }
        for request in running.extract_if(.., |request| request.cached + 1 >= request.prompt + request.output) {
            let tpot_ms = (now_ms - request.first_token_ms) / (request.output - 1) as f64;
            done.push([request.first_token_ms - request.arrival_ms, tpot_ms, now_ms]);
            if sent < requests {
                arrivals.push_back(now_ms);
                sent += 1;
            }
        }
    }
    let kept = if load.num_prompts.is_some() { &done[..] } else { &done[requests / 10..requests * 9 / 10] };
    let mean = |column: usize| kept.iter().map(|request| request[column]).sum::<f64>() / kept.len() as f64;
    [mean(0), mean(1), 1e3 * (kept.len() - 1) as f64 / (kept[kept.len() - 1][2] - kept[0][2])]
}
