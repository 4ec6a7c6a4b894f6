//! Bytes that can be read only once, such as a pipe's.

use crate::error::Problem;
use crate::limits;
use std::io::{self, BufRead, BufReader, Cursor, Read};

pub(super) type Stream = Box<dyn Read + Send>;

/// The first bytes of a stream, and the stream with them put back.
pub(super) fn peek(mut stream: Stream, max_bytes: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(max_bytes).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// The whole lines at the start of a stream of UTF-8, and the stream with them put back.
pub(super) fn peek_lines(stream: Stream) -> Result<(String, Stream), Problem> {
    let (mut sample, stream) = peek(stream, limits::LINE_BYTES).map_err(Problem::from_io)?;
    if sample.len() as u64 == limits::LINE_BYTES {
        let last_line_end = sample.iter().rposition(|byte| b"\r\n".contains(byte)).ok_or_else(line_too_long)?;
        sample.truncate(last_line_end + 1);
        sample.pop_if(|byte| *byte == b'\r');
    }
    Ok((String::from_utf8_lossy(&sample).into_owned(), stream))
}

pub(super) fn line_too_long() -> Problem {
    Problem::over("bytes in one line", limits::LINE_BYTES)
}

/// The lines of a stream of UTF-8, however they end.
pub(super) struct Lines {
    stream: BufReader<Stream>,
    line_end: u8,
    bytes: Vec<u8>,
    /// Of the line that was given last, counted from 1.
    pub number: u64,
}

impl Lines {
    /// `sample` has the stream's first lines.
    pub fn new(sample: &str, stream: Stream) -> Self {
        let line_end = if sample.contains('\r') && !sample.contains('\n') { b'\r' } else { b'\n' };
        Self { stream: BufReader::new(stream), line_end, bytes: Vec::new(), number: 0 }
    }

    pub fn had_line_end(&self) -> bool {
        self.bytes.last() == Some(&self.line_end)
    }

    /// The next line, without the spaces around it.
    pub fn next(&mut self) -> Result<Option<String>, Problem> {
        self.bytes.clear();
        self.number += 1;
        let mut limited = self.stream.by_ref().take(limits::LINE_BYTES + 1);
        let length = limited.read_until(self.line_end, &mut self.bytes).map_err(Problem::from_io)?;
        if length as u64 > limits::LINE_BYTES {
            return Err(line_too_long());
        }
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{1a}');
        Ok((length > 0).then(|| String::from_utf8_lossy(&self.bytes).trim_matches(is_padding).to_owned()))
    }
}
