//! Rows from a file of any supported format, one at a time.

mod contents;
mod dialect;
mod encoding;
mod numbers;
mod parquet;
mod reader;
mod record;
mod stream;
mod text;

pub use self::parquet::is_catching_panics;
pub use numbers::{NumberFault, Numbers};
pub use reader::Reader;
pub(crate) use reader::column_names;
pub use record::Record;
