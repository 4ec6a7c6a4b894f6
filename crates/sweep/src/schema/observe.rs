//! Sorts a group's columns into sizes and categories, and binds its op to them.

use super::group::Group;
use super::layout::{Layout, Target};
use crate::error::{Problem, TableError};
use crate::io::read::NumberFault;
use crate::limits;
use crate::profiles::aiconfigurator::PHASE_COLUMN;
use crate::table::{Column, Table};
use crate::warning::Warning;
use kernelcast_features::names::{fold, value_key};
use kernelcast_features::ops::{generic, user_formula};
use kernelcast_features::{MAX_CATEGORIES, MAX_SIZE, MAX_SIZES, Observed, Workload, distinct};
use std::collections::BTreeMap;

/// With fewer distinct values than this, a column is never taken for an id.
const MIN_ID_VALUES: usize = 16;

/// A table, with what is known of its columns before its rows are grouped.
pub(crate) struct Schema<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub targets: Vec<Target<'a>>,
    /// The columns that may be part of a configuration.
    pub candidates: Vec<&'a Column>,
}

/// A group's op, bound to its columns.
pub(crate) struct Binding {
    pub workload: Workload,
    pub observed: Observed,
    pub summary: &'static str,
}

enum Role {
    Size,
    Category,
    /// An id or a time stamp, which would make each row a model of its own.
    Id,
}

impl Schema<'_> {
    pub fn bind(&self, group: &Group, warnings: &mut Vec<Warning>) -> Result<Binding, TableError> {
        if let Some(formula) = &self.layout.formula {
            let observed = self.observe(group, None, warnings)?;
            let in_file = |problem: Problem| problem.in_file(&self.table.name);
            check_counts(&generic::workload(&observed)).map_err(in_file)?;
            let workload = formula.workload(&observed).map_err(|error| in_file(Problem::Formula(error.into())))?;
            return Ok(Binding { workload, observed, summary: user_formula::SUMMARY });
        }
        let declared = group.op.map(|op| op.workload(&Observed::default()));
        let observed = self.observe(group, declared.as_ref(), warnings)?;
        let missing = declared.as_ref().and_then(|declared| first_missing(declared, &observed));
        let binding = match (group.op, missing) {
            (Some(op), None) => Binding { workload: op.workload(&observed), observed, summary: op.summary },
            (None, _) => Binding::generic(observed),
            (Some(op), Some(column)) if op.is_strict() && self.layout.columns.is_none() => {
                return Err(self.table.missing(column, format!("op {} needs it", op.name)));
            }
            (Some(op), Some(column)) => {
                let file = self.table.name.clone();
                warnings.push(Warning::GenericOp { file, column: column.to_owned(), op: op.name.to_owned() });
                Binding::generic(self.observe(group, None, &mut Vec::new())?)
            }
        };
        check_counts(&binding.workload).map_err(|problem| problem.in_file(&self.table.name))?;
        Ok(binding)
    }

    /// Notes each column's values. `declared` has the columns of the group's op, if it has one.
    fn observe(
        &self,
        group: &Group,
        declared: Option<&Workload>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Observed, TableError> {
        let table = self.table;
        let (sheet, framework) = (self.layout.sheet(&group.key.device), fold(&group.key.framework));
        let mut observed = Observed { sheet, framework, ..Observed::default() };
        let mut columns = self.candidates.clone();
        if declared.is_some_and(|declared| declared.category_index("op_name").is_some()) {
            columns.extend(table.column("op_name"));
        }
        for column in columns {
            let (name, cells) = (&column.name, cell_counts(column, &group.rows));
            if cells.is_empty() {
                continue;
            }
            match self.role(name, &cells, group.rows.len(), declared) {
                Role::Id => warnings.push(Warning::IgnoredColumn { file: table.name.clone(), column: name.clone() }),
                Role::Size => {
                    let values = cells.iter().filter_map(|(cell, _)| table.numbers.parse_count(cell).ok());
                    observed
                        .sizes
                        .insert(name.clone(), distinct(values.filter(|size| (0.0..=MAX_SIZE).contains(size))));
                }
                Role::Category if cells.len() > limits::CATEGORY_VALUES => {
                    let what = format!("distinct values in column {name}; --ignore leaves it out");
                    return Err(Problem::over(&what, limits::CATEGORY_VALUES as u64).in_file(&table.name));
                }
                Role::Category => {
                    observed
                        .categories
                        .insert(name.clone(), cells.iter().map(|(cell, _)| value_key(name, cell)).collect());
                }
            }
        }
        for phase in self.targets.iter().filter_map(|target| target.phase) {
            observed.categories.entry(PHASE_COLUMN.to_owned()).or_default().push(phase.to_owned());
        }
        Ok(observed)
    }

    fn role(&self, name: &str, cells: &[(&str, usize)], rows: usize, declared: Option<&Workload>) -> Role {
        if declared.is_some_and(|op| op.size_index(name).is_some()) {
            return Role::Size;
        }
        if declared.is_some_and(|op| op.category_index(name).is_some()) {
            return Role::Category;
        }
        let numbers = cells.iter().filter(|(cell, _)| self.table.numbers.parse(cell) != Err(NumberFault::NotANumber));
        let is_numeric = !name.ends_with("version") && numbers.map(|(_, count)| count).sum::<usize>() * 2 > rows;
        // The generic op may well have a size that differs in every row.
        let is_unique = if is_numeric { declared.is_some() && cells.len() == rows } else { cells.len() * 2 > rows };
        if is_unique && cells.len() >= MIN_ID_VALUES && self.layout.columns.is_none() {
            Role::Id
        } else if is_numeric {
            Role::Size
        } else {
            Role::Category
        }
    }
}

impl Binding {
    fn generic(observed: Observed) -> Self {
        Self { workload: generic::workload(&observed), observed, summary: generic::SUMMARY }
    }
}

/// Each cell that is not empty, with the number of these rows that have it.
fn cell_counts<'a>(column: &'a Column, rows: &[usize]) -> Vec<(&'a str, usize)> {
    let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
    for &row in rows {
        *counts.entry(column.codes[row]).or_default() += 1;
    }
    let cells = counts.into_iter().map(|(code, count)| (&*column.values[code as usize], count));
    cells.filter(|(cell, _)| !cell.is_empty()).collect()
}

fn check_counts(workload: &Workload) -> Result<(), Problem> {
    if workload.sizes.is_empty() {
        return Err(Problem::NoSizes);
    }
    if workload.sizes.len() > MAX_SIZES {
        return Err(Problem::over("numeric columns in a configuration; choose some with --columns", MAX_SIZES as u64));
    }
    if workload.categories.len() > MAX_CATEGORIES {
        return Err(Problem::over(
            "text columns in a configuration; choose some with --columns",
            MAX_CATEGORIES as u64,
        ));
    }
    Ok(())
}

/// A column that the op needs and the table lacks.
fn first_missing<'a>(declared: &'a Workload, observed: &Observed) -> Option<&'a str> {
    let sizes = declared.sizes.iter().filter(|size| size.default.is_none() && !observed.sizes.contains_key(&size.name));
    let categories =
        declared.categories.iter().filter(|c| c.default.is_none() && !observed.categories.contains_key(&c.name));
    sizes.map(|size| size.name.as_str()).chain(categories.map(|category| category.name.as_str())).next()
}
