//! Selects the model that a query means.

use crate::error::PrepareError;
use crate::query::Query;
use kernelcast_features::names::{fold, value_key};
use kernelcast_features::step::settings::{self, LLM};
use kernelcast_features::version::release_order;
use kernelcast_features::{KERNEL, Key, device, ops, step};
use kernelcast_model::{Catalog, LoadError, Metadata, Unreadable};
use std::collections::BTreeSet;

/// The models that are still in the running, with their indices.
struct Candidates<'a> {
    query: &'a Query,
    models: Vec<(usize, &'a Metadata)>,
    /// The conditions met so far, for a message.
    met: Vec<String>,
}

pub(crate) fn select(catalog: &Catalog, query: &Query) -> Result<usize, PrepareError> {
    let refusal = |file: &Unreadable| PrepareError::Load(LoadError::Skipped(file.error.clone()));
    if let Some(file) = catalog.unreadable().iter().find(|file| query.value("model_id") == Some(&file.id)) {
        return Err(refusal(file));
    }
    // A file that cannot be read stays in the running, so that no other model answers in its place.
    let lost: Vec<_> = catalog.unreadable().iter().filter_map(|file| Some((file, file.metadata.as_ref()?))).collect();
    let models = catalog.metadata().chain(lost.iter().map(|(_, metadata)| *metadata)).enumerate().collect();
    let index = narrow(Candidates { query, models, met: Vec::new() }, catalog)?;
    index.checked_sub(catalog.ids().len()).map_or(Ok(index), |index| Err(refusal(lost[index].0)))
}

fn narrow(mut candidates: Candidates, catalog: &Catalog) -> Result<usize, PrepareError> {
    let query = candidates.query;
    // Nobody can know which versions a long list of models has.
    let version = query.value("version");
    let wants_latest = version.map_or(catalog.is_made_on_demand(), |version| fold(version) == "latest");

    // Drop the models that the query rules out.
    for column in Key::COLUMNS {
        if !(column == "version" && wants_latest) {
            candidates.require(column)?;
        }
    }

    // Among the rest, an exact name beats a part of a name, or an `op_name` that several ops share.
    for column in ["device", "op"] {
        let typed = query.value(column).map(fold);
        candidates.prefer(|model| Some(fold(model.key.part(column))) == typed);
    }
    let names_an_llm = query.has(LLM) && !candidates.models.iter().any(|(_, model)| model.category(LLM).is_some());
    if names_an_llm || query.columns().any(step::columns::is_of_a_log) {
        candidates.prefer(Metadata::is_of_steps);
    }
    let deployment_settings = candidates.deployment_settings();
    for setting in &deployment_settings {
        candidates.require_setting(setting)?;
    }
    if query.names_an_op() && candidates.values("op").len() > 1 {
        let fitting = candidates.models.iter().filter(|(_, model)| has_columns_for(query, model));
        let ops: Vec<&str> = fitting.map(|(_, model)| model.key.op.as_str()).collect();
        candidates.prefer(|model| ops.contains(&model.key.op.as_str()));
    }

    if catalog.is_made_on_demand() && candidates.values("op").len() == 1 && version.is_none() {
        candidates.keep_those_that_measured(catalog)?;
    }

    // Whatever still differs between them, the query has to say.
    for column in Key::PARTS.into_iter().chain(deployment_settings) {
        if column == "version" && wants_latest {
            let newest = candidates.values(column).into_iter().max_by_key(|version| release_order(version));
            candidates.prefer(|model| Some(fold(&model.key.version)) == newest.as_deref().map(fold));
        }
        if column == "source" {
            candidates.prefer(|model| model.key.source.is_empty());
        }
        let choices = candidates.values(column);
        if choices.len() > 1 {
            return Err(PrepareError::Ambiguous { column: column.to_owned(), choices });
        }
    }
    match candidates.models.first() {
        Some(&(index, _)) => Ok(index),
        None => Err(PrepareError::Ambiguous { column: "model_id".to_owned(), choices: Vec::new() }),
    }
}

/// Whether a value of one of [`Key::COLUMNS`] can mean this model.
fn can_mean(query: &Query, column: &str, value: &str, model: &Metadata) -> bool {
    match column {
        "model_id" | "op" if model.category(column).is_some_and(|seen| seen.has(value)) => true,
        "model_id" => model.key.id() == value,
        "op" | "op_name" => is_op(query, &fold(value), model),
        "device" if device::can_mean(value, &model.key.device) => true,
        _ => fold(model.key.part(column)) == fold(value),
    }
}

fn is_op(query: &Query, name: &str, model: &Metadata) -> bool {
    if name == model.key.op {
        return true;
    }
    // A query that says which of two ops with one `op_name` it is must not get the other.
    let says_which = ops::DISTINGUISHING_COLUMNS.iter().any(|column| query.has(column))
        && query.value("op").is_none_or(|op| fold(op) == name);
    let cell = |column: &str| query.value(column).map(|value| value_key(column, value));
    let means_another = says_which
        && ops::named(&model.key.op).is_some()
        && ops::recognise(name, &cell).is_some_and(|op| op.name != model.key.op);
    model.has_op(name) && !means_another
}

