//! Rows of a benchmark's log, which is read line by line.

use super::record::Record;
use super::stream::{Lines, Stream};
use crate::error::Problem;
use crate::limits;
use crate::profiles::log::{Line, Log};

pub(super) struct LogRows {
    lines: Lines,
    log: Box<dyn Log>,
    bytes_read: u64,
    /// Whether the last row that was given had no line end.
    pub ends_mid_line: bool,
    /// How many runs on messages of 0 bytes it passed over, and the line of the first.
    pub empty_messages: Option<(u64, u64)>,
}

impl LogRows {
    pub fn open(log: Box<dyn Log>, sample: &str, stream: Stream) -> (Self, Vec<String>) {
        let headers = log.columns().iter().map(|&column| column.to_owned()).collect();
        let lines = Lines::new(sample, stream);
        (Self { lines, log, bytes_read: 0, ends_mid_line: false, empty_messages: None }, headers)
    }

    pub fn next(&mut self, record: &mut Record) -> Result<bool, Problem> {
        loop {
            record.line = self.lines.number + 1;
            let Some(line) = self.lines.next()? else { return Ok(false) };
            // Most of a log may be other lines than rows.
            self.bytes_read += line.len() as u64 + 1;
            if self.bytes_read > limits::TABLE_BYTES {
                return Err(Problem::over("bytes in one table", limits::TABLE_BYTES));
            }
            match self.log.read(&line) {
                Line::Row(cells) => (record.cells, record.fault) = (cells.iter().collect(), None),
                Line::Broken(fault) => {
                    (record.cells, record.fault) = (self.log.columns().iter().map(|_| "").collect(), Some(fault))
                }
                Line::EmptyMessage => {
                    self.empty_messages.get_or_insert((0, record.line)).0 += 1;
                    continue;
                }
                Line::Other => continue,
            }
            self.ends_mid_line = !self.lines.had_line_end();
            return Ok(true);
        }
    }

    /// Once all is read: the first line of each run that gave no row.
    pub fn runs_without_rows(&self) -> Vec<u64> {
        self.log.runs_without_rows()
    }
}
