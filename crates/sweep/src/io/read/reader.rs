//! One reader for every format. The format is told from the contents.

use super::contents::{self, Contents};
use super::header::{Header, canonical_name};
use super::json_lines::{self, JsonRows};
use super::log::LogRows;
use super::parquet::ParquetRows;
use super::record::Record;
use super::stream::{Stream, peek_lines};
use super::text::TextRows;
use crate::error::{Problem, TableError};
use crate::location::Location;
use crate::numbers::Numbers;
use crate::profiles::{self, cutlass};
use crate::warning::Warning;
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
    /// The file's first columns. Lines of JSON may add more.
    header: Header,
    cutlass: Option<cutlass::Profile>,
    rows: RowSource,
    allows_new_columns: bool,
}

enum RowSource {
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
        Self::with_rows(name, headers, RowSource::Made(Box::new(rows), 0))
    }

    pub fn location(&self, line: u64) -> Location {
        Location { is_in_file: !matches!(self.rows, RowSource::Made(..)), ..Location::new(&self.name, line) }
    }

    fn from_stream(name: &str, stream: Stream) -> Result<Self, TableError> {
        Self::new(name, contents::sniff(stream))
    }

    fn new(name: &str, contents: Result<Contents, Problem>) -> Result<Self, TableError> {
        let parquet = |(rows, headers)| (RowSource::Parquet(Box::new(rows)), headers);
        let opened = contents.and_then(|contents| match contents {
            Contents::Text(stream) => open_text(stream),
            Contents::ParquetFile(file) => ParquetRows::open(file).map(parquet),
            Contents::ParquetBytes(bytes) => ParquetRows::open(bytes::Bytes::from(bytes)).map(parquet),
        });
        let (rows, headers) = opened.map_err(|problem| problem.in_file(name))?;
        Self::with_rows(name, headers, rows)
    }

    fn with_rows(name: &str, headers: Vec<String>, rows: RowSource) -> Result<Self, TableError> {
        let header = Header::new(&headers).map_err(|problem| problem.in_file(name))?;
        Ok(Self {
            name: name.into(),
            headers: header.spellings.clone(),
            columns: header.columns.clone(),
            numbers: if let RowSource::Text(rows) = &rows { rows.dialect.numbers } else { Numbers::PLAIN },
            cutlass: cutlass::Profile::of(&header.columns),
            header,
            rows,
            allows_new_columns: false,
        })
    }

    /// Lets `headers` and `columns` grow when a late line of JSON has a new field. Otherwise that is an error.
    pub(crate) fn allow_new_columns(&mut self) {
        self.allows_new_columns = true;
    }

    /// Whether it is separated text, whose numbers may be written in any locale.
    pub(crate) fn is_text(&self) -> bool {
        matches!(self.rows, RowSource::Text(_))
    }

    /// Reads the next row into `record`. Returns false at the end.
    pub fn next(&mut self, record: &mut Record) -> Result<bool, TableError> {
        let read = match &mut self.rows {
            RowSource::Text(rows) => rows.next(record),
            RowSource::Parquet(rows) => rows.next(record),
            RowSource::Log(rows) => rows.next(record),
            RowSource::Json(rows) => rows.next(record).and_then(|has_row| {
                for header in &rows.headers[self.headers.len() + self.header.repeats.len()..] {
                    if !self.allows_new_columns {
                        return Err(Problem::LateColumn(header.clone()));
                    }
                    self.headers.push(header.clone());
                    self.columns.push(canonical_name(header));
                }
                Ok(has_row)
            }),
            RowSource::Made(rows, line) => {
                *line += 1;
                Ok(rows.next().map(|cells| *record = Record { cells, line: *line, fault: None }).is_some())
            }
        };
        let finish = |has_row| if has_row { self.finish_row(record).map(|()| true) } else { Ok(false) };
        read.and_then(finish).map_err(|problem| problem.at(&self.name, record.line))
    }

    /// Makes a cell for each column of a cell for each field.
    fn finish_row(&self, record: &mut Record) -> Result<(), Problem> {
        if !self.header.repeats.is_empty() {
            if record.fault.is_none() {
                self.header.check_repeats(|field| record.cells.get(field).unwrap_or_default().to_owned())?;
            }
            let is_repeat = |field: usize| self.header.repeats.iter().any(|&(repeat, _)| repeat == field);
            let kept = record.cells.iter().enumerate().filter(|(field, _)| !is_repeat(*field));
            record.cells = kept.map(|(_, cell)| cell).collect();
        }
        if let Some(profile) = self.cutlass.as_ref().filter(|_| record.fault.is_none()) {
            record.fault = profile.failure(&record.cells);
            record.cells = profile.with_plain_dtype(&record.cells);
        }
        Ok(())
    }

    /// Once all is read: whether the last row had no line end, and so may be cut short.
    pub fn ends_mid_line(&self) -> bool {
        match &self.rows {
            RowSource::Text(rows) => rows.ends_mid_line,
            RowSource::Log(rows) => rows.ends_mid_line,
            _ => false,
        }
    }

    /// Once all is read: what to say of the lines that it passed over.
    pub fn warnings(&self) -> Vec<Warning> {
        let (file, mut warnings) = (self.name.clone(), Vec::new());
        match &self.rows {
            RowSource::Text(rows) => {
                warnings.extend(rows.comments.map(|(count, first_line)| Warning::Comments { file, count, first_line }));
            }
            RowSource::Log(rows) => {
                if let Some((count, first_line)) = rows.empty_messages {
                    warnings.push(Warning::EmptyMessages { file: file.clone(), count, first_line });
                }
                let lines = rows.runs_without_rows();
                warnings.extend((!lines.is_empty()).then_some(Warning::RunsWithoutRows { file, lines }));
            }
            _ => {}
        }
        warnings
    }
}

fn open_text(stream: Stream) -> Result<(RowSource, Vec<String>), Problem> {
    let (sample, stream) = peek_lines(stream)?;
    if json_lines::recognises(&sample) {
        let rows = JsonRows::open(&sample, stream)?;
        let headers = rows.headers.clone();
        return Ok((RowSource::Json(Box::new(rows)), headers));
    }
    if sample.trim_start().strip_prefix('[').is_some_and(json_lines::recognises) {
        return Err(Problem::NotATable("a JSON array (`jq -c '.[]'` makes JSON Lines of it)"));
    }
    if let Some(log) = profiles::log_of(&sample) {
        let (rows, headers) = LogRows::open(log, &sample, stream);
        return Ok((RowSource::Log(Box::new(rows)), headers));
    }
    let rows = TextRows::open(&sample, stream)?;
    let headers = rows.dialect.headers.clone();
    Ok((RowSource::Text(Box::new(rows)), headers))
}
