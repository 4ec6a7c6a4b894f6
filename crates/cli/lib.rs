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

mod arguments;
mod commands;
mod error;
mod report;
mod terminal;
#[doc(hidden)]
pub mod workflow;

#[doc(hidden)]
pub use commands::run;
pub use error::Error;
pub use kernelcast_predictor::{Answer, Basis, FileFault, LoadError, Models, PrepareError, Prepared, QueryError};

use std::path::{Path, PathBuf};

/// The models that were trained on the repository's `data/`.
pub fn builtin() -> Result<Models, LoadError> {
    const FILES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));
    Models::from_bytes(FILES.iter().copied())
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
    let collection = workflow::read_sweeps(&paths, &Default::default())?;
    workflow::train_in_memory(collection, None, &Default::default())
}

/// Adds models to a folder, one file each. As `kernelcast train` does, it refuses to replace a
/// model by one from under half as many rows.
pub fn save(models: &Models, folder: impl AsRef<Path>) -> Result<(), Error> {
    workflow::save_all(models, folder.as_ref(), false)
}
