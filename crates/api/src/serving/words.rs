//! Puts answers and runs into sentences.

use super::job::Served;
use super::runs::MeasuredRun;
use super::solution::Solution;
use kernelcast_deployment::Deployment;
use kernelcast_deployment::serving::{Arrivals, Interval, Load, Targets};

/// The load to measure next is sought among this many of a search's best rows.
const BEST_ROWS: usize = 3;

/// Three significant digits, and seconds for long times.
fn time(ms: f64) -> String {
    let (value, unit) = if ms >= 1000.0 { (ms / 1e3, "s") } else { (ms, "ms") };
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    if ms.is_finite() { format!("{value:.decimals$} {unit}") } else { "no limit".to_owned() }
}

fn within(interval: &Interval) -> String {
    format!("{} ({} to {})", time(interval.ms), time(interval.low_ms), time(interval.high_ms))
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `NVIDIA H200 vllm tp=4`.
pub fn name_of(deployment: &Deployment) -> String {
    let [tp, ep, pp] = deployment.layout();
    let others = [("ep", ep), ("pp", pp)]
        .into_iter()
        .filter(|(_, count)| *count > 1)
        .map(|(name, count)| format!(" {name}={count}"));
    let words = [deployment.device().trim_start_matches("NVIDIA "), deployment.framework()];
    format!("{} tp={tp}{}", words.join(" ").trim_end(), others.collect::<String>())
}

/// As its columns would be typed.
pub fn pairs_of(load: &Load) -> String {
    let arrivals = match load.arrivals {
        Arrivals::Concurrency(users) => format!("concurrency={users}"),
        Arrivals::RequestRate(rate) => format!("request_rate={}", (rate * 1e4).round() / 1e4),
    };
    format!("isl={:.0} osl={:.0} {arrivals}", load.isl, load.osl)
}

pub fn why_it_misses(found: &Solution, targets: &Targets) -> String {
    if found.answer.is_out_of_memory {
        return "no layout that was tried holds the weights and one request, so try more GPUs or a narrower dtype"
            .to_owned();
    }
    let mut misses = Vec::new();
    for (name, ms, target) in
        [("TTFT", found.answer.ttft.ms, targets.max_ttft_ms), ("TPOT", found.answer.tpot.ms, targets.max_tpot_ms)]
    {
        if let Some(target) = target.filter(|&target| ms > target) {
            misses.push(format!("its {name} is {}, over the target of {}", time(ms), time(target)));
        }
    }
    let is_alone = !matches!(found.load.arrivals, Arrivals::Concurrency(users) if users > 1.0);
    format!("{}{}", if is_alone { "even with one request at a time " } else { "" }, misses.join(", and "))
}

impl Served {
    /// The answer to one question.
    pub fn sentence(&self, found: &Solution) -> String {
        let (name, answer) = (name_of(&found.deployment), &found.answer);
        if self.is_search() && !found.meets_targets() {
            return format!(
                "Nothing meets the targets. {name} comes nearest: {}.",
                why_it_misses(found, &self.targets)
            );
        }
        let gpus = counted(found.gpus(), "GPU");
        let start = match (&found.fleet, found.load.arrivals) {
            (Some(fleet), Arrivals::RequestRate(rate)) => {
                let each = found.deployment.gpus();
                let most = fleet.most_replicas.map_or("or more".to_owned(), |most| format!("to {}", each * most));
                let (fewest, replicas) = (each * fleet.fewest_replicas, counted(fleet.replicas, "replica"));
                format!("Serving {rate} requests a second takes {gpus} ({fewest} {most}): {replicas} of {name}")
            }
            (_, Arrivals::RequestRate(rate)) if answer.is_overloaded => {
                return format!(
                    "{name} cannot serve {rate} requests a second: it serves at most {:.2}.",
                    answer.requests_per_s
                );
            }
            (_, Arrivals::RequestRate(rate)) => format!("{name} serves {rate} requests a second on {gpus}"),
            (_, Arrivals::Concurrency(users)) => {
                let (users, tokens) = (counted(users as u64, "user"), answer.tokens_per_s_per_gpu);
                format!("{name} serves {users} on {gpus}, at {tokens:.0} output tokens a second for each GPU")
            }
        };
        let memory = if answer.is_out_of_memory { " It does not fit in memory, though." } else { "" };
        let untried =
            if answer.is_untried { " No real run has checked this kind of layout, so measure one." } else { "" };
        format!(
            "{start}. The first token takes {}, and each later one {}.{memory}{untried}",
            within(&answer.ttft),
            within(&answer.tpot)
        )
    }

    /// How well the runs predict each other, and which load to measure next. Empty without runs.
    pub fn about_runs(&self) -> Vec<String> {
        if self.runs.is_empty() {
            return Vec::new();
        }
        let mean_error = |pair: fn(&MeasuredRun) -> Option<(f64, f64)>| {
            let errors: Vec<f64> = self
                .runs
                .iter()
                .filter_map(pair)
                .map(|(predicted, measured)| (predicted / measured - 1.0).abs())
                .collect();
            if errors.is_empty() {
                "unknown".to_owned()
            } else {
                format!("{:.1}%", 100.0 * errors.iter().sum::<f64>() / errors.len() as f64)
            }
        };
        let tpot = mean_error(|run| run.fit.left_out_tpot_ms.zip(run.tpot_ms));
        let ttft = mean_error(|run| run.fit.left_out_ttft_ms.zip(run.ttft_ms));
        let runs = counted(self.runs.len() as u64, "run");
        let mut sentences =
            vec![format!("The leave-one-out error over {runs} is {tpot} for TPOT, and {ttft} for TTFT.")];

        let spread = |found: &&Solution| found.answer.tpot.high_ms / found.answer.tpot.low_ms;
        let candidates = self
            .solutions()
            .filter(|found| !found.answer.is_out_of_memory && !found.answer.is_overloaded && found.meets_targets());
        if let Some(next) = candidates
            .take(if self.is_search() { BEST_ROWS } else { usize::MAX })
            .max_by(|a, b| spread(a).total_cmp(&spread(b)))
        {
            let mut load = next.load;
            if let Arrivals::RequestRate(rate) = &mut load.arrivals {
                *rate /= next.replicas() as f64;
            }
            let is_measured = |load: &Load| {
                let is_it = |run: &MeasuredRun| {
                    name_of(&run.deployment) == name_of(&next.deployment) && pairs_of(&run.load) == pairs_of(load)
                };
                self.runs.iter().any(is_it)
            };
            let what = if is_measured(&load) {
                "a heavier load than the least certain answer"
            } else {
                "the least certain answer"
            };
            while is_measured(&load) {
                let (Arrivals::Concurrency(level) | Arrivals::RequestRate(level)) = &mut load.arrivals;
                *level = (1.5 * *level).ceil();
            }
            sentences.push(format!("Measure next {what}: {} on {}.", pairs_of(&load), name_of(&next.deployment)));
        }
        sentences
    }
}
