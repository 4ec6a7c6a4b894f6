//! The sweeps in a set of files and folders.

use crate::error::{Problem, TableError};
use crate::left_out::RowFault;
use crate::lockstep::merge_ranks;
use crate::report::Report;
use crate::schema::decide::Schema;
use crate::schema::group::{Group, groups};
use crate::schema::layout::TableLayout;
use crate::schema::pool::pool;
use crate::schema::set::complete;
use crate::schema::target::targets;
use crate::schema::{dtype, missing};
use crate::sweep::Sweep;
use crate::table::Table;
use crate::warning::Warning;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

/// A table with more rows shows by itself what its columns are.
const MAX_ROWS_TO_READ_AGAIN: usize = 2000;

#[derive(Debug, Default)]
pub struct Collection {
    pub sweeps: Vec<Sweep>,
    pub report: Report,
}

impl Collection {
    /// One sweep for each device, op, framework and version in a table.
    pub fn of_table(table: &Table, layout: &TableLayout) -> Result<Self, TableError> {
        let mut report =
            Report { left_out: table.malformed.clone(), warnings: table.warnings.clone(), ..Report::default() };
        let table = &*complete(table, layout, &mut report.warnings)?;
        let targets = targets(table, layout, &mut report.warnings);
        let targets = match (table.lines.is_empty(), table.malformed.is_empty()) {
            (true, true) => return targets.and(Err(Problem::NoRows.in_file(&table.name))),
            (true, false) => targets?,
            (false, _) => missing::check(table, layout, targets)?,
        };
        let schema = Schema { table, layout, targets };
        let mut sweeps = Vec::new();
        for group in groups(table, layout, &schema.targets, &mut report)? {
            match sweep_of(&schema, &group, &mut report) {
                Ok(sweep) if sweep.rows.is_empty() => {}
                Ok(sweep) => {
                    report.warnings.extend(schema.check_unit(&sweep)?);
                    sweeps.push(sweep);
                }
                Err(error) => report.skipped.push(error),
            }
        }
        report.warnings.dedup();
        let bad_rows = report.left_out.iter().filter(|row| row.fault != RowFault::ZeroLatency);
        if let Some(row) = bad_rows.min_by_key(|row| row.location.line).filter(|_| layout.strict) {
            return Err(Problem::BadRow(Box::new(row.fault.clone())).at(&table.name, row.location.line));
        }
        if (sweeps.is_empty() || layout.strict) && !report.skipped.is_empty() {
            return Err(report.skipped.swap_remove(0));
        }
        Ok(Self { sweeps, report })
    }

    /// The sweeps of several tables, in which those of one key are pooled if they agree. A table that gives an error
    /// is named in the report, unless it is the only one or the layout is strict.
    pub fn of_tables<'a>(
        tables: impl ParallelIterator<Item = Result<Cow<'a, Table>, TableError>>,
        layout: &TableLayout,
    ) -> Result<Self, TableError> {
        let read = |table: Result<Cow<'a, Table>, TableError>| match table {
            Ok(table) => {
                (Self::of_table(&table, layout), (table.lines.len() <= MAX_ROWS_TO_READ_AGAIN).then_some(table))
            }
            Err(error) => (Err(error), None),
        };
        let (mut parts, small_tables): (Vec<_>, Vec<_>) = tables.map(read).unzip();
        let layouts = layouts_of_larger_tables(&parts, layout);
        for ((part, table), layout) in parts.iter_mut().zip(small_tables).zip(layouts) {
            if let Some((table, layout)) = table.zip(layout) {
                *part = Self::of_table(&table, &layout);
            }
        }
        Self::join(parts, layout)
    }

    fn join(parts: Vec<Result<Self, TableError>>, layout: &TableLayout) -> Result<Self, TableError> {
        let fatal = layout.strict || parts.len() == 1;
        let mut report = Report::default();
        let mut by_id: BTreeMap<String, Vec<Sweep>> = BTreeMap::new();
        for part in parts {
            match part {
                Ok(part) => {
                    report.absorb(part.report);
                    part.sweeps.into_iter().for_each(|sweep| by_id.entry(sweep.key.id()).or_default().push(sweep));
                }
                Err(error) if fatal => return Err(error),
                Err(error) => report.skipped.push(error),
            }
        }
        let mut sweeps = Vec::new();
        for (id, sharing) in by_id {
            let mut sharing = merge_ranks(sharing, &mut report.warnings);
            if sharing.len() > 1 {
                match pool(&sharing, layout, &mut report.warnings) {
                    Ok(pooled) => sharing = vec![pooled],
                    Err(reason) => {
                        label_by_path(&mut sharing);
                        let sources = sharing.iter().map(|sweep| sweep.key.source.clone()).collect();
                        report.warnings.push(Warning::KeptApart { id, sources, reason });
                    }
                }
            }
            sweeps.append(&mut sharing);
        }
        Ok(Self { sweeps, report })
    }
}

