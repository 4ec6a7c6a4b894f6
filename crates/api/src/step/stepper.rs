//! Finds each row's deployment, and answers a block of rows on all cores.

use super::settings::{SETTINGS, options_of};
use crate::error::{Error, Usage};
use crate::predict::{NamedRow, Rows};
use crate::refusal::Refusal;
use crate::warning::Warning;
use kernelcast_deployment::{Config, Deployment, DeploymentError, StepAnswer};
use kernelcast_features::device::DataSheet;
use kernelcast_features::step::columns::{self, Cells};
use kernelcast_predictor::Models;
use kernelcast_sweep::columns::is_reserved;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// Bounds the memory of a table in which every row has new settings.
const MAX_CACHED_DEPLOYMENTS: usize = 256;

pub type StepReply = Result<(Arc<Deployment>, StepAnswer), Refusal>;

pub struct Stepper<'a> {
    models: &'a Models,
    columns: Vec<(usize, String)>,
    unused: BTreeSet<String>,
    /// Columns and values for every row, in place of the table's own.
    overrides: Vec<(String, String)>,
    sheets: Vec<(String, DataSheet)>,
    level: f64,
    /// By the values of [`SETTINGS`].
    deployments: HashMap<Vec<Option<String>>, Result<Arc<Deployment>, Refusal>>,
    /// Those of all rows so far.
    pub configs: BTreeSet<PathBuf>,
}

impl<'a> Stepper<'a> {
    /// `typed` are the columns that the user typed. Those of a file may be anything, and are passed through.
    pub fn new(
        models: &'a Models,
        columns: &[String],
        typed: &[String],
        mut overrides: Vec<(String, String)>,
        sheets: Vec<(String, DataSheet)>,
        level: f64,
    ) -> Result<Self, Error> {
        let known: Vec<&str> = columns::all().chain(SETTINGS).collect();
        if let Some(column) = typed.iter().find(|column| !known.contains(&column.as_str())) {
            return Err(Usage::UnknownStepColumn(column.clone(), known).into());
        }
        let has = |overrides: &[(String, String)], setting: &str| {
            columns.iter().chain(overrides.iter().map(|(name, _)| name)).any(|name| name == setting)
        };
        if let (false, [(name, _)]) = (has(&overrides, "device"), &sheets[..]) {
            overrides.push(("device".to_owned(), name.clone()));
        }
        if let Some(setting) = ["config", "device"].into_iter().find(|setting| !has(&overrides, setting)) {
            return Err(Usage::NoSetting(setting).into());
        }
        let is_read = |column: &String| {
            let is_counter =
                !typed.contains(column) && columns::is_a_counter(column, columns.iter().map(String::as_str));
            known.contains(&column.as_str()) && !is_counter
        };
        let unused = columns.iter().filter(|column| !is_read(column) && !is_reserved(column)).cloned().collect();
        let columns = columns.iter().cloned().enumerate().filter(|(_, column)| is_read(column)).collect();
        Ok(Self {
            models,
            columns,
            unused,
            overrides,
            sheets,
            level,
            deployments: HashMap::new(),
            configs: BTreeSet::new(),
        })
    }

    /// Answers the first `rows` rows.
    pub fn answer(&mut self, table: &impl Rows, rows: usize) -> Vec<StepReply> {
        let deployments: Vec<_> = (0..rows).map(|row| self.deployment(table, row)).collect();
        let answer = |(row, deployment): (usize, Result<Arc<Deployment>, Refusal>)| {
            let deployment = table.fault(row).map_or(deployment, Err)?;
            let answer = deployment.answer_step(&self.row(table, row).step()?)?;
            Ok((deployment, answer))
        };
        deployments.into_par_iter().enumerate().map(answer).collect()
    }

    /// Of the columns that an option took the place of, and of those that were only passed through.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let repeated = self.overrides.iter().filter(|(name, _)| self.columns.iter().any(|(_, own)| own == name));
        let overridden =
            repeated.cloned().map(|(column, value)| Warning::ColumnOverridden { own: column.clone(), column, value });
        overridden.chain((!self.unused.is_empty()).then(|| Warning::UnusedColumns(self.unused.clone())))
    }

    fn row<'b, R: Rows>(&'b self, table: &'b R, row: usize) -> NamedRow<'b, R> {
        NamedRow { table, row, columns: &self.columns, overrides: &self.overrides }
    }

    fn deployment(&mut self, table: &impl Rows, row: usize) -> Result<Arc<Deployment>, Refusal> {
        let row = self.row(table, row);
        let values = SETTINGS.map(|setting| row.text(setting)).to_vec();
        if let Some(known) = self.deployments.get(&values) {
            return known.clone();
        }
        let made = self.make(&row).map(Arc::new).map_err(Refusal::from);
        self.configs.extend(row.text("config").map(PathBuf::from));
        if self.deployments.len() >= MAX_CACHED_DEPLOYMENTS {
            self.deployments.clear();
        }
        self.deployments.insert(values, made.clone());
        made
    }

    fn make(&self, row: &impl Cells) -> Result<Deployment, DeploymentError> {
        let empty = |option| DeploymentError::BadOption { option, value: String::new(), expected: "a name".into() };
        let config = Config::open(row.text("config").ok_or_else(|| empty("config"))?)?;
        row.text("device").ok_or_else(|| empty("device"))?;
        let mut options = options_of(|setting| row.text(setting), &self.sheets)?;
        options.level = self.level;
        Deployment::new(self.models, &config, &options)
    }
}
