//! The requests that a deployment gets, and the engine's limits on them.

use crate::error::{DeploymentError, Result};

/// No engine takes longer prompts or outputs, or more users.
const MAX_TOKENS: f64 = 1e8;
pub const MAX_USERS: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrivals {
    /// A closed loop: this many users, each of whom sends a request as soon as the last is answered.
    Concurrency(f64),
    /// Poisson arrivals, at this many a second.
    RequestRate(f64),
}

/// Start from [`Load::closed_loop`] or [`Load::poisson`], and set the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Load {
    /// The mean tokens of a prompt, and of an output.
    pub isl: f64,
    pub osl: f64,
    /// Over all the deployment's GPUs.
    pub arrivals: Arrivals,
    /// The length of a benchmark, whose first burst counts in its means. Without it, the load goes on for ever.
    pub num_prompts: Option<f64>,
    /// The tokens of each prompt that are cached already.
    pub prefix: f64,
    /// The engine's options. Without them, its defaults hold.
    pub max_num_batched_tokens: Option<f64>,
    pub max_num_seqs: Option<f64>,
    pub gpu_memory_utilization: Option<f64>,
}

impl Load {
    pub fn closed_loop(isl: f64, osl: f64, concurrency: f64) -> Self {
        Self {
            isl,
            osl,
            arrivals: Arrivals::Concurrency(concurrency),
            num_prompts: None,
            prefix: 0.0,
            max_num_batched_tokens: None,
            max_num_seqs: None,
            gpu_memory_utilization: None,
        }
    }

    pub fn poisson(isl: f64, osl: f64, request_rate: f64) -> Self {
        Self { arrivals: Arrivals::RequestRate(request_rate), ..Self::closed_loop(isl, osl, 1.0) }
    }

    /// Refuses a value that no load has.
    pub fn check(&self) -> Result<()> {
        let arrivals = match self.arrivals {
            Arrivals::Concurrency(users) => ("concurrency", Some(users), 1.0, MAX_USERS),
            Arrivals::RequestRate(rate) => ("request_rate", Some(rate), 1e-6, MAX_USERS),
        };
        for (column, value, least, most) in [
            ("isl", Some(self.isl), 1.0, MAX_TOKENS),
            ("osl", Some(self.osl), 1.0, MAX_TOKENS),
            arrivals,
            ("num_prompts", self.num_prompts, 1.0, 1e12),
            ("prefix", Some(self.prefix), 0.0, self.isl),
            ("max_num_batched_tokens", self.max_num_batched_tokens, 16.0, MAX_TOKENS),
            ("max_num_seqs", self.max_num_seqs, 1.0, MAX_USERS),
            ("gpu_memory_utilization", self.gpu_memory_utilization, 0.01, 1.0),
        ] {
            if let Some(value) = value.filter(|value| !(least..=most).contains(value)) {
                return Err(DeploymentError::bad_option(column, value, format!("a number from {least} to {most}")));
            }
        }
        Ok(())
    }
}
