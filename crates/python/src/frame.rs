//! A frame's columns, as NumPy arrays.

use crate::error::bad_input;
use kernelcast_api::predict::QueryRows;
use kernelcast_sweep::{NumberFault, Numbers, Table, TableError};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use std::borrow::Cow;

/// What `_frames.encode` gives.
#[derive(FromPyObject)]
pub struct PyFrame<'py> {
    headers: Vec<String>,
    rows: usize,
    columns: Vec<PyColumn<'py>>,
}

#[derive(FromPyObject)]
enum PyColumn<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Coded(PyReadonlyArray1<'py, i32>, Vec<String>),
}

/// The same frame, in a form that threads can read without the GIL.
pub struct Frame<'a> {
    pub headers: &'a [String],
    pub rows: usize,
    columns: Vec<Column<'a>>,
}

enum Column<'a> {
    /// NaN is an empty cell.
    Numbers(&'a [f64]),
    /// A code for each row, or one for all, and each code's text. Any other code is an empty cell.
    Coded { codes: &'a [i32], values: &'a [String] },
}

impl PyFrame<'_> {
    pub fn borrow(&self) -> PyResult<Frame<'_>> {
        let mut columns = Vec::new();
        for column in &self.columns {
            columns.push(match column {
                PyColumn::Numbers(numbers) => Column::Numbers(numbers.as_slice()?),
                PyColumn::Coded(codes, values) => Column::Coded { codes: codes.as_slice()?, values },
            });
        }
        let is_whole = |column: &Column| match column {
            Column::Numbers(numbers) => numbers.len() == self.rows,
            Column::Coded { codes, .. } => codes.len() == self.rows || codes.len() == 1,
        };
        if columns.len() != self.headers.len() || !columns.iter().all(is_whole) {
            return Err(bad_input("a frame needs one name for each column, and columns of one length"));
        }
        Ok(Frame { headers: &self.headers, rows: self.rows, columns })
    }
}

impl Frame<'_> {
    pub fn to_table(&self, name: &str) -> Result<Table, TableError> {
        Table::from_columns(name, self.headers, self.rows, |row, column| self.text(row, column).into_owned())
    }
}

impl QueryRows for Frame<'_> {
    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        match self.columns[column] {
            Column::Numbers(numbers) if numbers[row].is_nan() => "".into(),
            Column::Numbers(numbers) => numbers[row].to_string().into(),
            Column::Coded { codes, values } => {
                let code = codes[row.min(codes.len() - 1)];
                values.get(code as usize).map_or("", |value| value.trim()).into()
            }
        }
    }

    #[inline]
    fn number(&self, row: usize, column: usize) -> Result<f64, NumberFault> {
        match self.columns[column] {
            Column::Numbers(numbers) => Ok(numbers[row]),
            Column::Coded { .. } => Numbers::PLAIN.parse_count(&self.text(row, column)),
        }
    }

    #[inline]
    fn is_filled(&self, row: usize, column: usize) -> bool {
        match self.columns[column] {
            Column::Numbers(numbers) => !numbers[row].is_nan(),
            Column::Coded { .. } => !self.text(row, column).is_empty(),
        }
    }

    #[inline]
    fn repeats_previous(&self, row: usize, column: usize) -> bool {
        match self.columns[column] {
            Column::Numbers(numbers) => numbers[row].to_bits() == numbers[row - 1].to_bits(),
            Column::Coded { codes, .. } => codes.len() == 1 || codes[row] == codes[row - 1],
        }
    }
}
