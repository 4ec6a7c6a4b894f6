//! Ranks with attention data parallelism wait for each other in every step, and each logs its own requests with the
//! time of the busiest.

use crate::sweep::{Pass, Sweep};
use crate::warning::Warning;
use kernelcast_features::step::Sums;
use std::collections::{BTreeSet, HashMap};

/// A new token typically costs as much as reading this many cached ones.
const CACHED_PER_NEW_TOKEN: f64 = 1000.0;
/// A rank that took under this share of the busiest one's time did not wait for it.
const MIN_SHARE_OF_WAITING: f64 = 0.8;

/// Whether some logs are those of one worker's ranks, each in a file of its own.
pub(crate) fn are_ranks(logs: &[Sweep]) -> bool {
    let writers =
        |log: &Sweep| BTreeSet::from_iter(log.stamps.iter().map(|at| (at.pass.worker.clone(), at.rank.clone())));
    let all: Vec<_> = logs.iter().flat_map(writers).collect();
    let are_distinct = BTreeSet::from_iter(&all).len() == all.len();
    logs.iter().all(|log| !log.stamps.is_empty()) && are_distinct && all.iter().all(|(worker, _)| *worker == all[0].0)
}

/// Keeps the busiest rank's row of each step.
pub(crate) fn merge_ranks(log: &mut Sweep) -> Option<Warning> {
    let stamps = std::mem::take(&mut log.stamps);
    if stamps.is_empty() || stamps.len() != log.rows.len() {
        return None;
    }
    let work = |row: usize| {
        let sums = Sums::of_sizes(log.sizes(row));
        sums.tokens() + (sums.prefill_cached + sums.decode_cached) / CACHED_PER_NEW_TOKEN
    };
    // For each pass, its first row and its busiest.
    let mut passes: HashMap<&Pass, (usize, usize)> = HashMap::new();
    for (row, stamp) in stamps.iter().enumerate() {
        let (_, busiest) = passes.entry(&stamp.pass).or_insert((row, row));
        if work(row) > work(*busiest) {
            *busiest = row;
        }
    }
    let mut kept: Vec<usize> = (0..stamps.len()).collect();
    kept.retain(|&row| {
        let (_, busiest) = passes[&stamps[row].pass];
        row == busiest || log.rows[row].latency_ms < MIN_SHARE_OF_WAITING * log.rows[busiest].latency_ms
    });
    kept.sort_by_key(|&row| passes[&stamps[row].pass].0);
    let count = stamps.len() - kept.len();
    *log = Sweep { constants: log.constants.clone(), ..log.subset(kept) };
    (count > 0).then(|| Warning::WaitingRanks { file: log.files[0].clone(), count })
}
