//! Turns the categories of a table's row into a prepared query.

use super::overrides;
use super::partial::borrowed;
use super::route::{Route, StepReading};
use super::rows::QueryRows;
use super::zero_shot::ZeroShotModels;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::warning::Warning;
use kernelcast_features::Key;
use kernelcast_features::device::DataSheet;
use kernelcast_features::names::{column_name, fold};
use kernelcast_features::ops::DISTINGUISHING_COLUMNS;
use kernelcast_features::step::UnstatedVariances;
use kernelcast_features::step::columns::{SIZES, is_a_counter};
use kernelcast_model::{Metadata, Model};
use kernelcast_predictor::{LoadError, Models, PrepareError, Prepared};
use kernelcast_sweep::columns;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct QueryOptions<'a> {
    /// Columns and values for every row, in place of the table's own.
    pub overrides: Vec<(String, String)>,
    pub level: Option<f64>,
    pub max_distance: Option<f64>,
    /// Refuses a column that the model doesn't know, where a table's would be passed through.
    pub refuse_unknown: bool,
    /// Whether the models are the embedded ones, so that a refusal should suggest the public ones.
    pub are_embedded: bool,
    /// With a data sheet, these answer for a device that has no model.
    pub donors: Option<&'a Models>,
    pub sheets: Vec<(String, DataSheet)>,
}

pub(super) struct Router<'a> {
    models: &'a Models,
    /// Of those, and of the donors.
    metadata: Vec<&'a Metadata>,
    options: QueryOptions<'a>,
    columns: Vec<String>,
    /// The columns whose text picks a route.
    pub text_columns: Vec<usize>,
    /// The others. Only whether they are filled picks a route.
    pub size_columns: Vec<usize>,
    /// The table's columns that an override took the place of, each with that override.
    overridden: BTreeSet<(String, (String, String))>,
    /// Columns that some model was asked about and doesn't know.
    unused: BTreeSet<String>,
    zero_shot: ZeroShotModels,
    routes_made: usize,
}

/// What one row asks, while its route is made.
struct RowQuery {
    fixed: Vec<(String, String)>,
    /// The index and name of each filled column that is no text.
    size_columns: Vec<(usize, String)>,
    /// The overrides that took the place of its cells.
    overridden: Vec<(String, String)>,
    may_be_empty: Vec<String>,
    step: Option<StepReading>,
}

impl<'a> Router<'a> {
    pub fn new(models: &'a Models, columns: &[String], options: QueryOptions<'a>) -> Self {
        let metadata = [models].into_iter().chain(options.donors).flat_map(|all| all.catalog().metadata()).collect();
        let (text_columns, size_columns, overridden, unused, zero_shot) = Default::default();
        let columns = columns.to_vec();
        let mut router = Self {
            models,
            metadata,
            options,
            columns,
            text_columns,
            size_columns,
            overridden,
            unused,
            zero_shot,
            routes_made: 0,
        };
        router.standardise_names();
        router.sort_columns();
        router
    }

    pub fn is_model_column(&self, column: &str) -> bool {
        self.metadata.iter().any(|model| model.columns().any(|name| name == column))
    }

    /// Calls the device's column `device`, in the table and among the overrides.
    fn standardise_names(&mut self) {
        let names: Vec<&str> = columns::DEVICE.into_iter().filter(|name| !self.is_model_column(name)).collect();
        let rename = |mut all: Vec<&mut String>| {
            let position = names.iter().find_map(|name| all.iter().position(|header| header == name));
            position.map(|position| *all[position] = "device".to_owned()).is_some()
        };
        let overrides = &mut self.options.overrides;
        overrides.iter_mut().for_each(|(name, _)| *name = column_name(name));
        let is_overridden = rename(overrides.iter_mut().map(|(name, _)| name).collect());
        let is_in_table = rename(self.columns.iter_mut().collect());
        // Queries that name no device are about the one data sheet.
        if let (false, [(name, _)]) = (is_overridden || is_in_table, &self.options.sheets[..]) {
            overrides.push(("device".to_owned(), name.clone()));
        }
    }

    fn sort_columns(&mut self) {
        for (index, column) in self.columns.iter().enumerate() {
            if let Some(pair) = self.options.overrides.iter().find(|(name, _)| name == column) {
                self.overridden.insert((column.clone(), pair.clone()));
            } else if Key::COLUMNS.contains(&column.as_str())
                || DISTINGUISHING_COLUMNS.contains(&column.as_str())
                || self
                    .metadata
                    .iter()
                    .any(|model| model.category(column).is_some() || model.key.setting(column).is_some())
            {
                self.text_columns.push(index);
            } else if !columns::is_index(column) || self.is_model_column(column) {
                self.size_columns.push(index);
            }
        }
    }

