//! Why a job failed.

use kernelcast_predictor::{LoadError, PrepareError};
use kernelcast_sweep::{Problem, TableError};
use kernelcast_trainer::TrainError;
use std::io;

/// A failed job. Its message names the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    #[error("{model}: {error}")]
    Train { model: String, error: TrainError },
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Usage(String),
}

impl Error {
    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Refused(message.into())))
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Usage(message.into())))
    }

    pub(crate) fn training(model: &impl ToString, error: TrainError) -> Self {
        Self(Box::new(Cause::Train { model: model.to_string(), error }))
    }

    pub(crate) fn writing(path: &std::path::Path, error: io::Error) -> Self {
        Problem::Unwritable(error).in_file(&path.display().to_string()).into()
    }

    pub(crate) fn is_usage(&self) -> bool {
        matches!(*self.0, Cause::Usage(_))
    }

    /// What the operating system reported, if a file could not be read or written.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        match &*self.0 {
            Cause::Table(TableError { problem: Problem::Unreadable(error) | Problem::Unwritable(error), .. })
            | Cause::Load(LoadError::File { fault: kernelcast_predictor::FileFault::Unreadable(error), .. }) => {
                Some(error.kind())
            }
            _ => None,
        }
    }
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        Self(Box::new(error.into()))
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self(Box::new(error.into()))
    }
}

impl From<PrepareError> for Error {
    fn from(error: PrepareError) -> Self {
        Self(Box::new(error.into()))
    }
}
