//! Turns the categories of a table's row into a prepared query.

use super::route::Route;
use super::rows::Rows;
use super::zero_shot::ZeroShotModels;
use crate::error::Error;
use crate::refusal::Refusal;
use crate::warning::Warning;
use kernelcast_features::Key;
use kernelcast_features::device::DataSheet;
use kernelcast_features::ops::DISTINGUISHING_COLUMNS;
use kernelcast_predictor::{Models, PrepareError, Prepared};
use kernelcast_sweep::columns;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Options<'a> {
    /// Columns and values for every row, in place of the table's own.
    pub overrides: Vec<(String, String)>,
    pub level: Option<f64>,
    pub max_distance: Option<f64>,
    /// Refuses a column that the model doesn't know, where a table's would be passed through.
    pub refuse_unknown: bool,
    /// With a data sheet, these answer for a device that has no model.
    pub donors: Option<&'a Models>,
    pub sheets: Vec<(String, DataSheet)>,
}

pub(super) struct Router<'a> {
    models: &'a Models,
    options: Options<'a>,
    columns: Vec<String>,
    /// The columns whose text picks a route.
    pub text_columns: Vec<usize>,
    /// The others. Only whether they are filled picks a route.
    pub size_columns: Vec<usize>,
    /// The overrides that take the place of a column which the table has.
    overridden: Vec<(String, String)>,
    /// Columns that some model was asked about and doesn't know.
    unused: BTreeSet<String>,
    zero_shot: ZeroShotModels,
    routes_made: usize,
}

impl<'a> Router<'a> {
    pub fn new(models: &'a Models, columns: &[String], mut options: Options<'a>) -> Self {
        let mut columns = columns.to_vec();
        let device = columns::DEVICE.iter().find_map(|name| columns.iter().position(|column| column == name));
        match (device, &options.sheets[..]) {
            (Some(device), _) => columns[device] = "device".to_owned(),
            // Queries that name no device are about the one data sheet.
            (None, [(name, _)]) if !options.overrides_column("device") => {
                options.overrides.push(("device".to_owned(), name.clone()));
            }
            _ => {}
        }
        let is_category = |column: &str| {
            let mut all = [models].into_iter().chain(options.donors).flat_map(|models| models.catalog().metadata());
            DISTINGUISHING_COLUMNS.contains(&column)
                || all.any(|model| model.categories.iter().any(|category| category.column == column))
        };
        let (mut text_columns, mut size_columns) = (Vec::new(), Vec::new());
        for (index, column) in columns.iter().enumerate() {
            let yields_to_op = column == "op_name" && options.overrides_column("op") && !is_category(column);
            if options.overrides_column(column) || yields_to_op || columns::is_index(column) {
                continue;
            }
            let is_text = Key::COLUMNS.contains(&column.as_str()) || is_category(column);
            if is_text { &mut text_columns } else { &mut size_columns }.push(index);
        }
        let overridden = options.overrides.iter().filter(|(name, _)| columns.contains(name)).cloned().collect();
        let (unused, zero_shot) = Default::default();
        Self { models, options, columns, text_columns, size_columns, overridden, unused, zero_shot, routes_made: 0 }
    }

    /// Fails only if a model cannot be loaded or made. Any other fault is the row's, and goes into its route.
    pub fn route(&mut self, table: &impl Rows, row: usize) -> Result<Route, Error> {
        let mut cells: Vec<(String, String)> = Vec::new();
        for &column in &self.text_columns {
            cells.push((self.columns[column].clone(), table.text(row, column).into_owned()));
        }
        cells.extend(self.options.overrides.iter().cloned());
        let filled = cells.iter().filter(|(_, value)| !value.is_empty());
        let fixed: Vec<(&str, &str)> = filled.map(|(column, value)| (column.as_str(), value.as_str())).collect();
        let filled = self.size_columns.iter().filter(|&&column| table.is_filled(row, column));
        let mut size_columns: Vec<(usize, String)> =
            filled.map(|&column| (column, self.columns[column].clone())).collect();

        let zero_shot = match self.options.donors {
            Some(donors) => self.zero_shot.for_query(&fixed, self.models, donors, &self.options.sheets)?,
            None => None,
        };
        let prepared = match self.prepare(zero_shot.as_deref().unwrap_or(self.models), fixed, &mut size_columns) {
            Ok(prepared) => Ok(prepared),
            Err(PrepareError::Load(error)) => return Err(error.into()),
            Err(error) => Err(self.refusal(error)),
        };
        self.routes_made += 1;
        let max_distance = self.options.max_distance.unwrap_or(f64::INFINITY);
        Ok(Route { prepared, size_columns, overridden: self.overridden.clone(), max_distance, id: self.routes_made })
    }

    /// Selects the model, and prepares it without the columns that are only passed through.
    fn prepare(
        &mut self,
        models: &Models,
        mut fixed: Vec<(&str, &str)>,
        size_columns: &mut Vec<(usize, String)>,
    ) -> Result<Prepared, PrepareError> {
        let mut present = fixed.clone();
        present.extend(size_columns.iter().map(|(_, name)| (name.as_str(), "1")));
        let model = models.catalog().model(models.select(&present)?)?;

        let mut is_kept = |column: &str| {
            if model.columns().any(|own| own == column) || Key::COLUMNS.contains(&column) {
                return true;
            }
            if model.accepts_column(column) || columns::is_reserved(column) {
                return false;
            }
            // An unknown column that the user typed stays, for `prepare` to refuse.
            let is_typed = self.options.refuse_unknown || self.options.overrides_column(column);
            if !is_typed {
                self.unused.insert(column.to_owned());
            }
            is_typed
        };
        fixed.retain(|(column, _)| is_kept(column));
        size_columns.retain(|(_, column)| is_kept(column));

        let prepared =
            models.prepare(&fixed, &size_columns.iter().map(|(_, name)| name.as_str()).collect::<Vec<_>>())?;
        match self.options.level {
            Some(level) => prepared.with_level(level),
            None => Ok(prepared),
        }
    }

    fn refusal(&self, error: PrepareError) -> Refusal {
        let is_unknown_device = matches!(&error, PrepareError::Unknown { column, .. } if column == "device");
        if is_unknown_device && self.options.donors.is_some() {
            Refusal::NoDataSheet(error.into())
        } else {
            error.into()
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (column, value) in self.overridden.iter().cloned() {
            warnings.push(Warning::ColumnOverridden { column, value });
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

impl Options<'_> {
    fn overrides_column(&self, column: &str) -> bool {
        self.overrides.iter().any(|(name, _)| name == column)
    }
}
