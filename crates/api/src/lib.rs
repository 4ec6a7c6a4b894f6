//! kernelcast's jobs: train, predict a table or engine steps, evaluate, audit, compare, plan and export. The command
//! and the Python package both call these. They return values, and never print.
//!
//! This crate serves kernelcast's other crates, and its items may change between releases.
//! Programs depend on `kernelcast` or `kernelcast-predictor`.

pub mod advice;
pub mod audit;
pub mod compare;
mod donors;
mod error;
pub mod evaluate;
pub mod export;
pub mod inputs;
pub mod json;
pub mod list;
pub mod measure;
mod measured;
pub mod options;
pub mod plan;
pub mod predict;
pub mod public;
pub mod queries;
mod refusal;
mod schedule;
pub mod serving;
pub mod step;
pub mod store;
pub mod tables;
pub mod train;
mod warning;

pub use error::{Error, Replacement, Usage};
pub use kernelcast_trainer::Trainer;
pub use refusal::Refusal;
pub use warning::Warning;
