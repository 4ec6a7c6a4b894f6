//! Fills in the columns that a query left out, where the model leaves one choice.

use crate::error::PrepareError;
use crate::parts::{Model, Setting};
use crate::select::{Given, KEY_COLUMNS};
use kernelcast_features::math::distinct;
use kernelcast_features::text::{fold, level_key};
use kernelcast_features::{Alias, KERNEL};

/// A query's categories and sizes, checked against its model.
pub(crate) struct Settled {
    /// One for each kernel that may answer.
    pub settings: Vec<Setting>,
    pub fastest_kernel: bool,
    /// Every size, with 0 in the places of the free ones.
    pub sizes: Vec<f64>,
    /// The place of each free size.
    pub free: Vec<usize>,
    pub aliases: Vec<Alias>,
    pub filled: Vec<(String, String)>,
}

pub(crate) fn settle(model: &Model, given: &Given) -> Result<Settled, PrepareError> {
    refuse_unknown_columns(model, given)?;
    let mut filled = filled_key(model, given);
    let fastest_kernel = given.value(KERNEL).is_some_and(|kernel| fold(kernel) == "best");
    let (settings, variants) = categories(model, given, fastest_kernel, &mut filled)?;
    let mut settled =
        Settled { settings, fastest_kernel, sizes: Vec::new(), free: Vec::new(), aliases: Vec::new(), filled };
    settled.take_sizes(model, given, &variants)?;
    Ok(settled)
}

impl Model {
    /// The columns that describe a configuration to this model.
    #[doc(hidden)]
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        let card = &self.card;
        let categories = card.categories.iter().map(|seen| &seen.column);
        categories.chain(card.sizes.iter().map(|seen| &seen.column)).chain(&card.aliases).map(String::as_str)
    }

    /// Whether a query may have this column.
    #[doc(hidden)]
    pub fn takes(&self, column: &str) -> bool {
        KEY_COLUMNS.contains(&column)
            || self.columns().any(|own| own == column)
            || self.trend.workload.labels.iter().any(|label| label == column)
    }
}

fn refuse_unknown_columns(model: &Model, given: &Given) -> Result<(), PrepareError> {
    let Some(column) = given.columns().find(|column| !model.takes(column)) else { return Ok(()) };
    let known = model.columns().map(str::to_owned).collect();
    Err(PrepareError::UnknownColumn { column: column.to_owned(), model: model.card.key.id(), known })
}

fn filled_key(model: &Model, given: &Given) -> Vec<(String, String)> {
    let key = &model.card.key;
    let op_given = given.value("op").or(given.value("op_name")).map(|_| key.op.as_str());
    let parts = [
        ("device", &key.device, given.value("device")),
        ("op", &key.op, op_given),
        ("framework", &key.framework, given.value("framework")),
        ("version", &key.version, given.value("version")),
        ("source", &key.source, given.value("source")),
    ];
    let unsaid = parts
        .into_iter()
        .filter(|(_, value, given)| !value.is_empty() && given.is_none_or(|given| fold(given) != fold(value)));
    unsaid.map(|(column, value, _)| (column.to_owned(), value.clone())).collect()
}

/// The settings that the query can mean, and the variants closest to them.
fn categories(
    model: &Model,
    given: &Given,
    fastest: bool,
    filled: &mut Vec<(String, String)>,
) -> Result<(Vec<Setting>, Vec<usize>), PrepareError> {
    let seen = &model.card.categories;
    let stated = |column: &str| match column {
        KERNEL if fastest => None,
        // `op=all_reduce` names the collective as well as the op.
        "op_name" => {
            [given.value(column), given.value("op")].into_iter().flatten().find(|name| fold(name) != model.card.key.op)
        }
        _ => given.value(column),
    };
    let mut keys: Vec<Option<String>> =
        seen.iter().map(|seen| stated(&seen.column).map(|value| level_key(&seen.column, value))).collect();
    let levels: Vec<Option<u16>> = seen.iter().zip(&keys).map(|(seen, key)| seen.position(key.as_ref()?)).collect();
    let variants = model.closest_variants(&levels);

    let mut kernels = Vec::new();
    for (category, (seen, key)) in seen.iter().zip(&mut keys).enumerate().filter(|(_, (_, key))| key.is_none()) {
        let used = |level: &usize| {
            variants.iter().any(|&variant| usize::from(model.domain.variants[variant][category]) == *level)
        };
        let choices: Vec<_> = (0..seen.levels.len()).filter(used).map(|level| &seen.levels[level]).collect();
        match choices[..] {
            [only] => {
                *key = Some(only.key.clone());
                filled.push((seen.column.clone(), only.spelling.clone()));
            }
            // The sweep has rows that leave this column empty too.
            [first, ..] if first.key.is_empty() => *key = Some(String::new()),
            _ if seen.column == KERNEL => kernels = choices.iter().map(|level| level.key.clone()).collect(),
            _ => {
                let choices = choices.iter().map(|level| level.spelling.clone()).collect();
                return Err(PrepareError::Ambiguous { column: seen.column.clone(), choices });
            }
        }
    }
    if kernels.is_empty() {
        kernels.push(String::new());
    }
    let setting =
        |kernel: String| model.setting(keys.iter().map(|key| key.clone().unwrap_or_else(|| kernel.clone())).collect());
    Ok((kernels.into_iter().map(setting).collect(), variants))
}

