//! Rows of a log of nccl-tests.

use super::record::Record;
use super::stream::{Lines, Stream};
use crate::error::Problem;
use crate::limits;
use crate::profiles::nccl_tests::{COLUMNS, Line, Log};

pub(super) struct LogRows {
    lines: Lines,
    log: Log,
    bytes_read: u64,
    /// How many runs on messages of 0 bytes it passed over, and the line of the first.
    pub empty_messages: Option<(u64, u64)>,
}

impl LogRows {
    pub fn open(sample: &str, stream: Stream) -> (Self, Vec<String>) {
        let rows = Self { lines: Lines::new(sample, stream), log: Log::default(), bytes_read: 0, empty_messages: None };
        (rows, COLUMNS.map(str::to_owned).into())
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
                    (record.cells, record.fault) = (COLUMNS.iter().map(|_| "").collect(), Some(fault))
                }
                Line::EmptyMessage => {
                    self.empty_messages.get_or_insert((0, record.line)).0 += 1;
                    continue;
                }
                Line::Other => continue,
            }
            return Ok(true);
        }
    }
}
