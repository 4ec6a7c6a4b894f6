//! One writer for every format.

use super::column_type::ColumnType;
use super::output::Output;
use super::parquet::ParquetWriter;
use crate::error::{Problem, TableError};
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csv,
    Tsv,
    JsonLines,
    Parquet,
}

pub struct TableWriter {
    name: String,
    columns: Vec<(String, ColumnType)>,
    sink: Sink,
}

enum Sink {
    Separated(Box<csv::Writer<Output>>),
    JsonLines(Output),
    Parquet(Box<ParquetWriter>),
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "parquet" | "pq" => Ok(Self::Parquet),
            _ => Err("expected csv, tsv, jsonl or parquet"),
        }
    }
}

impl Format {
    /// The format that a file's name asks for. CSV if it asks for none.
    pub fn of_path(path: Option<&Path>) -> Self {
        let name = path.map(|path| path.to_string_lossy()).unwrap_or_default();
        name.trim_end_matches(".gz").rsplit_once('.').and_then(|(_, ending)| ending.parse().ok()).unwrap_or(Self::Csv)
    }
}

impl TableWriter {
    /// Starts a table in a file, or on standard output. A file appears only when it is finished.
    pub fn create(path: Option<&Path>, format: Format, columns: Vec<(String, ColumnType)>) -> Result<Self, TableError> {
        let output = Output::create(path)?;
        let name = output.name().to_owned();
        let separated = |separator, output| {
            Sink::Separated(Box::new(csv::WriterBuilder::new().delimiter(separator).from_writer(output)))
        };
        let sink = match format {
            Format::Csv => separated(b',', output),
            Format::Tsv => separated(b'\t', output),
            Format::JsonLines => Sink::JsonLines(output),
            Format::Parquet => {
                Sink::Parquet(Box::new(ParquetWriter::new(output, &columns).map_err(|problem| problem.in_file(&name))?))
            }
        };
        let mut writer = Self { name, columns, sink };
        if matches!(writer.sink, Sink::Separated(_)) {
            let header: Vec<String> = writer.columns.iter().map(|(name, _)| name.clone()).collect();
            writer.write(header.iter().map(String::as_str))?;
        }
        Ok(writer)
    }

    /// Writes a whole table, in the format that its name asks for, with each column's narrowest type.
    pub fn save(path: Option<&Path>, headers: &[String], rows: &[Vec<String>]) -> Result<(), TableError> {
        let kind = |(column, name): (usize, &String)| {
            (name.clone(), ColumnType::of(name, rows.iter().map(move |row| row[column].as_str())))
        };
        let mut writer = Self::create(path, Format::of_path(path), headers.iter().enumerate().map(kind).collect())?;
        rows.iter().try_for_each(|row| writer.write(row.iter().map(String::as_str)))?;
        writer.finish()
    }

    /// Writes a row, with one cell for each column.
    pub fn write<'a>(&mut self, cells: impl IntoIterator<Item = &'a str>) -> Result<(), TableError> {
        let written = match &mut self.sink {
            Sink::Separated(writer) => write_separated(writer, cells).map_err(Problem::Unwritable),
            Sink::JsonLines(output) => write_json(output, &self.columns, cells).map_err(Problem::Unwritable),
            Sink::Parquet(writer) => writer.write(&self.columns, cells),
        };
        written.map_err(|problem| problem.in_file(&self.name))
    }

    pub fn finish(self) -> Result<(), TableError> {
        let output = match self.sink {
            Sink::Separated(writer) => writer.into_inner().map_err(|error| Problem::Unwritable(error.into_error())),
            Sink::JsonLines(output) => Ok(output),
            Sink::Parquet(writer) => writer.finish(),
        };
        output.map_err(|problem| problem.in_file(&self.name))?.finish()
    }
}

fn write_separated<'a>(writer: &mut csv::Writer<Output>, cells: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
    let plain = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    for cell in cells {
        // A spreadsheet would run this as a formula. The reader takes the guard off again.
        if matches!(cell.as_bytes().first(), Some(b'=' | b'+' | b'-' | b'@'))
            && cell.len() > 1
            && cell.parse::<f64>().is_err()
        {
            writer.write_field(format!("'{cell}")).map_err(plain)?;
        } else {
            writer.write_field(cell).map_err(plain)?;
        }
    }
    writer.write_record(None::<&str>).map_err(plain)
}

fn write_json<'a>(
    output: &mut Output,
    columns: &[(String, ColumnType)],
    cells: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    let typed = |kind: ColumnType, cell: &str| match kind {
        _ if cell.is_empty() && kind != ColumnType::Text => serde_json::Value::Null,
        ColumnType::Integer if kind.holds(cell) => cell.parse::<i64>().ok().into(),
        ColumnType::Integer | ColumnType::Float if ColumnType::Float.holds(cell) => cell.parse::<f64>().ok().into(),
        ColumnType::Boolean if kind.holds(cell) => cell.eq_ignore_ascii_case("true").into(),
        _ => cell.into(),
    };
    let row: serde_json::Map<_, _> =
        columns.iter().zip(cells).map(|((name, kind), cell)| (name.clone(), typed(*kind, cell))).collect();
    serde_json::to_writer(&mut *output, &row)?;
    output.write_all(b"\n")
}
