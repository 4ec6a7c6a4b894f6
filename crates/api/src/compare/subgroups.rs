//! Subgroup discovery: a beam search for the conjunction of conditions that best describes some marked items.
//!
//! A rule's quality is `hits * precision / PENALTY^conditions`.

/// A further condition must raise the quality by this factor.
const PENALTY: f64 = 1.12;
const MAX_CONDITIONS: usize = 6;
const BEAM_WIDTH: usize = 16;
/// A rule must describe this many marked items, and they must be this share of what it covers.
const MIN_HITS: u32 = 3;
const MIN_PRECISION: f64 = 0.5;

/// A set of items, as bits.
#[derive(Clone, PartialEq)]
pub(super) struct Set(Vec<u64>);

#[derive(Clone)]
pub(super) struct Rule {
    /// Indices of the conditions, ascending.
    pub conditions: Vec<usize>,
    pub covered: Set,
    quality: f64,
}

impl Rule {
    /// With no condition.
    pub fn of_all(items: &Set) -> Self {
        Self { conditions: Vec::new(), covered: items.clone(), quality: 0.0 }
    }
}

impl Set {
    pub fn new(items: usize, has: impl Fn(usize) -> bool) -> Self {
        let mut words = vec![0; items.div_ceil(64)];
        for item in 0..items {
            words[item / 64] |= u64::from(has(item)) << (item % 64);
        }
        Self(words)
    }

    pub fn has(&self, item: usize) -> bool {
        self.0[item / 64] >> (item % 64) & 1 == 1
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }

    fn shared(&self, other: &Self) -> u32 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a & b).count_ones()).sum()
    }
}

/// The best rule among the `open` items, if there is one that chance doesn't explain. It may have no condition.
/// `items` is how many there are in all.
pub(super) fn best_rule(conditions: &[Set], open: &Set, marked: &Set, items: usize) -> Option<Rule> {
    let base_rate = f64::from(open.shared(marked)) / f64::from(open.shared(open));
    let is_convincing = |rule: &Rule| {
        let (hits, size) = (rule.covered.shared(marked), rule.covered.shared(open));
        // Minimum description length: the rule must save more nats than it takes to state.
        let cost = rule.conditions.len() as f64 * (conditions.len() as f64).ln();
        let is_worth_stating = rule.conditions.is_empty() || log_likelihood_ratio(hits, size, base_rate) > cost;
        hits >= MIN_HITS.min(items as u32).max(1)
            && f64::from(hits) >= MIN_PRECISION * f64::from(size)
            && is_worth_stating
    };
    let everything = Rule { quality: quality(open.shared(marked), open.shared(open), 0), ..Rule::of_all(open) };
    let (mut beam, mut best) = (vec![everything], None::<Rule>);
    while !beam.is_empty() {
        for rule in beam.iter().filter(|rule| is_convincing(rule)) {
            if best.as_ref().is_none_or(|best| rule.quality > best.quality) {
                best = Some(rule.clone());
            }
        }
        beam.retain(|rule| rule.conditions.len() < MAX_CONDITIONS);
        beam = refined(&beam, conditions, marked);
    }
    best
}

/// The best rules with one more condition. Of those that cover the same items, only the first stays.
fn refined(beam: &[Rule], conditions: &[Set], marked: &Set) -> Vec<Rule> {
    let mut candidates = Vec::new();
    for rule in beam {
        let (hit, size) = (rule.covered.and(marked), rule.covered.shared(&rule.covered));
        for (index, condition) in conditions.iter().enumerate() {
            let hits = hit.shared(condition);
            if hits >= MIN_HITS && rule.covered.shared(condition) < size {
                candidates.push((
                    quality(hits, rule.covered.shared(condition), rule.conditions.len() + 1),
                    rule,
                    index,
                ));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut next: Vec<Rule> = Vec::new();
    for (quality, rule, index) in candidates {
        let covered = rule.covered.and(&conditions[index]);
        if next.iter().all(|kept| kept.covered != covered) {
            let mut conditions = [&rule.conditions[..], &[index]].concat();
            conditions.sort_unstable();
            next.push(Rule { conditions, covered, quality });
        }
        if next.len() == BEAM_WIDTH {
            break;
        }
    }
    next
}

fn quality(hits: u32, size: u32, conditions: usize) -> f64 {
    f64::from(hits).powi(2) / f64::from(size.max(1)) / PENALTY.powi(conditions as i32)
}

/// Of a binomial with the rule's own rate against one with the base rate.
fn log_likelihood_ratio(hits: u32, size: u32, base_rate: f64) -> f64 {
    let term = |count: u32, rate: f64| {
        if count == 0 { 0.0 } else { f64::from(count) * (f64::from(count) / f64::from(size) / rate).ln() }
    };
    term(hits, base_rate) + term(size - hits, 1.0 - base_rate)
}
