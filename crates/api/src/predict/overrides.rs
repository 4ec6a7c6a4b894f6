//! Values that take the place of a table's own, under whichever name the table has for their column.

use kernelcast_features::names::fold;
use kernelcast_model::{Metadata, Model};

/// The override that replaces this cell, if that names the op.
pub(super) fn of_text<'a>(
    overrides: &'a [(String, String)],
    (column, cell): (&str, &str),
    models: &[&Metadata],
) -> Option<&'a (String, String)> {
    let other_name = match column {
        "op" => "op_name",
        "op_name" => "op",
        _ => return None,
    };
    let pair = overrides.iter().find(|(name, _)| name == other_name)?;
    // `op=nccl` beside the `op_name` all_gather says more, and replaces nothing.
    let (op, op_name) = if column == "op" { (cell, pair.1.as_str()) } else { (pair.1.as_str(), cell) };
    let has_both = |model: &&Metadata| {
        let is_category = model.category("op").is_some_and(|seen| seen.has(op));
        let is_its_op = model.key.op == fold(op);
        (is_category || is_its_op) && (model.has_op(&fold(op_name)) || model.category("op_name").is_some())
    };
    (!models.iter().any(has_both)).then_some(pair)
}

/// The override that gives the same size as this column, as `kv_len` and `isl` do.
pub(super) fn of_size<'a>(
    overrides: &'a [(String, String)],
    column: &str,
    model: &Model,
) -> Option<&'a (String, String)> {
    let size = model.workload().size_given_by(column)?;
    overrides.iter().find(|(name, _)| model.workload().size_given_by(name) == Some(size))
}
