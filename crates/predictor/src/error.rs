//! What can go wrong in loading a model, finding it for a query, and answering.

use kernelcast_features::text::listed;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use thiserror::Error;

/// Models that could not be loaded.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("{}: {fault}", path.display())]
    File { path: PathBuf, fault: FileFault },
    #[error("{}: no model files (*.kcm) in this folder; `kernelcast train` makes them", folder.display())]
    NoModels { folder: PathBuf },
    #[error("{} and {} are both the model {id}; remove one", first.display(), second.display())]
    Duplicate { id: String, first: PathBuf, second: PathBuf },
}

/// What is wrong with one model file.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum FileFault {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("not a kernelcast model file")]
    NotAModel,
    #[error("a Git LFS pointer, not the model itself; `git lfs pull` fetches it")]
    LfsPointer,
    #[error("model format {version}, which this release does not know; upgrade kernelcast")]
    UnknownFormat { version: u32 },
    #[error("the model file is {}: it has {found} bytes, expected {expected}; train or copy it again",
        if found < expected { "cut off" } else { "too long" })]
    WrongLength { expected: u64, found: u64 },
    #[error("the model file is damaged: section {section} fails its checksum; train or copy it again")]
    Checksum { section: &'static str },
    #[error("the model file is damaged: its {part} holds impossible values; train or copy it again")]
    Damaged { part: &'static str },
}

/// Why a query's columns don't lead to one model and one setting. Each message starts with a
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

/// Why a prepared query has no answer for these sizes. Making one allocates nothing. Each message
/// starts with a stable code and a colon.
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
}
