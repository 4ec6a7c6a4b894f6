//! Which column of a table was measured, and in what unit.

use super::columns;
use crate::error::TableError;
use crate::left_out::RowFault;
use crate::profiles::aiconfigurator;
use crate::schema::columns::LATENCY;
use crate::table::{Column, Table};
use crate::time_unit::TimeUnit;
use crate::warning::Warning;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::names::{column_name, words};
use kernelcast_features::ops::user_formula::UserFormula;

/// How to read a table that doesn't say it all itself. Each option overrides the table's column.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub target: Option<String>,
    pub unit: Option<TimeUnit>,
    /// The configuration. Without it, every column that isn't known to be something else.
    pub columns: Option<Vec<String>>,
    pub ignore: Vec<String>,
    pub device: Option<String>,
    pub op: Option<String>,
    /// Labels the models, and pools the tables that then share a key.
    pub source: Option<String>,
    /// Makes a bad row an error.
    pub strict: bool,
    /// The rows are candidates, with no latency to read. Each is given 1 ms.
    pub unmeasured: bool,
    /// Devices and their data sheets, which replace the known ones.
    pub sheets: Vec<(String, DataSheet)>,
    /// Work terms, which replace any op's.
    pub formula: Option<UserFormula>,
}

/// One latency of each row: the sum of some columns.
pub(crate) struct Target<'a> {
    /// For a table that times several phases in one row.
    pub phase: Option<&'static str>,
    pub columns: Vec<&'a Column>,
    unit: TimeUnit,
}

impl Layout {
    pub fn sheet(&self, device: &str) -> Option<DataSheet> {
        let given = self.sheets.iter().find(|(name, _)| {
            words(name) == words(device) || device::find(name).is_some_and(|known| device::find(device) == Some(known))
        });
        given.map(|given| given.1).or_else(|| device::find(device).map(|known| known.sheet))
    }

    pub(crate) fn targets<'a>(
        &self,
        table: &'a Table,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Target<'a>>, TableError> {
        if self.unmeasured {
            return Ok(vec![Target { phase: None, columns: Vec::new(), unit: TimeUnit::Milliseconds }]);
        }
        if let Some(column) = self.target_column(table)? {
            let unit = self.unit.unwrap_or_else(|| assumed_unit(table, column, warnings));
            return Ok(vec![Target { phase: None, columns: vec![column], unit }]);
        }
        let mut phases = Vec::new();
        for (phase, names) in aiconfigurator::PHASES {
            if let Some(columns) = names.iter().map(|name| table.column(name)).collect() {
                phases.push(Target {
                    phase: Some(phase),
                    columns,
                    unit: self.unit.unwrap_or(aiconfigurator::PHASE_UNIT),
                });
            }
        }
        if phases.is_empty() {
            return Err(table.missing(LATENCY, "what was measured; --target names another column"));
        }
        Ok(phases)
    }

    fn target_column<'a>(&self, table: &'a Table) -> Result<Option<&'a Column>, TableError> {
        if let Some(name) = &self.target {
            return table.column(&column_name(name)).map(Some).ok_or_else(|| table.missing(name, "named by --target"));
        }
        let has_unit =
            |column: &&Column| column.name.starts_with(LATENCY) && TimeUnit::of_column(&column.name).is_some();
        Ok(table.column(LATENCY).or(table.column(aiconfigurator::OTHER_TARGET)).or(table.columns.iter().find(has_unit)))
    }

    /// The columns that may be part of a configuration.
    pub(crate) fn candidates<'a>(
        &self,
        table: &'a Table,
        targets: &[Target],
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<&'a Column>, TableError> {
        let is_target =
            |name: &str| targets.iter().flat_map(|target| &target.columns).any(|column| column.name == name);
        let mut chosen = Vec::new();
        for typed in self.columns.iter().flatten() {
            let name = column_name(typed);
            if table.column(&name).is_none() {
                return Err(table.missing(typed, "named by --columns"));
            }
            if columns::is_measured(&name) || is_target(&name) {
                warnings.push(Warning::MeasuredColumn { file: table.name.clone(), column: name.clone() });
            }
            chosen.push(name);
        }
        // One of many tables may lack a column that is to be ignored.
        let ignored: Vec<String> = self.ignore.iter().map(|name| column_name(name)).collect();
        let is_candidate = |name: &String| {
            let is_wanted = (self.columns.is_none() || chosen.contains(name)) && !ignored.contains(name);
            is_wanted && !columns::is_reserved(name) && !is_target(name)
        };
        Ok(table.columns.iter().filter(|column| is_candidate(&column.name)).collect())
    }
}

/// The unit that the table shows for its target, or else milliseconds.
fn assumed_unit(table: &Table, target: &Column, warnings: &mut Vec<Warning>) -> TimeUnit {
    let shown = match target.name.as_str() {
        LATENCY => aiconfigurator::unit_of_latency(|name| table.column(name).is_some()),
        name => TimeUnit::of_column(name),
    };
    let unit = shown.unwrap_or(TimeUnit::Milliseconds);
    if unit != TimeUnit::Milliseconds {
        warnings.push(Warning::AssumedUnit { file: table.name.clone(), column: target.name.clone(), unit });
    }
    unit
}

impl Target<'_> {
    /// A row's latency, or why it has none. Zero is a latency.
    pub fn latency_ms(&self, table: &Table, row: usize) -> Result<f64, RowFault> {
        const EXPECTED: &str = "a finite time that is not negative";
        if self.columns.is_empty() {
            return Ok(1.0);
        }
        let mut sum = 0.0;
        for column in &self.columns {
            let cell = column.cell(row);
            let bad = |expected| RowFault::BadLatency { column: column.name.clone(), cell: cell.to_owned(), expected };
            let ms = self.unit.to_ms(table.numbers.parse(cell).map_err(|fault| bad(fault.expectation(EXPECTED)))?);
            if ms != 0.0 && !(1e-15..1e15).contains(&ms) {
                return Err(bad(EXPECTED));
            }
            sum += ms;
        }
        Ok(sum)
    }

    /// One of its columns, if the file stops right after this row's cell in it, with no line end.
    pub fn column_at_end_of_file<'t>(&self, table: &'t Table, row: usize) -> Option<&'t Column> {
        let last = table.columns.last().filter(|_| table.ends_mid_line && row + 1 == table.lines.len())?;
        self.columns.iter().any(|column| column.name == last.name).then_some(last)
    }
}
