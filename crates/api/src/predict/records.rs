//! A block of a file's rows. Blocks let a table of any length stream through.

use super::rows::QueryRows;
use crate::refusal::Refusal;
use kernelcast_sweep::{NumberFault, Numbers, Reader, Record, TableError};
use std::borrow::Cow;

/// Enough to keep all cores busy, and little enough to stay in the cache.
const MAX_ROWS: usize = 16_384;
const MAX_BYTES: usize = 16 << 20;

pub struct Records {
    /// Only the first `count` are of this block. The others keep their buffers for the next.
    records: Vec<Record>,
    count: usize,
    numbers: Numbers,
}

impl Records {
    pub fn new(reader: &Reader) -> Self {
        Self { records: Vec::new(), count: 0, numbers: reader.numbers }
    }

    /// Replaces the rows by the reader's next ones. Returns whether there may be more.
    pub fn refill(&mut self, reader: &mut Reader) -> Result<bool, TableError> {
        let mut bytes = 0;
        self.count = 0;
        while self.count < MAX_ROWS && bytes < MAX_BYTES {
            if self.count == self.records.len() {
                self.records.push(Record::default());
            }
            let record = &mut self.records[self.count];
            if !reader.next(record)? {
                return Ok(false);
            }
            bytes += record.cells.as_slice().len() + size_of::<usize>() * record.cells.len();
            self.count += 1;
        }
        Ok(true)
    }

    pub fn rows(&self) -> &[Record] {
        &self.records[..self.count]
    }
}

impl QueryRows for Records {
    #[inline]
    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        self.records[row].cells[column].into()
    }

    #[inline]
    fn number(&self, row: usize, column: usize) -> Result<f64, NumberFault> {
        self.numbers.parse_count(&self.records[row].cells[column])
    }

    #[inline]
    fn is_filled(&self, row: usize, column: usize) -> bool {
        self.records[row].cells.range(column).is_some_and(|bytes| !bytes.is_empty())
    }

    #[inline]
    fn repeats_previous(&self, row: usize, column: usize) -> bool {
        self.records[row].cells.as_byte_record()[column] == self.records[row - 1].cells.as_byte_record()[column]
    }

    #[inline]
    fn fault(&self, row: usize) -> Option<Refusal> {
        self.records[row].fault.clone().map(Refusal::BadRow)
    }
}
