//! The sweeps in a set of files and folders.

use crate::bind::Source;
use crate::error::{Problem, TableError};
use crate::group::groups;
use crate::layout::Layout;
use crate::report::{Reason, Report};
use crate::sweep::Sweep;
use crate::table::Table;
use kernelcast_features::text::listed;
use kernelcast_features::{Observed, generic, ops};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct Collection {
    pub sweeps: Vec<Sweep>,
    pub report: Report,
}

impl Collection {
    /// One sweep for each device, op, framework and version in a table.
    pub fn of_table(table: &Table, layout: &Layout) -> Result<Self, TableError> {
        let mut report = Report {
            left_out: table.malformed.clone(),
            warnings: table.warning.iter().cloned().collect(),
            ..Report::default()
        };
        let targets = layout.targets(table, &mut report)?;
        let candidates = layout.candidates(table, &targets, &mut report)?;
        if table.lines.is_empty() && table.malformed.is_empty() {
            return Err(Problem::NoRows.in_file(&table.name));
        }
        let source = Source { table, layout, targets: &targets, candidates: &candidates };
        let mut sweeps = Vec::new();
        for group in groups(table, layout, &mut report)? {
            match source.sweep(&group, &mut report) {
                Ok(sweep) => sweeps.extend((!sweep.rows.is_empty()).then_some(sweep)),
                Err(error) => report.skipped.push(error),
            }
        }
        report.warnings.dedup();
        let bad_row = report.left_out.iter().filter(|row| row.reason != Reason::ZeroLatency).min_by_key(|row| row.line);
        if let Some(row) = bad_row.filter(|_| layout.strict) {
            return Err(Problem::BadRow(Box::new(row.clone())).at(&table.name, row.line));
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
            if sharing.len() > 1 && !(layout.source.is_some() && pool(&mut sharing)) {
                label_by_path(&mut sharing);
                let labels = listed(sharing.iter().map(|sweep| &sweep.key.source));
                let remedy = if layout.source.is_some() { "their columns differ" } else { "--source NAME pools them" };
                report.warnings.push(format!(
                    "{} tables have rows for {id}; kept apart as source {labels} ({remedy})",
                    sharing.len()
                ));
            }
            sweeps.append(&mut sharing);
        }
        Ok(Self { sweeps, report })
    }
}

/// Makes one sweep of several, if they have the same columns.
fn pool(sweeps: &mut Vec<Sweep>) -> bool {
    let mut observed = Observed { sheet: sweeps[0].sheet, ..Observed::default() };
    for sweep in sweeps.iter() {
        for (index, size) in sweep.workload.sizes.iter().enumerate() {
            let values = observed.sizes.entry(size.name.clone()).or_default();
            *values = kernelcast_features::math::distinct(
                values.iter().copied().chain((0..sweep.rows.len()).map(|row| sweep.sizes(row)[index])),
            );
        }
        for (category, levels) in sweep.workload.categories.iter().zip(&sweep.levels) {
            observed
                .categories
                .entry(category.name.clone())
                .or_default()
                .extend(levels.iter().map(|level| level.key.clone()));
        }
    }
    let op = ops::named(&sweeps[0].key.op).filter(|_| !sweeps[0].workload.generic);
    let workload = op.map_or_else(|| generic::workload(&observed), |op| op.workload(&observed));
    if sweeps.iter().any(|sweep| {
        sweep.workload.categories != workload.categories || sweep.workload.sizes.len() != workload.sizes.len()
    }) {
        return false;
    }
    for sweep in sweeps.iter_mut() {
        let order: Vec<usize> =
            workload.sizes.iter().filter_map(|size| sweep.workload.size_index(&size.name)).collect();
        sweep.sizes = sweep.sizes.chunks(order.len()).flat_map(|sizes| order.iter().map(|&size| sizes[size])).collect();
        sweep.workload = workload.clone();
    }
    for other in sweeps.split_off(1) {
        sweeps[0].append(&other);
    }
    true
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
            [".gz", ".csv", ".tsv", ".txt", ".parquet"]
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

/// The files that these paths name, each once. A folder stands for the tables anywhere below it.
pub fn table_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, TableError> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let failed = |problem: Problem| problem.in_file(&path.display().to_string());
        if path != Path::new("-") {
            path.metadata().map_err(Problem::Unreadable).map_err(failed)?;
        }

        gather(path, &mut files, &mut seen)?;
        if files.is_empty() {
            return Err(failed(Problem::NoTables));
        }
    }
    Ok(files)
}

fn gather(path: &Path, files: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> Result<(), TableError> {
    if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
        return Ok(());
    }
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut entries = entries.map_err(|error| Problem::Unreadable(error).in_file(&path.display().to_string()))?;
    entries.sort();
    entries.iter().filter(|entry| may_be_a_table(entry)).try_for_each(|entry| gather(entry, files, seen))
}

fn may_be_a_table(path: &Path) -> bool {
    const OTHER_ENDINGS: [&str; 19] = [
        "yaml", "yml", "json", "jsonl", "toml", "md", "rst", "kcm", "py", "pyc", "sh", "ipynb", "html", "png", "svg",
        "pdf", "log", "lock", "typed",
    ];
    const OTHER_NAMES: [&str; 7] = [".", "~$", "license", "licence", "notice", "readme", "__pycache__"];
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let other_ending = name.rsplit_once('.').is_some_and(|(_, ending)| OTHER_ENDINGS.contains(&ending));
    !OTHER_NAMES.iter().any(|start| name.starts_with(start)) && (path.is_dir() || (path.is_file() && !other_ending))
}
