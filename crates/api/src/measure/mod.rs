//! Chooses what to measure next, from what was measured so far. The Python package runs the benchmark between rounds.

mod failures;
mod planner;

pub use planner::{History, Planner, Round};
