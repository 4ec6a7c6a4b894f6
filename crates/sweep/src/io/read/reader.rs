//! One reader for every format. The format is told from the contents.

use super::contents::{self, Contents};
use super::numbers::Numbers;
use super::parquet::ParquetRows;
use super::record::Record;
use super::stream::Stream;
use super::text::TextRows;
use crate::error::{Problem, TableError};
use crate::limits;
use crate::location::Location;
use crate::schema::columns;
use crate::warning::Warning;
use kernelcast_features::names::column_name;
use std::fs::File;
use std::io::{self, Cursor};
use std::path::Path;
use std::sync::Arc;

pub struct Reader {
    pub name: Arc<str>,
    /// As the file spells them.
    pub headers: Vec<String>,
    /// Under their canonical names.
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
            Ok(if contents::is_parquet_file(&mut file) {
                Contents::ParquetFile(file)
            } else {
                contents::sniff(Box::new(file))?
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

    pub fn location(&self, line: u64) -> Location {
        Location { is_in_file: !matches!(self.rows, Rows::Made(..)), ..Location::new(&self.name, line) }
    }

    fn from_stream(name: &str, stream: Stream) -> Result<Self, TableError> {
        Self::new(name, contents::sniff(stream))
    }

    fn new(name: &str, contents: Result<Contents, Problem>) -> Result<Self, TableError> {
        let parquet = |(rows, headers)| (Rows::Parquet(Box::new(rows)), headers, Numbers::PLAIN);
        let opened = contents.and_then(|contents| match contents {
            Contents::Text(stream) => {
                let rows = TextRows::open(stream)?;
                let (headers, numbers) = (rows.dialect.headers.clone(), rows.dialect.numbers);
                Ok((Rows::Text(Box::new(rows)), headers, numbers))
            }
            Contents::ParquetFile(file) => ParquetRows::open(file).map(parquet),
            Contents::ParquetBytes(bytes) => ParquetRows::open(bytes::Bytes::from(bytes)).map(parquet),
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
        matches!(&self.rows, Rows::Text(rows) if rows.ends_mid_line)
    }

    /// Once all is read: a warning about the comments between the rows, if there were any.
    pub fn comment_warning(&self) -> Option<Warning> {
        let Rows::Text(rows) = &self.rows else { return None };
        let (count, first_line) = rows.comments?;
        Some(Warning::Comments { file: self.name.clone(), count, first_line })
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
