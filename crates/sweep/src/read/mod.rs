//! Rows from a file of any supported kind, one at a time. The kind is told from the contents.

mod bytes;
mod dialect;
mod numbers;
mod parquet;
mod text;

pub use self::parquet::is_catching_panics;
pub use numbers::{NumberFault, Numbers};

use self::bytes::Contents;
use self::parquet::ParquetRows;
use self::text::TextRows;
use crate::error::{Problem, TableError};
use crate::{columns, limits};
use kernelcast_features::text::column_name;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

/// One row: a trimmed cell for each column.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub cells: csv::StringRecord,
    /// Counted from 1. In a Parquet file the first row is line 2, as it would be under a header.
    pub line: u64,
    /// How many fields the line had, if that is not how many columns there are.
    pub wrong_width: Option<usize>,
}

pub struct Reader {
    pub name: Arc<str>,
    /// As the file spells them.
    pub headers: Vec<String>,
    /// Under their usual names.
    pub columns: Vec<String>,
    pub numbers: Numbers,
    rows: Rows,
}

enum Rows {
    Text(Box<TextRows>),
    Parquet(Box<ParquetRows>),
    /// With the number of the last one given.
    Made(Box<dyn Iterator<Item = csv::StringRecord> + Send>, u64),
}

impl Reader {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, TableError> {
        if path == Path::new("-") {
            return Self::from_stream("standard input", Box::new(io::stdin()));
        }
        let name = path.display().to_string();
        let open = || -> Result<_, Problem> {
            let mut file = File::open(path).map_err(Problem::Unreadable)?;
            // Parquet is read from its end, so a file that can seek need not be held in memory.
            Ok(if bytes::is_parquet_file(&mut file) {
                Contents::ParquetFile(file)
            } else {
                bytes::unwrap(Box::new(file))?
            })
        };
        Self::new(&name, open())
    }

    pub fn from_bytes(name: &str, contents: Vec<u8>) -> Result<Self, TableError> {
        Self::from_stream(name, Box::new(Cursor::new(contents)))
    }

    /// Rows that come from no file. Each has a cell for each header.
    pub fn from_rows(
        name: &str,
        headers: Vec<String>,
        rows: impl Iterator<Item = csv::StringRecord> + Send + 'static,
    ) -> Result<Self, TableError> {
        let columns = column_names(&headers).map_err(|problem| problem.in_file(name))?;
        Ok(Self { name: name.into(), headers, columns, numbers: Numbers::PLAIN, rows: Rows::Made(Box::new(rows), 0) })
    }

    /// Where a record is, for a message.
    pub fn place(&self, line: u64) -> String {
        format!("{}, {} {line}", self.name, if matches!(self.rows, Rows::Made(..)) { "row" } else { "line" })
    }

    fn from_stream(name: &str, stream: Box<dyn Read + Send>) -> Result<Self, TableError> {
        Self::new(name, bytes::unwrap(stream))
    }

    fn new(name: &str, contents: Result<Contents, Problem>) -> Result<Self, TableError> {
        let parquet = |(rows, headers)| (Rows::Parquet(Box::new(rows)), headers, Numbers::PLAIN);
        let opened = contents.and_then(|contents| match contents {
            Contents::Text(stream) => {
                TextRows::open(stream).map(|(rows, headers, numbers)| (Rows::Text(Box::new(rows)), headers, numbers))
            }
            Contents::ParquetFile(file) => ParquetRows::open(file).map(parquet),
            Contents::ParquetBytes(bytes) => ParquetRows::open(::bytes::Bytes::from(bytes)).map(parquet),
        });
        let (rows, headers, numbers) = opened.map_err(|problem| problem.in_file(name))?;
        let columns = column_names(&headers).map_err(|problem| problem.in_file(name))?;
        Ok(Self { name: name.into(), headers, columns, numbers, rows })
    }

    /// Reads the next row into `record`. Returns false at the end.
    pub fn next(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let read = match &mut self.rows {
            Rows::Text(rows) => rows.next(record),
            Rows::Parquet(rows) => rows.next(record),
            Rows::Made(rows, line) => {
                *line += 1;
                Ok(rows.next().map(|cells| *record = Record { cells, line: *line, wrong_width: None }).is_some())
            }
        };
        read.map_err(|problem| problem.at(&self.name, record.line))
    }

    /// Once all is read: whether the last row had no line end, and so may be cut short.
    pub fn ends_mid_line(&self) -> bool {
        matches!(&self.rows, Rows::Text(rows) if rows.ends_mid_line())
    }

    /// Once all is read: a message about the comments between the rows, if there were any.
    pub fn comment_warning(&self) -> Option<String> {
        let Rows::Text(rows) = &self.rows else { return None };
        let (count, first) = rows.comments?;
        Some(format!("{}: passed over {count} lines that start with #, the first at line {first}", self.name))
    }
}

pub(crate) fn column_names(headers: &[String]) -> Result<Vec<String>, Problem> {
    if headers.len() > limits::COLUMNS {
        return Err(Problem::over("columns", limits::COLUMNS as u64));
    }
    let names: Vec<String> = headers.iter().map(|header| column_name(header)).collect();
    match names.iter().enumerate().find(|(index, name)| !columns::is_index(name) && names[..*index].contains(name)) {
        Some((_, name)) => Err(Problem::RepeatedColumn(name.clone())),
        None => Ok(names),
    }
}
