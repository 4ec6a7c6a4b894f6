//! What a user says of a table that doesn't say it all itself.

use crate::sweep::Sweep;
use crate::unit::Unit;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::names::{Spellings, column_name, words};
use kernelcast_features::ops::user_formula::UserFormula;
use std::collections::{BTreeMap, BTreeSet};

/// Each option but `set` overrides the table's column.
#[derive(Clone, Debug, Default)]
pub struct TableLayout {
    /// Old and new names of columns. The other options go by the new ones.
    pub rename: Vec<(String, String)>,
    /// Each names a column, or several with commas between.
    pub targets: Vec<String>,
    pub unit: Option<Unit>,
    /// The configuration. Without it, every column that isn't found to be something else.
    pub columns: Option<Vec<String>>,
    pub ignore: Vec<String>,
    /// Columns and values, for the rows that lack them.
    pub set: Vec<(String, String)>,
    pub device: Option<String>,
    pub op: Option<String>,
    /// Labels the models, and pools the tables that then share a key even if they disagree.
    pub source: Option<String>,
    /// Settings for a log of engine steps that lacks them. With any, a table that names no op is such a log.
    pub deployment: Vec<(String, String)>,
    /// Makes a bad row an error.
    pub strict: bool,
    /// The rows are candidates, with no latency to read. Each is given 1 ms.
    pub unmeasured: bool,
    /// Devices and their data sheets, which replace the known ones.
    pub sheets: Vec<(String, DataSheet)>,
    /// Work terms, which replace any op's.
    pub formula: Option<UserFormula>,
    /// By op. Rows that are to meet a model are read with its columns, whatever they would show alone.
    pub settled: BTreeMap<String, Settled>,
}

/// Columns that are known to be part of a configuration.
#[derive(Clone, Debug, Default)]
pub struct Settled {
    pub sizes: BTreeSet<String>,
    pub categories: BTreeMap<String, Spellings>,
    /// The sizes that are 0 where a cell is empty.
    pub may_be_empty: BTreeSet<String>,
}

impl TableLayout {
    pub fn sheet(&self, device: &str) -> Option<DataSheet> {
        let given = self.sheets.iter().find(|(name, _)| {
            words(name) == words(device) || device::find(name).is_some_and(|known| device::find(device) == Some(known))
        });
        given.map(|given| given.1).or_else(|| device::find(device).map(|known| known.sheet))
    }

    /// Whether the user named it as part of the configuration.
    pub(super) fn insists_on(&self, column: &str) -> bool {
        names(self.columns.as_deref().unwrap_or_default(), column)
            || self.set.iter().any(|(name, _)| column_name(name) == column)
            || self.formula.as_ref().is_some_and(|formula| formula.reads(column))
    }

    /// The option that leaves it out of the configuration, if one does.
    pub(super) fn leaves_out(&self, column: &str) -> Option<&'static str> {
        if names(&self.ignore, column) {
            return Some("--ignore");
        }
        (self.columns.is_some() && !self.insists_on(column)).then_some("--columns")
    }
}

impl Settled {
    pub(crate) fn add_columns_of(&mut self, sweep: &Sweep) {
        self.sizes.extend(sweep.workload.sizes.iter().map(|size| size.name.clone()));
        self.may_be_empty.extend(sweep.roles.may_be_empty.iter().cloned());
        for (category, spellings) in sweep.workload.categories.iter().zip(&sweep.spellings) {
            self.add_category(&category.name, spellings);
        }
    }

    /// Of two ways to spell a category, the finer stays.
    pub fn add_category(&mut self, column: &str, spellings: &Spellings) {
        if !self.categories.contains_key(column) || *spellings != Spellings::of_column(column) {
            self.categories.insert(column.to_owned(), spellings.clone());
        }
    }
}

fn names(typed: &[String], column: &str) -> bool {
    typed.iter().any(|name| column_name(name) == column)
}
