//! Rows that are in no fit, and why.

use crate::location::Location;
use kernelcast_features::step::StepError;
use thiserror::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    pub location: Location,
    pub fault: RowFault,
}

#[derive(Clone, Debug, Error, PartialEq)]
pub enum RowFault {
    #[error("{found} fields, expected {expected}")]
    FieldCount { found: usize, expected: usize },
    #[error("{0}")]
    Unparsed(String),
    #[error("column {column} is {}, expected {expected}", quoted(cell))]
    BadLatency { column: String, cell: String, expected: &'static str },
    #[error("column {column} is {}, expected {expected}", quoted(cell))]
    BadValue { column: String, cell: String, expected: &'static str },
    #[error("{smaller} is {smaller_value}, above {larger}, which is {larger_value}")]
    ImpossibleShape { smaller: String, smaller_value: f64, larger: String, larger_value: f64 },
    #[error("the file stops at {}, which may be cut short; end the line if it is whole", quoted(cell))]
    CutLine { cell: String },
    #[error("{}", .0.to_string().split_once(": ").map_or("", |(_, words)| words))]
    BadStep(StepError),
    #[error("column {column} is {}: the run failed, or gave a wrong result", quoted(cell))]
    FailedRun { column: String, cell: String },
    #[error("a latency of exactly zero")]
    ZeroLatency,
}

impl RowFault {
    /// Its name in JSON.
    pub fn code(&self) -> &'static str {
        match self {
            Self::FieldCount { .. } => "field_count",
            Self::Unparsed(_) => "unparsed",
            Self::BadLatency { .. } => "bad_latency",
            Self::BadValue { .. } | Self::BadStep(_) => "bad_value",
            Self::ImpossibleShape { .. } => "impossible_shape",
            Self::CutLine { .. } => "cut_line",
            Self::FailedRun { .. } => "failed_run",
            Self::ZeroLatency => "zero_latency",
        }
    }

    /// What all rows with this kind of fault have.
    pub(crate) fn summary(&self) -> &'static str {
        match self {
            Self::FieldCount { .. } => "the wrong number of fields",
            Self::Unparsed(_) => "a line that cannot be read",
            Self::BadLatency { .. } => "no usable latency",
            Self::BadValue { .. } | Self::BadStep(_) => "a bad value",
            Self::ImpossibleShape { .. } => "an impossible shape",
            Self::CutLine { .. } => "a last cell that looks cut off",
            Self::FailedRun { .. } => "a failed run",
            Self::ZeroLatency => "a latency of exactly zero",
        }
    }
}

/// Quotes a cell in a message, cut short and with no control characters.
pub(crate) fn quoted(cell: &str) -> String {
    const MAX_CHARS: usize = 40;
    let shown: String = cell.chars().take(MAX_CHARS).map(|c| if c.is_control() { '?' } else { c }).collect();
    match cell.chars().count() {
        0 => "empty".to_owned(),
        1..=MAX_CHARS => format!("`{shown}`"),
        _ => format!("`{shown}...`"),
    }
}
