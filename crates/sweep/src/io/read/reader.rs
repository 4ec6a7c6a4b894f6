//! One reader for every format. The format is told from the contents.

use super::contents::{self, Contents};
use super::json_lines::{self, JsonRows};
use super::nccl_log::LogRows;
use super::numbers::Numbers;
use super::parquet::ParquetRows;
use super::record::Record;
use super::stream::{Stream, peek_lines};
use super::text::TextRows;
use crate::error::{Problem, TableError};
use crate::limits;
use crate::location::Location;
use crate::profiles::{dynamo, nccl_tests};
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
    allows_new_columns: bool,
}

enum Rows {
    Text(Box<TextRows>),
    Parquet(Box<ParquetRows>),
    Json(Box<JsonRows>),
    Log(Box<LogRows>),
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
        Self::with_rows(name, headers, Rows::Made(Box::new(rows), 0))
    }

    pub fn location(&self, line: u64) -> Location {
        Location { is_in_file: !matches!(self.rows, Rows::Made(..)), ..Location::new(&self.name, line) }
    }

    fn from_stream(name: &str, stream: Stream) -> Result<Self, TableError> {
        Self::new(name, contents::sniff(stream))
    }

    fn new(name: &str, contents: Result<Contents, Problem>) -> Result<Self, TableError> {
        let parquet = |(rows, headers)| (Rows::Parquet(Box::new(rows)), headers);
        let opened = contents.and_then(|contents| match contents {
            Contents::Text(stream) => open_text(stream),
            Contents::ParquetFile(file) => ParquetRows::open(file).map(parquet),
            Contents::ParquetBytes(bytes) => ParquetRows::open(bytes::Bytes::from(bytes)).map(parquet),
        });
        let (rows, headers) = opened.map_err(|problem| problem.in_file(name))?;
        Self::with_rows(name, headers, rows)
    }

    fn with_rows(name: &str, headers: Vec<String>, rows: Rows) -> Result<Self, TableError> {
        let columns = column_names(&headers).map_err(|problem| problem.in_file(name))?;
        let numbers = if let Rows::Text(rows) = &rows { rows.dialect.numbers } else { Numbers::PLAIN };
        Ok(Self { name: name.into(), headers, columns, numbers, rows, allows_new_columns: false })
    }

    /// Lets `headers` and `columns` grow when a late line of JSON has a new field. Otherwise that is an error.
    pub(crate) fn allow_new_columns(&mut self) {
        self.allows_new_columns = true;
    }

    /// Whether it is separated text, whose numbers may be written in any locale.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.rows, Rows::Text(_))
    }

    /// Reads the next row into `record`. Returns false at the end.
    pub fn next(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let read = match &mut self.rows {
            Rows::Text(rows) => rows.next(record),
            Rows::Parquet(rows) => rows.next(record),
            Rows::Log(rows) => rows.next(record),
            Rows::Json(rows) => rows.next(record).and_then(|has_row| {
                for header in &rows.headers[self.headers.len()..] {
                    if !self.allows_new_columns {
                        return Err(Problem::LateColumn(header.clone()));
                    }
                    self.headers.push(header.clone());
                    self.columns.push(canonical_name(header));
                }
                Ok(has_row)
            }),
            Rows::Made(rows, line) => {
                *line += 1;
                Ok(rows.next().map(|cells| *record = Record { cells, line: *line, fault: None }).is_some())
            }
        };
        read.map_err(|problem| problem.at(&self.name, record.line))
    }

    /// Once all is read: whether the last row had no line end, and so may be cut short.
    pub fn ends_mid_line(&self) -> bool {
        matches!(&self.rows, Rows::Text(rows) if rows.ends_mid_line)
    }

    /// Once all is read: a warning about the lines that it passed over, if there were any.
    pub fn warning(&self) -> Option<Warning> {
        let file = self.name.clone();
        match &self.rows {
            Rows::Text(rows) => rows.comments.map(|(count, first_line)| Warning::Comments { file, count, first_line }),
            Rows::Log(rows) => {
                rows.empty_messages.map(|(count, first_line)| Warning::EmptyMessages { file, count, first_line })
            }
            _ => None,
        }
    }
}

fn open_text(stream: Stream) -> Result<(Rows, Vec<String>), Problem> {
    let (sample, stream) = peek_lines(stream)?;
    if json_lines::recognises(&sample) {
        let rows = JsonRows::open(&sample, stream)?;
        let headers = rows.headers.clone();
        return Ok((Rows::Json(Box::new(rows)), headers));
    }
    if sample.trim_start().strip_prefix('[').is_some_and(json_lines::recognises) {
        return Err(Problem::NotATable("a JSON array (`jq -c '.[]'` makes JSON Lines of it)"));
    }
    if nccl_tests::recognises(&sample) {
        let (rows, headers) = LogRows::open(&sample, stream);
        return Ok((Rows::Log(Box::new(rows)), headers));
    }
    let rows = TextRows::open(&sample, stream)?;
    let headers = rows.dialect.headers.clone();
    Ok((Rows::Text(Box::new(rows)), headers))
}

fn canonical_name(header: &str) -> String {
    dynamo::bare_name(&column_name(header)).to_owned()
}

pub(crate) fn column_names(headers: &[String]) -> Result<Vec<String>, Problem> {
    if headers.len() > limits::COLUMNS {
        return Err(Problem::over("columns", limits::COLUMNS as u64));
    }
    let mut names: Vec<String> = headers.iter().map(|header| canonical_name(header)).collect();
    if dynamo::is_log(names.iter().map(String::as_str)) && !names.iter().any(|name| name == "framework") {
        names.iter_mut().filter(|name| *name == "version").for_each(|name| *name = dynamo::FORMAT_VERSION.to_owned());
    }
    match names.iter().enumerate().find(|(index, name)| !columns::is_index(name) && names[..*index].contains(name)) {
        Some((_, name)) => Err(Problem::RepeatedColumn(name.clone())),
        None => Ok(names),
    }
}
