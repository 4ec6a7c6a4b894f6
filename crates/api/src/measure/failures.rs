//! Learns which configurations would fail, from those that did.
//!
//! A kernel runs out of memory or past a limit when some product of its sizes is too large, perhaps only with one dtype
//! or kernel. So this is rule learning by sequential covering: it takes the rule of that form which covers the most
//! failures and no success, and goes on with the failures that are left.

use kernelcast_sweep::Sweep;

/// The memory of a kernel's largest array is seldom a product of more sizes.
const MAX_FACTORS: u32 = 4;
/// The rules grow with two to the power of the sizes that vary, so only the last are tried, the size axis among them.
const MAX_SIZES: usize = 8;
/// A rule's share of the candidates is estimated on this many.
const SAMPLE: usize = 1000;
/// One failure may be an accident. Each lets a rule rule out this share more of the candidates.
const SHARE_PER_FAILURE: f64 = 0.25;

#[derive(Clone, Copy)]
struct Rule {
    /// The category and the code of the value that it holds for, or `None` for all.
    scope: Option<(usize, u16)>,
    /// A bit for each of the sizes in the product.
    factors: u32,
    /// Of the smallest product that failed.
    log_limit: f64,
}

pub(super) struct FailureRules<'a> {
    candidates: &'a Sweep,
    sizes: Vec<usize>,
    rules: Vec<Rule>,
}

impl<'a> FailureRules<'a> {
    /// `succeeded` and `failed` are rows of the candidates.
    pub fn learn(candidates: &'a Sweep, succeeded: &[usize], failed: &[usize]) -> Self {
        let varies = |&size: &usize| candidates.distinct_values(size).len() > 1;
        let sizes = (0..candidates.workload.sizes.len()).rev().filter(varies).take(MAX_SIZES).collect();
        let (mut learned, mut left) = (Self { candidates, sizes, rules: Vec::new() }, failed.to_vec());
        while let Some(rule) = learned.best_rule(succeeded, &left) {
            left.retain(|&row| !learned.covers(rule, row));
            learned.rules.push(rule);
        }
        learned
    }

    pub fn expects_failure(&self, row: usize) -> bool {
        self.rules.iter().any(|&rule| self.covers(rule, row))
    }

    /// Of the rules that cover the most failures, the one that rules out the fewest candidates.
    fn best_rule(&self, succeeded: &[usize], failed: &[usize]) -> Option<Rule> {
        let mut rules = Vec::new();
        for scope in self.scopes() {
            for factors in (0u32..1 << self.sizes.len()).filter(|factors| factors.count_ones() <= MAX_FACTORS) {
                let products = |rows: &[usize]| -> Vec<f64> {
                    let in_scope = rows.iter().filter(|&&row| self.is_in(scope, row));
                    in_scope.map(|&row| self.log_product(factors, row)).collect()
                };
                let mut larger = products(failed);
                if !larger.is_empty() {
                    let largest_success = products(succeeded).into_iter().fold(f64::NEG_INFINITY, f64::max);
                    larger.retain(|&product| product > largest_success + 1e-9);
                }
                let log_limit = larger.iter().copied().reduce(f64::min);
                rules.extend(log_limit.map(|log_limit| (larger.len(), Rule { scope, factors, log_limit })));
            }
        }
        rules.sort_by_key(|(covered, _)| std::cmp::Reverse(*covered));
        rules.chunk_by(|a, b| a.0 == b.0).find_map(|equals| {
            let shares = equals.iter().map(|&(_, rule)| (self.share(rule), rule));
            let (share, rule) = shares.min_by(|a, b| a.0.total_cmp(&b.0))?;
            (share < 1.0 && share <= SHARE_PER_FAILURE * equals[0].0 as f64).then_some(rule)
        })
    }

    fn scopes(&self) -> Vec<Option<(usize, u16)>> {
        let mut scopes = vec![None];
        for (category, values) in
            self.candidates.category_values.iter().enumerate().filter(|(_, values)| values.len() > 1)
        {
            scopes.extend((0..values.len()).map(|code| Some((category, code as u16))));
        }
        scopes
    }

    fn share(&self, rule: Rule) -> f64 {
        let count = self.candidates.rows.len();
        // An odd step doesn't fall in with a grid's powers of two.
        let sample = (0..count).step_by((count / SAMPLE) | 1);
        sample.clone().filter(|&row| self.covers(rule, row)).count() as f64 / sample.len() as f64
    }

    fn covers(&self, rule: Rule, row: usize) -> bool {
        self.is_in(rule.scope, row) && self.log_product(rule.factors, row) >= rule.log_limit - 1e-9
    }

    fn is_in(&self, scope: Option<(usize, u16)>, row: usize) -> bool {
        let codes = &self.candidates.variants[self.candidates.rows[row].variant as usize];
        scope.is_none_or(|(category, code)| codes[category] == code)
    }

    fn log_product(&self, factors: u32, row: usize) -> f64 {
        let (columns, values) = (&self.candidates.workload.sizes, self.candidates.sizes(row));
        let chosen = self.sizes.iter().enumerate().filter(|(bit, _)| factors >> bit & 1 == 1);
        chosen.map(|(_, &size)| columns[size].magnitude(values[size]).ln()).sum()
    }
}
