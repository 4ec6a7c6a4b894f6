//! Rows from a file of any supported format, one at a time.

mod contents;
mod dialect;
mod encoding;
mod header;
mod json_lines;
mod log;
mod parquet;
mod reader;
mod record;
mod stream;
mod text;

pub use self::parquet::is_catching_panics;
pub(crate) use header::Header;
pub use reader::Reader;
pub use record::Record;
