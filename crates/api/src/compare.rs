//! Compares two sets of sweeps.

use crate::error::{Error, Usage};
use kernelcast_features::names::value_key;
use kernelcast_sweep::Sweep;
use kernelcast_sweep::compare::{self, Comparison, Pair};

/// Compares each of the first sweeps with each of the second that has its op. Of the single pairs,
/// it keeps those that have all the columns' values in `at`.
pub fn compare(first: &[Sweep], second: &[Sweep], at: &[(String, String)]) -> Result<Vec<Comparison>, Error> {
    let mut comparisons = Vec::new();
    for first in first {
        for second in second.iter().filter(|second| second.key.op == first.key.op) {
            comparisons.push(compare::compare(first, second));
        }
    }
    if comparisons.is_empty() {
        let ops = |sweeps: &[Sweep]| sweeps.iter().map(|sweep| sweep.key.op.clone()).collect();
        return Err(Error::DifferentOps { first: ops(first), second: ops(second) });
    }
    for (column, _) in at {
        let mut workloads = first.iter().map(|sweep| &sweep.workload);
        if !workloads.any(|workload| workload.size_index(column).or(workload.category_index(column)).is_some()) {
            return Err(Usage::UnknownColumn(column.clone()).into());
        }
    }
    for comparison in &mut comparisons {
        for pairing in comparison.same_kernel.iter_mut().chain(&mut comparison.best_kernel) {
            pairing.pairs.retain(|pair| is_at(pair, at));
        }
    }
    Ok(comparisons)
}

fn is_at(pair: &Pair, at: &[(String, String)]) -> bool {
    at.iter().all(|(column, value)| pair.configuration.get(column).is_none_or(|own| *own == value_key(column, value)))
}
