//! A whole table in memory. Sweeps repeat few values many times, so each is stored once.

use crate::error::{Problem, TableError};
use crate::io::read::{Numbers, Reader, Record, column_names};
use crate::left_out::{LeftOut, RowFault};
use crate::limits;
use crate::location::Location;
use crate::schema::columns;
use crate::stats::quantile;
use crate::warning::Warning;
use kernelcast_features::names::fold;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Table {
    pub name: Arc<str>,
    pub numbers: Numbers,
    /// Each row's line in the file.
    pub lines: Vec<u64>,
    pub(crate) columns: Vec<Column>,
    /// Lines that are no rows, because they have the wrong number of fields.
    pub(crate) malformed: Vec<LeftOut>,
    pub(crate) ends_mid_line: bool,
    pub(crate) warning: Option<Warning>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Column {
    pub name: String,
    /// As the file spells it.
    pub header: String,
    pub values: Vec<Arc<str>>,
    /// Each row's index into `values`.
    pub codes: Vec<u32>,
}

impl Column {
    pub fn cell(&self, row: usize) -> &str {
        &self.values[self.codes[row] as usize]
    }

    /// Whether a row's number has fewer decimals than nearly all the rows above it.
    pub fn looks_cut(&self, row: usize) -> bool {
        /// This many are as good as the measurement, however many more were lost.
        const ENOUGH_DIGITS: usize = 4;
        let decimals = |row: usize| self.cell(row).rsplit_once(['.', ',']).map_or(0.0, |(_, rest)| rest.len() as f64);
        let digits = self.cell(row).trim_start_matches(['0', '.', ',']).bytes().filter(u8::is_ascii_digit).count();
        let is_precise = digits >= ENOUGH_DIGITS && decimals(row) > 0.0;
        !is_precise && decimals(row) < quantile((0..row).map(decimals), 0.05)
    }

    fn push(&mut self, cell: &str, known: &mut HashMap<Arc<str>, u32>) {
        let as_before = self.codes.last().filter(|&&code| *self.values[code as usize] == *cell);
        let code = as_before.or_else(|| known.get(cell)).copied().unwrap_or_else(|| {
            let (value, code) = (Arc::<str>::from(cell), self.values.len() as u32);
            self.values.push(value.clone());
            known.insert(value, code);
            code
        });
        self.codes.push(code);
    }
}

impl Table {
    pub fn open(path: &Path) -> Result<Self, TableError> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > limits::TABLE_BYTES) {
            return Err(too_large().in_file(&path.display().to_string()));
        }
        Self::read(Reader::open(path)?)
    }

    pub fn read(mut reader: Reader) -> Result<Self, TableError> {
        let mut table = Self::empty(reader.name.clone(), &reader.headers, &reader.columns, reader.numbers);
        let mut known = vec![HashMap::new(); table.columns.len()];
        let (mut record, mut bytes) = (Record::default(), 0);
        while reader.next(&mut record)? {
            bytes += (record.cells.as_slice().len() + record.cells.len()) as u64;
            if bytes > limits::TABLE_BYTES {
                return Err(too_large().at(&table.name, record.line));
            }
            if table.lines.len() + table.malformed.len() >= limits::TABLE_ROWS {
                return Err(Problem::over("rows in one table", limits::TABLE_ROWS as u64).at(&table.name, record.line));
            }
            if let Some(found) = record.wrong_width {
                let fault = RowFault::FieldCount { found, expected: table.columns.len() };
                table.malformed.push(LeftOut { location: reader.location(record.line), fault });
                continue;
            }
            table.lines.push(record.line);
            for ((column, known), cell) in table.columns.iter_mut().zip(&mut known).zip(&record.cells) {
                column.push(cell, known);
            }
        }
        table.ends_mid_line =
            reader.ends_mid_line() && table.lines.last() > table.malformed.last().map(|row| &row.location.line);
        table.warning = reader.comment_warning();
        Ok(table)
    }

    /// A table from columns of equal length that are in memory already.
    pub fn from_columns(
        name: &str,
        headers: &[String],
        rows: usize,
        cell: impl Fn(usize, usize) -> String,
    ) -> Result<Self, TableError> {
        let names = column_names(headers).map_err(|problem| problem.in_file(name))?;
        let mut table = Self::empty(name.into(), headers, &names, Numbers::PLAIN);
        table.lines = (2..).take(rows).collect();
        for (index, column) in table.columns.iter_mut().enumerate() {
            let mut known = HashMap::new();
            (0..rows).for_each(|row| column.push(cell(row, index).trim(), &mut known));
        }
        Ok(table)
    }

    fn empty(name: Arc<str>, headers: &[String], columns: &[String], numbers: Numbers) -> Self {
        let columns = columns
            .iter()
            .zip(headers)
            .map(|(name, header)| Column { name: name.clone(), header: header.clone(), ..Column::default() })
            .collect();
        Self { name, numbers, lines: Vec::new(), columns, malformed: Vec::new(), ends_mid_line: false, warning: None }
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.header.as_str())
    }

    pub fn cells(&self, row: usize) -> impl Iterator<Item = &str> {
        self.columns.iter().map(move |column| column.cell(row))
    }

    /// The index of the row on a line of the file.
    pub fn row_at(&self, line: u64) -> usize {
        self.lines.partition_point(|&own| own < line)
    }

    /// A row's cell, if the table has that column and the cell is not empty.
    pub fn cell(&self, row: usize, column: &str) -> Option<&str> {
        self.column(column).map(|column| column.cell(row)).filter(|cell| !cell.is_empty())
    }

    /// Whether an export marked the row as predicted.
    pub fn is_predicted(&self, row: usize) -> bool {
        let mark = self.cell(row, columns::PREDICTED);
        mark.is_some_and(|mark| matches!(fold(mark).as_str(), "true" | "1" | "1.0" | "yes"))
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub(crate) fn missing(&self, column: &str, why: impl Into<String>) -> TableError {
        let present = self.column_names().filter(|name| !name.is_empty()).map(str::to_owned).collect();
        Problem::MissingColumn { column: column.to_owned(), why: why.into(), present }.in_file(&self.name)
    }

    pub(crate) fn location(&self, row: usize) -> Location {
        Location::new(&self.name, self.lines[row])
    }

    pub(crate) fn left_out(&self, row: usize, fault: RowFault) -> LeftOut {
        LeftOut { location: self.location(row), fault }
    }
}

fn too_large() -> Problem {
    Problem::over("bytes in one table", limits::TABLE_BYTES)
}
