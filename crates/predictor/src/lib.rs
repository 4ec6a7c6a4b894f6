//! Loads kernelcast's model files and predicts how long GPU kernels take.
//!
//! This crate needs neither the trainer nor a table reader, so a simulator can depend on it
//! cheaply. Resolve the device, op and categories once, then pass only sizes:
//!
//! ```
//! use kernelcast_predictor::{Basis, Models};
//!
//! # let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models");
//! let models = Models::open(folder)?;
//! let fixed = [("device", "H200"), ("op_name", "mla_generation"), ("kernel_source", "fa3"), ("num_heads", "128")];
//! let mla = models.prepare(&fixed, &["batch_size", "isl"])?;
//!
//! let answer = mla.answer(&[48.0, 200_000.0])?;
//! assert_eq!(answer.basis, Basis::Extrapolated);
//! assert!(answer.low_ms < answer.latency_ms && answer.latency_ms < answer.high_ms);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod answer;
mod error;
mod explain;
mod models;
mod note;
#[doc(hidden)]
pub mod parts;
mod prepared;
mod select;
mod settle;

pub use answer::{Answer, Basis};
pub use error::{FileFault, LoadError, PrepareError, QueryError};
pub use models::Models;
pub use prepared::Prepared;

#[doc(hidden)]
pub use {
    explain::{Explanation, NearRow, TermCost},
    select::KEY_COLUMNS,
};
