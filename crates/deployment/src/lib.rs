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
//! A config becomes an `Architecture` in `families/`. `layers/` lists its kernels for a layout, `choice.rs` finds
//! each one's model, `load.rs` turns a step into their sizes, and `deployment.rs` adds up.

mod answer;
mod architecture;
mod choice;
mod config;
mod deployment;
mod dtypes;
mod error;
mod estimator;
mod families;
mod fields;
mod kernel;
mod kernel_times;
mod layers;
mod layout;
mod load;
mod note;
mod options;
mod sheet_formula;

pub use answer::{GroupTime, KernelGroup, StepAnswer};
pub use config::Config;
pub use deployment::Deployment;
pub use error::DeploymentError;
pub use options::Options;
