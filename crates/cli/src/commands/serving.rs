//! `kernelcast serving`

use super::deployment_table::{deployments, overrides, protect_configs, refuse_answer_columns, refuse_mistake_in_all};
use crate::arguments::Serving;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::report;
use crate::sink::{Destination, Sink, warn_of_rows};
use crate::terminal::{print, tell, warn};
use crate::text::rounded;
use kernelcast_api::Error;
use kernelcast_api::predict::{Records, Summary};
use kernelcast_api::queries::Queries;
use kernelcast_api::serving::{self, Cell, MAX_LOADS, Request, Served, Solution};
use kernelcast_api::step::Given;
use kernelcast_deployment::serving::Targets;
use kernelcast_sweep::{ColumnType, Output};

pub fn run(arguments: &Serving, context: &Context) -> Result<Done, Failure> {
    let (queries, options) = (Queries::parse(&arguments.loads)?, &arguments.common);
    let mut reader = queries.reader()?;
    refuse_answer_columns(&reader, serving::is_added)?;
    let mut loads = Records::new(&reader);
    if loads.refill(&mut reader)? || loads.rows().len() > MAX_LOADS {
        return Err(Error::TooManyLoads { table: reader.name.to_string(), limit: MAX_LOADS }.into());
    }
    let (mut warnings, typed) = (Vec::new(), Vec::from_iter(queries.pairs.iter().map(|(column, _)| column.clone())));
    let request = Request {
        given: Given { columns: &reader.columns, typed: &typed, overrides: overrides(options, &queries)? },
        runs: serving::read_runs(&arguments.measured, &mut warnings)?,
        targets: Targets { max_ttft_ms: arguments.max_ttft, max_tpot_ms: arguments.max_tpot },
        max_gpus: arguments.max_gpus.map(Into::into),
    };
    let (mut deployments, rows) = (deployments(options, context)?, loads.rows().len());
    let progress = |row: usize, layouts: usize| tell(format_args!("[{}/{rows}] trying {layouts} layouts", row + 1));
    let served = serving::serve(request, &loads, rows, &mut deployments, progress)?;
    refuse_mistake_in_all(served.rows.iter().map(|row| &row.reply), queries.file.is_none())?;
    protect_configs(options, &deployments)?;

    let is_few = queries.file.is_none();
    let destination = Destination { path: options.output.as_deref(), format: options.format, is_few, is_quiet: false };
    let added = served.empty_cells().into_iter().map(|(name, cell)| (name.to_owned(), column_type(&cell))).collect();
    let (mut sink, mut summary) = (Sink::open(&destination, &reader, &[], &loads, added)?, Summary::default());
    for row in &served.rows {
        let (record, reply) = (&loads.rows()[row.source], row.reply.as_ref());
        let cells: Vec<String> =
            served.cells(reply).into_iter().map(|(_, cell)| text(cell, destination.is_screen())).collect();
        let remarks = served.remarks(reply);
        sink.write(record, &cells.iter().map(String::as_str).collect::<Vec<_>>(), &remarks)?;
        summary.count_remarks(record.line, &remarks);
    }
    if let Some(path) = &options.report {
        Output::save(Some(path), report::of_serving(&served, &reader.headers, &loads, &context.command)?.as_bytes())?;
    }
    sink.finish()?;
    // Standard output holds either a table or words.
    for sentence in sentences(&served) {
        if destination.is_screen() || options.output.as_ref().is_some_and(|path| path.as_os_str() != "-") {
            print(&format!("{}{sentence}\n", if destination.is_screen() { "\n" } else { "" }))?;
        } else {
            tell(sentence);
        }
    }
    reader.warnings().into_iter().for_each(warn);
    warnings.iter().chain(&served.warnings).for_each(warn);
    warn_of_rows(&summary, &reader);
    Ok(Done::wholly_if(
        summary.unanswered == 0 && (!served.is_search() || served.solutions().all(Solution::meets_targets)),
    ))
}

/// A search's answer if it has one question, and what the runs show.
fn sentences(served: &Served) -> Vec<String> {
    let has_one_question = served.rows.iter().all(|row| row.question == served.rows[0].question);
    let best = served.solutions().next().filter(|_| served.is_search() && has_one_question);
    best.map(|found| served.sentence(found)).into_iter().chain(served.about_runs()).collect()
}

fn column_type(cell: &Cell) -> ColumnType {
    match cell {
        Cell::Number(_) => ColumnType::Float,
        Cell::Count(_) => ColumnType::Integer,
        Cell::Text(_) => ColumnType::Text,
    }
}

fn text(cell: Cell, is_screen: bool) -> String {
    match cell {
        Cell::Number(Some(number)) if is_screen => rounded(number),
        Cell::Number(Some(number)) => (number as f32).to_string(),
        Cell::Count(Some(count)) => count.to_string(),
        Cell::Number(None) | Cell::Count(None) => String::new(),
        Cell::Text(text) => text,
    }
}