impl Settled {
    fn take_sizes(&mut self, model: &Model, given: &Given, variants: &[usize]) -> Result<(), PrepareError> {
        let workload = &model.trend.workload;
        let mut taken = vec![false; workload.sizes.len()];
        let mut take = |column: &str, aliases: &mut Vec<Alias>| {
            let alias = workload.aliases.iter().find(|alias| alias.name == column);
            aliases.extend(alias.cloned());
            let place = workload.size_index(column).or(alias.map(|alias| alias.size.into()))?;
            let again = std::mem::replace(&mut taken[place], true);
            Some(if again {
                Err(PrepareError::Repeated { column: workload.sizes[place].name.clone() })
            } else {
                Ok(place)
            })
        };
        let bad = |column: &str, value: &str, expected| PrepareError::BadValue {
            column: column.to_owned(),
            value: value.to_owned(),
            expected,
        };

        self.sizes = vec![0.0; workload.sizes.len()];
        let mut stated = Vec::new();
        for (column, text) in &given.fixed {
            let Some(place) = take(column, &mut self.aliases).transpose()? else { continue };
            let size = &workload.sizes[place];
            let value = text.parse().ok().filter(|&value| size.accepts(value));
            self.sizes[place] = value.ok_or_else(|| bad(column, text, size.expectation()))?;
            stated.extend((size.name == *column).then_some(place));
        }
        for column in &given.free {
            let not_a_size = || bad(column, "passed with each call", "a fixed value, as it is not a size");
            self.free.push(take(column, &mut self.aliases).ok_or_else(not_a_size)??);
        }
        for place in (0..taken.len()).filter(|&place| !taken[place]) {
            self.sizes[place] = self.only_value(model, variants, place, &stated)?;
            self.filled.push((workload.sizes[place].name.clone(), self.sizes[place].to_string()));
        }
        Ok(())
    }

    /// The one value that a size has in the rows that agree with the query.
    fn only_value(
        &self,
        model: &Model,
        variants: &[usize],
        place: usize,
        stated: &[usize],
    ) -> Result<f64, PrepareError> {
        let (seen, workload) = (&model.card.sizes[place], &model.trend.workload);
        if seen.low == seen.high {
            return Ok(seen.low);
        }
        let (mut agreeing, mut all) = (Vec::new(), Vec::new());
        for &variant in variants {
            model.surface.for_each_measured(workload, variant, &mut |sizes, _| {
                all.push(sizes[place]);
                agreeing.extend(stated.iter().all(|&size| sizes[size] == self.sizes[size]).then_some(sizes[place]));
            });
        }
        // One matching row of a thin sweep is a coincidence, and settles nothing.
        const CONVINCING_ROWS: usize = 3;
        let choices = distinct(if agreeing.len() >= CONVINCING_ROWS && model.surface.gridded { agreeing } else { all });
        match choices[..] {
            [only] => Ok(only),
            _ if place == workload.size_axis() || choices.is_empty() => {
                Err(PrepareError::MissingSize { column: seen.column.clone(), low: seen.low, high: seen.high })
            }
            _ => Err(PrepareError::Ambiguous {
                column: seen.column.clone(),
                choices: choices.iter().map(f64::to_string).collect(),
            }),
        }
    }
}
