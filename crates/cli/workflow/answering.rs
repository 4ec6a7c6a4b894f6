//! Answers rows of a table. Rows that agree in all but their sizes share one prepared query.

use super::{Reply, Route, from_sheet_alone};
use crate::error::Error;
use kernelcast_features::device::{self, DataSheet};
use kernelcast_features::text::{fold, listed};
use kernelcast_predictor::parts::{Card, file};
use kernelcast_predictor::{Answer, KEY_COLUMNS, Models, PrepareError, Prepared};
use kernelcast_sweep::columns;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

/// Bounds the memory of a table in which every row has new categories.
const MOST_ROUTES: usize = 4096;
const ROWS_PER_TASK: usize = 2048;

#[derive(Default)]
pub struct AnsweringOptions<'a> {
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

pub struct Answerer<'a> {
    models: &'a Models,
    options: AnsweringOptions<'a>,
    columns: Vec<String>,
    /// The columns whose text picks a route, and those whose being empty does.
    pub texts: Vec<usize>,
    pub sizes: Vec<usize>,
    routes: HashMap<Vec<u8>, Arc<Route>>,
    /// By device and op.
    stand_ins: HashMap<(String, String), Arc<Models>>,
    /// Columns that some model was asked about and doesn't know.
    unused: BTreeSet<String>,
    /// The overrides that take the place of a column which the table has.
    replacing: Vec<(String, String)>,
}

impl<'a> Answerer<'a> {
    pub fn new(
        models: &'a Models,
        table: &str,
        columns: &[String],
        mut options: AnsweringOptions<'a>,
    ) -> Result<Self, Error> {
        if let Some(taken) =
            columns.iter().find(|column| columns::ANSWER.contains(&column.as_str()) && *column != "model_id")
        {
            return Err(Error::refused(format!(
                "{table}: the queries already have a column `{taken}`, which the answers would repeat; remove or \
                 rename it"
            )));
        }
        let cards = || models.cards().chain(options.donors.into_iter().flat_map(Models::cards));
        let device_column = columns::DEVICE.iter().find(|name| columns.iter().any(|column| column == *name));
        let columns: Vec<String> = columns
            .iter()
            .map(|column| if Some(&column.as_str()) == device_column { "device" } else { column }.to_owned())
            .collect();
        if let ([(name, _)], None) = (&options.sheets[..], device_column) {
            options.overrides.extend(
                options
                    .overrides
                    .iter()
                    .all(|(column, _)| column != "device")
                    .then(|| ("device".to_owned(), name.clone())),
            );
        }
        let overridden = |column: &str| {
            options.overrides.iter().any(|(name, _)| {
                name == column || (name == "op" && column == "op_name" && !is_category("op_name", cards()))
            })
        };
        let open =
            (0..columns.len()).filter(|&index| !overridden(&columns[index]) && !columns::is_index(&columns[index]));
        let (texts, sizes) = open.partition(|&index| {
            KEY_COLUMNS.contains(&columns[index].as_str()) || is_category(&columns[index], cards())
        });
        let (routes, stand_ins, unused) = Default::default();
        let replacing = options.overrides.iter().filter(|(name, _)| columns.contains(name)).cloned().collect();
        Ok(Self { models, options, columns, texts, sizes, routes, stand_ins, unused, replacing })
    }

    /// What was given and did not count, in the rows so far.
    pub fn warnings(&self) -> Vec<String> {
        let replaced = self.replacing.iter().map(|(column, value)| {
            format!("every row is answered for {column}={value}, whatever its own column {column} says")
        });
        let sheets =
            self.options.sheets.iter().filter(|(name, _)| !self.stand_ins.keys().any(|(used, _)| used == name));
        let sheets = sheets.map(|(name, _)| {
            format!("the data sheet of {name} was not used: it serves only rows for that device that no model answers")
        });
        let unused = (!self.unused.is_empty())
            .then(|| format!("passed through columns that the model does not use: {}", listed(&self.unused)));
        replaced.chain(sheets).chain(unused).collect()
    }

