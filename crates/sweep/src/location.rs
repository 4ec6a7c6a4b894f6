//! Where a row came from.

use std::fmt;
use std::sync::Arc;

/// Displays as `file, line 7`, for a message.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u64,
    /// Rows that come from no file, such as those of the command line, have a number but no line.
    pub is_in_file: bool,
}

impl Location {
    pub fn new(file: &Arc<str>, line: u64) -> Self {
        Self { file: file.clone(), line, is_in_file: true }
    }

    /// `file:7`, for a cell of a table.
    pub fn compact(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} {}", self.file, if self.is_in_file { "line" } else { "row" }, self.line)
    }
}
