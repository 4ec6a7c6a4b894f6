//! Which column of a table was measured, and in what unit.

use crate::columns;
use crate::error::TableError;
use crate::report::{Reason, Report, quoted};
use crate::table::{Column, Table};
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::math::quantile;
use kernelcast_features::text::{column_name, words};
use std::str::FromStr;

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
    /// Devices and their data sheets, which take the place of the known ones.
    pub sheets: Vec<(String, DataSheet)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

/// One latency of each row: the sum of some columns.
pub(crate) struct Target<'a> {
    /// For a table that times several phases in one row.
    pub phase: Option<&'static str>,
    pub columns: Vec<&'a Column>,
    unit: TimeUnit,
}

/// The DeepEP tables have no `latency`, and time two phases in each row.
const PHASES: [(&str, &[&str]); 4] = [
    ("combine", &["combine_avg_t_us"]),
    ("dispatch", &["dispatch_avg_t_us"]),
    ("combine", &["combine_transmit_us", "combine_notify_us"]),
    ("dispatch", &["dispatch_transmit_us", "dispatch_notify_us"]),
];

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "s" | "seconds" => Ok(Self::Seconds),
            "ms" | "milliseconds" => Ok(Self::Milliseconds),
            "us" | "µs" | "μs" | "microseconds" => Ok(Self::Microseconds),
            "ns" | "nanoseconds" => Ok(Self::Nanoseconds),
            _ => Err("expected s, ms, us or ns"),
        }
    }
}

impl TimeUnit {
    fn to_ms(self, value: f64) -> f64 {
        match self {
            Self::Seconds => value * 1e3,
            Self::Milliseconds => value,
            Self::Microseconds => value / 1e3,
            Self::Nanoseconds => value / 1e6,
        }
    }

    /// The unit that ends a name such as `time_us` or `latency(ns)`.
    fn of_column(name: &str) -> Option<Self> {
        name.trim_end_matches([')', ']']).rsplit_once(['_', '(', '['])?.1.parse().ok()
    }
}

impl Layout {
    pub fn sheet(&self, device: &str) -> Option<DataSheet> {
        let given = self.sheets.iter().find(|(name, _)| {
            words(name) == words(device) || device::find(name).is_some_and(|known| device::find(device) == Some(known))
        });
        given.map(|given| given.1).or_else(|| device::find(device).map(|known| known.sheet))
    }

    pub(crate) fn targets<'a>(&self, table: &'a Table, report: &mut Report) -> Result<Vec<Target<'a>>, TableError> {
        if self.unmeasured {
            return Ok(vec![Target { phase: None, columns: Vec::new(), unit: TimeUnit::Milliseconds }]);
        }
        let is_latency =
            |column: &&Column| column.name.starts_with("latency") && TimeUnit::of_column(&column.name).is_some();
        let single = match &self.target {
            Some(name) => {
                Some(table.column(&column_name(name)).ok_or_else(|| table.missing(name, "named by --target"))?)
            }
            None => table.column("latency").or(table.column("avg_ms")).or(table.columns.iter().find(is_latency)),
        };
        if let Some(column) = single {
            // The all-to-all tables give `latency` as the sum of these two, in their unit.
            let summed =
                column.name == "latency" && table.column("transmit_us").and(table.column("notify_us")).is_some();
            let shown = TimeUnit::of_column(&column.name).or(summed.then_some(TimeUnit::Microseconds));
            if let Some(shown) = shown.filter(|&shown| self.unit.is_none() && shown != TimeUnit::Milliseconds) {
                let unit = format!("{shown:?}").to_lowercase();
                report
                    .warnings
                    .push(format!("{}: reading {} as {unit}; --unit says otherwise", table.name, column.name));
            }
            return Ok(vec![Target {
                phase: None,
                columns: vec![column],
                unit: self.unit.or(shown).unwrap_or(TimeUnit::Milliseconds),
            }]);
        }
        let phases = PHASES.iter().filter_map(|(phase, names)| {
            let columns = names.iter().map(|name| table.column(name)).collect::<Option<_>>()?;
            Some(Target { phase: Some(phase), columns, unit: self.unit.unwrap_or(TimeUnit::Microseconds) })
        });
        let phases: Vec<Target> = phases.collect();
        if phases.is_empty() {
            Err(table.missing("latency", "what was measured; --target names another column"))
        } else {
            Ok(phases)
        }
    }

    /// The columns that may be part of a configuration.
    pub(crate) fn candidates<'a>(
        &self,
        table: &'a Table,
        targets: &[Target],
        report: &mut Report,
    ) -> Result<Vec<&'a Column>, TableError> {
        let named = |names: &[String], option: &str| -> Result<Vec<String>, TableError> {
            let check = |name: &String| {
                table
                    .column(&column_name(name))
                    .map(|c| c.name.clone())
                    .ok_or_else(|| table.missing(name, format!("named by {option}")))
            };
            names.iter().map(check).collect()
        };
        let chosen = self.columns.as_deref().map(|names| named(names, "--columns")).transpose()?;
        // One of many tables may lack a column that is to be ignored.
        let ignored: Vec<String> = self.ignore.iter().map(|name| column_name(name)).collect();
        let is_target =
            |name: &str| targets.iter().flat_map(|target| &target.columns).any(|column| column.name == name);
        for name in chosen.iter().flatten().filter(|name| columns::is_measured(name) || is_target(name)) {
            report
                .warnings
                .push(format!("{}: {name} is measured, so it cannot be part of a configuration", table.name));
        }
        let wanted =
            |name: &String| chosen.as_ref().is_none_or(|chosen| chosen.contains(name)) && !ignored.contains(name);
        Ok(table
            .columns
            .iter()
            .filter(|column| wanted(&column.name) && !columns::is_reserved(&column.name) && !is_target(&column.name))
            .collect())
    }
}

impl Target<'_> {
    /// A row's latency, or why it has none. Zero is a latency.
    pub fn latency_ms(&self, table: &Table, row: usize) -> Result<f64, (Reason, String)> {
        const USUAL: &str = "a finite time that is not negative";
        let mut sum = f64::from(u8::from(self.columns.is_empty()));
        for column in &self.columns {
            let bad = |expected| {
                (
                    Reason::BadLatency,
                    format!("column {} is {}, expected {expected}", column.name, quoted(column.cell(row))),
                )
            };
            let ms =
                self.unit.to_ms(table.numbers.parse(column.cell(row)).map_err(|fault| bad(fault.expectation(USUAL)))?);
            sum += if ms == 0.0 || (1e-15..1e15).contains(&ms) { ms } else { return Err(bad(USUAL)) };
        }
        Ok(sum)
    }

    /// If the file stops right after this row's latency: whether that has fewer digits than nearly
    /// all the others.
    pub fn looks_cut(&self, table: &Table, row: usize) -> Option<bool> {
        let last = table.columns.last().filter(|last| self.columns.iter().any(|column| column.name == last.name))?;
        (table.ends_mid_line && row + 1 == table.lines.len()).then(|| {
            let decimals =
                |row: usize| last.cell(row).rsplit_once(['.', ',']).map_or(0.0, |(_, decimals)| decimals.len() as f64);
            // Four significant digits are as good as the measurement, however many were lost.
            let precise = last.cell(row).trim_start_matches(['0', '.', ',']).bytes().filter(u8::is_ascii_digit).count()
                >= 4
                && decimals(row) > 0.0;
            !precise && decimals(row) < quantile((0..row).map(decimals), 0.05)
        })
    }
}
