//! One forward pass of an engine: the requests in its batch, and the columns that describe them.

mod batch;
pub mod columns;
mod error;
mod kernel_times;

pub use batch::{DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, Requests, Step, Sums};
pub use error::StepError;
pub use kernel_times::{Arguments, CACHED_OFFSET, KernelTable, KernelTimes, Rows};