    /// The route of a row. `text` gives a cell of `texts`, and `has` whether one of `sizes` is filled.
    pub fn route<'c>(
        &mut self,
        key: &mut Vec<u8>,
        text: impl Fn(usize) -> &'c str,
        has: impl Fn(usize) -> bool,
    ) -> Result<Arc<Route>, Error> {
        key.clear();
        for &column in &self.texts {
            key.extend(text(column).as_bytes());
            key.push(0xff);
        }
        key.extend(self.sizes.iter().map(|&column| u8::from(has(column))));
        if let Some(route) = self.routes.get(key) {
            return Ok(route.clone());
        }
        let texts = self.texts.iter().map(|&column| (self.columns[column].clone(), text(column).to_owned()));
        let route = Arc::new(self.prepare(
            texts.chain(self.options.overrides.clone()).collect(),
            self.sizes.iter().copied().filter(|&column| has(column)).collect(),
        )?);
        if self.routes.len() >= MOST_ROUTES {
            self.routes.clear();
        }
        self.routes.insert(key.clone(), route.clone());
        Ok(route)
    }

    fn prepare(&mut self, fixed: Vec<(String, String)>, mut sizes: Vec<usize>) -> Result<Route, Error> {
        let mut fixed: Vec<(&str, &str)> = fixed
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(column, value)| (column.as_str(), value.as_str()))
            .collect();
        let stand_in = self.stand_in(&fixed)?;
        let models = stand_in.as_deref().unwrap_or(self.models);
        let present: Vec<(&str, &str)> =
            fixed.iter().copied().chain(sizes.iter().map(|&column| (self.columns[column].as_str(), "1"))).collect();

        let prepared = models.find(&present).and_then(|index| {
            let model = models.model(index)?;
            let unknown = present
                .iter()
                .map(|(column, _)| *column)
                .filter(|column| !model.takes(column) && !columns::is_reserved(column));
            let typed = |column: &str| {
                self.options.refuse_unknown || self.options.overrides.iter().any(|(name, _)| name == column)
            };
            self.unused.extend(unknown.filter(|column| !typed(column)).map(str::to_owned));
            let kept = |column: &str| {
                model.columns().any(|own| own == column)
                    || KEY_COLUMNS.contains(&column)
                    || (typed(column) && !model.takes(column) && !columns::is_reserved(column))
            };
            fixed.retain(|(column, _)| kept(column));
            sizes.retain(|&column| kept(&self.columns[column]));
            let prepared = models
                .prepare(&fixed, &sizes.iter().map(|&column| self.columns[column].as_str()).collect::<Vec<_>>())?;
            self.options.level.into_iter().try_fold(prepared, Prepared::with_level)
        });
        match prepared {
            Err(PrepareError::Load(error)) => Err(error.into()),
            other => Ok(Route {
                prepared: other.map_err(|error| self.why_not(&error)),
                replacing: self.replacing.clone(),
                sizes,
                max_distance: self.options.max_distance.unwrap_or(f64::INFINITY),
            }),
        }
    }

    fn why_not(&self, error: &PrepareError) -> String {
        match error {
            PrepareError::Unknown { column, .. } if column == "device" && self.options.donors.is_some() => {
                let systems = listed(device::KNOWN.iter().map(|known| known.system));
                format!(
                    "{error}. For donors to answer, give --device-file, or a device with a built-in sheet: {systems}"
                )
            }
            _ => error.to_string(),
        }
    }

    /// Models from the donors and a data sheet, if the row's device and op have none of their own.
    fn stand_in(&mut self, fixed: &[(&str, &str)]) -> Result<Option<Arc<Models>>, Error> {
        let value = |column: &str| fixed.iter().find(|(name, _)| *name == column).map(|(_, value)| *value);
        let (Some(donors), Some(typed)) = (self.options.donors, value("device")) else { return Ok(None) };
        let op = fold(value("op").or(value("op_name")).unwrap_or_default());
        let of_op = |card: &Card| op.is_empty() || card.key.op == op || card.op_names.contains(&op);
        let is_device = |name: &str| fold(name) == fold(typed) || device::can_mean(typed, name);
        let given = self.options.sheets.iter().find(|(name, _)| is_device(name)).cloned();
        let sheet = given.or_else(|| device::find(typed).map(|known| (known.names[0].to_owned(), known.sheet)));
        let measured = self.models.cards().any(|card| of_op(card) && is_device(&card.key.device));
        let Some((name, sheet)) = sheet.filter(|_| !measured && donors.cards().any(of_op)) else { return Ok(None) };
        let key = (name, op.clone());
        if !self.stand_ins.contains_key(&key) {
            let files: Vec<Vec<u8>> =
                from_sheet_alone(&key.0, sheet, donors, of_op)?.iter().map(file::encode).collect();
            self.stand_ins.insert(key.clone(), Arc::new(Models::from_bytes(files)?));
        }
        Ok(self.stand_ins.get(&key).cloned())
    }

    /// Answers rows on all cores. `size` reads a row's cell as a number, or says what is wrong with it.
    pub fn answer(
        &self,
        routes: &[Arc<Route>],
        size: impl Fn(usize, usize) -> Result<f64, String> + Sync,
    ) -> Vec<Reply> {
        let mut replies: Vec<Reply> = vec![Ok(Answer::default()); routes.len()];
        replies.par_chunks_mut(ROWS_PER_TASK).zip(routes.par_chunks(ROWS_PER_TASK)).enumerate().for_each(
            |(task, (replies, routes))| {
                let mut order: Vec<usize> = (0..routes.len()).collect();
                order.sort_by_key(|&row| Arc::as_ptr(&routes[row]));
                for rows in order.chunk_by(|&a, &b| Arc::ptr_eq(&routes[a], &routes[b])) {
                    routes[rows[0]].answer(rows, replies, |row, column| size(task * ROWS_PER_TASK + row, column));
                }
            },
        );
        replies
    }
}

fn is_category<'a>(column: &str, mut cards: impl Iterator<Item = &'a Card>) -> bool {
    kernelcast_features::ops::TELLING_COLUMNS.contains(&column)
        || cards.any(|card| card.categories.iter().any(|seen| seen.column == column))
}
