//! What the readers of benchmarks' logs have in common.

use crate::left_out::RowFault;

/// What one line of a log is.
pub enum Line {
    /// A cell for each of the log's columns.
    Row(Vec<String>),
    EmptyMessage,
    Broken(RowFault),
    Other,
}

/// Turns a log into a table. It keeps what the lines so far have said.
pub trait Log: Send {
    fn columns(&self) -> &'static [&'static str];

    /// Takes every line of the file, in order.
    fn read(&mut self, line: &str) -> Line;

    /// The first line of each run that gave no row.
    fn runs_without_rows(&self) -> Vec<u64> {
        Vec::new()
    }
}
