//! Why there is no deployment, or no answer.

use kernelcast_features::names::listed;
use kernelcast_features::step::StepError;
use kernelcast_predictor::{PrepareError, QueryError};
use std::io;
use std::path::PathBuf;
use thiserror::Error;

pub type Result<T> = std::result::Result<T, DeploymentError>;

#[derive(Debug, Error)]
#[non_exhaustive]
pub enum DeploymentError {
    #[error("{}: cannot be read: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{file}: not a model's config.json: {cause}")]
    NotAConfig { file: String, cause: String },
    #[error("{file}: {field} is {found}, expected {expected}")]
    BadField { file: String, field: String, found: String, expected: String },
    #[error(
        "{file}: the architecture {name} is not known, so its kernels cannot be listed; known: {}. \
         A log of its steps trains without a config",
        known.join(", ")
    )]
    UnknownArchitecture { file: String, name: String, known: Vec<&'static str> },
    #[error("{file}: its quantisation is not known: {scheme}. The option {option} can say how it runs")]
    UnknownQuantisation { file: String, scheme: String, option: &'static str },
    #[error("bad_value: {option} is `{value}`, expected {expected}")]
    BadOption { option: &'static str, value: String, expected: String },
    #[error("bad_layout: {0}")]
    BadLayout(String),
    #[error("unknown_device: `{device}` has no data sheet; give a device file, or one of: {}", listed(known))]
    UnknownDevice { device: String, known: Vec<&'static str> },
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    #[error(transparent)]
    Query(#[from] QueryError),
}

impl DeploymentError {
    pub(crate) fn bad_option(option: &'static str, value: impl ToString, expected: impl ToString) -> Self {
        Self::BadOption { option, value: value.to_string(), expected: expected.to_string() }
    }
}

impl From<StepError> for DeploymentError {
    fn from(error: StepError) -> Self {
        Self::Query(error.into())
    }
}
