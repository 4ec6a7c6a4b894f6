//! Rows of separated text.

use super::bytes::{Stream, peek};
use super::dialect::{clean, sniff};
use super::{Numbers, Record};
use crate::error::Problem;
use crate::{columns, limits};
use kernelcast_features::text::column_name;
use std::borrow::Cow;
use std::io::{self, Read};

const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct TextRows {
    reader: csv::Reader<Metered>,
    raw: csv::ByteRecord,
    separator: u8,
    header_lines: u64,
    columns: Vec<String>,
    /// For each column, its field in the present rows. A repeated header may bring another order.
    fields: Vec<usize>,
    /// Fields past this many may be missing, since their columns have no name.
    named_width: usize,
    ended_open: bool,
    /// How many comments lay between the rows, and the line of the first.
    pub comments: Option<(u64, u64)>,
}

impl TextRows {
    pub fn open(stream: Stream) -> Result<(Self, Vec<String>, Numbers), Problem> {
        let (sample, stream) = peek(stream, limits::LINE_BYTES)?;
        let is_whole = (sample.len() as u64) < limits::LINE_BYTES;
        let mut sample = decode(&sample).replace("\r\n", "\n").replace('\r', "\n");
        if !is_whole {
            sample.truncate(sample.rfind('\n').ok_or_else(line_too_long)?);
        }
        let dialect = sniff(&sample)?;
        let columns: Vec<String> = dialect.headers.iter().map(|header| column_name(header)).collect();
        let metered = Metered {
            stream,
            lines_to_skip: dialect.header_lines,
            since_record: 0,
            last_byte: b'\n',
            ended_open: false,
        };
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(dialect.separator).has_headers(false).flexible(true).buffer_capacity(BUFFER_BYTES);
        let rows = Self {
            reader: builder.from_reader(metered),
            raw: csv::ByteRecord::new(),
            separator: dialect.separator,
            header_lines: dialect.header_lines as u64,
            fields: (0..columns.len()).collect(),
            named_width: columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            columns,
            ended_open: false,
            comments: None,
        };
        Ok((rows, dialect.headers, dialect.numbers))
    }

    pub fn ends_mid_line(&self) -> bool {
        self.ended_open
    }

    pub fn next(&mut self, record: &mut Record) -> Result<bool, Problem> {
        while self.read_raw(&mut record.line)? {
            if self.separator == b' ' {
                self.raw = self.raw.iter().filter(|field| !field.is_empty()).collect();
            }
            record.cells.clear();
            for &field in &self.fields {
                record.cells.push_field(clean(&decode(self.raw.get(field).unwrap_or_default())));
            }
            let surplus = self.raw.iter().skip(self.fields.len()).any(|field| !field.trim_ascii().is_empty());
            record.wrong_width = (surplus || self.raw.len() < self.named_width).then_some(self.raw.len());
            if (surplus || !record.cells.as_slice().is_empty())
                && !self.is_comment(record)
                && !self.take_header(record)?
            {
                self.ended_open = self.reader.get_ref().ended_open;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_raw(&mut self, line: &mut u64) -> Result<bool, Problem> {
        *line = self.header_lines + self.reader.position().line();
        self.reader.get_mut().since_record = 0;
        let read = self.reader.read_byte_record(&mut self.raw).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => Problem::from_io(error),
            _ => Problem::NotATable("unreadable text"),
        })?;
        let lines_read = self.header_lines + self.reader.position().line() - *line;
        if lines_read > 1 {
            // The reader passes over blank lines, and a quoted cell may hold line ends.
            let inside = self.raw.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            *line += (lines_read - 1).saturating_sub(inside);
            let swallowed_rows = |field: &[u8]| {
                field.contains(&b'\n')
                    && field.iter().filter(|&&b| b == self.separator).count() + 1 >= self.named_width.max(4)
            };
            if inside > 0
                && (self.raw.len() != self.fields.len() || inside == lines_read || self.raw.iter().any(swallowed_rows))
            {
                return Err(Problem::OpenQuote);
            }
        }
        Ok(read)
    }

    fn is_comment(&mut self, record: &Record) -> bool {
        // Under a column of the user's own, `#1` may be a label.
        let commented = self.raw.get(0).is_some_and(|first| first.trim_ascii_start().starts_with(b"#"))
            && (record.wrong_width.is_some() || columns::is_familiar(&self.columns[0]));
        if commented {
            self.comments.get_or_insert((0, record.line)).0 += 1;
        }
        commented
    }

    /// Whether the row is a header again, where two runs were joined. Later rows follow its order.
    fn take_header(&mut self, record: &Record) -> Result<bool, Problem> {
        if record.cells.iter().any(|cell| cell.starts_with(|c: char| c.is_ascii_digit())) {
            return Ok(false);
        }
        let names: Vec<String> = self.raw.iter().map(|field| column_name(clean(&decode(field)))).collect();
        let named = |names: &[String]| names.iter().filter(|name| !name.is_empty()).count();
        let shared = names.iter().filter(|name| !name.is_empty() && self.columns.contains(name)).count();
        if shared * 2 <= named(&self.columns) {
            return Ok(false);
        }
        let places = self
            .columns
            .iter()
            .map(|column| names.iter().position(|name| name == column).or(column.is_empty().then_some(usize::MAX)));
        self.fields = places.collect::<Option<_>>().filter(|_| named(&names) == shared).ok_or(Problem::OtherHeader)?;
        Ok(true)
    }
}

/// UTF-8, or else the Windows code page in which Excel saves.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        // A sample may end inside a character.
        Err(error) if error.error_len().is_none() && bytes.len() as u64 == limits::LINE_BYTES => {
            String::from_utf8_lossy(bytes)
        }
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
    }
}

fn line_too_long() -> Problem {
    Problem::over("bytes in one line", limits::LINE_BYTES)
}

/// The text below the header, with every line ending in one `\n`, and none too long.
struct Metered {
    stream: Stream,
    lines_to_skip: usize,
    since_record: u64,
    last_byte: u8,
    ended_open: bool,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.since_record > limits::LINE_BYTES + BUFFER_BYTES as u64 {
                return Err(io::Error::other(line_too_long()));
            }
            let read = self.stream.read(buffer)?;
            if read == 0 {
                if buffer.is_empty()
                    || self.ended_open
                    || self.lines_to_skip > 0
                    || matches!(self.last_byte, b'\n' | b'\r')
                {
                    return Ok(0);
                }
                (self.ended_open, buffer[0]) = (true, b'\n');
                return Ok(1);
            }
            let kept = self.tidy(&mut buffer[..read]);
            self.since_record += kept as u64;
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

impl Metered {
    /// Moves the bytes to keep to the front, and returns how many there are.
    fn tidy(&mut self, bytes: &mut [u8]) -> usize {
        if self.lines_to_skip == 0 && self.last_byte != b'\r' && !bytes.contains(&b'\r') {
            self.last_byte = bytes[bytes.len() - 1];
            return bytes.len();
        }
        let mut kept = 0;
        for index in 0..bytes.len() {
            let (before, byte) = (std::mem::replace(&mut self.last_byte, bytes[index]), bytes[index]);
            if (before, byte) == (b'\r', b'\n') {
                continue;
            }
            let byte = if byte == b'\r' { b'\n' } else { byte };
            if self.lines_to_skip > 0 {
                self.lines_to_skip -= usize::from(byte == b'\n');
            } else {
                bytes[kept] = byte;
                kept += 1;
            }
        }
        kept
    }
}
