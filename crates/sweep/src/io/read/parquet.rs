//! Rows of a Parquet file, as text.

use super::record::{Record, clean};
use crate::error::Problem;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use std::cell::Cell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) struct ParquetRows {
    rows: RowIter<'static>,
    line: u64,
    cell: String,
}

impl ParquetRows {
    pub fn open(source: impl ChunkReader + 'static) -> Result<(Self, Vec<String>), Problem> {
        guarded(|| {
            let reader = SerializedFileReader::new(source)?;
            let headers = reader
                .metadata()
                .file_metadata()
                .schema()
                .get_fields()
                .iter()
                .map(|field| field.name().to_owned())
                .collect();
            Ok((Self { rows: RowIter::from_file_into(Box::new(reader)), line: 1, cell: String::new() }, headers))
        })
    }

    pub fn next(&mut self, record: &mut Record) -> Result<bool, Problem> {
        self.line += 1;
        (record.line, record.fault) = (self.line, None);
        let Some(row) = guarded(|| self.rows.next().transpose())? else { return Ok(false) };
        record.cells.clear();
        for (_, field) in row.get_column_iter() {
            self.cell.clear();
            let _ = match field {
                Field::Null => Ok(()),
                Field::Str(text) => self.cell.write_str(text),
                Field::Bytes(bytes) => self.cell.write_str(&String::from_utf8_lossy(bytes.data())),
                Field::Double(number) => write!(self.cell, "{number}"),
                Field::Float(number) => write!(self.cell, "{number}"),
                other => guarded(|| Ok(write!(self.cell, "{other}")))?,
            };
            record.cells.push_field(clean(&self.cell));
        }
        Ok(true)
    }
}

thread_local!(static CATCHING: Cell<bool> = const { Cell::new(false) });

/// Whether a panic on this thread would be caught and returned as an error, so that a panic hook can keep quiet.
pub fn is_catching_panics() -> bool {
    CATCHING.get()
}

/// The library panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Problem> {
    CATCHING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(false);
    match outcome {
        Ok(result) => result.map_err(|error| Problem::Parquet(error.to_string())),
        Err(_) => Err(Problem::Parquet("its contents are damaged".to_owned())),
    }
}