/// Whether the query has every size that the model's rows vary in, and no category that is new to it.
fn has_columns_for(query: &Query, model: &Metadata) -> bool {
    let has_alias = model.aliases.iter().any(|alias| query.has(alias));
    let missing = model.sizes.iter().filter(|range| range.varies() && !query.has(&range.column)).count();
    let mut categories = model.categories.iter().filter(|seen| seen.column != KERNEL);
    missing <= usize::from(has_alias)
        && categories.all(|seen| query.category(model, &seen.column).is_none_or(|value| seen.has(value)))
}

impl Candidates<'_> {
    /// The settings that any of them knows of its deployment.
    fn deployment_settings(&self) -> Vec<&'static str> {
        let keys = self.models.iter().map(|(_, model)| &model.key);
        let keys: Vec<&Key> = keys.filter(|key| !key.deployment.is_empty()).collect();
        settings::all().filter(|name| keys.iter().any(|key| key.setting(name).is_some())).collect()
    }

    /// Drops the step models of other deployments. One that doesn't know the setting stays only if none has its value.
    fn require_setting(&mut self, setting: &str) -> Result<(), PrepareError> {
        let Some((column, value)) = self.query.setting(setting) else { return Ok(()) };
        // Beside a config, a log's column such as `model` was only a label.
        if self.models.iter().all(|(_, model)| model.roles.is_passed_over(column)) {
            return Ok(());
        }
        let has_value = |model: &Metadata| {
            model.key.setting(setting).is_some_and(|stated| settings::are_same(setting, stated, value))
        };
        let is_known = self.models.iter().any(|(_, model)| has_value(model));
        let may_stay = |model: &Metadata| match is_known {
            true => has_value(model) || !model.is_of_steps(),
            false => model.key.setting(setting).is_none(),
        };
        if !self.prefer(may_stay) {
            return Err(self.unknown(setting, value, self.values(setting)));
        }
        // `org/name` and `name` may both be there.
        self.prefer(|model| !model.is_of_steps() || model.key.setting(setting).map(fold) == Some(fold(value)));
        self.met.push(format!("{setting}={value}"));
        Ok(())
    }

    /// The distinct values that they have in one of [`Key::COLUMNS`] or in a setting, sorted.
    fn values(&self, column: &str) -> Vec<String> {
        let mut values = Vec::new();
        for (_, model) in &self.models {
            match column {
                "model_id" => values.push(model.key.id()),
                "op_name" => values.extend(model.op_names.iter().cloned()),
                _ => values.push(model.key.setting(column).unwrap_or(model.key.part(column)).to_owned()),
            }
        }
        for value in values.iter_mut().filter(|value| value.is_empty()) {
            *value = "(none)".to_owned();
        }
        values.sort_by_cached_key(|value| fold(value));
        values.dedup_by_key(|value| fold(value));
        values
    }

    /// Keeps those that the query's value in a column can mean. It is an error if there is none.
    fn require(&mut self, column: &str) -> Result<(), PrepareError> {
        let query = self.query;
        let Some(value) = query.value(column) else { return Ok(()) };
        if !self.prefer(|model| can_mean(query, column, value, model)) {
            return Err(self.unknown(column, value, self.values(column)));
        }
        self.met.push(format!("{column}={value}"));
        Ok(())
    }

    /// Keeps those that measured the most of the query's categories together. It is an error if none has a value.
    fn keep_those_that_measured(&mut self, catalog: &Catalog) -> Result<(), PrepareError> {
        let query = self.query;
        for (column, value) in &query.fixed {
            let seen: Vec<_> = self.models.iter().filter_map(|(_, model)| model.category(column)).collect();
            let is_no_category = Key::COLUMNS.contains(&column.as_str()) || (column == KERNEL && fold(value) == "best");
            if !(is_no_category || seen.is_empty() || seen.iter().any(|category| category.has(value))) {
                let known: BTreeSet<&String> =
                    seen.iter().flat_map(|category| &category.values).map(|value| &value.spelling).collect();
                return Err(self.unknown(column, value, known.into_iter().cloned().collect()));
            }
        }
        let matches = |index: usize| {
            let listed = catalog.listed(index)?;
            let op_name = |column: &str| query.value("op").filter(|_| column == "op_name");
            Some(listed.matches(|column| query.category(&listed.metadata, column).or(op_name(column))))
        };
        let most = self.models.iter().map(|&(index, _)| matches(index)).max();
        self.models.retain(|&(index, _)| Some(matches(index)) == most);
        Ok(())
    }

    fn unknown(&self, column: &str, value: &str, known: Vec<String>) -> PrepareError {
        let among = if self.met.is_empty() { String::new() } else { format!(" with {}", self.met.join(" ")) };
        PrepareError::Unknown { column: column.to_owned(), value: value.to_owned(), among, known }
    }

    /// Keeps those that match, unless none does. Returns whether any did.
    fn prefer(&mut self, matches: impl Fn(&Metadata) -> bool) -> bool {
        let kept: Vec<_> = self.models.iter().copied().filter(|(_, model)| matches(model)).collect();
        if kept.is_empty() {
            return false;
        }
        self.models = kept;
        true
    }
}
