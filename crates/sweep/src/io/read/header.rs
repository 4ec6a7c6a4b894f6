//! The names of a table's columns.

use crate::columns;
use crate::error::Problem;
use crate::limits;
use crate::profiles::{cutlass, dynamo};
use kernelcast_features::names::column_name;

/// A name that a file repeats is one column, as long as its cells are equal.
#[derive(Default)]
pub(crate) struct Header {
    /// As the file spells them.
    pub spellings: Vec<String>,
    /// Under their canonical names.
    pub columns: Vec<String>,
    /// For each column, its first field in a row of the file.
    pub fields: Vec<usize>,
    /// Each later field that has the name of a column, with that column's index.
    pub repeats: Vec<(usize, usize)>,
}

impl Header {
    pub fn new(spellings: &[String]) -> Result<Self, Problem> {
        if spellings.len() > limits::COLUMNS {
            return Err(Problem::over("columns", limits::COLUMNS as u64));
        }
        let mut names: Vec<String> = spellings.iter().map(|spelling| canonical_name(spelling)).collect();
        dynamo::rename(&mut names);
        cutlass::rename(&mut names);

        let mut header = Self::default();
        for (field, name) in names.into_iter().enumerate() {
            match header.columns.iter().position(|earlier| *earlier == name && !columns::is_index(&name)) {
                Some(column) => header.repeats.push((field, column)),
                None => {
                    header.spellings.push(spellings[field].clone());
                    header.columns.push(name);
                    header.fields.push(field);
                }
            }
        }
        Ok(header)
    }

    /// Fails if a row has two values under one name. `cell` gives the row's text in a field.
    pub fn check_repeats(&self, cell: impl Fn(usize) -> String) -> Result<(), Problem> {
        for &(field, column) in &self.repeats {
            let cells = [cell(self.fields[column]), cell(field)];
            let is_same_number = matches!(cells.each_ref().map(|cell| cell.parse::<f64>()), [Ok(a), Ok(b)] if a == b);
            if cells[0] != cells[1] && !is_same_number {
                return Err(Problem::RepeatedColumn { column: self.columns[column].clone(), cells });
            }
        }
        Ok(())
    }
}

pub(super) fn canonical_name(header: &str) -> String {
    dynamo::bare_name(&column_name(header)).to_owned()
}
