//! Gives a table the columns that the options or its path name.

use super::layout::TableLayout;
use super::rename::rename;
use crate::columns;
use crate::error::TableError;
use crate::profiles::aiconfigurator::{Place, device_of_path};
use crate::schema::step_grids;
use crate::table::Table;
use crate::warning::Warning;
use kernelcast_features::names::{column_name, fold};
use kernelcast_features::{ops, step};
use std::borrow::Cow;

/// The table with the names of `--rename` and the columns of `--set`. It must then have those of `--columns`.
pub(crate) fn complete<'a>(
    table: &'a Table,
    layout: &TableLayout,
    warnings: &mut Vec<Warning>,
) -> Result<Cow<'a, Table>, TableError> {
    let mut table = Cow::Borrowed(table);
    if !layout.rename.is_empty() {
        rename(table.to_mut(), &layout.rename).map_err(|problem| problem.in_file(&table.name))?;
    }
    let may_be_steps =
        layout.targets.is_empty() && layout.op.as_deref().is_none_or(|op| fold(op) == ops::engine_step::NAME);
    if let Some(steps) = may_be_steps.then(|| step_grids::as_steps(&table)).flatten() {
        table = Cow::Owned(steps);
    }
    for (typed, value) in &layout.set {
        // `--set gpu=H200` gives the device, under whichever name the table has for it.
        let name = column_name(typed);
        let names = [&columns::DEVICE[..], &columns::OP].into_iter().find(|names| names.contains(&name.as_str()));
        let name = names.and_then(|names| table.first_of(names)).map_or(name, |column| column.name.clone());
        fill(table.to_mut(), (&name, value), "--set", warnings);
    }
    if layout.op.is_none() && table.first_of(&columns::OP).is_none() {
        fill_from_path(&mut table);
        if !layout.deployment.is_empty() || table.column_names().any(step::columns::is_of_a_log) {
            table.to_mut().fill(columns::OP[0], ops::engine_step::NAME);
        }
    }
    // `--op all_reduce` also says which collective it is, and that is a category of its op.
    if let Some(name) = layout.op.as_deref().map(fold).filter(|name| ops::named(name).is_none())
        && ops::all().any(|op| op.op_names.contains(&name.as_str()) && op.has_category(columns::OP[0]))
    {
        fill(table.to_mut(), (columns::OP[0], &name), "--op", warnings);
    }
    for typed in layout.columns.iter().flatten() {
        if table.column(&column_name(typed)).is_none() {
            return Err(table.missing(typed, "named by --columns"));
        }
    }
    Ok(table)
}

fn fill(table: &mut Table, (column, value): (&str, &str), option: &'static str, warnings: &mut Vec<Warning>) {
    let differs = |cell: &str| !cell.is_empty() && fold(cell) != fold(value);
    if table.column(column).is_some_and(|existing| existing.values.iter().any(|cell| differs(cell))) {
        warnings.push(Warning::OwnColumnKept { file: table.name.clone(), column: column.to_owned(), option });
    }
    table.fill(column, value);
}

/// Some of AISimulate's tables say nothing of what they time.
fn fill_from_path(table: &mut Cow<Table>) {
    let path = std::path::absolute(&*table.name).unwrap_or_default();
    if let Some(place) = Place::of(&path).filter(|_| device_of_path(&path).is_some()) {
        for (column, value) in [(columns::OP[0], place.kind), ("framework", place.backend), ("version", place.version)]
        {
            table.to_mut().fill(column, value);
        }
    }
}
