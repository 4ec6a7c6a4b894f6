//! What changed between two sweeps, by sequential covering: each finding explains pairs that the earlier ones don't.

use super::pairs::{Pair, Pairs};
use super::subgroups::{Rule, Set, best_rule};
use kernelcast_features::KERNEL;
use kernelcast_sweep::stats::mean;
use serde::Serialize;
use std::collections::BTreeMap;

/// Large changes are explained first, so that the mild ones around them don't blur their conditions.
const LARGE_CHANGE: f64 = 1.5;
const MILD_CHANGE: f64 = 1.15;
const MAX_SLOWER: usize = 4;
const MAX_FASTER: usize = 2;
/// A size with more values than this is cut at only so many.
const MAX_CUTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Slower,
    /// Far slower, with no like pair that is.
    LoneSpike,
    Faster,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// Such as `moe_dtype=fp8 num_tokens>=512`. Empty for every pair that no earlier finding has.
    pub condition: String,
    /// How many pairs meet it, and their geometric mean.
    pub pairs: usize,
    pub ratio: f64,
    /// How many of those changed by over `threshold` times, and the least and the greatest of their ratios.
    pub changed: usize,
    pub threshold: f64,
    pub range: [f64; 2],
    /// The further values that all the changed pairs have.
    pub in_common: String,
    /// The first's kernel and the second's, if most of the changed pairs went from the one to the other.
    pub kernel_change: Option<[String; 2]>,
    /// For a lone spike: how many more there are.
    pub other_spikes: usize,
    /// Indices of the pairs that meet the condition.
    #[serde(skip)]
    pub members: Vec<usize>,
}

/// The sets of pairs that meet each condition, and its column and words.
#[derive(Default)]
struct Conditions {
    sets: Vec<Set>,
    words: Vec<(String, String)>,
}

/// Slower ones first, the worst first. Changes within `noise_factor` squared never count.
pub(super) fn find(pairs: &Pairs, noise_factor: f64) -> Vec<Finding> {
    let (count, conditions) = (pairs.all.len(), Conditions::new(pairs));
    let thresholds = [LARGE_CHANGE, MILD_CHANGE].map(|change| change.max(noise_factor * noise_factor));
    let (mut open, mut findings) = (Set::new(count, |_| true), Vec::<Finding>::new());
    for (kind, most) in [(Kind::Slower, MAX_SLOWER), (Kind::Faster, MAX_FASTER)] {
        let change = |index: usize| {
            if kind == Kind::Slower { pairs.all[index].ratio() } else { pairs.all[index].ratio().recip() }
        };
        for threshold in thresholds {
            let marked = Set::new(count, |index| change(index) >= threshold);
            while findings.iter().filter(|own| own.kind == kind).count() < most
                && let Some(rule) = best_rule(&conditions.sets, &open, &marked)
            {
                findings.push(of_rule(pairs, &conditions, &rule, &marked, kind, threshold));
                open.remove(&rule.covered);
            }
        }
        if kind == Kind::Slower {
            findings.extend(worst_spike(pairs, &conditions, &open, thresholds[0]));
        }
    }
    findings.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs())));
    findings
}

impl Conditions {
    /// Categories come first, so that of two that say the same, the category is named.
    fn new(pairs: &Pairs) -> Self {
        let (mut conditions, all) = (Self::default(), &pairs.all);
        let mut add = |column: &str, sign: &str, value: &str, meets: &dyn Fn(&Pair) -> bool| {
            conditions.sets.push(Set::new(all.len(), |index| meets(&all[index])));
            conditions.words.push((column.to_owned(), format!("{sign}{value}")));
        };
        for (index, column) in pairs.columns.iter().enumerate() {
            let mut codes: Vec<u32> = all.iter().map(|pair| pair.shape[index]).collect();
            codes.sort_unstable();
            codes.dedup();
            let stride = if column.is_size { codes.len().div_ceil(MAX_CUTS).max(1) } else { 1 };
            for &code in codes.iter().filter(|_| stride == 1) {
                add(&column.name, "=", &column.values[code as usize], &|pair| pair.shape[index] == code);
            }
            for &code in codes.iter().step_by(stride).filter(|_| column.is_size) {
                add(&column.name, ">=", &column.values[code as usize], &|pair| pair.shape[index] >= code);
                add(&column.name, "<=", &column.values[code as usize], &|pair| pair.shape[index] <= code);
            }
        }
        for (code, kernel) in (0..).zip(&pairs.kernels) {
            add(KERNEL, "=", kernel, &|pair| pair.kernels == [code; 2]);
        }
        conditions
    }
}

