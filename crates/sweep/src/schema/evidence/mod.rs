//! What the values of a table show about its columns. The terms are those of the design of experiments: a column is
//! a *factor*, its distinct values are *levels*, and rows with the same level in every factor are *replicates*.

mod factor;
mod grouping;
mod input;
mod regression;
mod separation;

pub(super) use factor::{Factor, Observations};
pub(super) use grouping::Grouping;
pub(super) use input::{Base, ResultSign};
pub(super) use separation::{Replicates, Separation};
