//! The latency that users see: answers for a table of loads, and the search for the layouts that meet targets.

mod columns;
mod curves;
mod job;
mod loads;
mod result_files;
mod runs;
mod solution;
mod words;

pub use columns::{Cell, is_added};
pub use curves::{CurvePoint, curve};
pub use job::{MAX_LOADS, Request, Served, ServedRow, serve};
pub use loads::{COLUMNS as LOAD_COLUMNS, read_load};
pub use runs::{MeasuredRun, RunRecord, read_runs, run_files, runs_of_table};
pub use solution::Solution;
pub use words::{name_of, pairs_of};
