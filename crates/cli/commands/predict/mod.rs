//! `kernelcast predict`. It reads, answers and writes a block of rows at a time.

mod explain;
mod sink;
mod tally;

use self::sink::Sink;
use self::tally::Tally;
use super::queries::Queries;
use super::{Done, models_or_builtin, optional_models, protect_inputs};
use crate::arguments::Predict;
use crate::error::Error;
use crate::terminal::warn;
use crate::workflow::{Answerer, AnsweringOptions, Reply, Route, open_models};
use kernelcast_sweep::{Reader, Record, read_device_file};
use std::sync::Arc;

const ROWS_PER_BLOCK: usize = 16_384;
const BYTES_PER_BLOCK: usize = 16 << 20;

/// The rows that are in hand.
#[derive(Default)]
struct Block {
    records: Vec<Record>,
    count: usize,
    routes: Vec<Arc<Route>>,
    replies: Vec<Reply>,
}

pub fn run(arguments: &Predict) -> Result<Done, Error> {
    let queries = Queries::parse(&arguments.queries)?;
    protect_inputs(arguments.output.as_deref(), queries.file.as_slice())?;
    let models = match (&arguments.models, &arguments.donors) {
        (None, Some(donors)) => open_models(donors)?,
        (models, _) => models_or_builtin(models.as_deref())?,
    };
    let donors = optional_models(arguments.donors.as_ref())?;
    let flags = [("device", &arguments.device), ("op", &arguments.op)]
        .into_iter()
        .filter_map(|(column, value)| Some((column.to_owned(), value.clone()?)));
    let options = AnsweringOptions {
        overrides: queries.pairs.iter().filter(|_| queries.file.is_some()).cloned().chain(flags).collect(),
        level: Some(arguments.level),
        max_distance: arguments.max_distance,
        refuse_unknown: queries.file.is_none(),
        donors: donors.as_ref().or((!arguments.device_file.is_empty()).then_some(&models)),
        sheets: arguments.device_file.iter().map(|path| read_device_file(path)).collect::<Result<_, _>>()?,
    };
    let mut reader = queries.reader()?;
    let mut answerer = Answerer::new(&models, &reader.name, &reader.columns, options)?;

    let (mut block, mut tally) = (Block::default(), Tally::default());
    let mut more = block.fill(&mut reader, &mut answerer)?;
    // On the command line, a mistake that leaves nothing to answer is a failure.
    let mistaken = |reply: &Reply| reply.as_ref().is_err_and(|why| !why.starts_with("too_far"));
    if let (None, Some(Err(why)), true) = (&queries.file, block.replies.first(), block.replies.iter().all(mistaken)) {
        return Err(Error::refused(why));
    }
    let mut sink = Sink::open(arguments, &reader, &block, queries.file.is_none() && !more)?;
    loop {
        sink.write(&block, &reader, &mut tally)?;
        if !more {
            break;
        }
        more = block.fill(&mut reader, &mut answerer)?;
    }
    sink.finish()?;

    reader.comment_warning().into_iter().for_each(warn);
    answerer.warnings().iter().for_each(|warning| warn(format_args!("{}: {warning}", reader.name)));
    tally.conclude()
}

impl Block {
    /// Reads and answers the next rows. Returns whether there may be more.
    fn fill(&mut self, reader: &mut Reader, answerer: &mut Answerer) -> Result<bool, Error> {
        let (mut key, mut bytes, mut more) = (Vec::new(), 0, true);
        self.count = 0;
        self.routes.clear();
        while self.count < ROWS_PER_BLOCK && bytes < BYTES_PER_BLOCK {
            self.records.resize_with(self.records.len().max(self.count + 1), Record::default);
            let record = &mut self.records[self.count];
            more = reader.next(record)?;
            if !more {
                break;
            }
            let cells = &record.cells;
            self.routes.push(answerer.route(&mut key, |column| &cells[column], |column| !cells[column].is_empty())?);
            (self.count, bytes) = (self.count + 1, bytes + cells.as_slice().len() + 8 * cells.len());
        }
        let (records, numbers, names) = (&self.records, reader.numbers, &reader.columns);
        self.replies = answerer.answer(&self.routes, |row, column| {
            let cell = &records[row].cells[column];
            numbers.parse_count(cell).map_err(|fault| {
                format!("bad_value: {} is `{cell}`, expected {}", names[column], fault.expectation("a number"))
            })
        });
        for (record, reply) in records.iter().zip(&mut self.replies) {
            if let Some(found) = record.wrong_width {
                *reply = Err(format!("field_count: {found} fields, expected {}", names.len()));
            }
        }
        Ok(more)
    }
}
