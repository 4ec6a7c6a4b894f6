//! What `compare --json` prints.

use super::comparison::Comparison;
use super::job::Compared;
use super::pairs::Pair;
use kernelcast_features::KERNEL;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A column with more values is broken down in runs of them.
const MAX_BREAKDOWN_VALUES: usize = 24;

impl Compared<'_> {
    pub fn to_json(&self) -> Value {
        json!({
            "verdict": self.verdict(),
            "comparisons": self.comparisons.iter().map(of_comparison).collect::<Value>(),
            "only_in_first": self.alone[0],
            "only_in_second": self.alone[1],
        })
    }
}

fn of_comparison(comparison: &Comparison) -> Value {
    let (pairs, has_kernels) = (&comparison.pairs, comparison.pairs.kernels.len() > 1);
    let same: Vec<&Pair> = pairs.all.iter().filter(|pair| pair.has_one_kernel()).collect();
    let best: Vec<&Pair> = pairs.all.iter().filter(|pair| pair.is_best && has_kernels).collect();
    json!({
        "first": comparison.sweeps[0].key.id(),
        "second": comparison.sweeps[1].key.id(),
        "name": comparison.name,
        "verdict": comparison.verdict(),
        "is_copy": comparison.is_copy(),
        "findings": comparison.findings,
        "differences": comparison.differences(),
        "noise_factor": comparison.noise_factor,
        "noise_is_measured": comparison.noise_is_measured,
        "same_kernel": pairing(comparison, &same, pairs.configurations, has_kernels),
        "best_kernel": pairing(comparison, &best, pairs.shapes, false),
    })
}

/// `totals` are how many of such configurations each side has.
fn pairing(comparison: &Comparison, pairs: &[&Pair], totals: [usize; 2], by_kernel: bool) -> Option<Value> {
    let columns = &comparison.pairs.columns;
    let mut by_column = BTreeMap::new();
    for (index, column) in columns.iter().enumerate() {
        by_column.insert(&*column.name, breakdown(comparison, pairs, &column.values, |pair| pair.shape[index]));
    }
    if by_kernel {
        by_column.insert(KERNEL, breakdown(comparison, pairs, &comparison.pairs.kernels, |pair| pair.kernels[0]));
    }
    by_column.retain(|_, values| values.len() > 1);
    let of_pair = |pair: &&Pair| {
        let [first_kernel, second_kernel] = comparison.pairs.kernels_of(pair);
        let configuration: BTreeMap<_, _> =
            comparison.pairs.cells(pair).chain(by_kernel.then_some((KERNEL, first_kernel))).collect();
        json!({
            "configuration": configuration,
            "first_ms": pair.ms[0],
            "second_ms": pair.ms[1],
            "ratio": pair.ratio(),
            "interval": pair.interval,
            "first_kernel": first_kernel,
            "second_kernel": second_kernel,
        })
    };
    let measured = pairs.iter().filter(|pair| pair.interval.is_none()).count();
    (!pairs.is_empty()).then(|| {
        json!({
            "overall": comparison.summary(pairs.iter().copied()),
            "by_column": by_column.iter().map(|(column, values)| json!({ "column": column, "values": values })).collect::<Value>(),
            "only_in_first": totals[0] - measured,
            "only_in_second": totals[1] - measured,
            "pairs": pairs.iter().map(of_pair).collect::<Value>(),
        })
    })
}

fn breakdown(comparison: &Comparison, pairs: &[&Pair], values: &[String], code: impl Fn(&Pair) -> u32) -> Vec<Value> {
    let mut groups: BTreeMap<u32, Vec<&Pair>> = BTreeMap::new();
    pairs.iter().for_each(|pair| groups.entry(code(pair)).or_default().push(pair));
    let groups: Vec<(&String, Vec<&Pair>)> =
        groups.into_iter().map(|(code, pairs)| (&values[code as usize], pairs)).collect();
    let of_run = |run: &[(&String, Vec<&Pair>)]| {
        let name = if let [first, .., last] = run { format!("{}-{}", first.0, last.0) } else { run[0].0.clone() };
        json!([name, comparison.summary(run.iter().flat_map(|(_, pairs)| pairs.iter().copied()))])
    };
    groups.chunks(groups.len().div_ceil(MAX_BREAKDOWN_VALUES).max(1)).map(of_run).collect()
}
