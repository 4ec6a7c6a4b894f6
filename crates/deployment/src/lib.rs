//! Predicts one forward pass of an LLM as the sum of its kernels.
//!
//! Like `kernelcast-predictor`, this crate needs no trainer, so a simulator can depend on it cheaply.
//!
//! ```
//! use kernelcast_deployment::{Config, Deployment, Options};
//! use kernelcast_predictor::Models;
//!
//! # let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
//! let models = Models::open(format!("{root}/models"))?;
//! let config = Config::open(format!("{root}/examples/configs/deepseek-v3.json"))?;
//! let mut options = Options::new("H200");
//! options.ep = 32;
//! let deployment = Deployment::new(&models, &config, &options)?;
//!
//! // Two decodes: one new token each, after 3,000 and 9,000 cached ones.
//! let answer = deployment.answer(&[1, 1], &[3000, 9000])?;
//! assert!(answer.low_ms < answer.latency_ms && answer.latency_ms < answer.high_ms);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `checkpoint` reads a config, and `models` makes its layers of `blocks`. `lower` turns those into the `plan` of one
//! GPU, for a layout and one of the `engines`. `resolve` finds each kernel's model, and `cost` adds up a step.
//! `latency` does that without the interval. [`serving`] goes on from steps to the latency that users see.

mod answer;
mod batch;
mod blocks;
mod builder;
mod checkpoint;
mod collectives;
mod config;
mod cost;
mod deployment;
mod engines;
mod error;
mod group;
mod kernel;
mod kernel_times;
mod latency;
mod lower;
mod memory;
mod models;
mod note;
mod options;
mod parallel;
mod plan;
mod resolve;
pub mod serving;
mod sizing;
mod spec;
mod speculative;
mod step_model;
mod uneven;

pub use answer::{GroupTime, StepAnswer};
pub use checkpoint::Config;
pub use deployment::Deployment;
pub use error::DeploymentError;
pub use group::KernelGroup;
pub use memory::MemoryUse;
pub use options::Options;
