//! `--rename`: gives columns the names that an op knows.

use crate::error::Problem;
use crate::table::Table;
use crate::unit::Stated;
use kernelcast_features::names::column_name;

/// The columns' names after all the changes at once, so that two can swap. Each pair has an old and a new name.
pub fn renamed(columns: &[String], pairs: &[(String, String)]) -> Result<Vec<String>, Problem> {
    let mut names = columns.to_vec();
    for (old, new) in pairs {
        let (old, new) = (column_name(old), column_name(new));
        match columns.iter().position(|name| *name == old) {
            Some(index) => names[index] = new,
            // One of several tables may have the new name already.
            None if columns.contains(&new) => {}
            None => {
                let problems = vec![Problem::missing(&old, "named by --rename")];
                return Err(Problem::Incomplete { problems, present: columns.to_vec() });
            }
        }
    }
    for new in pairs.iter().map(|(_, new)| column_name(new)) {
        if names.iter().filter(|name| **name == new).count() > 1 {
            return Err(Problem::RenamedTwice(new));
        }
    }
    Ok(names)
}

pub(super) fn rename(table: &mut Table, pairs: &[(String, String)]) -> Result<(), Problem> {
    let names = renamed(&Vec::from_iter(table.column_names().map(str::to_owned)), pairs)?;
    for (column, name) in table.columns.iter_mut().zip(names).filter(|(column, name)| column.name != *name) {
        // `time_us` is still in microseconds when it is called `latency`.
        let keeps_unit =
            Stated::in_name(&column.header) != Stated::Nothing && Stated::in_name(&name) == Stated::Nothing;
        if !keeps_unit {
            column.header.clone_from(&name);
        }
        column.name = name;
    }
    Ok(())
}
