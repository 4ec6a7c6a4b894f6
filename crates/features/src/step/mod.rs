//! One forward pass of an engine: the requests in its batch, and the columns that describe them.

mod batch;
pub mod columns;
mod error;

pub use batch::{DEFAULT_CAPTURE_TOKENS, Requests, Step, Sums, graph_tokens};
pub use error::StepError;
