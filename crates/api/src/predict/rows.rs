//! What answering needs from a table, whether that is a file or a frame in memory.

use crate::refusal::Refusal;
use kernelcast_features::step::columns::Cells;
use kernelcast_features::step::{Step, StepError};
use kernelcast_sweep::{NumberFault, is_blank};
use std::borrow::Cow;

pub trait QueryRows: Sync {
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

/// One row of a table, and values that take the place of its own.
pub struct NamedRow<'a, R> {
    pub table: &'a R,
    pub row: usize,
    /// The index and name of each column that may be asked for.
    pub columns: &'a [(usize, String)],
    pub overrides: &'a [(String, String)],
}

impl<R: QueryRows> NamedRow<'_, R> {
    pub fn step(&self) -> Result<Step, StepError> {
        Step::read(self)
    }

    fn index(&self, column: &str) -> Option<usize> {
        self.columns.iter().find(|(_, name)| name == column).map(|(index, _)| *index)
    }

    fn overridden(&self, column: &str) -> Option<&String> {
        self.overrides.iter().find(|(name, _)| name == column).map(|(_, value)| value)
    }
}

impl<R: QueryRows> Cells for NamedRow<'_, R> {
    fn text(&self, column: &str) -> Option<String> {
        let from_table = || Some(self.table.text(self.row, self.index(column)?).into_owned());
        self.overridden(column).cloned().or_else(from_table).filter(|cell| !is_blank(cell))
    }

    fn number(&self, column: &str) -> Option<f64> {
        match self.overridden(column) {
            Some(value) => value.parse().ok(),
            None => self.table.number(self.row, self.index(column)?).ok(),
        }
    }
}
