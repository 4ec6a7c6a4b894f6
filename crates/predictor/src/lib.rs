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
mod batch;
mod error;
mod kernel_query;
mod models;
mod note;
mod note_text;
mod prepared;
mod query;
mod resolve;
mod select;
mod step_query;
mod table;
mod tabulated;

pub use answer::{Answer, AnswerKind};
pub use error::{PrepareError, QueryError};
pub use kernelcast_model::format::FileFault;
pub use kernelcast_model::{Basis, LoadError};
pub use models::Models;
pub use note::{Note, WordedNote};
pub use prepared::{Prepared, check_level};
