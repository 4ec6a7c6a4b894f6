//! The tables that a job is given.

use crate::error::{Error, Usage};
use kernelcast_predictor::Models;
use kernelcast_sweep::{Collection, Sweep, Table, TableLayout, table_files};
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Reads every table that the paths name, on all cores.
pub fn read_sweeps(paths: &[PathBuf], layout: &TableLayout) -> Result<Collection, Error> {
    let files = table_files(paths)?;
    let tables = files.par_iter().with_max_len(1).map(|file| Table::open(file).map(Cow::Owned));
    not_empty(Collection::of_tables(tables, layout)?)
}

/// The sweeps in tables that are in memory already.
pub fn sweeps_of(tables: &[Table], layout: &TableLayout) -> Result<Collection, Error> {
    not_empty(Collection::of_tables(tables.par_iter().map(|table| Ok(Cow::Borrowed(table))), layout)?)
}

/// Fails, with all that was left out, if nothing else is left.
fn not_empty(collection: Collection) -> Result<Collection, Error> {
    if collection.sweeps.is_empty() { Err(Error::NoRows(collection.report)) } else { Ok(collection) }
}

/// The layout for rows that are to meet these models. A few rows alone may not show that a column matters.
pub fn layout_for(layout: &TableLayout, models: Option<&Models>) -> TableLayout {
    let mut layout = layout.clone();
    for model in models.iter().flat_map(|models| models.catalog().metadata()) {
        if model.is_of_steps() {
            // Beside a config, a log's column such as `model` was only a label.
            let columns = model.roles.columns.iter().map(|(column, _)| column);
            let labels =
                columns.filter(|column| model.key.setting(column).is_some() && model.roles.is_passed_over(column));
            layout.ignore.extend(labels.cloned());
        }
        let settled = layout.settled.entry(model.key.op.clone()).or_default();
        settled.sizes.extend(model.sizes.iter().map(|range| range.column.clone()));
        settled.may_be_empty.extend(model.roles.may_be_empty.iter().cloned());
        model.categories.iter().for_each(|seen| settled.add_category(&seen.column, &seen.spellings));
    }
    layout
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
