//! `kernelcast step`

use super::deployment_table::{deployments, overrides, protect_configs, refuse_answer_columns, refuse_mistake_in_all};
use crate::arguments::Step;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::report::StepsPage;
use crate::sink::{Destination, Sink, answer_columns, warn_of_rows};
use crate::terminal::{print, warn};
use crate::text::{percent, rounded, row, table};
use kernelcast_api::predict::{Description, Records, Summary};
use kernelcast_api::queries::Queries;
use kernelcast_api::step::{Given, StepReply, Stepper};
use kernelcast_deployment::{GroupTime, KernelGroup};
use kernelcast_sweep::ColumnType::{Float, Text};
use kernelcast_sweep::{ColumnType, Output, columns};
use std::collections::BTreeSet;

const TOTALS: [&str; 3] = ["tokens_per_s", "tokens_per_s_per_gpu", "memory_gb"];
/// The endings of each kernel group's columns.
const OF_GROUP: [(&str, ColumnType); 4] = [("ms", Float), ("share", Float), ("basis", Text), ("distance", Float)];

pub fn run(arguments: &Step, context: &Context) -> Result<Done, Failure> {
    let (queries, options) = (Queries::parse(&arguments.steps)?, &arguments.common);
    let (mut reader, added) = (queries.reader()?, added_columns());
    refuse_answer_columns(&reader, |column| column != "model_id" && added.iter().any(|(name, _)| name == column))?;
    let typed: Vec<String> = queries.pairs.iter().map(|(column, _)| column.clone()).collect();
    let given = Given { columns: &reader.columns, typed: &typed, overrides: overrides(options, &queries)? };
    let mut stepper = Stepper::new(given, deployments(options, context)?)?;

    let (mut block, mut summary) = (Records::new(&reader), Summary::default());
    let mut more = block.refill(&mut reader)?;
    let mut replies = stepper.answer(&block, block.rows().len()).map_err(Failure::Refused)?;
    let is_few = queries.file.is_none() && !more;
    refuse_mistake_in_all(replies.iter(), is_few)?;
    let destination = Destination { path: options.output.as_deref(), format: options.format, is_few, is_quiet: false };
    let is_screen = destination.is_screen();
    let mut sink = Sink::open(&destination, &reader, &[], &block, added)?;
    let mut page = options.report.as_ref().map(|_| StepsPage::new(&reader.headers));
    loop {
        for (record, reply) in block.rows().iter().zip(&replies) {
            let mut description = match reply {
                Ok((deployment, answer)) => Description::of_step(deployment, answer),
                Err(refusal) => Description::of_refusal(refusal),
            };
            let cells = if is_screen {
                // The screen lists the models below its table.
                description.model_id.clear();
                screen_cells(reply, &description, replies.len() > 1)
            } else {
                table_cells(reply, &description)
            };
            summary.count_remarks(record.line, &description.remarks);
            sink.write(record, &cells.iter().map(String::as_str).collect::<Vec<_>>(), &description.remarks)?;
            page.iter_mut().for_each(|page| page.add(record, reply));
        }
        if !more {
            break;
        }
        more = block.refill(&mut reader)?;
        replies = stepper.answer(&block, block.rows().len()).map_err(Failure::Refused)?;
    }
    protect_configs(options, &stepper.deployments)?;
    if let Some(page) = page {
        Output::save(options.report.as_deref(), page.finish(&context.command).as_bytes())?;
    }
    sink.finish()?;
    if is_screen {
        print(&footer(&replies))?;
    }
    reader.warnings().into_iter().for_each(warn);
    stepper.columns.warnings().for_each(|warning| warn(format_args!("{}: {warning}", reader.name)));
    warn_of_rows(&summary, &reader);
    Ok(Done::wholly_if(summary.unanswered == 0))
}

fn added_columns() -> Vec<(String, ColumnType)> {
    let mut columns = answer_columns();
    columns.extend(TOTALS.map(|name| (name.to_owned(), Float)));
    for group in KernelGroup::ALL {
        columns.extend(OF_GROUP.map(|(ending, kind)| (format!("{}_{ending}", group.as_str()), kind)));
    }
    columns
}

fn table_cells(reply: &StepReply, description: &Description) -> Vec<String> {
    let number = |value: f64| (value as f32).to_string();
    cells(reply, description, number, |group| match group {
        Some(group) => row![number(group.latency_ms), number(group.share), group.basis_name(), group.distance],
        None => row![0, 0, "", ""],
    })
}

/// The screen shows fewer digits. A single step has its breakdown below the table.
fn screen_cells(reply: &StepReply, description: &Description, has_breakdown: bool) -> Vec<String> {
    cells(reply, description, rounded, |group| {
        row![group.filter(|_| has_breakdown).map(|group| rounded(group.latency_ms)).unwrap_or_default(), "", "", ""]
    })
}

fn cells(
    reply: &StepReply,
    description: &Description,
    number: impl Fn(f64) -> String,
    of_group: impl Fn(Option<&GroupTime>) -> Vec<String>,
) -> Vec<String> {
    let Description { basis, model_id, note, distance_axis, filled_in, .. } = description;
    let Ok((deployment, answer)) = reply else {
        let mut cells = row!["", "", "", "", "", "", note];
        cells.resize(columns::ANSWER.len() + TOTALS.len() + OF_GROUP.len() * KernelGroup::ALL.len(), String::new());
        return cells;
    };
    let mut cells = [answer.latency_ms, answer.low_ms, answer.high_ms].map(&number).to_vec();
    cells.extend(row![basis, answer.distance, model_id, note, distance_axis, filled_in]);
    let tokens_per_s_per_gpu = answer.tokens_per_s / deployment.gpus() as f64;
    cells.extend([answer.tokens_per_s, tokens_per_s_per_gpu, answer.memory_bytes / 1e9].map(&number));
    for group in KernelGroup::ALL {
        cells.extend(of_group(answer.breakdown().find(|time| time.group == *group)));
    }
    cells
}

/// The breakdown of a single step, and the kernel models.
fn footer(replies: &[StepReply]) -> String {
    let mut text = String::new();
    if let [Ok((_, answer))] = replies {
        let line = |time: &GroupTime| {
            row![
                time.group.as_str(),
                rounded(time.latency_ms),
                percent(100.0 * time.share),
                time.basis_name(),
                time.distance
            ]
        };
        text = format!(
            "\n{}",
            table("", row!["kernel group", "ms", "share", "basis", "distance"], answer.breakdown().map(line))
        );
    }
    let models: BTreeSet<&str> = replies.iter().flatten().flat_map(|(deployment, _)| deployment.model_ids()).collect();
    format!("{text}\n{}", table("", row!["kernel models"], models.into_iter().map(|id| row![id])))
}