    /// Fails only if the only model cannot be loaded, or if one cannot be made. Any other fault is the row's, and
    /// goes into its route.
    pub fn route(&mut self, table: &impl QueryRows, row: usize) -> Result<Route, Error> {
        let mut query = self.read(table, row);
        let zero_shot = match self.options.donors {
            Some(donors) => {
                self.zero_shot.for_query(&borrowed(&query.fixed), self.models, donors, &self.options.sheets)?
            }
            None => None,
        };
        let prepared = match self.prepare(zero_shot.as_deref().unwrap_or(self.models), &mut query) {
            Ok(prepared) => Ok(prepared),
            Err(PrepareError::Load(error)) if self.metadata.len() == 1 && matches!(error, LoadError::File { .. }) => {
                return Err(error.into());
            }
            Err(PrepareError::Load(error @ LoadError::NotMade { .. })) => return Err(error.into()),
            Err(error) => Err(self.refusal(error)),
        };
        self.routes_made += 1;
        let max_distance = self.options.max_distance.unwrap_or(f64::INFINITY);
        let RowQuery { size_columns, overridden, may_be_empty, step, .. } = query;
        Ok(Route { prepared, size_columns, may_be_empty, step, overridden, max_distance, id: self.routes_made })
    }

    fn read(&mut self, table: &impl QueryRows, row: usize) -> RowQuery {
        let overrides = &self.options.overrides;
        let mut overridden: Vec<_> =
            overrides.iter().filter(|(name, _)| self.columns.contains(name)).cloned().collect();
        let mut fixed = Vec::new();
        for &index in &self.text_columns {
            let (column, cell) = (self.columns[index].clone(), table.text(row, index).into_owned());
            match overrides::of_text(overrides, (&column, &cell), &self.metadata) {
                Some(pair) if fold(&pair.1) != fold(&cell) => {
                    self.overridden.insert((column, pair.clone()));
                    overridden.push(pair.clone());
                }
                Some(_) => {}
                None => fixed.push((column, cell)),
            }
        }
        fixed.extend(overrides.iter().cloned());
        fixed.retain(|(_, value)| !value.is_empty());
        let filled = self.size_columns.iter().filter(|&&column| table.is_filled(row, column));
        let size_columns = filled.map(|&column| (column, self.columns[column].clone())).collect();
        RowQuery { fixed, size_columns, overridden, may_be_empty: Vec::new(), step: None }
    }

    /// Selects the model, and prepares it without the columns that are only passed through.
    fn prepare(&mut self, models: &Models, query: &mut RowQuery) -> Result<Prepared, PrepareError> {
        let mut present = borrowed(&query.fixed);
        present.extend(query.size_columns.iter().map(|(_, name)| (name.as_str(), "1")));
        let model = models.catalog().model(models.select(&present)?)?;

        query.size_columns.retain(|(_, column)| {
            let Some(pair) = overrides::of_size(&self.options.overrides, column, &model) else { return true };
            self.overridden.insert((column.clone(), pair.clone()));
            query.overridden.push(pair.clone());
            false
        });
        let is_in_a_file = model.as_step().is_some() && !self.options.refuse_unknown;
        query
            .size_columns
            .retain(|(_, column)| !(is_in_a_file && is_a_counter(column, self.columns.iter().map(String::as_str))));
        let mut is_kept = |column: &str| {
            if model.metadata().reads(column) {
                return true;
            }
            if model.is_label(column) || columns::is_reserved(column) {
                return false;
            }
            // An unknown column that the user typed stays, for `prepare` to refuse.
            let is_typed = self.options.refuse_unknown || self.options.overrides.iter().any(|(name, _)| name == column);
            if !is_typed {
                self.unused.insert(column.to_owned());
            }
            is_typed
        };
        query.fixed.retain(|(column, _)| is_kept(column));
        query.size_columns.retain(|(_, column)| is_kept(column));
        query.may_be_empty.clone_from(&model.metadata().roles.may_be_empty);

        let mut sizes: Vec<&str> = query.size_columns.iter().map(|(_, name)| name.as_str()).collect();
        if let Model::Step(model) = &model {
            // Each row is turned into the model's own sizes, whatever its form.
            let is_of_step = |column: &str| model.metadata.columns().any(|name| name == column);
            let overrides: Vec<_> = query.fixed.extract_if(.., |(column, _)| is_of_step(column)).collect();
            let has = |column: &str| sizes.contains(&column) || overrides.iter().any(|(name, _)| name == column);
            let unstated = UnstatedVariances::among(has);
            query.step = Some(StepReading { overrides, unstated, prompt_variance: model.log.prompt_variance });
            sizes.retain(|column| !is_of_step(column));
            sizes.extend(SIZES.into_iter().filter(|column| !unstated.includes(column)));
        }
        let prepared = models.prepare(&borrowed(&query.fixed), &sizes)?;
        match self.options.level {
            Some(level) => prepared.with_level(level),
            None => Ok(prepared),
        }
    }

    fn refusal(&self, error: PrepareError) -> Refusal {
        let is_unknown_device = matches!(&error, PrepareError::Unknown { column, .. } if column == "device");
        if is_unknown_device && self.options.donors.is_some() {
            Refusal::NoDataSheet(error.into())
        } else if self.options.are_embedded && matches!(error, PrepareError::Unknown { .. }) {
            Refusal::NotEmbedded(error.into())
        } else {
            error.into()
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (table_column, (column, value)) in self.overridden.iter().cloned() {
            warnings.push(Warning::ColumnOverridden { column, value, table_column });
        }
        for (device, _) in self.options.sheets.iter().filter(|(device, _)| !self.zero_shot.has_device(device)) {
            warnings.push(Warning::UnusedSheet(device.clone()));
        }
        if !self.unused.is_empty() {
            warnings.push(Warning::UnusedColumns(self.unused.clone()));
        }
        warnings
    }
}
