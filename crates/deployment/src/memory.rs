//! What a GPU holds, and what its engine has room for.

use crate::engines::MemoryPolicy;

/// The memory of one GPU of a pipeline stage, for any batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Footprint {
    pub dense_bytes: f64,
    pub expert_bytes: f64,
    /// For each window, which is the most tokens that a request keeps: the bytes of one token.
    pub caches: Vec<(f64, f64)>,
    /// What recurrent layers keep for each request.
    pub state_bytes: f64,
}

/// The bytes on the fullest GPU, after a step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// All weights but the routed experts', with their scales.
    pub dense_weights: f64,
    pub expert_weights: f64,
    pub cache: f64,
    /// Of recurrent layers.
    pub state: f64,
    /// What the engine lets all these take, at its defaults. `None` if the GPU's memory is not known.
    pub limit: Option<f64>,
}

impl Footprint {
    /// `tokens_within` gives the tokens that all these requests keep, for a window.
    pub fn after(
        &self,
        requests: f64,
        tokens_within: impl Fn(f64) -> f64,
        policy: &MemoryPolicy,
        capacity: Option<f64>,
    ) -> MemoryUse {
        let weights = self.dense_bytes + self.expert_bytes;
        let limit = capacity.map(|capacity| {
            let usable = policy.share * capacity - policy.reserved_bytes;
            usable.min(weights + policy.cache_share * (usable - weights))
        });
        let cache =
            self.caches.iter().fold(0.0, |bytes, &(window, token_bytes)| bytes + tokens_within(window) * token_bytes);
        let state = requests * self.state_bytes;
        MemoryUse { dense_weights: self.dense_bytes, expert_weights: self.expert_bytes, cache, state, limit }
    }
}

impl MemoryUse {
    pub fn total(&self) -> f64 {
        self.dense_weights + self.expert_weights + self.cache + self.state
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.limit.is_some_and(|limit| self.total() > limit)
    }

    /// How many times the engine has room for this cache and state. Under 1, it would not hold them.
    pub fn batches_that_fit(&self) -> f64 {
        let room = self.limit.unwrap_or(f64::INFINITY) - self.dense_weights - self.expert_weights;
        room / (self.cache + self.state)
    }
}
