//! Stepwise regression over products of sizes. It minimises
//!
//! ```text
//! ln(squared error) + sum over terms of their penalties
//! ```
//!
//! Each round screens the neighbours of the present terms by how much of the residual they explain. It fits the
//! most promising exactly, drops the terms that each makes needless, and keeps the best result.

use super::candidates::{divisors, has_limit, neighbours, squares};
use super::regression::{NormalEquations, Regression};
use crate::linalg::{add_scaled, dot};
use crate::params::TermSearchParams;
use kernelcast_features::product::{Factor, Product};
use std::collections::BTreeSet;

/// A small table gets one term for this many rows.
const ROWS_PER_TERM: usize = 4;
/// Rounds beyond one for each term, in which a better term can replace an earlier one.
const EXTRA_ROUNDS: usize = 5;
/// This many candidates of a round are fitted exactly.
const FINALISTS: usize = 8;
/// A candidate of which less than this share is new is a combination of the present terms.
const MIN_NEW_SHARE: f64 = 1e-7;

struct Search<'a> {
    params: &'a TermSearchParams,
    /// Multiplies the penalties.
    strictness: f64,
    regression: Regression<'a>,
    /// How many of the first terms cannot be dropped.
    given: usize,
}

/// Adds to the `given` terms, of which the first is the constant. Those stay, and beside any others no square is added.
pub(super) fn find_terms(
    params: &TermSearchParams,
    strictness: f64,
    regression: Regression,
    factors: &[Factor],
    given: &[Product],
) -> Vec<Product> {
    let max_terms = params.max_terms.max(given.len() + 1).min(regression.row_count() / ROWS_PER_TERM);
    let (mut search, mut terms) = (Search { params, strictness, regression, given: given.len() }, given.to_vec());
    for _ in 0..max_terms + EXTRA_ROUNDS {
        let mut candidates: BTreeSet<Product> = terms.iter().flat_map(|term| neighbours(term, factors)).collect();
        candidates.retain(|candidate| given.len() == 1 || squares(candidate) == 0);
        let columns: Vec<Vec<f64>> = terms.iter().map(|term| search.regression.column(term)).collect();
        let equations = search.regression.normal_equations(&columns);
        let (mut best_cost, mut best) = (search.cost(&equations, &terms, &Vec::from_iter(0..terms.len())), None);
        for candidate in search.screen(candidates, &columns, &equations) {
            let columns = [&columns[..], &[search.regression.column(&candidate)]].concat();
            let (cost, kept) = search.pruned(&[&terms[..], &[candidate]].concat(), &columns, max_terms);
            if cost < best_cost - 1e-6 {
                (best_cost, best) = (cost, Some(kept));
            }
        }
        let Some(better) = best else { break };
        terms = better;
        search.regression.reweight(&terms);
    }
    terms
}

/// Squares and quotients extrapolate steeply, and a limit is one more number to fit, so each must gain more.
pub(super) fn penalty(params: &TermSearchParams, rows_per_variant: f64, term: &Product) -> f64 {
    let limits = term.factors().iter().filter(|factor| has_limit(factor)).count();
    let sums = term.factors().iter().filter(|factor| factor.plus.is_some()).count();
    params.term_penalty
        + params.penalty_per_row / rows_per_variant
        + params.square_penalty * squares(term) as f64
        + params.divisor_penalty * divisors(term) as f64
        + params.limit_penalty * limits as f64
        + params.factor_penalty * (term.factors().len() + sums) as f64
}

impl Search<'_> {
    fn penalty(&self, term: &Product) -> f64 {
        self.strictness * penalty(self.params, self.regression.rows_per_group(), term)
    }

    /// The objective, if only the `used` terms are.
    fn cost(&self, equations: &[NormalEquations], terms: &[Product], used: &[usize]) -> f64 {
        let loss: f64 = equations.iter().map(|group| group.solve(used).1).sum();
        loss.ln() + used.iter().skip(1).map(|&term| self.penalty(&terms[term])).sum::<f64>()
    }

    /// The terms that are left when the needless ones are dropped, and their cost. The last term is new, and stays.
    fn pruned(&self, terms: &[Product], columns: &[Vec<f64>], max_terms: usize) -> (f64, Vec<Product>) {
        let equations = self.regression.normal_equations(columns);
        let mut used: Vec<usize> = (0..terms.len()).collect();
        let mut cost = self.cost(&equations, terms, &used);
        loop {
            if used.len() > max_terms + 1 {
                cost = f64::INFINITY;
            }
            let without = |index: usize| [&used[..index], &used[index + 1..]].concat();
            let smaller =
                (self.given..used.len() - 1).map(without).map(|fewer| (self.cost(&equations, terms, &fewer), fewer));
            match smaller.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((lower, fewer)) if lower < cost => (cost, used) = (lower, fewer),
                _ => return (cost, used.iter().map(|&term| terms[term].clone()).collect()),
            }
        }
    }

    /// The most promising candidates. A column `c` lowers a group's loss by about `(r . c)^2` over the squared length
    /// of the part of `c` that the active columns don't span, where `r` is the residual.
    fn screen(
        &mut self,
        candidates: BTreeSet<Product>,
        columns: &[Vec<f64>],
        equations: &[NormalEquations],
    ) -> Vec<Product> {
        let all: Vec<usize> = (0..columns.len()).collect();
        let (mut residual, mut bases, mut loss) = (self.regression.target(), Vec::new(), 0.0);
        for (group, rows) in equations.iter().zip(&self.regression.groups) {
            let (coefficients, group_loss) = group.solve(&all);
            loss += group_loss;
            for (column, coefficient) in columns.iter().zip(&coefficients) {
                add_scaled(&mut residual[rows.clone()], -coefficient, &column[rows.clone()]);
            }
            let active: Vec<usize> = all.iter().copied().filter(|&column| coefficients[column] > 0.0).collect();
            bases.push(group.factorise(&active).map_or_else(Vec::new, |(factor, scales)| {
                let scaled = |index: usize, row: usize| columns[active[index]][rows.start + row] * scales[index];
                factor.whiten_all(active.len(), rows.len(), scaled)
            }));
        }

        let mut scored = Vec::new();
        for candidate in candidates {
            let (column, mut gain) = (self.regression.column(&candidate), 0.0);
            for (rows, basis) in self.regression.groups.iter().zip(&bases) {
                let column = &column[rows.clone()];
                let along_residual = dot(column, &residual[rows.clone()]);
                if along_residual > 0.0 {
                    let whole = dot(column, column);
                    let new = whole - basis.iter().map(|direction| dot(direction, column).powi(2)).sum::<f64>();
                    gain += if new > MIN_NEW_SHARE * whole { along_residual.powi(2) / new } else { 0.0 };
                }
            }
            // It may replace a term, whose penalty is then saved, so only half of its own counts here.
            scored.push(((1.0 - gain / loss).max(1e-9).ln() + 0.5 * self.penalty(&candidate), candidate));
        }
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        scored.into_iter().take(FINALISTS).map(|(_, candidate)| candidate).collect()
    }
}
