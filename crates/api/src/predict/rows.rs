//! What answering needs from a table, whether that is a file or a frame in memory.

use crate::refusal::Refusal;
use kernelcast_sweep::NumberFault;
use std::borrow::Cow;

pub trait Rows: Sync {
    /// Empty for a missing value.
    fn text(&self, row: usize, column: usize) -> Cow<'_, str>;

    fn number(&self, row: usize, column: usize) -> Result<f64, NumberFault>;

    fn is_filled(&self, row: usize, column: usize) -> bool {
        !self.text(row, column).is_empty()
    }

    /// Whether a cell is known to equal the one above it. A frame can tell without making text.
    fn repeats_previous(&self, row: usize, column: usize) -> bool {
        self.text(row, column) == self.text(row - 1, column)
    }

    /// What is wrong with a row as a whole, if anything is.
    fn fault(&self, _row: usize) -> Option<Refusal> {
        None
    }
}
