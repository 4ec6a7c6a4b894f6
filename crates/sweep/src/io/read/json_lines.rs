//! Rows of JSON Lines: one object on each line. A nested field is a column such as `config.batch`.

use super::record::{Record, clean};
use super::stream::{Lines, Stream};
use crate::error::Problem;
use crate::left_out::RowFault;
use crate::limits;
use kernelcast_features::names::column_name;
use kernelcast_features::python_json;
use serde_json::{Map, Value};
use std::collections::HashMap;

pub(super) struct JsonRows {
    lines: Lines,
    /// It grows when a line has a new field.
    pub headers: Vec<String>,
    /// Each field's column, by its spelling and by its canonical name.
    columns: HashMap<String, usize>,
}

/// Whether the first line that is no comment starts an object.
pub(super) fn recognises(sample: &str) -> bool {
    let mut lines = sample.split(['\r', '\n']).map(str::trim_start);
    lines.find(|line| !line.is_empty() && !line.starts_with(['#', '/', '`'])).is_some_and(|line| line.starts_with('{'))
}

impl JsonRows {
    /// The first columns are the fields of the lines in `sample`.
    pub fn open(sample: &str, stream: Stream) -> Result<Self, Problem> {
        let mut rows = Self { lines: Lines::new(sample, stream), headers: Vec::new(), columns: HashMap::new() };
        // An object that spans lines would give a row for each of its inner objects that has a line to itself.
        if sample.trim_start().lines().next().is_some_and(|first| first.trim_end().ends_with(['{', '[', ','])) {
            return Err(Problem::NotATable("JSON that is not one object on each line (`jq -c` rewrites it)"));
        }
        for fields in sample.split(['\r', '\n']).filter_map(|line| fields(line.trim_start_matches('\u{feff}')).ok()) {
            for (header, _) in fields {
                rows.column(header)?;
            }
        }
        if rows.headers.is_empty() {
            return Err(Problem::NotATable("text that starts as JSON does, and has no line that is an object"));
        }
        Ok(rows)
    }

    fn column(&mut self, header: String) -> Result<usize, Problem> {
        if let Some(&column) = self.columns.get(&header) {
            return Ok(column);
        }
        let column = *self.columns.entry(column_name(&header)).or_insert(self.headers.len());
        if column == self.headers.len() {
            self.headers.push(header.clone());
        }
        if self.headers.len() > limits::COLUMNS || self.columns.len() > 10 * limits::COLUMNS {
            return Err(Problem::over("columns", limits::COLUMNS as u64));
        }
        self.columns.insert(header, column);
        Ok(column)
    }

    pub fn next(&mut self, record: &mut Record) -> Result<bool, Problem> {
        let line = loop {
            record.line = self.lines.number + 1;
            match self.lines.next()? {
                Some(line) if line.is_empty() => {}
                Some(line) => break line,
                None => return Ok(false),
            }
        };
        let mut cells: Vec<Option<String>> = Vec::new();
        record.fault = None;
        for (header, cell) in fields(&line).unwrap_or_else(|fault| {
            record.fault = Some(fault);
            Vec::new()
        }) {
            let column = self.column(header)?;
            cells.resize(self.headers.len(), None);
            if let Some(earlier) = cells[column].replace(cell.clone()).filter(|earlier| *earlier != cell) {
                return Err(Problem::RepeatedColumn {
                    column: column_name(&self.headers[column]),
                    cells: [earlier, cell],
                });
            }
        }
        cells.resize(self.headers.len(), None);
        record.cells = cells.iter().map(|cell| clean(cell.as_deref().unwrap_or_default())).collect();
        Ok(true)
    }
}

fn fields(line: &str) -> Result<Vec<(String, String)>, RowFault> {
    let object = python_json::parse(line, |text| serde_json::from_str::<Map<String, Value>>(text))
        .map_err(|error| RowFault::Unparsed(format!("no JSON object, from character {}", error.column().max(1))))?;
    let mut fields = Vec::new();
    flatten("", object, &mut fields);
    Ok(fields)
}

fn flatten(prefix: &str, object: Map<String, Value>, fields: &mut Vec<(String, String)>) {
    for (name, value) in object {
        let name = format!("{prefix}{name}");
        match value {
            Value::Object(inner) => flatten(&format!("{name}."), inner, fields),
            Value::Null => fields.push((name, String::new())),
            Value::String(text) => fields.push((name, text)),
            other => fields.push((name, other.to_string())),
        }
    }
}

#[test]
fn a_syntax_error_after_pythons_bare_words_has_its_own_column() {
    let read = fields(r#"{"a": NaN, "b": -Infinity, "c": "NaN"}"#).unwrap();
    assert_eq!(Vec::from_iter(read.iter().map(|(_, cell)| cell)), ["NaN", "-Infinity", "NaN"]);
    let fault = fields(r#"{"a": NaN, "b": -Infinity; "c": 1}"#).unwrap_err();
    assert!(matches!(fault, RowFault::Unparsed(cause) if cause.ends_with("from character 26")));
}
