//! What the commands share that answer a table of questions about deployments.

use crate::arguments::StepOptions;
use crate::context::Context;
use crate::exit::Failure;
use kernelcast_api::inputs::Inputs;
use kernelcast_api::queries::Queries;
use kernelcast_api::step::{Deployments, setting_named};
use kernelcast_api::{Error, Refusal, Usage};
use kernelcast_sweep::{Reader, read_device_file};
use std::path::Path;

pub fn deployments(options: &StepOptions, context: &Context) -> Result<Deployments, Failure> {
    let sheets = options.device_file.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?;
    Ok(Deployments::new(&context.models(&options.models)?, sheets, options.level))
}

/// The options, and the pairs that were typed beside a file.
pub fn overrides(options: &StepOptions, queries: &Queries) -> Result<Vec<(String, String)>, Usage> {
    let mut overrides = options.settings();
    for (column, _) in &queries.pairs {
        if overrides.iter().any(|(name, _)| name == setting_named(column)) {
            return Err(Usage::RepeatedPair(column.clone()));
        }
    }
    overrides.extend(queries.pairs.iter().filter(|_| queries.file.is_some()).cloned());
    Ok(overrides)
}

pub fn refuse_answer_columns(reader: &Reader, is_added: impl Fn(&str) -> bool) -> Result<(), Error> {
    match reader.columns.iter().find(|column| is_added(column)) {
        Some(column) => Err(Error::AnswerColumn { table: reader.name.to_string(), column: column.clone() }),
        None => Ok(()),
    }
}

/// The first refusal, if every row has one. In a file, that of a single question fails only its row.
pub fn refuse_mistake_in_all<'a, T: 'a>(
    mut replies: impl Iterator<Item = &'a Result<T, Refusal>> + Clone,
    is_typed: bool,
) -> Result<(), Failure> {
    let is_mistake =
        |reply: &Result<T, Refusal>| reply.as_ref().is_err_and(|why| is_typed || matches!(why, Refusal::Deployment(_)));
    match replies.clone().next() {
        Some(Err(refusal)) if replies.all(is_mistake) => Err(Failure::Refused(refusal.clone())),
        _ => Ok(()),
    }
}

/// The rows can name configs too, so this is known only after they are read.
pub fn protect_configs(options: &StepOptions, deployments: &Deployments) -> Result<(), Error> {
    let outputs: Vec<&Path> = options.outputs().into_iter().filter_map(Option::as_deref).collect();
    Inputs { configs: deployments.config_paths(), ..Inputs::default() }.protect(&outputs)
}
