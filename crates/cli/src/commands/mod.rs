//! One module for each command.

pub mod audit;
pub mod cache;
pub mod compare;
mod deployment_table;
pub mod evaluate;
pub mod export;
pub mod list;
pub mod plan;
pub mod predict;
pub mod serving;
pub mod step;
pub mod train;
