//! The sweeps in a set of files and folders.

use crate::error::{Problem, TableError};
use crate::left_out::RowFault;
use crate::report::Report;
use crate::schema::decide::Schema;
use crate::schema::group::groups;
use crate::schema::layout::Layout;
use crate::schema::pool::pool;
use crate::schema::set::complete;
use crate::schema::target::targets;
use crate::sweep::Sweep;
use crate::table::Table;
use crate::warning::Warning;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

#[derive(Debug, Default)]
pub struct Collection {
    pub sweeps: Vec<Sweep>,
    pub report: Report,
}

impl Collection {
    /// One sweep for each device, op, framework and version in a table.
    pub fn of_table(table: &Table, layout: &Layout) -> Result<Self, TableError> {
        let mut report =
            Report { left_out: table.malformed.clone(), warnings: table.warnings.clone(), ..Report::default() };
        let table = &*complete(table, layout, &mut report.warnings)?;
        let targets = targets(table, layout, &mut report.warnings)?;
        if table.lines.is_empty() && table.malformed.is_empty() {
            return Err(Problem::NoRows.in_file(&table.name));
        }
        let schema = Schema { table, layout, targets };
        let mut sweeps = Vec::new();
        for group in groups(table, layout, &schema.targets, &mut report)? {
            match schema.sweep(&group, &mut report) {
                Ok(sweep) => sweeps.extend((!sweep.rows.is_empty()).then_some(sweep)),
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

    /// Joins what several files gave. A file that gave an error is named in the report, unless it
    /// is the only one or the layout is strict.
    pub fn join(parts: Vec<Result<Self, TableError>>, layout: &Layout) -> Result<Self, TableError> {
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
        for (id, mut sharing) in by_id {
            if sharing.len() > 1
                && layout.source.is_some()
                && let Some(pooled) = pool(&sharing, layout, &mut report.warnings)
            {
                sharing = vec![pooled];
            }
            if sharing.len() > 1 {
                label_by_path(&mut sharing);
                let sources = sharing.iter().map(|sweep| sweep.key.source.clone()).collect();
                report.warnings.push(Warning::KeptApart { id, sources, columns_differ: layout.source.is_some() });
            }
            sweeps.append(&mut sharing);
        }
        Ok(Self { sweeps, report })
    }
}

/// Gives each sweep the parts of its path that the others don't all have.
fn label_by_path(sweeps: &mut [Sweep]) {
    let parts = |sweep: &Sweep| {
        Path::new(&*sweep.files[0]).iter().map(|part| part.to_string_lossy().into_owned()).collect::<Vec<_>>()
    };
    let paths: Vec<Vec<String>> = sweeps.iter().map(parts).collect();
    let mut taken = HashSet::new();
    for (sweep, path) in sweeps.iter_mut().zip(&paths) {
        let own = path.iter().filter(|part| !paths.iter().all(|other| other.contains(part)));
        let own = own.map(|part| {
            [".gz", ".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".log"]
                .iter()
                .fold(part.as_str(), |part, end| part.trim_end_matches(end))
        });
        let label = [sweep.key.source.as_str()]
            .into_iter()
            .chain(own)
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("/");
        let numbered = (2..).map(|number| format!("{label}_{number}"));
        let mut labels = [label.clone()].into_iter().filter(|label| !label.is_empty()).chain(numbered);
        sweep.key.source = labels.find(|label| taken.insert(label.to_lowercase())).unwrap_or_default();
    }
}
