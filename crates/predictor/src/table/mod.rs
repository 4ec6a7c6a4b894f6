//! A table that stands in for a prepared query with one to three free sizes.

mod build;
mod lookup;
mod probes;
mod ticks;
mod values;

pub(crate) use build::build;
pub(crate) use lookup::{MAX_AXES, Table};
pub(crate) use ticks::Span;
