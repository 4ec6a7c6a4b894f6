//! Lets a column `dtype` serve an op that has only one dtype, such as `gemm_dtype`.

use super::layout::TableLayout;
use crate::table::Table;
use kernelcast_features::dtype::{PLAIN_COLUMN, only_column};
use kernelcast_features::{Observed, Op};

/// The op's column that the table's `dtype` stands for, if there is one.
pub(super) fn stands_for(table: &Table, layout: &TableLayout, op: &Op) -> Option<String> {
    table.column(PLAIN_COLUMN)?;
    // A model may have `dtype` as a category of its own, and its rows must be read so again.
    let is_settled = layout.settled.get(op.name).is_some_and(|settled| settled.categories.contains_key(PLAIN_COLUMN));
    if is_settled || layout.leaves_out(PLAIN_COLUMN).is_some() || layout.formula.is_some() {
        return None;
    }
    let declared = op.workload(&Observed::no_table());
    let column = only_column(declared.categories.iter().map(|category| category.name.as_str()))?;
    table.column(column).is_none().then(|| column.to_owned())
}

/// The table and the layout with the op's name for that column.
pub(crate) fn under_the_ops_name(table: &Table, layout: &TableLayout, op: &Op) -> Option<(Table, TableLayout)> {
    let name = stands_for(table, layout, op)?;
    let (mut table, mut layout) = (table.clone(), layout.clone());
    table.columns.iter_mut().find(|column| column.name == PLAIN_COLUMN)?.name.clone_from(&name);
    if let Some(columns) = &mut layout.columns {
        columns.push(name);
    }
    Some((table, layout))
}
