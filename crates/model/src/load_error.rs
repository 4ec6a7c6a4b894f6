//! Why a set of models, or one of them, could not be loaded.

use crate::format::FileFault;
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
    /// The model that was asked for is in a file that could not be read when its folder was opened.
    #[error(transparent)]
    Skipped(Arc<LoadError>),
    /// A model that is made when it is first needed could not be.
    #[error("{id}: {cause}")]
    NotMade { id: String, cause: Box<dyn std::error::Error + Send + Sync> },
}
