//! `kernelcast predict`. It reads, answers and writes a block of rows at a time.

use super::queries::Queries;
use super::{Done, explain, models_or_builtin, optional_models, protect_inputs};
use crate::arguments::Predict;
use crate::error::Error;
use crate::terminal::{aligned, print, warn};
use crate::workflow::{Answerer, AnsweringOptions, Reply, Route, open_models};
use kernelcast_features::text::listed;
use kernelcast_predictor::Basis;
use kernelcast_sweep::{Format, Kind, Numbers, Reader, Record, TableWriter, columns, read_device_file};
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::Arc;

const ROWS_PER_BLOCK: usize = 16_384;
const BYTES_PER_BLOCK: usize = 16 << 20;
/// The note's column tells of the others.
const MOST_NAMED_ROWS: u64 = 10;

/// The rows that are in hand.
#[derive(Default)]
struct Block {
    records: Vec<Record>,
    count: usize,
    routes: Vec<Arc<Route>>,
    replies: Vec<Reply>,
}

/// What to tell the user at the end.
#[derive(Default)]
struct Tally {
    rows: u64,
    unanswered: u64,
    /// By code: how many rows had such a note, and the first in full.
    notes: BTreeMap<String, (u64, String)>,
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
    if !answerer.unused.is_empty() {
        warn(format_args!(
            "{}: passed through columns that the model does not use: {}",
            reader.name,
            listed(&answerer.unused)
        ));
    }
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

/// Where the answers go: to a table, to the screen in columns, to explanations, or to two of these.
struct Sink {
    table: Option<TableWriter>,
    screen: Option<Vec<Vec<String>>>,
    explain: bool,
    /// The query's columns that are written. Its `model_id` gives way to the answer's.
    passed: Vec<usize>,
    /// Whether to write each column's numbers with a decimal point, whatever the input had.
    respell: Vec<bool>,
}

impl Sink {
    fn open(arguments: &Predict, reader: &Reader, first: &Block, few: bool) -> Result<Self, Error> {
        let passed: Vec<usize> =
            (0..reader.columns.len()).filter(|&column| reader.columns[column] != "model_id").collect();
        let cells = |column: usize| first.records[..first.count].iter().map(move |record| &record.cells[column]);
        let respell: Vec<bool> = (0..reader.columns.len())
            .map(|column| {
                reader.numbers != Numbers::PLAIN
                    && !reader.columns[column].contains("version")
                    && cells(column).all(|cell| cell.is_empty() || reader.numbers.parse_count(cell).is_ok())
            })
            .collect();
        let kind = |column: usize| {
            let plain: Vec<_> = cells(column).map(|cell| plain(cell, respell[column], reader.numbers)).collect();
            (reader.headers[column].clone(), Kind::of(&reader.columns[column], plain.iter().map(AsRef::as_ref)))
        };
        let added = columns::ANSWER.iter().enumerate().map(|(index, name)| {
            ((*name).to_owned(), if matches!(index, 0..=2 | 4) { Kind::Float } else { Kind::Text })
        });
        let header: Vec<(String, Kind)> = passed.iter().map(|&column| kind(column)).chain(added).collect();

        let (path, wanted) = (arguments.output.as_deref(), arguments.output.is_some() || arguments.format.is_some());
        let on_screen = few && !wanted && !arguments.explain && std::io::stdout().is_terminal();
        let screen = on_screen.then(|| vec![header.iter().map(|(name, _)| name.clone()).collect()]);
        let format = arguments.format.unwrap_or(Format::of_path(path));
        let table = (path.is_some() || !(on_screen || arguments.explain))
            .then(|| TableWriter::create(path, format, header))
            .transpose()?;
        Ok(Self { table, screen, explain: arguments.explain, passed, respell })
    }

