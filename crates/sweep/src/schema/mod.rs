//! Which column of a table is what, and which rows belong to one model.
//!
//! `target` finds what was measured, and `group` sorts the rows by model. For each group, `decide` gives every other
//! column a role, and `bind` reads the rows with those roles. `steps` does both for a log of engine steps.

pub mod bind;
mod cut_line;
pub mod decide;
mod draft;
pub mod dtype;
mod empty_cells;
mod evidence;
mod gpus;
pub mod group;
pub mod layout;
pub mod missing;
mod mixed_log;
mod overlap;
pub mod pool;
pub mod rename;
mod results;
pub mod set;
mod step_deployments;
pub mod step_grids;
mod steps;
pub mod target;
mod totals;
pub mod unit_check;
mod unlike_rows;
