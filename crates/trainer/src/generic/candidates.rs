//! The terms that a search may try. Only the columns' values decide that, and never their names.

use crate::dataset::Dataset;
use kernelcast_features::Workload;
use kernelcast_features::product::{Factor, FactorShape, Product};
use std::collections::{BTreeMap, BTreeSet};

/// The candidates grow with the square of the sizes, so only this many are tried: those with the most values.
const MAX_SEARCHED_SIZES: usize = 8;
/// It takes this many values to show where a size saturates.
pub(super) const FINELY_SWEPT: usize = 7;
/// A constant at which a size saturates, or starts to count, is a power of two from this one up.
const LEAST_LIMIT: u64 = 8;
/// A size at which another saturates reaches at least this.
const LEAST_WINDOW: f64 = 64.0;
const MAX_FACTORS: usize = 5;

/// The factors that a term may have. None reads a size that is `implied` by others, which would hide a square.
pub(super) fn factors(bare: &Workload, data: &Dataset, implied: &[usize]) -> Vec<Factor> {
    let values: Vec<Vec<f64>> = (0..bare.sizes.len()).map(|size| data.points.distinct_values(size)).collect();
    let mut varying: Vec<usize> = (0..values.len()).filter(|&size| values[size].len() > 1).collect();
    varying.retain(|size| !implied.contains(size));
    varying.sort_by_key(|&size| std::cmp::Reverse(values[size].len()));
    varying.truncate(MAX_SEARCHED_SIZES);

    let mut factors = Vec::new();
    for &size in &varying {
        factors.extend([Factor::new(size, FactorShape::Plain), Factor::new(size, FactorShape::Inverse)]);
    }
    for &size in varying.iter().filter(|&&size| values[size].len() >= FINELY_SWEPT) {
        let (smallest, largest) = (values[size][0], values[size][values[size].len() - 1]);
        // Only a size that can be 0, such as a cached prefix, is added to another. Any other sum can be two terms.
        let addends = varying.iter().filter(|&&other| other != size && values[other][0] == 0.0);
        for plus in [None].into_iter().chain(addends.copied().map(Some)) {
            let mut shapes = Vec::from_iter(plus.map(|_| FactorShape::Plain));
            // The rows must show a doubling on each side of a limit.
            let limits = (0..40).map(|power| LEAST_LIMIT << power);
            for limit in limits.filter(|&limit| (2.0 * smallest..=largest / 2.0).contains(&(limit as f64))) {
                shapes.push(FactorShape::AtMost(limit));
                shapes.extend(plus.is_none().then_some(FactorShape::AtLeast(limit)));
            }
            for &limit in varying.iter().filter(|&&limit| limit != size && Some(limit) != plus) {
                let has_window = values[limit].iter().any(|value| (LEAST_WINDOW..largest).contains(value));
                // A window takes few values in a sweep.
                if has_window && values[limit].len() < FINELY_SWEPT {
                    shapes.push(FactorShape::AtMostSize(limit));
                }
            }
            factors.extend(shapes.into_iter().map(|shape| Factor { size, plus, shape }));
        }
    }
    factors
}

/// The sizes that are always two others multiplied, as the tokens of a batch are, each with those two.
pub(super) fn implied_sizes(bare: &Workload, data: &Dataset) -> BTreeMap<usize, [usize; 2]> {
    let varying = Vec::from_iter((0..bare.sizes.len()).filter(|&size| data.points.ticks(bare, size).len() > 1));
    let mut implied = BTreeMap::new();
    for &size in &varying {
        let others = || varying.iter().copied().filter(|&other| other != size);
        let pairs = others().flat_map(|a| others().filter(move |&b| a < b).map(move |b| [a, b]));
        let rows = || (0..data.count()).map(|row| data.points.sizes(row));
        let factors = pairs.into_iter().find(|&[a, b]| rows().all(|sizes| sizes[size] == sizes[a] * sizes[b]));
        implied.extend(factors.map(|factors| (size, factors)));
    }
    implied
}

/// The plausible terms that differ from `term` in one factor, or that have a plain factor more, and another plain or inverse one.
pub(super) fn neighbours(term: &Product, factors: &[Factor]) -> BTreeSet<Product> {
    let is_simple =
        |factor: &&Factor| factor.plus.is_none() && matches!(factor.shape, FactorShape::Plain | FactorShape::Inverse);
    let mut found: BTreeSet<Product> = factors.iter().map(|&factor| term.times(factor)).collect();
    for &first in factors.iter().filter(is_simple).filter(|factor| factor.shape == FactorShape::Plain) {
        found.extend(factors.iter().filter(is_simple).map(|&second| term.times(first).times(second)));
    }
    for (index, old) in term.factors().iter().enumerate() {
        let rest = term.without(index);
        found.extend(factors.iter().filter(|new| new.reads(old.size) || is_simple(new)).map(|&new| rest.times(new)));
        found.insert(rest);
    }
    found.retain(is_plausible);
    found
}

/// A term may have one square, two divisors and one factor with a limit.
fn is_plausible(term: &Product) -> bool {
    let factors = term.factors();
    let limits = factors.iter().filter(|factor| has_limit(factor)).count();
    (1..=MAX_FACTORS).contains(&factors.len()) && squares(term) <= 1 && divisors(term) <= 2 && limits <= 1
}

pub(super) fn has_limit(factor: &Factor) -> bool {
    !matches!(factor.shape, FactorShape::Plain | FactorShape::Inverse)
}

/// How many pairs of its factors share a size.
pub(super) fn squares(term: &Product) -> usize {
    let mut pairs = 0;
    for (index, first) in term.factors().iter().enumerate() {
        let shares_a_size =
            |second: &&Factor| second.reads(first.size) || first.plus.is_some_and(|size| second.reads(size));
        pairs += term.factors()[..index].iter().filter(shares_a_size).count();
    }
    pairs
}

pub(super) fn divisors(term: &Product) -> usize {
    term.factors().iter().filter(|factor| factor.shape == FactorShape::Inverse).count()
}
