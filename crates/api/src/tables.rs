//! The tables that a job is given.

use crate::error::{Error, Usage};
use kernelcast_model::format::EXTENSION;
use kernelcast_predictor::Models;
use kernelcast_sweep::audit::suspect_unit;
use kernelcast_sweep::{Collection, Layout, Sweep, Table, TableError, Warning, table_files};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Reads every table that the paths name, on all cores.
pub fn read_sweeps(paths: &[PathBuf], layout: &Layout) -> Result<Collection, Error> {
    let files = table_files(paths)?;
    let parts = files.par_iter().with_max_len(1).map(|file| Collection::of_table(&Table::open(file)?, layout));
    join(parts.collect(), layout)
}

/// The sweeps in tables that are in memory already.
pub fn sweeps_of(tables: &[Table], layout: &Layout) -> Result<Collection, Error> {
    join(tables.iter().map(|table| Collection::of_table(table, layout)).collect(), layout)
}

/// Fails, with all that was left out, if nothing else is left.
fn join(parts: Vec<Result<Collection, TableError>>, layout: &Layout) -> Result<Collection, Error> {
    let collection = Collection::join(parts, layout)?;
    if collection.sweeps.is_empty() {
        return Err(Error::NoRows(collection.report));
    }
    Ok(collection)
}

/// The layout for rows that are to meet these models. A few rows alone may not show that a column matters.
pub fn layout_for(layout: &Layout, models: Option<&Models>) -> Layout {
    let mut layout = layout.clone();
    for model in models.iter().flat_map(|models| models.catalog().metadata()) {
        let settled = layout.settled.entry(model.key.op.clone()).or_default();
        settled.sizes.extend(model.sizes.iter().map(|range| range.column.clone()));
        settled.may_be_empty.extend(model.roles.may_be_empty.iter().cloned());
        model.categories.iter().for_each(|seen| settled.add_category(&seen.column, &seen.spellings));
    }
    layout
}

/// Adds a warning for each sweep whose latencies look as if they were in another unit.
pub fn check_units(collection: &mut Collection) {
    for sweep in &collection.sweeps {
        let warning = |evidence| Warning::SuspectUnit { file: sweep.files[0].clone(), evidence };
        collection.report.warnings.extend(suspect_unit(sweep).map(warning));
    }
}

/// Refuses an option's column unless it is among the `names` of some sweep.
pub(crate) fn require_size(
    option: &'static str,
    column: &str,
    sweeps: &[Sweep],
    names: impl Fn(&Sweep) -> Vec<String>,
) -> Result<(), Usage> {
    let known: BTreeSet<String> = sweeps.iter().flat_map(names).collect();
    if known.contains(column) { Ok(()) } else { Err(Usage::UnknownSize { option, column: column.to_owned(), known }) }
}

/// Refuses an output that is a model file, or one of the input tables under any name.
pub fn protect_inputs(output: Option<&Path>, inputs: &[PathBuf]) -> Result<(), Error> {
    let Some(output) = output else { return Ok(()) };
    let Ok(real) = output.canonicalize() else { return Ok(()) };
    let mut is_input = real.extension().is_some_and(|ending| ending == EXTENSION);
    let files = if inputs.is_empty() { Vec::new() } else { table_files(inputs)? };
    for file in &files {
        let file = if file == Path::new("-") { Path::new("/dev/stdin") } else { file };
        is_input |= file.is_file() && file.canonicalize().is_ok_and(|file| file == real);
    }
    if is_input { Err(Error::OutputIsInput(output.to_owned())) } else { Ok(()) }
}
