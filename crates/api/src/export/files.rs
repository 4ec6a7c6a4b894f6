//! The files of an export.

use super::rows::{ExportRow, Origin};
use crate::error::{Error, Replacement};
use crate::measured::Measured;
use crate::warning::Warning;
use kernelcast_features::Key;
use kernelcast_features::device::DataSheet;
use kernelcast_sweep::aiconfigurator_export::{Destination, system_file};
use kernelcast_sweep::{
    Collection, ColumnType, Format, Output, Sweep, Table, TableError, TableLayout, TableWriter, Unit, columns,
};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One of AIConfigurator's tables. Sweeps of several ops can share it.
pub(super) struct TableFile {
    pub first_key: Key,
    /// The file of the first sweep.
    pub source: Arc<str>,
    pub sheet: Option<DataSheet>,
    headers: Vec<String>,
    rows: Vec<ExportRow>,
}

pub struct WrittenTable {
    pub path: PathBuf,
    pub measured_rows: usize,
    pub predicted_rows: usize,
    pub warnings: Vec<Warning>,
}

impl TableFile {
    pub fn new(first: &Sweep) -> Self {
        let (first_key, source) = (first.key.clone(), first.files[0].clone());
        Self { first_key, source, sheet: first.sheet, headers: Vec::new(), rows: Vec::new() }
    }

    pub fn append(&mut self, rows: Vec<ExportRow>) {
        for column in rows.iter().flat_map(|row| row.common.keys()) {
            if !self.headers.contains(column) {
                self.headers.push(column.clone());
            }
        }
        self.rows.extend(rows);
    }

    pub fn write(mut self, folder: &Path, destination: &Destination) -> Result<WrittenTable, Error> {
        // The loader ignores the kernel in most tables, so the row that should win must come in its turn.
        self.rows.sort_by(|a, b| a.origin.cmp(&b.origin).then(a.latency_ms.total_cmp(&b.latency_ms)));
        if destination.last_row_wins {
            self.rows.reverse();
        }
        let path = folder.join(&destination.path);
        fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(|error| Error::writing(&path, error))?;
        let mut writer = TableWriter::create(Some(&path), Format::Parquet, self.typed_columns())?;
        for row in &self.rows {
            let mut cells: Vec<String> = self.headers.iter().map(|column| row.cell(column)).collect();
            cells.extend([row.latency_ms.to_string(), (row.origin != Origin::Measured).to_string()]);
            writer.write(cells.iter().map(String::as_str))?;
        }

        let count = |origin| self.rows.iter().filter(|row| row.origin == origin).count();
        let (measured_rows, noted) = (count(Origin::Measured), count(Origin::PredictedWithNote));
        writer.finish()?;
        let warnings = Vec::from_iter((noted > 0).then_some(Warning::NotedPredictions(noted)));
        Ok(WrittenTable { path, measured_rows, predicted_rows: self.rows.len() - measured_rows, warnings })
    }

    /// Refuses to replace a table that has measurements which this one lacks.
    pub fn check_replacement(&self, path: &Path) -> Result<(), Error> {
        if !path.exists() {
            return Ok(());
        }
        let reason = self.loss_of(path).unwrap_or_else(|error| Some(Replacement::Unreadable(error.into())));
        reason.map_or(Ok(()), |reason| Err(Error::FileKept { file: path.to_owned(), reason }))
    }

    /// Both tables are read in the same way, so that they agree in their spellings and defaults.
    fn loss_of(&self, path: &Path) -> Result<Option<Replacement>, TableError> {
        let old = Table::open(path)?;
        let headers = [&self.headers[..], &[columns::LATENCY.to_owned()]].concat();
        let rows: Vec<&ExportRow> = self.rows.iter().filter(|row| row.origin == Origin::Measured).collect();
        let new = Table::from_columns(&old.name, &headers, rows.len(), |row, column| match self.headers.get(column) {
            Some(name) => rows[row].cell(name),
            None => rows[row].latency_ms.to_string(),
        })?;
        let layout = TableLayout { unit: Some(Unit::Milliseconds), ..TableLayout::default() };
        let (old, new) = (Collection::of_table(&old, &layout)?, Collection::of_table(&new, &layout)?);
        for sweep in &old.sweeps {
            let successors =
                new.sweeps.iter().filter(|successor| successor.key.op == sweep.key.op).map(Measured::of_sweep);
            if let Some(loss) = Measured::of_sweep(sweep).loss_to(&Vec::from_iter(successors)) {
                return Ok(Some(Replacement::OfTable(loss)));
            }
        }
        old.report.skipped.into_iter().next().map_or(Ok(None), Err)
    }

    fn typed_columns(&self) -> Vec<(String, ColumnType)> {
        let mut typed = Vec::new();
        for column in &self.headers {
            let cells: Vec<String> = self.rows.iter().map(|row| row.cell(column)).collect();
            typed.push((column.clone(), ColumnType::of(column, cells.iter().map(String::as_str))));
        }
        typed.push((columns::LATENCY.to_owned(), ColumnType::Float));
        typed.push((columns::PREDICTED.to_owned(), ColumnType::Boolean));
        typed
    }
}

/// Leaves a file that is there already, as it may be AIConfigurator's own.
pub(super) fn write_system_file(
    folder: &Path,
    system: &str,
    sheet: Option<DataSheet>,
    nccl_version: Option<&str>,
) -> Result<Option<Warning>, Error> {
    let path = folder.join(format!("{system}.yaml"));
    if !path.exists() {
        let Some(sheet) = sheet else { return Ok(Some(Warning::NoSystemFile(path))) };
        Output::save(Some(&path), system_file(system, &sheet, nccl_version).as_bytes())?;
    }
    Ok(None)
}