    fn write(&mut self, block: &Block, reader: &Reader, tally: &mut Tally) -> Result<(), Error> {
        let mut added: [String; columns::ANSWER.len()] = Default::default();
        let mut own = Vec::new();
        for ((record, route), reply) in block.records.iter().zip(&block.routes).zip(&block.replies) {
            spell(route, reply, &mut added);
            tally.count(reader, record, reply.is_ok(), &added[6]);
            own.clear();
            own.extend(
                self.passed.iter().map(|&column| plain(&record.cells[column], self.respell[column], reader.numbers)),
            );
            let cells = || own.iter().map(AsRef::as_ref).chain(added.iter().map(String::as_str));
            self.table.iter_mut().try_for_each(|table| table.write(cells()))?;
            self.screen.iter_mut().for_each(|screen| screen.push(cells().map(str::to_owned).collect()));
            if self.explain {
                print(&explain::text(reader, record, route, reply))?;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<(), Error> {
        self.table.map(TableWriter::finish).transpose()?;
        self.screen.map_or(Ok(()), |rows| print(&for_the_screen(&rows)))
    }
}

/// Columns that are the same in every row are listed once, and the others lined up below them.
fn for_the_screen(rows: &[Vec<String>]) -> String {
    let (same, varying): (Vec<usize>, Vec<usize>) =
        (0..rows[0].len()).partition(|&column| rows[1..].iter().all(|row| row[column] == rows[1][column]));
    let listed: Vec<Vec<String>> = same
        .iter()
        .filter(|&&column| !rows[1][column].is_empty())
        .map(|&column| vec![rows[0][column].clone(), rows[1][column].clone()])
        .collect();
    // A note is long, so only its codes fit in a column. The warnings spell it out.
    let codes = |note: &str| {
        note.split("; ").filter_map(|part| part.split_once(": ")).map(|(code, _)| code).collect::<Vec<_>>().join(" ")
    };
    let cell = |row: &Vec<String>, column: usize| {
        if rows[0][column] == "note" && row[column] != "note" { codes(&row[column]) } else { row[column].clone() }
    };
    let table: Vec<Vec<String>> =
        rows.iter().map(|row| varying.iter().map(|&column| cell(row, column)).collect()).collect();
    aligned("", &listed) + &if varying.is_empty() { String::new() } else { format!("\n{}", aligned("", &table)) }
}

fn plain(cell: &str, respell: bool, numbers: Numbers) -> std::borrow::Cow<'_, str> {
    let number = Some(cell)
        .filter(|cell| respell && !cell.bytes().all(|byte| byte.is_ascii_digit()))
        .and_then(|cell| numbers.parse_count(cell).ok());
    number.map_or(cell.into(), |number| number.to_string().into())
}

/// Fills in the cells of `columns::ANSWER`.
fn spell(route: &Route, reply: &Reply, cells: &mut [String; columns::ANSWER.len()]) {
    cells.iter_mut().for_each(String::clear);
    let [latency, low, high, basis, distance, model_id, note, axis, filled_in] = cells;
    route.describe(reply, [basis, model_id, note, axis, filled_in]);
    let Ok(answer) = reply else { return };
    let mut digits = ryu::Buffer::new();
    // A prediction is computed in single precision, and more digits would only be noise.
    latency.push_str(if answer.basis == Basis::Measured {
        digits.format(answer.latency_ms)
    } else {
        digits.format(answer.latency_ms as f32)
    });
    low.push_str(digits.format(answer.low_ms as f32));
    high.push_str(digits.format(answer.high_ms as f32));
    distance.push_str(digits.format(answer.distance).trim_end_matches(".0"));
}

impl Tally {
    fn count(&mut self, reader: &Reader, record: &Record, answered: bool, note: &str) {
        self.rows += 1;
        let place = || reader.place(record.line);
        if !answered {
            self.unanswered += 1;
            if self.unanswered <= MOST_NAMED_ROWS {
                warn(format_args!("{}: {note}", place()));
            }
            return;
        }
        for (part, (code, _)) in note.split("; ").filter_map(|part| Some((part, part.split_once(':')?))) {
            match self.notes.get_mut(code) {
                Some((count, _)) => *count += 1,
                None => drop(self.notes.insert(code.to_owned(), (1, format!("{}: {part}", place())))),
            }
        }
    }

    fn conclude(self) -> Result<Done, Error> {
        for (count, first) in self.notes.into_values() {
            warn(first + &if count > 1 { format!(" (and {} more rows)", count - 1) } else { String::new() });
        }
        if self.unanswered > 0 {
            warn(format_args!("{} of {} rows have no answer; each one's note says why", self.unanswered, self.rows));
        }
        Ok(Done::wholly_if(self.unanswered == 0))
    }
}
