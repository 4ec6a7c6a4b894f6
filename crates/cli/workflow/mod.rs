//! The jobs that the command and the Python package share. Nothing here prints or models.
//!
//! These items are public for the Python package alone, and may change in any release.

mod answering;
mod evaluation;
mod folder;
mod route;
mod training;

pub use answering::{Answerer, AnsweringOptions};
pub use evaluation::{Evaluated, EvaluationOptions, evaluate};
pub use folder::{ModelFolder, save_all};
pub use route::{Reply, Route, spell_filled_in};
pub use training::{column_warnings, donors_for, each_sweep, from_sheet_alone, train_in_memory};

pub use {kernelcast_features as features, kernelcast_predictor::parts::Model, kernelcast_sweep as sweep};

use crate::error::Error;
use kernelcast_predictor::Models;
use kernelcast_sweep::{Collection, Layout, Table, table_files};
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// Reads every table that the paths name, on all cores.
pub fn read_sweeps(paths: &[PathBuf], layout: &Layout) -> Result<Collection, Error> {
    let files = table_files(paths)?;
    let parts = files.par_iter().with_max_len(1).map(|file| Collection::of_table(&Table::open(file)?, layout));
    require_sweeps(Collection::join(parts.collect(), layout)?)
}

/// Fails, with all that was left out, if nothing else is left.
pub fn require_sweeps(collection: Collection) -> Result<Collection, Error> {
    match collection.sweeps.is_empty() {
        true => Err(Error::refused(
            ["no usable rows".to_owned()]
                .into_iter()
                .chain(collection.report.messages())
                .collect::<Vec<_>>()
                .join("\n"),
        )),
        false => Ok(collection),
    }
}

/// Opens a folder of models, or the embedded ones for `builtin`.
pub fn open_models(path: &Path) -> Result<Models, Error> {
    Ok(if path == Path::new("builtin") { crate::builtin()? } else { Models::open(path)? })
}

/// The index of the model for a sweep: that of its key, or else the only one that its device and op can mean.
pub fn model_for(models: &Models, sweep: &kernelcast_sweep::Sweep) -> Result<usize, Error> {
    let key = &sweep.key;
    let columns = [("device", &key.device), ("op", &key.op), ("framework", &key.framework), ("version", &key.version)];
    let same_id = models.ids().position(|id| id == key.id());
    Ok(same_id.map_or_else(|| models.find(&columns.map(|(column, value)| (column, value.as_str()))), Ok)?)
}
