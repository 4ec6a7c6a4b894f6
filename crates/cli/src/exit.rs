//! How a command ends.

use crate::terminal::fail;
use kernelcast_api::{Error, Refusal, Usage};
use kernelcast_predictor::LoadError;
use kernelcast_sweep::TableError;
use std::io::ErrorKind;

pub const DONE: u8 = 0;
pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const PARTLY_DONE: u8 = 3;
pub const SLOWER: u8 = 4;

pub enum Done {
    Wholly,
    /// Some rows or models were left out, each named.
    Partly,
    /// `compare --fail-if-slower` found a group that is.
    Slower,
}

impl Done {
    pub fn wholly_if(complete: bool) -> Self {
        if complete { Self::Wholly } else { Self::Partly }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Job(#[from] Error),
    /// No query on the command line has an answer.
    #[error(transparent)]
    Refused(Refusal),
    #[error("cannot start threads: {0}")]
    Threads(rayon::ThreadPoolBuildError),
}

impl From<TableError> for Failure {
    fn from(error: TableError) -> Self {
        Self::Job(error.into())
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        Self::Job(error.into())
    }
}

impl From<Usage> for Failure {
    fn from(error: Usage) -> Self {
        Self::Job(error.into())
    }
}

/// Prints a failure, and gives the exit status.
pub fn status(outcome: Result<Done, Failure>) -> u8 {
    match outcome {
        Ok(Done::Wholly) => DONE,
        Ok(Done::Partly) => PARTLY_DONE,
        Ok(Done::Slower) => SLOWER,
        // Whoever was reading has seen enough.
        Err(Failure::Job(error)) if error.io_kind() == Some(ErrorKind::BrokenPipe) => DONE,
        Err(failure) => {
            fail(&failure);
            if matches!(failure, Failure::Job(Error::Usage(_))) { USAGE } else { FAILED }
        }
    }
}
