//! What can go wrong in finding a query's model, and in answering.

use kernelcast_features::names::listed;
use kernelcast_model::LoadError;
use std::sync::Arc;
use thiserror::Error;

/// Why a query's columns don't lead to one model and one configuration. Each message starts with a
/// stable code and a colon.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum PrepareError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("unknown_{column}: no model{among} has {column} `{value}`; known: {}", listed(known))]
    Unknown { column: String, value: String, among: String, known: Vec<String> },
    #[error("ambiguous: say which {column}: {}", listed(choices))]
    Ambiguous { column: String, choices: Vec<String> },
    #[error("missing_column: the query needs {column}, which was measured from {low} to {high}")]
    MissingSize { column: String, low: f64, high: f64 },
    #[error("unknown_column: {model} has no column `{column}`; it has {}", listed(known))]
    UnknownColumn { column: String, model: String, known: Vec<String> },
    #[error("repeated_column: {column} is given twice")]
    Repeated { column: String },
    #[error("bad_value: {column} is `{value}`, expected {expected}")]
    BadValue { column: String, value: String, expected: &'static str },
}

/// Why a prepared query has no answer for these sizes. Making one for a kernel allocates nothing.
/// Each message starts with a stable code and a colon.
#[derive(Clone, Debug, Error, PartialEq)]
#[non_exhaustive]
pub enum QueryError {
    #[error("wrong_count: got {found} sizes, expected {expected}")]
    WrongCount { expected: usize, found: usize },
    #[error("bad_value: {column} is {value}, expected {expected}")]
    BadSize { column: Arc<str>, value: f64, expected: &'static str },
    #[error("impossible_shape: {smaller} is above {larger}")]
    ImpossibleShape { smaller: Arc<str>, larger: Arc<str> },
    #[error("ambiguous: say which kernel_source: {choices}, or best")]
    AmbiguousKernel { choices: Arc<str> },
    /// The numbers are no engine step, or the model is not of steps.
    #[error("{message}")]
    BadStep { message: Arc<str> },
}
