//! The groups of pairs that `--fail-if-slower` judges.

use super::comparison::Comparison;
use super::findings::Kind;
use kernelcast_sweep::stats::mean;
use serde::Serialize;
use std::collections::BTreeMap;

const ALL: &str = "all pairs";
/// The pairs with one value of a category are a group only if they are this many.
const MIN_PAIRS: usize = 20;
/// So many spikes, in this share of the pairs, are no accident.
const MIN_SPIKES: usize = 5;
const MIN_SHARE_OF_SPIKES: f64 = 0.05;

#[derive(Debug, Serialize)]
pub struct Group {
    pub op: String,
    /// A finding's condition, a category's value, one comparison among several, or `all pairs`.
    pub name: String,
    pub pairs: usize,
    /// The geometric mean.
    pub ratio: f64,
}

/// The slowest first.
pub(super) fn groups(comparisons: &[Comparison]) -> Vec<Group> {
    let mut groups = by_category(comparisons);
    for comparison in comparisons {
        let op = &comparison.sweeps[0].key.op;
        let place = if comparisons.len() > 1 { format!(" ({})", comparison.name) } else { String::new() };
        for finding in comparison.findings.iter().filter(|finding| finding.kind == Kind::Slower) {
            let name = match &*finding.condition {
                "" if finding.is_throughout => ALL,
                "" => "the other pairs",
                condition => condition,
            };
            groups.push(Group {
                op: op.clone(),
                name: format!("{name}{place}"),
                pairs: finding.pairs,
                ratio: finding.ratio,
            });
        }
        if let Some(spike) = comparison.findings.iter().find(|finding| finding.kind == Kind::LoneSpike) {
            let pairs = spike.other_spikes + 1;
            if pairs >= MIN_SPIKES && pairs as f64 >= MIN_SHARE_OF_SPIKES * comparison.pairs.all.len() as f64 {
                groups.push(Group {
                    op: op.clone(),
                    name: format!("scattered pairs{place}"),
                    pairs,
                    ratio: spike.range[0],
                });
            }
        }
    }
    groups.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));
    groups.dedup_by(|a, b| (&a.op, &a.name) == (&b.op, &b.name));
    groups
}

/// Over all the comparisons of each op, so that many small tables count too.
fn by_category(comparisons: &[Comparison]) -> Vec<Group> {
    let mut log_ratios: BTreeMap<(&str, String), Vec<f64>> = BTreeMap::new();
    for comparison in comparisons {
        let (op, mut groups) = (&comparison.sweeps[0].key.op, comparison.by_category());
        groups.insert(ALL.to_owned(), comparison.pairs.all.iter().collect());
        // In a small table, one spike would move the mean.
        let spike =
            comparison.findings.iter().find(|finding| finding.kind == Kind::LoneSpike && finding.other_spikes == 0);
        let spike = spike.map(|finding| &comparison.pairs.all[finding.members[0]]);
        if comparisons.len() > 1 {
            groups.insert(comparison.name.clone(), comparison.pairs.all.iter().collect());
        }
        for (name, mut pairs) in groups {
            pairs.retain(|pair| spike.is_none_or(|spike| !std::ptr::eq(*pair, spike)));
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
    log_ratios.into_iter().map(group).collect()
}
