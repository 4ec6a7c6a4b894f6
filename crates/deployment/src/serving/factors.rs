//! The few weights that runs may change. Each is a factor on something that the model has a value for.

use crate::group::KernelGroup;
use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Factor {
    /// On all the GPU's time.
    Speed,
    /// These five are on the kernels of a decode step.
    Dense,
    Experts,
    Attention,
    Collectives,
    SmallKernels,
    /// On what prompts add to a step.
    Prefill,
    /// On the host's time to launch a step.
    Launch,
    /// On the steps that pass before a request is started.
    Lag,
    /// On the server's time for each request of a burst.
    Burst,
    /// On the requests that the cache has room for.
    Room,
}

pub const FACTORS: usize = 11;

/// How far each factor's log is expected to be from 0, as a standard deviation.
pub const PRIOR_STDS: [f64; FACTORS] = [0.036, 0.057, 0.15, 0.17, 0.25, 0.3, 0.16, 0.5, 0.84, 0.6, 0.07];

#[derive(Clone, Copy, Debug)]
pub struct Factors(pub [f64; FACTORS]);

impl Factor {
    pub fn of_group(group: KernelGroup) -> Self {
        match group {
            KernelGroup::Experts => Self::Experts,
            KernelGroup::PrefillAttention | KernelGroup::DecodeAttention => Self::Attention,
            KernelGroup::Collectives => Self::Collectives,
            KernelGroup::SmallKernels => Self::SmallKernels,
            _ => Self::Dense,
        }
    }
}

impl Factors {
    pub const ONES: Self = Self([1.0; FACTORS]);

    /// With the log of one factor moved.
    pub fn shifted(mut self, factor: usize, shift: f64) -> Self {
        self.0[factor] *= shift.exp();
        self
    }
}

impl Index<Factor> for Factors {
    type Output = f64;

    fn index(&self, factor: Factor) -> &f64 {
        &self.0[factor as usize]
    }
}
