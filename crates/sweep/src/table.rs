//! A whole table in memory.

use crate::column::{Codes, Column};
use crate::columns;
use crate::error::{Problem, TableError};
use crate::io::read::{Header, Reader, Record};
use crate::left_out::{LeftOut, RowFault};
use crate::limits;
use crate::location::Location;
use crate::numbers::Numbers;
use crate::warning::Warning;
use kernelcast_features::names::fold;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Table {
    pub name: Arc<str>,
    pub numbers: Numbers,
    /// Each row's line in the file.
    pub lines: Vec<u64>,
    pub(crate) columns: Vec<Column>,
    /// Lines that are no rows, as when they have the wrong number of fields.
    pub(crate) malformed: Vec<LeftOut>,
    /// The column in which the file stops, if its last row has no line end.
    pub(crate) cut_column: Option<usize>,
    pub(crate) warnings: Vec<Warning>,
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
        let mut known = vec![Codes::new(); table.columns.len()];
        reader.allow_new_columns();
        let (mut record, mut bytes) = (Record::default(), 0);
        while reader.next(&mut record)? {
            bytes += (record.cells.as_slice().len() + record.cells.len()) as u64;
            if bytes > limits::TABLE_BYTES {
                return Err(too_large().at(&table.name, record.line));
            }
            if table.lines.len() + table.malformed.len() >= limits::TABLE_ROWS {
                return Err(Problem::over("rows in one table", limits::TABLE_ROWS as u64).at(&table.name, record.line));
            }
            if let Some(fault) = record.fault.take() {
                table.malformed.push(LeftOut { location: reader.location(record.line), fault });
                continue;
            }
            for index in table.columns.len()..reader.columns.len() {
                let (mut column, mut codes) =
                    (Column::new(&reader.columns[index], &reader.headers[index], reader.numbers), Codes::new());
                table.lines.iter().for_each(|_| column.push("", &mut codes));
                bytes += table.lines.len() as u64;
                table.columns.push(column);
                known.push(codes);
            }
            table.lines.push(record.line);
            for ((column, known), cell) in table.columns.iter_mut().zip(&mut known).zip(&record.cells) {
                column.push(cell, known);
            }
        }
        if reader.ends_mid_line() && table.lines.last() > table.malformed.last().map(|row| &row.location.line) {
            table.cut_column = table.columns.len().checked_sub(1);
        }
        table.warnings.extend(reader.warnings());
        if reader.is_text() {
            table.find_decimal_marks();
        }
        Ok(table)
    }

    /// The reader has seen only the first rows. A second run below them may have another decimal mark.
    fn find_decimal_marks(&mut self) {
        let is_number = |column: &&mut Column| !column.name.contains("version");
        let mut shown = Vec::new();
        for column in self.columns.iter_mut().filter(is_number) {
            let shown_mark = self.numbers.shown_by(column.values.iter().map(|cell| &**cell));
            shown.push((shown_mark.filter(|_| column.is_numeric()), column));
        }
        let is_mixed = shown.iter().any(|(numbers, _)| numbers.is_some_and(|numbers| !numbers.knows_its_mark()));
        for (shown_mark, column) in shown {
            column.numbers = shown_mark.unwrap_or(if is_mixed { Numbers::UNKNOWN } else { self.numbers });
        }
    }

    /// A table from columns of equal length that are in memory already.
    pub fn from_columns(
        name: &str,
        headers: &[String],
        rows: usize,
        cell: impl Fn(usize, usize) -> String,
    ) -> Result<Self, TableError> {
        let header = Header::new(headers).map_err(|problem| problem.in_file(name))?;
        let mut table = Self::empty(name.into(), &header.spellings, &header.columns, Numbers::PLAIN);
        table.lines = (2..).take(rows).collect();
        for (row, &line) in table.lines.iter().enumerate() {
            header.check_repeats(|field| cell(row, field)).map_err(|problem| problem.at(name, line))?;
        }
        for (column, &field) in table.columns.iter_mut().zip(&header.fields) {
            let mut known = Codes::new();
            (0..rows).for_each(|row| column.push(cell(row, field).trim(), &mut known));
        }
        Ok(table)
    }

    fn empty(name: Arc<str>, headers: &[String], columns: &[String], numbers: Numbers) -> Self {
        let columns = columns.iter().zip(headers).map(|(name, header)| Column::new(name, header, numbers)).collect();
        Self {
            name,
            numbers,
            lines: Vec::new(),
            columns,
            malformed: Vec::new(),
            cut_column: None,
            warnings: Vec::new(),
        }
    }

    /// Puts a value into a column's empty cells, and first adds the column if it is missing.
    pub(crate) fn fill(&mut self, name: &str, value: &str) {
        match self.columns.iter_mut().find(|column| column.name == name) {
            Some(column) => {
                column.values.iter_mut().filter(|cell| cell.is_empty()).for_each(|cell| *cell = value.into())
            }
            None => self.columns.push(Column {
                values: vec![value.into()],
                codes: vec![0; self.lines.len()],
                ..Column::new(name, name, Numbers::PLAIN)
            }),
        }
    }

    /// A table of these rows, which may repeat, in the columns that pass a test.
    pub(crate) fn selection(&self, rows: &[usize], is_kept: impl Fn(&str) -> bool) -> Self {
        let mut selection = Self { cut_column: None, ..self.clone() };
        selection.lines = rows.iter().map(|&row| self.lines[row]).collect();
        selection.columns.retain(|column| is_kept(&column.name));
        for column in &mut selection.columns {
            column.codes = rows.iter().map(|&row| column.codes[row]).collect();
        }
        selection
    }

    /// Takes the place of any column of that name.
    pub(crate) fn add_column(&mut self, name: &str, header: &str, cell: impl Fn(usize) -> String) {
        let (mut column, mut known) = (Column::new(name, header, self.numbers), Codes::new());
        (0..self.lines.len()).for_each(|row| column.push(&cell(row), &mut known));
        self.columns.retain(|other| other.name != name);
        self.columns.push(column);
    }

    /// Gives every row this value, whatever it had.
    pub fn overwrite(&mut self, name: &str, value: &str) {
        self.columns.retain(|column| column.name != name);
        self.fill(name, value);
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> + Clone {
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
        self.lines.partition_point(|&earlier| earlier < line)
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

    /// The column that has the earliest of some names.
    pub(crate) fn first_of(&self, names: &[&str]) -> Option<&Column> {
        names.iter().find_map(|name| self.column(name))
    }

    /// The same, if any row has something in it.
    pub(crate) fn first_filled(&self, names: &[&str]) -> Option<&Column> {
        self.first_of(names).filter(|column| column.is_filled())
    }

    pub(crate) fn missing(&self, column: &str, why: impl Into<String>) -> TableError {
        self.incomplete(vec![Problem::missing(column, why)])
    }

    pub(crate) fn incomplete(&self, problems: Vec<Problem>) -> TableError {
        let filled = self.columns.iter().filter(|column| column.is_filled() || self.lines.is_empty());
        let present = filled.map(|column| column.name.clone()).filter(|name| !name.is_empty()).collect();
        Problem::Incomplete { problems, present }.in_file(&self.name)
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
