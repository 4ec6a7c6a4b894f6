//! Models of engine steps. docs/steps.md has the equations, and `train.rs` lists the stages.

mod calibration;
mod correction;
mod fit;
mod landmarks;
mod log;
mod model;
mod plan;
mod prior;
mod selection;
mod train;

pub(crate) use plan::plan;
pub(crate) use train::{stalls, train};
