//! What changed between two sweeps, by sequential covering: each finding explains pairs that the earlier ones don't.

use super::pairs::{Pair, Pairs};
use super::subgroups::{Rule, Set, best_rule};
use kernelcast_features::KERNEL;
use kernelcast_sweep::stats::{mean, median};
use serde::Serialize;
use std::collections::BTreeMap;

/// Large changes are explained first, so that the mild ones around them don't blur their conditions.
const LARGE_CHANGE: f64 = 1.5;
const MILD_CHANGE: f64 = 1.15;
const FAINT_CHANGE: f64 = 1.07;
/// A still smaller change counts only if this share of at least so many pairs go its way.
const MIN_SHIFT: f64 = 1.03;
const MIN_SHARE_SHIFTED: f64 = 0.8;
const MIN_PAIRS_SHIFTED: usize = 12;
/// Of each direction.
const MAX_FINDINGS: usize = 4;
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
    /// If some of them are predicted: the typical interval of their ratios.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// Whether they are all the pairs.
    #[serde(skip)]
    pub is_throughout: bool,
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

/// Slower ones first, the worst first. Changes within `noise_factor` count only if nearly all pairs have them.
/// Slowdowns of `limit` times or more are told apart from milder ones.
pub(super) fn find(pairs: &Pairs, noise_factor: f64, limit: Option<f64>) -> Vec<Finding> {
    let conditions = Conditions::new(pairs);
    let (mut findings, unexplained) = cover(pairs, &conditions, Kind::Slower, noise_factor, limit);
    findings.extend(worst_spike(pairs, &conditions, &unexplained, LARGE_CHANGE.max(noise_factor.powi(2))));
    // A gain is named by its own columns, even if a slowdown lies within it.
    findings.extend(cover(pairs, &conditions, Kind::Faster, noise_factor, None).0);
    findings.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs())));
    findings
}

/// The findings in one direction, and the pairs that are in none.
fn cover(
    pairs: &Pairs,
    conditions: &Conditions,
    kind: Kind,
    noise_factor: f64,
    limit: Option<f64>,
) -> (Vec<Finding>, Set) {
    let count = pairs.all.len();
    let change = |index: usize| match pairs.all[index].ratio() {
        ratio if kind == Kind::Slower => ratio,
        ratio => ratio.recip(),
    };
    let changed_by =
        |factor: f64| Set::new(count, |index| change(index) >= factor && !pairs.all[index].may_be_unchanged());
    // Where the whole table has changed, a part of it may have changed far more.
    let typical = median((0..count).map(change));
    let mut thresholds = vec![LARGE_CHANGE, MILD_CHANGE, FAINT_CHANGE];
    thresholds.extend(limit.map(|limit| limit * (1.0 - 1e-9)));
    if typical > MILD_CHANGE {
        thresholds.push(LARGE_CHANGE * typical);
    }
    thresholds.iter_mut().for_each(|threshold| *threshold = threshold.max(noise_factor));
    thresholds.sort_by(|a, b| b.total_cmp(a));
    thresholds.dedup();

    let (mut open, mut findings) = (Set::new(count, |_| true), Vec::new());
    for threshold in thresholds {
        let marked = changed_by(threshold);
        // No slowdown that is over the limit may go unsaid.
        let most = if limit.is_some_and(|limit| threshold >= limit * (1.0 - 1e-9)) { usize::MAX } else { MAX_FINDINGS };
        while findings.len() < most
            && let Some(rule) = best_rule(&conditions.sets, &open, &marked, count)
        {
            findings.push(of_rule(pairs, conditions, &rule, &marked, kind, threshold));
            open.remove(&rule.covered);
        }
    }

    let (rest, marked) = (Vec::from_iter((0..count).filter(|&index| open.has(index))), changed_by(1.0 + 1e-9));
    let shifted = rest.iter().filter(|&&index| marked.has(index)).count();
    if rest.len() >= MIN_PAIRS_SHIFTED
        && shifted as f64 >= MIN_SHARE_SHIFTED * rest.len() as f64
        && median(rest.iter().map(|&index| change(index))) >= MIN_SHIFT
    {
        findings.push(of_rule(pairs, conditions, &Rule::of_all(&open), &marked, kind, 1.0));
    }
    (findings, open)
}

/// The geometric means of the ends of the ratios' intervals, if any pair has one.
pub(super) fn mean_interval(pairs: &[&Pair]) -> Option<[f64; 2]> {
    let end = |end: usize| {
        mean(pairs.iter().map(|pair| pair.interval.map_or(pair.ratio(), |interval| interval[end]).ln())).exp()
    };
    pairs.iter().any(|pair| pair.interval.is_some()).then(|| [end(0), end(1)])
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
            let is_of_group =
                !pairs.columns[index].is_size && members.iter().all(|&member| is_shared(&pairs.all[member]));
            if is_of_group { words.insert(0, cell) } else { in_common.push(cell) }
        }
    }
    let ratios = || changed.iter().map(|pair| pair.ratio());
    Finding {
        kind,
        condition: words.join(" "),
        pairs: members.len(),
        ratio: mean(members.iter().map(|&index| pairs.all[index].ratio().ln())).exp(),
        interval: mean_interval(&Vec::from_iter(members.iter().map(|&index| &pairs.all[index]))),
        is_throughout: members.len() == pairs.all.len(),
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
    let marked = Set::new(count, |index| pairs.all[index].ratio() >= threshold && !pairs.all[index].may_be_unchanged());
    // Further groups than are shown are still no spikes.
    for _ in 0..MAX_FINDINGS {
        let Some(rule) = best_rule(&conditions.sets, &open, &marked, count) else { break };
        open.remove(&rule.covered);
    }
    // A pair next to a finding on its curve is that finding's edge. Pairs are sorted along their curves.
    let is_at_an_edge = |index: usize| {
        let curve = |pair_index: usize| pairs.all[pair_index].shape.split_last().map(|(_, curve)| curve);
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
        interval: pair.interval,
        is_throughout: false,
        changed: 1,
        threshold,
        range: [spikes.iter().map(|&index| pairs.all[index].ratio()).fold(ratio, f64::min), ratio],
        in_common: String::new(),
        kernel_change: kernel_change(pairs, &[pair]),
        other_spikes: spikes.len() - 1,
        members: vec![worst],
    })
}
