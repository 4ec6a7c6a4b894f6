//! Writes tables as CSV, TSV, JSON Lines or Parquet.

mod column_type;
mod encoder;
mod format;
mod output;
mod parquet;
mod synced_file;
mod writer;

pub use column_type::ColumnType;
pub use format::Format;
pub use output::Output;
pub use writer::TableWriter;
