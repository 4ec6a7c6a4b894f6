//! Spells rows as text in memory, so that several threads can each spell a part of one table.

use super::column_type::ColumnType;
use super::format::Format;
use std::io::{self, Write};
use std::sync::Arc;

pub struct Encoder {
    columns: Arc<[(String, ColumnType)]>,
    buffer: Buffer,
}

enum Buffer {
    Separated(Box<csv::Writer<Vec<u8>>>),
    JsonLines(Vec<u8>),
}

impl Encoder {
    /// `None` for a format that is not text.
    pub(super) fn new(format: Format, columns: &Arc<[(String, ColumnType)]>) -> Option<Self> {
        let separated = |separator| {
            Buffer::Separated(Box::new(csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new())))
        };
        let buffer = match format {
            Format::Csv => separated(b','),
            Format::Tsv => separated(b'\t'),
            Format::JsonLines => Buffer::JsonLines(Vec::new()),
            Format::Parquet => return None,
        };
        Some(Self { columns: columns.clone(), buffer })
    }

    /// Adds a row, with one cell for each column.
    pub fn write<'a>(&mut self, cells: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        match &mut self.buffer {
            Buffer::Separated(writer) => write_separated(writer, cells),
            Buffer::JsonLines(bytes) => write_json(bytes, &self.columns, cells),
        }
    }

    pub(super) fn into_bytes(self) -> io::Result<Vec<u8>> {
        match self.buffer {
            Buffer::Separated(writer) => writer.into_inner().map_err(|error| error.into_error()),
            Buffer::JsonLines(bytes) => Ok(bytes),
        }
    }
}

fn write_separated<'a>(writer: &mut csv::Writer<Vec<u8>>, cells: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
    for cell in cells {
        // A spreadsheet would run this as a formula. The reader takes the guard off again.
        if matches!(cell.as_bytes().first(), Some(b'=' | b'+' | b'-' | b'@'))
            && cell.len() > 1
            && cell.parse::<f64>().is_err()
        {
            writer.write_field(format!("'{cell}"))?;
        } else {
            writer.write_field(cell)?;
        }
    }
    Ok(writer.write_record(None::<&str>)?)
}

fn write_json<'a>(
    output: &mut Vec<u8>,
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
