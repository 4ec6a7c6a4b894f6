//! The files of an export.

use super::rows::{Line, Origin};
use crate::error::Error;
use crate::terminal::{tell, warn};
use kernelcast_features::device::DataSheet;
use kernelcast_sweep::aiconfigurator::{self, Destination};
use kernelcast_sweep::{Format, Kind, Output, Table, TableWriter, columns};
use std::path::Path;

#[derive(Default)]
pub struct File {
    headers: Vec<String>,
    lines: Vec<Line>,
}

impl File {
    pub fn take(&mut self, lines: Vec<Line>) {
        for column in lines.iter().flat_map(|line| line.common.keys()) {
            if !self.headers.contains(column) {
                self.headers.push(column.clone());
            }
        }
        self.lines.extend(lines);
    }

    pub fn write(mut self, root: &Path, destination: &Destination) -> Result<(), Error> {
        // The loader ignores `kernel_source` in most tables, so the row that should win must come in its turn.
        self.lines.sort_by(|a, b| a.origin.cmp(&b.origin).then(a.latency_ms.total_cmp(&b.latency_ms)));
        if destination.last_row_wins {
            self.lines.reverse();
        }
        let cell = |line: &Line, column: &String| {
            let size = line.sizes.iter().find(|(name, _)| name == column).map(|(_, value)| value.to_string());
            size.or_else(|| line.common.get(column).cloned()).unwrap_or_default()
        };
        let kind = |column: &String| {
            let cells: Vec<String> = self.lines.iter().map(|line| cell(line, column)).collect();
            (column.clone(), Kind::of(column, cells.iter().map(String::as_str)))
        };
        let added = [("latency".to_owned(), Kind::Float), (columns::PREDICTED.to_owned(), Kind::Boolean)];
        let path = root.join(&destination.path);
        path.parent().map(std::fs::create_dir_all).transpose().map_err(|error| Error::writing(&path, error))?;
        let mut writer =
            TableWriter::create(Some(&path), Format::Parquet, self.headers.iter().map(kind).chain(added).collect())?;
        for line in &self.lines {
            let cells: Vec<String> = self
                .headers
                .iter()
                .map(|column| cell(line, column))
                .chain([line.latency_ms.to_string(), (line.origin != Origin::Measured).to_string()])
                .collect();
            writer.write(cells.iter().map(String::as_str))?;
        }
        let count = |origin| self.lines.iter().filter(|line| line.origin == origin).count();
        let (measured, noted) = (count(Origin::Measured), count(Origin::PredictedWithNote));
        keep_if_fuller(&path, measured)?;
        writer.finish()?;
        tell(format_args!(
            "{}: {measured} measured and {} predicted rows",
            path.display(),
            self.lines.len() - measured
        ));
        if noted > 0 {
            warn(format_args!(
                "{noted} of those predictions come with a note, such as untested_distance, which `predict` shows"
            ));
        }
        Ok(())
    }
}

/// Copies a table that is about to be replaced by one with fewer measurements. The copy is hidden, so
/// that no reader of the folder takes it for a table.
fn keep_if_fuller(path: &Path, measured: usize) -> Result<(), Error> {
    let Ok(table) = Table::open(path) else { return Ok(()) };
    let earlier = (0..table.lines.len()).filter(|&row| !table.is_predicted(row)).count();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut copies = (1..).map(|number| path.with_file_name(format!(".{name}.replaced-{number}")));
    if let Some(copy) = copies.find(|copy| !copy.exists()).filter(|_| earlier > measured) {
        std::fs::copy(path, &copy).map_err(|error| Error::writing(&copy, error))?;
        warn(format_args!(
            "{} had {earlier} measured rows, and now has {measured}; the earlier table is kept as {}",
            path.display(),
            copy.display()
        ));
    }
    Ok(())
}

pub fn write_system_file(
    root: &Path,
    system: &str,
    sheet: Option<DataSheet>,
    nccl_version: Option<&str>,
) -> Result<(), Error> {
    let path = root.join(format!("{system}.yaml"));
    match sheet {
        _ if path.exists() => {}
        Some(sheet) => Output::save(Some(&path), aiconfigurator::system_file(system, &sheet, nccl_version).as_bytes())?,
        None => warn(format_args!("AIConfigurator also needs {}; write it, or give --device-file", path.display())),
    }
    Ok(())
}
