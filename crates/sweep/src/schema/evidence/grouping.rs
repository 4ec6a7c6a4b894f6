//! Observations, grouped by their levels in some factors.

use super::factor::{Factor, Observations};
use std::collections::HashMap;

/// A group is known by the sum of a hash of each level. So adding or removing a factor takes one pass over the
/// observations, however many others there are.
#[derive(Clone)]
pub(in crate::schema) struct Grouping {
    sums: Vec<u64>,
}

impl Grouping {
    /// Each factor comes with a number that tells it from the others.
    pub fn new<'a>(observations: &Observations, factors: impl IntoIterator<Item = (usize, &'a Factor)>) -> Self {
        let mut grouping = Self { sums: observations.targets.iter().map(|&target| target.into()).collect() };
        for (id, factor) in factors {
            grouping.apply(id, factor, u64::wrapping_add);
        }
        grouping
    }

    pub fn without(&self, id: usize, factor: &Factor) -> Self {
        let mut grouping = self.clone();
        grouping.apply(id, factor, u64::wrapping_sub);
        grouping
    }

    fn apply(&mut self, id: usize, factor: &Factor, combine: fn(u64, u64) -> u64) {
        let hash = |level: usize| {
            let mut hasher = std::hash::DefaultHasher::new();
            std::hash::Hash::hash(&(id, level), &mut hasher);
            std::hash::Hasher::finish(&hasher)
        };
        let hashes: Vec<u64> = (0..factor.count).map(hash).collect();
        for (sum, &level) in self.sums.iter_mut().zip(&factor.levels) {
            *sum = combine(*sum, hashes[level as usize]);
        }
    }

    /// Each observation's group, numbered from 0, and the number of groups.
    pub fn numbered(&self) -> (Vec<u32>, usize) {
        let (mut numbers, mut groups) = (HashMap::new(), Vec::new());
        for &sum in &self.sums {
            let next = numbers.len() as u32;
            groups.push(*numbers.entry(sum).or_insert(next));
        }
        (groups, numbers.len())
    }

    /// Whether each group has one level of this factor.
    pub fn determines(&self, factor: &Factor) -> bool {
        let mut levels = HashMap::new();
        self.sums.iter().zip(&factor.levels).all(|(sum, level)| *levels.entry(sum).or_insert(level) == level)
    }
}