fn sweep_of(schema: &Schema, group: &Group, report: &mut Report) -> Result<Sweep, TableError> {
    let Some((table, layout)) = group.op.and_then(|op| dtype::under_the_ops_name(schema.table, schema.layout, op))
    else {
        return schema.sweep(group, report);
    };
    Schema { table: &table, layout: &layout, targets: targets(&table, &layout, &mut Vec::new())? }.sweep(group, report)
}

/// A few rows, such as those that `plan` asks for, may not show which columns matter. For each table that was read with
/// other columns than the largest of its key, this gives a layout that reads it as that one.
fn layouts_of_larger_tables(
    parts: &[Result<Collection, TableError>],
    layout: &TableLayout,
) -> Vec<Option<TableLayout>> {
    let mut largest: BTreeMap<String, &Sweep> = BTreeMap::new();
    for sweep in parts.iter().flatten().flat_map(|part| &part.sweeps) {
        let known = largest.entry(sweep.key.id()).or_insert(sweep);
        if sweep.rows.len() > known.rows.len() {
            *known = sweep;
        }
    }
    let mut layouts = Vec::new();
    for part in parts {
        let mut changed: Option<TableLayout> = None;
        for sweep in part.iter().flat_map(|part| &part.sweeps) {
            let larger = largest[&sweep.key.id()];
            if !sweep.inputs().eq(larger.inputs()) {
                let layout = changed.get_or_insert_with(|| layout.clone());
                layout.settled.entry(sweep.key.op.clone()).or_default().add_columns_of(larger);
                let results = sweep.inputs().filter(|column| larger.roles.is_passed_over(column));
                layout.ignore.extend(results.filter(|column| larger.constant(column).is_none()).map(str::to_owned));
            }
        }
        layouts.push(changed);
    }
    layouts
}

/// Gives each sweep the parts of its path that the others don't all have.
fn label_by_path(sweeps: &mut [Sweep]) {
    let parts = |sweep: &Sweep| {
        Path::new(&*sweep.files[0]).iter().map(|part| part.to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    let paths: Vec<Vec<String>> = sweeps.iter().map(parts).collect();
    let mut taken = HashSet::new();
    for (sweep, path) in sweeps.iter_mut().zip(&paths) {
        let distinct_parts = path.iter().filter(|part| !paths.iter().all(|other| other.contains(part)));
        let words = distinct_parts.map(|part| {
            [".gz", ".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".log"]
                .iter()
                .fold(part.as_str(), |part, end| part.trim_end_matches(end))
        });
        let label = [sweep.key.source.as_str()]
            .into_iter()
            .chain(words)
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("/");
        let numbered = (2..).map(|number| format!("{label}_{number}"));
        let mut labels = [label.clone()].into_iter().filter(|label| !label.is_empty()).chain(numbered);
        sweep.key.source = labels.find(|label| taken.insert(label.to_lowercase())).unwrap_or_default();
    }
}