fn of_rule(pairs: &Pairs, conditions: &Conditions, rule: &Rule, marked: &Set, kind: Kind, threshold: f64) -> Finding {
    let members: Vec<usize> = (0..pairs.all.len()).filter(|&index| rule.covered.has(index)).collect();
    let changed: Vec<&Pair> =
        members.iter().filter(|&&index| marked.has(index)).map(|&index| &pairs.all[index]).collect();
    let mut words: Vec<String> = rule
        .conditions
        .iter()
        .map(|&index| &conditions.words[index])
        .map(|(column, rest)| format!("{column}{rest}"))
        .collect();

    let mut in_common = Vec::new();
    for (index, (column, value)) in pairs.cells(changed[0]).enumerate() {
        let is_shared = |pair: &Pair| pair.shape[index] == changed[0].shape[index];
        let cell = format!("{column}={value}");
        if changed.iter().all(|pair| is_shared(pair)) && !pairs.all.iter().all(is_shared) && !words.contains(&cell) {
            // A category that the whole group has belongs in its name, though no pair needs it to be told apart.
            let is_of_group = !pairs.columns[index].is_size && members.iter().all(|&own| is_shared(&pairs.all[own]));
            if is_of_group { words.insert(0, cell) } else { in_common.push(cell) }
        }
    }
    let ratios = || changed.iter().map(|pair| pair.ratio());
    Finding {
        kind,
        condition: words.join(" "),
        pairs: members.len(),
        ratio: mean(members.iter().map(|&index| pairs.all[index].ratio().ln())).exp(),
        changed: changed.len(),
        threshold,
        range: [ratios().fold(f64::INFINITY, f64::min), ratios().fold(0.0, f64::max)],
        in_common: in_common.join(" "),
        kernel_change: kernel_change(pairs, &changed),
        other_spikes: 0,
        members,
    }
}

fn kernel_change(pairs: &Pairs, changed: &[&Pair]) -> Option<[String; 2]> {
    let mut counts: BTreeMap<[&str; 2], usize> = BTreeMap::new();
    for pair in changed.iter().filter(|pair| !pair.has_one_kernel()) {
        *counts.entry(pairs.kernels_of(pair)).or_default() += 1;
    }
    counts.into_iter().find(|(_, count)| 2 * count > changed.len()).map(|(kernels, _)| kernels.map(str::to_owned))
}

/// The slowest of the open pairs that no rule describes.
fn worst_spike(pairs: &Pairs, conditions: &Conditions, open: &Set, threshold: f64) -> Option<Finding> {
    let (mut open, count) = (open.clone(), pairs.all.len());
    let marked = Set::new(count, |index| pairs.all[index].ratio() >= threshold);
    // Further groups than are shown are still no spikes.
    for _ in 0..MAX_SLOWER {
        let Some(rule) = best_rule(&conditions.sets, &open, &marked) else { break };
        open.remove(&rule.covered);
    }
    // A pair next to a finding on its curve is that finding's edge. Pairs are sorted along their curves.
    let is_at_an_edge = |index: usize| {
        let curve = |own: usize| pairs.all[own].shape.split_last().map(|(_, curve)| curve);
        let near = index.saturating_sub(1)..count.min(index + 2);
        near.into_iter().any(|other| !open.has(other) && marked.has(other) && curve(other) == curve(index))
    };
    let spikes: Vec<usize> =
        (0..count).filter(|&index| open.has(index) && marked.has(index) && !is_at_an_edge(index)).collect();
    let worst = *spikes.iter().max_by(|&&a, &&b| pairs.all[a].ratio().total_cmp(&pairs.all[b].ratio()))?;
    let (pair, ratio) = (&pairs.all[worst], pairs.all[worst].ratio());
    let kernel =
        (pair.has_one_kernel() && pairs.kernels.len() > 1).then(|| format!(" {KERNEL}={}", pairs.kernel_of(pair)));
    Some(Finding {
        kind: Kind::LoneSpike,
        condition: pairs.describe(pair) + &kernel.unwrap_or_default(),
        pairs: 1,
        ratio,
        changed: 1,
        threshold,
        range: [ratio; 2],
        in_common: String::new(),
        kernel_change: kernel_change(pairs, &[pair]),
        other_spikes: spikes.len() - 1,
        members: vec![worst],
    })
}
