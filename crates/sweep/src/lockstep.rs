//! Ranks with attention data parallelism wait for each other in every step, and each logs its own requests with the
//! time of the busiest.

use crate::stats::median;
use crate::sweep::{StepId, Sweep};
use crate::warning::Warning;
use kernelcast_features::step::Sums;
use std::collections::{BTreeSet, HashMap};

/// A new token typically costs as much as reading this many cached ones.
const CACHED_PER_NEW_TOKEN: f64 = 1000.0;
/// Ranks in lockstep typically agree on a step's log latency within this.
const MAX_DISAGREEMENT: f64 = 0.05;
/// A rank that took under this share of the busiest one's time did not wait for it.
const MIN_SHARE_OF_WAITING: f64 = 0.8;

/// Joins the sweeps that are of one worker's ranks, and keeps the busiest rank's row of each step.
pub(crate) fn merge_ranks(sweeps: Vec<Sweep>, warnings: &mut Vec<Warning>) -> Vec<Sweep> {
    let mut joined: Vec<Sweep> = Vec::new();
    for sweep in sweeps {
        match joined.iter_mut().find(|earlier| are_other_ranks(earlier, &sweep)) {
            Some(earlier) => earlier.append(&sweep),
            None => joined.push(sweep),
        }
    }
    warnings.extend(joined.iter_mut().filter_map(keep_busiest));
    joined
}

/// Whether two logs share a worker, and none of its ranks.
fn are_other_ranks(first: &Sweep, second: &Sweep) -> bool {
    let [first, second] = [first, second]
        .map(|log| BTreeSet::from_iter(log.origins.iter().map(|origin| (&origin.step.worker, &origin.rank))));
    first.is_disjoint(&second) && first.iter().any(|(worker, _)| second.iter().any(|(other, _)| other == worker))
}

fn keep_busiest(log: &mut Sweep) -> Option<Warning> {
    let origins = std::mem::take(&mut log.origins);
    let work = |row: usize| {
        let sums = Sums::of_sizes(log.sizes(row));
        sums.tokens() + (sums.prefill_cached + sums.decode_cached) / CACHED_PER_NEW_TOKEN
    };
    let mut rows_by_step: HashMap<&StepId, StepRows> = HashMap::new();
    for (row, origin) in origins.iter().enumerate() {
        let rows = rows_by_step.entry(&origin.step).or_insert(StepRows { first: row, busiest: row });
        if work(row) > work(rows.busiest) {
            rows.busiest = row;
        }
    }
    let busiest = |row: usize| rows_by_step[&origins[row].step].busiest;
    let share_of_busiest = |row: usize| log.rows[row].latency_ms / log.rows[busiest(row)].latency_ms;
    let (mut kept, others): (Vec<usize>, Vec<usize>) = (0..origins.len()).partition(|&row| row == busiest(row));
    let file = log.files[log.rows[*others.first()?].file as usize].clone();
    if median(others.iter().map(|&row| share_of_busiest(row).ln().abs())) > MAX_DISAGREEMENT {
        return Some(Warning::IndependentRanks { file });
    }
    kept.extend(others.into_iter().filter(|&row| share_of_busiest(row) < MIN_SHARE_OF_WAITING));
    kept.sort_by_key(|&row| rows_by_step[&origins[row].step].first);
    let count = origins.len() - kept.len();
    *log = Sweep { constants: log.constants.clone(), ..log.subset(kept) };
    Some(Warning::WaitingRanks { file, count })
}

struct StepRows {
    first: usize,
    busiest: usize,
}
