//! How a model is split over GPUs.

use crate::error::{DeploymentError, Result};
use crate::options::Options;

const MAX_GPUS: u32 = 4096;

/// Each of `pp` stages has `attention_tp * attention_dp` GPUs, which is also `moe_tp * moe_ep`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parallel {
    pub pp: u64,
    /// The GPUs that share the heads of attention, and the dense MLPs.
    pub attention_tp: u64,
    /// The copies of attention, each of which has a batch of its own.
    pub attention_dp: u64,
    /// The GPUs that share one expert's matrices.
    pub moe_tp: u64,
    /// The groups that the experts are split into.
    pub moe_ep: u64,
}

impl Parallel {
    pub const ONE_GPU: Self = Self { pp: 1, attention_tp: 1, attention_dp: 1, moe_tp: 1, moe_ep: 1 };

    pub fn new(options: &Options) -> Result<Self> {
        for (option, count) in [("tp", options.tp), ("ep", options.ep), ("pp", options.pp)] {
            if !(1..=MAX_GPUS).contains(&count) {
                return Err(DeploymentError::bad_option(option, count, format!("a whole number from 1 to {MAX_GPUS}")));
            }
        }
        let [tp, ep, pp] = [options.tp, options.ep, options.pp].map(u64::from);
        let gpus = tp.max(ep);
        if !gpus.is_multiple_of(tp.min(ep)) {
            return Err(DeploymentError::BadLayout(format!("one of tp={tp} and ep={ep} must divide the other")));
        }
        Ok(Self { pp, attention_tp: tp, attention_dp: gpus / tp, moe_tp: gpus / ep, moe_ep: ep })
    }

    pub fn gpus_per_stage(&self) -> u64 {
        self.attention_tp * self.attention_dp
    }

    pub fn gpus(&self) -> u64 {
        self.pp * self.gpus_per_stage()
    }

    /// One GPU's share of some heads or columns. `what` names them in the error.
    pub fn split(&self, count: u64, what: &str) -> Result<u64> {
        let tp = self.attention_tp;
        if !count.is_multiple_of(tp) {
            return Err(DeploymentError::BadLayout(format!("tp={tp} does not divide the {count} {what}")));
        }
        Ok(count / tp)
    }

    /// The same for heads that engines copy, where there are more GPUs than heads.
    pub fn split_or_copy(&self, count: u64, what: &str) -> Result<u64> {
        if self.attention_tp.is_multiple_of(count) { Ok(1) } else { self.split(count, what) }
    }
}
