//! The columns of a table whose rows each name a deployment, and ask something of it.

use super::deployments::Deployments;
use super::settings::{SETTINGS, SettingValues, setting_named};
use crate::error::Usage;
use crate::predict::{NamedRow, QueryRows};
use crate::warning::Warning;
use kernelcast_features::step::columns::Cells;
use kernelcast_sweep::columns::is_reserved;
use std::collections::BTreeSet;

pub struct NamedColumns {
    /// Those that are read, each with its index and its name as a setting.
    columns: Vec<(usize, String)>,
    unused: BTreeSet<String>,
    /// Columns and values for every row, in place of the table's own.
    overrides: Vec<(String, String)>,
}

/// What the user gave.
pub struct Given<'a> {
    pub columns: &'a [String],
    /// The columns that were typed. Those of a file may be anything, and are passed through.
    pub typed: &'a [String],
    pub overrides: Vec<(String, String)>,
}

impl NamedColumns {
    /// `asked` are the columns that may describe a row's question. `is_label` tells one that only looks like those.
    pub fn new(
        given: Given,
        asked: &[&'static str],
        is_label: impl Fn(&str) -> bool,
        deployments: &Deployments,
    ) -> Result<Self, Usage> {
        let known = [asked, &SETTINGS].concat();
        if let Some(column) = given.typed.iter().find(|column| !known.contains(&setting_named(column))) {
            return Err(Usage::UnknownStepColumn(column.clone(), known));
        }
        let mut named = Self { columns: Vec::new(), unused: BTreeSet::new(), overrides: Vec::new() };
        for (column, value) in given.overrides {
            let name = setting_named(&column).to_owned();
            if named.overrides.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Usage::RepeatedPair(name));
            }
            named.overrides.push((name, value));
        }
        for (index, column) in given.columns.iter().enumerate() {
            let (name, is_typed) = (setting_named(column), given.typed.contains(column));
            // Beside a setting's own name, another word for it is a label, such as the number of a `gpu`.
            let is_shadowed = name != column && given.columns.iter().any(|other| other == name);
            let is_repeated = is_shadowed || named.columns.iter().any(|(_, earlier)| earlier == name);
            if is_typed && is_repeated {
                return Err(Usage::RepeatedPair(name.to_owned()));
            } else if known.contains(&name) && !is_repeated && (is_typed || !is_label(column)) {
                named.columns.push((index, name.to_owned()));
            } else if !is_reserved(column) {
                named.unused.insert(column.clone());
            }
        }
        if let (false, Some(device)) = (named.has("device"), deployments.only_device()) {
            named.overrides.push(("device".to_owned(), device.to_owned()));
        }
        match ["config", "device"].into_iter().find(|setting| !named.has(setting)) {
            Some(setting) => Err(Usage::NoSetting(setting)),
            None => Ok(named),
        }
    }

    pub fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|(_, name)| name == column) || self.overrides.iter().any(|(name, _)| name == column)
    }

    pub fn row<'a, R: QueryRows>(&'a self, table: &'a R, row: usize) -> NamedRow<'a, R> {
        NamedRow { table, row, columns: &self.columns, overrides: &self.overrides }
    }

    pub fn settings(&self, table: &impl QueryRows, row: usize) -> SettingValues {
        let row = self.row(table, row);
        SettingValues(SETTINGS.map(|setting| row.text(setting)))
    }

    /// Of the columns that an option took the place of, and of those that were only passed through.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let repeated = self.overrides.iter().filter(|(name, _)| self.columns.iter().any(|(_, column)| column == name));
        let overridden = repeated.cloned().map(|(column, value)| Warning::ColumnOverridden {
            table_column: column.clone(),
            column,
            value,
        });
        overridden.chain((!self.unused.is_empty()).then(|| Warning::UnusedColumns(self.unused.clone())))
    }
}
