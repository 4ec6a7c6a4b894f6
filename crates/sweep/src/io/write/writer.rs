//! One writer for every format.

use super::column_type::ColumnType;
use super::encoder::Encoder;
use super::format::Format;
use super::output::Output;
use super::parquet::ParquetWriter;
use crate::error::{Problem, TableError};
use rayon::prelude::*;
use std::io;
use std::path::Path;
use std::sync::Arc;

/// Few enough to hold in memory.
const MAX_PENDING_ROWS: usize = 256;

pub struct TableWriter {
    name: String,
    columns: Arc<[(String, ColumnType)]>,
    sink: Sink,
}

enum Sink {
    /// `pending` holds this many rows that `output` has not had yet.
    Text {
        output: Box<Output>,
        pending: Encoder,
        rows: usize,
        /// Kept from one block to the next, as fresh memory takes longer to map than to fill.
        spare: Vec<Encoder>,
    },
    Parquet(Box<ParquetWriter>),
}

impl TableWriter {
    /// Starts a table in a file, or on standard output. A file appears only when it is finished.
    pub fn create(path: Option<&Path>, format: Format, columns: Vec<(String, ColumnType)>) -> Result<Self, TableError> {
        let output = Output::create(path)?;
        let name = output.name().to_owned();
        let columns: Arc<[_]> = columns.into();
        let sink = match Encoder::new(format, &columns) {
            Some(pending) => Sink::Text { output: Box::new(output), pending, rows: 0, spare: Vec::new() },
            None => {
                Sink::Parquet(Box::new(ParquetWriter::new(output, &columns).map_err(|problem| problem.in_file(&name))?))
            }
        };
        let mut writer = Self { name, columns, sink };
        if matches!(format, Format::Csv | Format::Tsv) {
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
    pub fn write<'a>(&mut self, cells: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> Result<(), TableError> {
        let written = match &mut self.sink {
            Sink::Text { pending, rows, .. } => {
                *rows += 1;
                pending.write(cells.into_iter()).map_err(Problem::Unwritable)
            }
            Sink::Parquet(writer) => writer.write(&self.columns, cells),
        };
        written.map_err(|problem| problem.in_file(&self.name))?;
        if matches!(self.sink, Sink::Text { rows: MAX_PENDING_ROWS.., .. }) { self.flush() } else { Ok(()) }
    }

    /// Writes `parts` runs of rows in order, which `spell` spells on all cores. It gets a part's index. Returns false,
    /// with nothing written, if the format is not text.
    pub fn write_parts(
        &mut self,
        parts: usize,
        spell: impl Fn(usize, &mut Encoder) -> io::Result<()> + Sync,
    ) -> Result<bool, TableError> {
        self.flush()?;
        let Sink::Text { output, pending, spare, .. } = &mut self.sink else { return Ok(false) };
        spare.resize(parts.max(spare.len()), pending.clone());
        let encoders = &mut spare[..parts];
        let written = encoders.par_iter_mut().enumerate().try_for_each(|(part, encoder)| spell(part, encoder));
        let written = written.and_then(|()| encoders.iter_mut().try_for_each(|encoder| encoder.empty_into(output)));
        written.map(|()| true).map_err(|error| Problem::Unwritable(error).in_file(&self.name))
    }

    pub fn finish(mut self) -> Result<(), TableError> {
        self.flush()?;
        match self.sink {
            Sink::Text { output, .. } => output.finish(),
            Sink::Parquet(writer) => writer.finish().map_err(|problem| problem.in_file(&self.name))?.finish(),
        }
    }

    fn flush(&mut self) -> Result<(), TableError> {
        let Sink::Text { output, pending, rows, .. } = &mut self.sink else { return Ok(()) };
        *rows = 0;
        pending.empty_into(output).map_err(|error| Problem::Unwritable(error).in_file(&self.name))
    }
}
