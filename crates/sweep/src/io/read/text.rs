//! Rows of separated text.

use super::dialect::{Dialect, sniff};
use super::record::{Record, clean, is_plain};
use super::stream::{Stream, line_too_long};
use crate::columns;
use crate::error::Problem;
use crate::left_out::RowFault;
use crate::limits;
use kernelcast_features::names::column_name;
use std::io::{self, Chain, Read};

const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct TextRows {
    /// The text below the header, and one more line end, so that the last row has one too.
    reader: csv::Reader<Chain<LineLimit, &'static [u8]>>,
    raw: csv::StringRecord,
    pub dialect: Dialect,
    columns: Vec<String>,
    /// For each column, its field in the present rows. A repeated header may bring another order.
    fields: Vec<usize>,
    /// Fields past this many may be missing, since their columns have no name.
    named_width: usize,
    last_line: u64,
    /// Whether the last row that was given had no line end of its own.
    pub ends_mid_line: bool,
    /// How many comments lay between the rows, and the line of the first.
    pub comments: Option<(u64, u64)>,
}

impl TextRows {
    /// The stream is in UTF-8, and `sample` has its first lines.
    pub fn open(sample: &str, mut stream: Stream) -> Result<Self, Problem> {
        let dialect = sniff(sample)?;
        io::copy(&mut stream.by_ref().take(dialect.header_bytes), &mut io::sink()).map_err(Problem::from_io)?;

        // The csv crate's line count lags if it stops at the `\r` of a `\r\n`. Cells are trimmed anyway.
        let terminator = if dialect.has_lone_returns { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let reader = csv::ReaderBuilder::new()
            .delimiter(dialect.separator)
            .terminator(terminator)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(LineLimit { stream, bytes_read: 0, row_start: 0 }.chain(&b"\n"[..]));
        let columns: Vec<String> = dialect.headers.iter().map(|header| column_name(header)).collect();
        Ok(Self {
            reader,
            raw: csv::StringRecord::new(),
            last_line: dialect.header_lines,
            dialect,
            fields: (0..columns.len()).collect(),
            named_width: columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            columns,
            ends_mid_line: false,
            comments: None,
        })
    }

    /// Reads on past blank lines, comments and repeated headers.
    pub fn next(&mut self, record: &mut Record) -> Result<bool, Problem> {
        while self.read_raw(&mut record.line)? {
            if self.is_plain_row() {
                std::mem::swap(&mut record.cells, &mut self.raw);
                record.fault = None;
                self.ends_mid_line = self.has_read_added_line_end();
                return Ok(true);
            }
            if self.dialect.separator == b' ' {
                self.raw = self.raw.iter().filter(|field| !matches!(*field, "" | "\r")).collect();
            }
            record.cells.clear();
            for &field in &self.fields {
                record.cells.push_field(clean(self.raw.get(field).unwrap_or_default()));
            }
            let has_surplus = self.raw.iter().skip(self.fields.len()).any(|field| !field.trim_ascii().is_empty());
            let fault = RowFault::FieldCount { found: self.raw.len(), expected: self.fields.len() };
            record.fault = (has_surplus || self.raw.len() < self.named_width).then_some(fault);
            let is_blank = !has_surplus && record.cells.as_slice().is_empty();
            if !is_blank && !self.take_comment(record) && !self.take_header(record)? {
                self.ends_mid_line = self.has_read_added_line_end();
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the fields that were just read are a row as they stand, as most are. One with a number is no header.
    fn is_plain_row(&self) -> bool {
        let mut has_number = false;
        for (place, (cell, &field)) in self.raw.as_byte_record().iter().zip(&self.fields).enumerate() {
            if field != place || !is_plain(cell) {
                return false;
            }
            has_number |= cell[0].is_ascii_digit();
        }
        has_number && self.raw.len() == self.fields.len()
    }

    /// Reads the next fields, and sets the line on which they start.
    fn read_raw(&mut self, line: &mut u64) -> Result<bool, Problem> {
        *line = self.last_line + 1;
        self.reader.get_mut().get_mut().0.row_start = self.reader.position().byte();
        let has_row = self.reader.read_record(&mut self.raw).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => Problem::from_io(error),
            _ => Problem::NotUtf8,
        })?;
        // The reader passes over blank lines, and a quoted cell may hold line ends.
        let line_end = if self.dialect.has_lone_returns { b'\r' } else { b'\n' };
        let line_ends = self.raw.as_slice().bytes().map(|byte| byte == line_end);
        // Finding that there is none is vectorised better than counting them.
        let spans_lines = line_ends.clone().fold(false, |found, is_end| found | is_end);
        let inner_lines = if spans_lines { line_ends.map(u64::from).sum() } else { 0 };
        self.last_line = (*line + inner_lines).max(self.dialect.header_lines + self.reader.position().line() - 1);
        *line = self.last_line - inner_lines;
        if inner_lines > 0 && self.has_open_quote() {
            return Err(Problem::OpenQuote);
        }
        Ok(has_row)
    }

    /// Of a row that spans lines: whether it has swallowed other rows, or the rest of the file.
    fn has_open_quote(&self) -> bool {
        let separator = char::from(self.dialect.separator);
        let holds_a_row = |field: &str| {
            field.trim_end().contains(['\r', '\n']) && field.matches(separator).count() + 1 >= self.named_width.max(4)
        };
        self.raw.len() != self.fields.len()
            || (self.has_read_added_line_end() && self.raw.as_slice().ends_with('\n'))
            || self.raw.iter().any(holds_a_row)
    }

    fn has_read_added_line_end(&self) -> bool {
        self.reader.position().byte() > self.reader.get_ref().get_ref().0.bytes_read
    }

    /// Counts the row if it is a comment.
    fn take_comment(&mut self, record: &Record) -> bool {
        // Under a column of the user's own, `#1` may be a label.
        let is_comment = self.raw.get(0).is_some_and(|first| first.trim_ascii_start().starts_with('#'))
            && (record.fault.is_some() || columns::is_familiar(&self.columns[0]));
        if is_comment {
            self.comments.get_or_insert((0, record.line)).0 += 1;
        }
        is_comment
    }

    /// Whether the row is a header again, where two runs were joined. Later rows follow its order.
    fn take_header(&mut self, record: &Record) -> Result<bool, Problem> {
        if record.cells.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit())) {
            return Ok(false);
        }
        let names: Vec<String> = self.raw.iter().map(|field| column_name(clean(field))).collect();
        let named = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
        let shared = names.iter().filter(|name| !name.is_empty() && self.columns.contains(name)).count();
        if shared * 2 <= named(&self.columns) {
            return Ok(false);
        }
        if named(&names) != shared {
            return Err(Problem::OtherHeader);
        }
        for (index, column) in self.columns.iter().enumerate() {
            let repeats_before = self.columns[..index].iter().filter(|earlier| *earlier == column).count();
            self.fields[index] = match (0..names.len()).filter(|&field| names[field] == *column).nth(repeats_before) {
                Some(index) => index,
                None if column.is_empty() => usize::MAX,
                None => return Err(Problem::OtherHeader),
            };
        }
        Ok(true)
    }
}

/// Stops a row from growing without bound.
struct LineLimit {
    stream: Stream,
    bytes_read: u64,
    row_start: u64,
}

impl Read for LineLimit {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_read > self.row_start + limits::LINE_BYTES + BUFFER_BYTES as u64 {
            return Err(io::Error::other(line_too_long()));
        }
        let count = self.stream.read(buffer)?;
        self.bytes_read += count as u64;
        Ok(count)
    }
}
