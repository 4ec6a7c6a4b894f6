//! Writes tables as CSV, TSV, JSON Lines or Parquet.

mod column_type;
mod encoder;
mod output;
mod parquet;
mod writer;

pub use column_type::ColumnType;
pub use output::Output;
pub use writer::{Format, TableWriter};
