//! One forward pass of an engine: the requests in its batch, and the columns that describe them.

mod batch;
pub mod columns;
mod error;
mod graphs;
mod kernel_times;
pub mod settings;
mod variances;

pub use batch::{Counts, Requests, Step, Sums};
pub use error::StepError;
pub use graphs::{DEFAULT_CAPTURE_TOKENS, GRAPH_STRIDE, GraphLimits};
pub use kernel_times::{Arguments, CACHED_OFFSET, KernelTable, KernelTimes, RowKind};
pub use variances::{PromptVariance, TYPICAL_UNEVENNESS, UnstatedVariances};
