//! Finds all that a table lacks, so that one error can name it.

use super::dtype::stands_for;
use super::group::op_of;
use super::layout::TableLayout;
use crate::columns;
use crate::error::{Problem, TableError};
use crate::profiles::aiconfigurator::device_of_path;
use crate::table::Table;
use kernelcast_features::names::fold;
use kernelcast_features::{Observed, Op};
use std::path::Path;

/// Gives the table's targets, unless they could not be found, or its device or op is not known.
pub(crate) fn check<T>(table: &Table, layout: &TableLayout, targets: Result<T, TableError>) -> Result<T, TableError> {
    let mut problems = Vec::new();
    let has_device = layout.device.is_some() || table.first_filled(&columns::DEVICE).is_some();
    if !has_device && device_of_path(Path::new(&*table.name)).is_none() {
        problems.push(Problem::missing("device", "which GPU ran it; --device names it for the whole table"));
    }
    let op_name = layout.op.as_deref().or_else(|| Some(&*table.first_filled(&columns::OP)?.values[0]));
    if op_name.is_none() {
        problems.push(Problem::missing("op_name", "which op was timed; --op names it for the whole table"));
    }
    match targets {
        Ok(targets) if problems.is_empty() => return Ok(targets),
        Ok(_) => {}
        Err(TableError { problem: Problem::Incomplete { problems: earlier, .. }, .. }) => {
            drop(problems.splice(..0, earlier))
        }
        Err(error) if problems.is_empty() || error.line.is_some() => return Err(error),
        Err(error) => problems.insert(0, error.problem),
    }
    let op = op_name.and_then(|name| op_of(table, 0, &fold(name)));
    if let Some(op) = op.filter(|_| layout.columns.is_none() && layout.formula.is_none()) {
        let dtype = stands_for(table, layout, op);
        let has = |column: &str| table.column(column).is_some() || dtype.as_deref() == Some(column);
        problems.extend(lacking(op, has, has).iter().map(|column| needed_by(op, column)));
    }
    Err(table.incomplete(problems))
}

/// The columns that an op needs and a table lacks.
pub(super) fn lacking(op: &Op, has_size: impl Fn(&str) -> bool, has_category: impl Fn(&str) -> bool) -> Vec<String> {
    let declared = op.workload(&Observed::no_table());
    let sizes = declared.sizes.into_iter().filter(|size| size.default.is_none() && !has_size(&size.name));
    let categories =
        declared.categories.into_iter().filter(|category| category.default.is_none() && !has_category(&category.name));
    sizes.map(|size| size.name).chain(categories.map(|category| category.name)).collect()
}

pub(super) fn needed_by(op: &Op, column: &str) -> Problem {
    Problem::missing(
        column,
        format!("op {} needs it; --rename or --set can give it, and --op names another kernel", op.name),
    )
}
