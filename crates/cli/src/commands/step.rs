//! `kernelcast step`

use crate::arguments::Step;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::sink::{Destination, Sink, warn_of_rows};
use crate::terminal::{print, warn};
use crate::text::{percent, rounded, row, table};
use kernelcast_api::inputs::Inputs;
use kernelcast_api::predict::{Description, Records, Summary};
use kernelcast_api::queries::Queries;
use kernelcast_api::step::{StepReply, Stepper};
use kernelcast_api::{Error, Refusal, Usage};
use kernelcast_deployment::{Deployment, KernelGroup, StepAnswer};
use kernelcast_sweep::ColumnType::{Float, Text};
use kernelcast_sweep::{ColumnType, Reader, columns, read_device_file};
use std::collections::BTreeSet;

const TOTALS: [&str; 3] = ["tokens_per_s", "tokens_per_s_per_gpu", "memory_gb"];
/// The endings of each kernel group's columns.
const OF_GROUP: [(&str, ColumnType); 4] = [("ms", Float), ("share", Float), ("basis", Text), ("distance", Float)];

pub fn run(arguments: &Step, context: &Context) -> Result<Done, Failure> {
    let queries = Queries::parse(&arguments.steps)?;
    let models = context.models_or_builtin(arguments.models.as_deref())?;
    let mut reader = queries.reader()?;
    refuse_answer_columns(&reader)?;
    let typed: Vec<String> = queries.pairs.iter().map(|(column, _)| column.clone()).collect();
    let sheets = arguments.device_file.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?;
    let overrides = overrides(arguments, &queries)?;
    let mut stepper = Stepper::new(&models, &reader.columns, &typed, overrides, sheets, arguments.level)?;

    let (mut block, mut summary) = (Records::new(&reader), Summary::default());
    let mut more = block.refill(&mut reader)?;
    let mut replies = stepper.answer(&block, block.rows().len());
    let is_few = queries.file.is_none() && !more;
    if let Some(refusal) = mistake_in_all(&replies, is_few) {
        return Err(Failure::Refused(refusal));
    }
    let destination =
        Destination { path: arguments.output.as_deref(), format: arguments.format, is_few, is_quiet: false };
    let is_screen = destination.is_screen();
    let mut sink = Sink::open(&destination, &reader, &[], &block, further_columns())?;
    loop {
        for (record, reply) in block.rows().iter().zip(&replies) {
            let cells = cells(reply, is_screen);
            summary.count_text(record.line, reply.as_ref().map(|_| cells[NOTE].as_str()));
            sink.write(record, &cells.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        if !more {
            break;
        }
        more = block.refill(&mut reader)?;
        replies = stepper.answer(&block, block.rows().len());
    }
    // The rows can name configs too.
    let configs = stepper.configs.iter().cloned().collect();
    Inputs { configs, ..Inputs::default() }.protect(arguments.output.as_deref().as_slice())?;
    sink.finish()?;
    if is_screen {
        print(&breakdown(&replies))?;
    }
    reader.warnings().into_iter().for_each(warn);
    stepper.warnings().for_each(|warning| warn(format_args!("{}: {warning}", reader.name)));
    warn_of_rows(&summary, &reader);
    Ok(Done::wholly_if(summary.unanswered == 0))
}

fn overrides(arguments: &Step, queries: &Queries) -> Result<Vec<(String, String)>, Usage> {
    let mut overrides = arguments.deployment.settings();
    overrides.extend(arguments.device.clone().map(|device| ("device".to_owned(), device)));
    if let Some((column, _)) = queries.pairs.iter().find(|(column, _)| overrides.iter().any(|(name, _)| name == column))
    {
        return Err(Usage::RepeatedPair(column.clone()));
    }
    overrides.extend(queries.pairs.iter().filter(|_| queries.file.is_some()).cloned());
    Ok(overrides)
}

fn further_columns() -> Vec<(String, ColumnType)> {
    let mut columns = TOTALS.map(|name| (name.to_owned(), Float)).to_vec();
    for group in KernelGroup::ALL {
        columns.extend(OF_GROUP.map(|(ending, kind)| (format!("{}_{ending}", group.as_str()), kind)));
    }
    columns
}

fn refuse_answer_columns(reader: &Reader) -> Result<(), Error> {
    let further = further_columns();
    let is_added = |column: &&String| {
        *column != "model_id" && columns::ANSWER.contains(&column.as_str())
            || further.iter().any(|(name, _)| name == *column)
    };
    match reader.columns.iter().find(is_added) {
        Some(column) => Err(Error::AnswerColumn { table: reader.name.to_string(), column: column.clone() }),
        None => Ok(()),
    }
}

/// The first refusal, if every row has one. In a file, that of a single step fails only its row.
fn mistake_in_all(replies: &[StepReply], is_typed: bool) -> Option<Refusal> {
    let is_mistake =
        |reply: &StepReply| reply.as_ref().is_err_and(|why| is_typed || matches!(why, Refusal::Deployment(_)));
    replies.first()?.as_ref().err().filter(|_| replies.iter().all(is_mistake)).cloned()
}

/// The index of the note among a row's `cells`.
const NOTE: usize = 6;

/// The screen shows fewer digits, and has the breakdown and the models below its table.
fn cells(reply: &StepReply, is_screen: bool) -> Vec<String> {
    let mut cells = Vec::new();
    match reply {
        Ok((deployment, answer)) => add_answer(&mut cells, deployment, answer, is_screen),
        Err(refusal) => cells.extend(vec![String::new(); NOTE].into_iter().chain([refusal.to_string()])),
    }
    cells.resize(columns::ANSWER.len() + TOTALS.len() + OF_GROUP.len() * KernelGroup::ALL.len(), String::new());
    cells
}

fn add_answer(cells: &mut Vec<String>, deployment: &Deployment, answer: &StepAnswer, is_screen: bool) {
    let number = |value: f64| if is_screen { rounded(value) } else { (value as f32).to_string() };
    let Description { basis, model_id, note, distance_axis, filled_in } = Description::of_step(deployment, answer);
    cells.extend([answer.latency_ms, answer.low_ms, answer.high_ms].map(number));
    cells.extend(row![basis, answer.distance, if is_screen { "" } else { &model_id }, note, distance_axis, filled_in]);
    cells.extend(
        [answer.tokens_per_s, answer.tokens_per_s / deployment.gpus() as f64, answer.memory_bytes / 1e9].map(number),
    );
    for group in KernelGroup::ALL.iter().filter(|_| !is_screen) {
        cells.extend(match answer.breakdown().find(|own| own.group == *group) {
            Some(own) => row![number(own.latency_ms), number(own.share), own.basis_name(), own.distance],
            None => row![0, 0, "", ""],
        });
    }
}

/// That of one step in full. Of several, each group's least and greatest share.
fn breakdown(replies: &[StepReply]) -> String {
    let (answered, mut rows) = (|| replies.iter().flatten(), Vec::new());
    for group in KernelGroup::ALL {
        let parts: Vec<_> =
            answered().flat_map(|(_, answer)| answer.breakdown()).filter(|own| own.group == *group).collect();
        let range = |value: fn(&&kernelcast_deployment::GroupTime) -> f64, spell: fn(f64) -> String| {
            let [low, high] =
                [f64::min, f64::max].map(|pick| parts.iter().map(value).reduce(pick).map(spell).unwrap_or_default());
            if low == high { low } else { format!("{low} to {high}") }
        };
        let bases: BTreeSet<&str> = parts.iter().map(|own| own.basis_name()).collect();
        if !parts.is_empty() {
            rows.push(row![
                group.as_str(),
                range(|own| own.latency_ms, rounded),
                range(|own| 100.0 * own.share, percent),
                Vec::from_iter(bases).join(", "),
                range(|own| own.distance, |distance| distance.to_string()),
            ]);
        }
    }
    let models: BTreeSet<&str> = answered().flat_map(|(deployment, _)| deployment.model_ids()).collect();
    let models = table("", row!["kernel models"], models.into_iter().map(|id| row![id]));
    format!("\n{}\n{models}", table("", row!["kernel group", "ms", "share", "basis", "distance"], rows))
}
