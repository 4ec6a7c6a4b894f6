//! The groups of pairs that `--fail-if-slower` judges.

use super::comparison::Comparison;
use kernelcast_sweep::stats::mean;
use serde::Serialize;
use std::collections::BTreeMap;

/// A part of an op's pairs is a group only if it has this many.
const MIN_PAIRS: usize = 20;

#[derive(Debug, Serialize)]
pub struct Group {
    pub op: String,
    /// A category's value, one comparison among several, or `all pairs`.
    pub name: String,
    pub pairs: usize,
    /// The geometric mean.
    pub ratio: f64,
}

/// The slowest first.
pub(super) fn groups(comparisons: &[Comparison]) -> Vec<Group> {
    const ALL: &str = "all pairs";
    let mut log_ratios: BTreeMap<(&str, String), Vec<f64>> = BTreeMap::new();
    for comparison in comparisons {
        let (op, mut own) = (&comparison.sweeps[0].key.op, comparison.by_category());
        own.insert(ALL.to_owned(), comparison.pairs.all.iter().collect());
        if comparisons.len() > 1 {
            own.insert(comparison.name.clone(), comparison.pairs.all.iter().collect());
        }
        for (name, pairs) in own {
            log_ratios.entry((op, name)).or_default().extend(pairs.iter().map(|pair| pair.ratio().ln()));
        }
    }
    log_ratios.retain(|(_, name), logs| logs.len() >= if name == ALL { 1 } else { MIN_PAIRS });
    let group = |((op, name), logs): ((&str, String), Vec<f64>)| Group {
        op: op.to_owned(),
        name,
        pairs: logs.len(),
        ratio: mean(logs).exp(),
    };
    let mut groups: Vec<Group> = log_ratios.into_iter().map(group).collect();
    groups.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
    groups
}
