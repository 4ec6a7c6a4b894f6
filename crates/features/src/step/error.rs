//! Why some numbers are no step.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum StepError {
    /// It has no request, as an idle engine's heartbeat does.
    Empty,
    NoColumns,
    Missing {
        column: &'static str,
        beside: &'static str,
    },
    Conflict {
        column: &'static str,
        beside: &'static str,
    },
    BadValue {
        column: &'static str,
        value: String,
        expected: &'static str,
    },
    UnequalLists {
        new: usize,
        cached: usize,
    },
}

impl StepError {
    pub(super) fn bad(column: &'static str, value: impl ToString, expected: &'static str) -> Self {
        Self::BadValue { column, value: value.to_string().chars().take(40).collect(), expected }
    }
}

impl fmt::Display for StepError {
    /// It starts with a stable code and a colon.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(f, "bad_value: the step has no request"),
            Self::NoColumns => write!(
                f,
                "missing_column: a step needs extend_lengths and past_kv_lengths; or sums such as num_decode_requests \
                 and sum_decode_kv_tokens; or batch_size with kv_len or isl"
            ),
            Self::Missing { column, beside } => write!(f, "missing_column: a step with {beside} needs {column} too"),
            Self::Conflict { column, beside } => write!(f, "repeated_column: {column} cannot stand beside {beside}"),
            Self::BadValue { column, value, expected } => {
                write!(f, "bad_value: {column} is `{value}`, expected {expected}")
            }
            Self::UnequalLists { new, cached } => {
                write!(f, "bad_value: extend_lengths has {new} requests, and past_kv_lengths has {cached}")
            }
        }
    }
}

impl std::error::Error for StepError {}
