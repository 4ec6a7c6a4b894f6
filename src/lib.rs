//! Learns how long GPU kernels take, and predicts shapes that nobody measured.
//!
//! ```
//! let models = kernelcast::builtin()?;
//! let fixed = [("device", "H200"), ("op_name", "mla_generation"), ("kernel_source", "fa3"), ("num_heads", "128")];
//! let mla = models.prepare(&fixed, &["batch_size", "isl"])?;
//!
//! let answer = mla.answer(&[32.0, 4096.0])?;
//! assert_eq!((answer.latency_ms, answer.basis), (0.1645, kernelcast::Basis::Measured));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A program that only predicts can depend on `kernelcast-predictor`, which builds in seconds.

/// Predicts a whole engine step from a config and the models of its kernels.
pub use kernelcast_deployment as deployment;
pub use kernelcast_predictor::{
    Answer, AnswerKind, Basis, FileFault, LoadError, Models, Note, PrepareError, Prepared, QueryError,
};

use kernelcast_api::{self as api, Trainer};
use kernelcast_sweep::{TableError, TableLayout};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

/// The models that were trained on the repository's `data/`.
pub fn builtin() -> Result<Models, LoadError> {
    const FILES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));
    Models::from_bytes(FILES.iter().copied())
}

/// The models of NVIDIA's public sweeps (AISimulate, Apache-2.0). When one is first prepared, pip fetches the
/// sweeps, 120 MB, and the model is trained. Both are then kept in the user's cache folder.
pub fn public() -> Result<Models, Error> {
    api::public::open(api::public::PublicOptions { python: None, tell: |_| {} }).map_err(Error::new)
}

/// What [`train`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Trained {
    pub models: Models,
    /// Each row and model that was left out, and whatever else the command would warn of.
    pub warnings: Vec<String>,
}

/// Trains a model for each device and op in these tables or folders, on all cores.
///
/// ```no_run
/// let trained = kernelcast::train(["data"])?;
/// trained.warnings.iter().for_each(|warning| eprintln!("{warning}"));
/// kernelcast::save(&trained.models, "my-models")?;
/// # Ok::<(), kernelcast::Error>(())
/// ```
pub fn train(tables: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Trained, Error> {
    let paths: Vec<PathBuf> = tables.into_iter().map(|path| path.as_ref().to_owned()).collect();
    let collection = api::tables::read_sweeps(&paths, &TableLayout::default()).map_err(Error::new)?;
    let trained = api::train::in_memory(&Trainer::default(), collection, None).map_err(Error::new)?;
    Ok(Trained { warnings: trained.messages(), models: trained.models })
}

/// Adds models to a folder, one file each. As `kernelcast train` does, it refuses to replace a
/// model whose measured configurations would be lost.
pub fn save(models: &Models, folder: impl AsRef<Path>) -> Result<(), Error> {
    api::store::save_all(models, folder.as_ref(), false).map_err(Error::new)
}

/// Runs the `kernelcast` command, which prints, and returns its exit status. The first argument is the
/// program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    kernelcast_cli::run(arguments, builtin)
}

/// A failed job. Its message names the location and the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<api::Error>);

impl Error {
    fn new(cause: impl Into<api::Error>) -> Self {
        Self(Box::new(cause.into()))
    }

    /// What the operating system reported, if a file could not be read or written.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind()
    }
}

impl From<TableError> for Error {
    fn from(error: TableError) -> Self {
        Self::new(error)
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::new(error)
    }
}

impl From<PrepareError> for Error {
    fn from(error: PrepareError) -> Self {
        Self::new(error)
    }
}

impl From<deployment::DeploymentError> for Error {
    fn from(error: deployment::DeploymentError) -> Self {
        Self::new(error)
    }
}
