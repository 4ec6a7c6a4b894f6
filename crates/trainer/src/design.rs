//! Greedy A-optimal design under a Gaussian process. Each step takes the candidate `c` with the largest
//!
//! ```text
//! sum over candidates x of importance(x) * cov(x, c)^2 / (var(c) + noise(c))
//! ```
//!
//! and then conditions the covariance on it. No latency is read.

use crate::linalg::sum_over_pairs;
use rayon::prelude::*;

/// The choice is quadratic in the candidates, so it is made among a random sample of them.
pub(crate) const MAX_CANDIDATES: usize = 3000;
/// Past this many rows, choosing well hardly beats choosing at random.
pub(crate) const MAX_GREEDY_ROWS: usize = 600;

pub struct Plan {
    /// Indices into the candidates' rows, the most useful first.
    pub rows: Vec<usize>,
    /// How many distinct candidates there are, and how many have not been measured yet.
    pub distinct: usize,
    pub unmeasured: usize,
    /// The expected latencies of the chosen rows, and of all candidates, summed.
    pub chosen_ms: f64,
    pub all_ms: f64,
}

/// The covariance among some points, given the measurements so far.
pub(crate) struct Design {
    covariance: Vec<Vec<f32>>,
    noise: Vec<f32>,
}

impl Design {
    /// `noise` has a variance for each point, and `between` takes two points' indices.
    pub fn new(noise: Vec<f32>, between: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let row = |a: usize| (0..noise.len()).map(|b| between(a, b)).collect();
        Self { covariance: (0..noise.len()).into_par_iter().map(row).collect(), noise }
    }

    /// Chooses among the first points: those that have an importance.
    pub fn choose(&mut self, importance: &[f32], budget: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while chosen.len() < budget {
            let open = (0..importance.len()).into_par_iter().with_min_len(256).filter(|index| !chosen.contains(index));
            let gains: Vec<(f32, usize)> =
                open.map(|index| (self.variance_removed(index, importance), index)).collect();
            let Some((_, best)) = gains.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            self.condition_on(best);
            chosen.push(best);
        }
        chosen
    }

    fn variance_removed(&self, point: usize, importance: &[f32]) -> f32 {
        sum_over_pairs(&self.covariance[point][..importance.len()], importance, |shared, weight| {
            shared * shared * weight
        }) / self.measurement_variance(point)
    }

    fn measurement_variance(&self, point: usize) -> f32 {
        self.covariance[point][point].max(0.0) + self.noise[point]
    }

    pub fn condition_on(&mut self, point: usize) {
        let (pivot, variance) = (self.covariance[point].clone(), self.measurement_variance(point));
        self.covariance.par_iter_mut().zip(&pivot).with_min_len(256).for_each(|(row, shared)| {
            let factor = shared / variance;
            for (value, pivot) in row.iter_mut().zip(&pivot) {
                *value -= factor * pivot;
            }
        });
    }
}
