//! Reads, answers and writes a block of rows at a time.

use super::sink::Sink;
use crate::arguments::Predict;
use crate::context::Context;
use crate::exit::{Done, Failure};
use crate::terminal::warn;
use kernelcast_api::Refusal;
use kernelcast_api::predict::{Answerer, Options, Records, Replies, Summary};
use kernelcast_api::queries::Queries;
use kernelcast_api::store::BUILTIN;
use kernelcast_api::tables::protect_inputs;
use kernelcast_predictor::Models;
use kernelcast_sweep::{Reader, TableError, read_device_file};

pub fn run(arguments: &Predict, context: &Context) -> Result<Done, Failure> {
    let queries = Queries::parse(&arguments.queries)?;
    protect_inputs(arguments.output.as_deref(), queries.file.as_slice())?;
    let models = context.models_or_builtin(arguments.models.as_deref().or(arguments.donors.as_deref()))?;
    // Without `--models`, those are the donors already.
    let other_donors = if arguments.models.is_some() { context.optional_models(&arguments.donors)? } else { None };
    let options = options(arguments, &queries, &models, other_donors.as_ref())?;
    let mut reader = queries.reader()?;
    let mut answerer = Answerer::new(&models, &reader.name, &reader.columns, options)?;

    let (mut block, mut summary) = (Records::new(&reader), Summary::default());
    let mut more = block.refill(&mut reader)?;
    let mut replies = answerer.answer(&block, 0..block.rows().len())?;
    let is_typed = queries.file.is_none();
    if let Some(refusal) = mistake_in_all(&replies).filter(|_| is_typed) {
        return Err(Failure::Refused(refusal));
    }
    let mut sink = Sink::open(arguments, &reader, &answerer.renamed, &block, is_typed && !more)?;
    loop {
        sink.write(&reader, &block, &replies, &mut summary)?;
        if !(more && sink.is_open()) {
            break;
        }
        more = block.refill(&mut reader)?;
        replies = answerer.answer(&block, 0..block.rows().len())?;
    }
    sink.finish()?;

    reader.warning().into_iter().for_each(warn);
    for warning in answerer.warnings() {
        warn(format_args!("{}: {warning}", reader.name));
    }
    warn_of_rows(&summary, &reader);
    Ok(Done::wholly_if(summary.unanswered == 0))
}

fn options<'a>(
    arguments: &Predict,
    queries: &Queries,
    models: &'a Models,
    other_donors: Option<&'a Models>,
) -> Result<Options<'a>, TableError> {
    let mut overrides = if queries.file.is_some() { queries.pairs.clone() } else { Vec::new() };
    overrides.extend(arguments.device.clone().map(|device| ("device".to_owned(), device)));
    overrides.extend(arguments.op.clone().map(|op| ("op".to_owned(), op)));
    // A data sheet with no donors is scaled from the models themselves.
    let wants_donors = arguments.donors.is_some() || !arguments.device_file.is_empty();
    Ok(Options {
        overrides,
        level: Some(arguments.level),
        max_distance: arguments.max_distance,
        refuse_unknown: queries.file.is_none(),
        are_embedded: arguments.models.as_deref().or(arguments.donors.as_deref()).is_none_or(|path| path == BUILTIN),
        donors: wants_donors.then_some(other_donors.unwrap_or(models)),
        sheets: arguments.device_file.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?,
    })
}

/// The first refusal, if every row has one that `--max-distance` did not ask for.
fn mistake_in_all(replies: &Replies) -> Option<Refusal> {
    let mut first = None;
    for (_, reply) in replies.iter() {
        let refusal = reply.as_ref().err().filter(|refusal| !matches!(***refusal, Refusal::TooFar { .. }))?;
        first.get_or_insert_with(|| (**refusal).clone());
    }
    first
}

fn warn_of_rows(summary: &Summary, reader: &Reader) {
    for (line, refusal) in &summary.refusals {
        warn(format_args!("{}: {refusal}", reader.location(*line)));
    }
    for note in summary.notes.values() {
        let others = if note.rows > 1 { format!(" (and {} more rows)", note.rows - 1) } else { String::new() };
        warn(format_args!("{}: {}{others}", reader.location(note.first_line), note.first_text));
    }
    if summary.unanswered > 0 {
        warn(format_args!("{} of {} rows have no answer; each one's note says why", summary.unanswered, summary.rows));
    }
}
