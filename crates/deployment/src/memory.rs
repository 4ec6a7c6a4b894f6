//! What a GPU holds, and what its engine has room for.

use crate::engines::MemoryPolicy;
use kernelcast_features::fast_math::min;
use kernelcast_features::step::Requests;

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
    pub fn after<'a>(
        &self,
        requests: impl Iterator<Item = &'a Requests> + Clone,
        policy: &MemoryPolicy,
        capacity: Option<f64>,
    ) -> MemoryUse {
        let weights = self.dense_bytes + self.expert_bytes;
        let limit = capacity.map(|capacity| {
            let usable = policy.share * capacity - policy.reserved_bytes;
            usable.min(weights + policy.cache_share * (usable - weights))
        });
        let mut memory = MemoryUse {
            dense_weights: self.dense_bytes,
            expert_weights: self.expert_bytes,
            cache: 0.0,
            state: 0.0,
            limit,
        };
        memory.state = requests.clone().map(|alike| alike.count).sum::<f64>() * self.state_bytes;
        for &(window, token_bytes) in &self.caches {
            memory.cache +=
                requests.clone().map(|alike| alike.count * min(alike.new + alike.cached, window)).sum::<f64>()
                    * token_bytes;
        }
        memory
    }
}

impl MemoryUse {
    pub fn total(&self) -> f64 {
        self.dense_weights + self.expert_weights + self.cache + self.state
    }

    /// How many times the engine has room for this cache and state. Under 1, it would not hold them.
    pub fn batches_that_fit(&self) -> f64 {
        let room = self.limit.unwrap_or(f64::INFINITY) - self.dense_weights - self.expert_weights;
        room / (self.cache + self.state)
    }
}
