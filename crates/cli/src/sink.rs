//! Writes answers.

use crate::screen::Screen;
use crate::terminal::{print, warn};
use kernelcast_api::predict::{Records, Remarks, Summary};
use kernelcast_features::step::columns::is_list;
use kernelcast_sweep::ColumnType::{Float, Text};
use kernelcast_sweep::{ColumnType, Format, Numbers, Reader, Record, TableError, TableWriter, columns};
use std::borrow::Cow;
use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;

/// Of `columns::ANSWER`.
const ANSWER_TYPES: [ColumnType; 9] = [Float, Float, Float, Text, Float, Text, Text, Text, Text];

/// Enough to make a task cheap to start, and few enough to share a block between many cores.
const ROWS_PER_TASK: usize = 1024;

/// Takes the cells that are added to one query, and the remarks on its answer.
type Emit<'a> = dyn FnMut(&[&str], &Remarks) + 'a;

/// What the user asked of the output.
pub struct Destination<'a> {
    pub path: Option<&'a Path>,
    pub format: Option<Format>,
    /// Whether the first block holds all the queries, typed by hand.
    pub is_few: bool,
    /// Whether the command prints something else, so that only a file gets the table.
    pub is_quiet: bool,
}

/// Where the answers go: to a table, to the screen in columns, or nowhere.
pub struct Sink {
    table: Option<TableWriter>,
    screen: Option<Screen>,
    header: Vec<String>,
    passed: Vec<PassedColumn>,
}

impl Destination<'_> {
    pub fn is_screen(&self) -> bool {
        self.is_few && !self.is_quiet && self.path.is_none() && self.format.is_none() && std::io::stdout().is_terminal()
    }
}

/// A column of the queries that is written beside the answers.
struct PassedColumn {
    index: usize,
    /// How the input spells its numbers, if they are to be rewritten with a decimal point.
    respell: Option<Numbers>,
}

impl Sink {
    /// The first block decides the types of the queries' columns. The `added` ones come after them.
    pub fn open(
        destination: &Destination,
        reader: &Reader,
        renamed: &[String],
        first: &Records,
        added: Vec<(String, ColumnType)>,
    ) -> Result<Self, TableError> {
        let (mut passed, mut typed) = (Vec::new(), Vec::new());
        // The query's `model_id` gives way to the answer's.
        let is_passed = |name: &String| name != "model_id" || renamed.contains(name);
        for (index, name) in reader.columns.iter().enumerate().filter(|(_, name)| is_passed(name)) {
            let cells = || first.rows().iter().map(|record| &record.cells[index]);
            let needs_respelling = reader.numbers != Numbers::PLAIN
                && !(name.contains("version") || is_list(name))
                && cells().all(|cell| cell.is_empty() || reader.numbers.parse_count(cell).is_ok());
            let column = PassedColumn { index, respell: needs_respelling.then_some(reader.numbers) };
            let written: Vec<Cow<str>> = cells().map(|cell| column.spell(cell)).collect();
            let header = if renamed.contains(name) { format!("query_{name}") } else { reader.headers[index].clone() };
            typed.push((header, ColumnType::of(name, written.iter().map(AsRef::as_ref))));
            passed.push(column);
        }
        // Columns before the first prediction are part of the question.
        let asked = typed.len() + added.iter().take_while(|(name, _)| !name.starts_with("predicted_")).count();
        typed.extend(added);
        let header = typed.iter().map(|(name, _)| name.clone()).collect();

        let Destination { path, format, is_quiet, .. } = *destination;
        let mut table = None;
        if path.is_some() || !(destination.is_screen() || is_quiet) {
            table = Some(TableWriter::create(path, format.unwrap_or(Format::of_path(path)), typed)?);
        }
        Ok(Self { table, screen: destination.is_screen().then(|| Screen::new(asked)), header, passed })
    }

    /// Writes a query, and a cell for each column that is added to it.
    pub fn write(&mut self, query: &Record, added: &[&str], remarks: &Remarks) -> Result<(), TableError> {
        let passed: Vec<Cow<str>> = passed_cells(&self.passed, query).collect();
        let cells = || passed.iter().map(AsRef::as_ref).chain(added.iter().copied());
        if let Some(table) = &mut self.table {
            table.write(cells())?;
        }
        if let Some(screen) = &mut self.screen {
            screen.add(self.header.iter().map(String::as_str).zip(cells()), remarks);
        }
        Ok(())
    }

    /// Writes a block of queries, on all cores where the format allows. `add` takes a range of them, and passes each
    /// one's added cells to its second argument, in order.
    pub fn write_block(
        &mut self,
        queries: &[Record],
        add: impl Fn(Range<usize>, &mut Emit) + Sync,
    ) -> Result<(), TableError> {
        if !self.is_open() {
            return Ok(());
        }
        if let Some(table) = &mut self.table {
            let (passed, parts) = (&self.passed, Vec::from_iter(queries.chunks(ROWS_PER_TASK)));
            let is_written = table.write_parts(parts.len(), |part, encoder| {
                let mut query_cells = Vec::new();
                each_row(parts[part], part * ROWS_PER_TASK, &add, |query, added, _| {
                    query_cells.clear();
                    query_cells.extend(passed_cells(passed, query));
                    encoder.write(query_cells.iter().map(AsRef::as_ref).chain(added.iter().copied()))
                })
            })?;
            if is_written {
                return Ok(());
            }
        }
        each_row(queries, 0, &add, |query, added, remarks| self.write(query, added, remarks))
    }

    /// Whether further answers would go anywhere.
    pub fn is_open(&self) -> bool {
        self.table.is_some() || self.screen.is_some()
    }

    pub fn finish(self) -> Result<(), TableError> {
        if let Some(table) = self.table {
            table.finish()?;
        }
        self.screen.map_or(Ok(()), |screen| print(&screen.text()).map(drop))
    }
}

/// Calls `write` with each of the queries from `first` on and its added cells, until that fails.
fn each_row<'a, E>(
    queries: &'a [Record],
    first: usize,
    add: &impl Fn(Range<usize>, &mut Emit),
    mut write: impl FnMut(&'a Record, &[&str], &Remarks) -> Result<(), E>,
) -> Result<(), E> {
    let (mut left, mut outcome) = (queries.iter(), Ok(()));
    add(first..first + queries.len(), &mut |added, remarks| {
        if let (Ok(()), Some(query)) = (&outcome, left.next()) {
            outcome = write(query, added, remarks);
        }
    });
    outcome
}

fn passed_cells<'a>(columns: &[PassedColumn], query: &'a Record) -> impl Iterator<Item = Cow<'a, str>> {
    columns.iter().map(|column| column.spell(&query.cells[column.index]))
}

impl PassedColumn {
    #[inline]
    fn spell<'a>(&self, cell: &'a str) -> Cow<'a, str> {
        let numbers = self.respell.filter(|_| !cell.bytes().all(|byte| byte.is_ascii_digit()));
        match numbers.and_then(|numbers| numbers.parse_count(cell).ok()) {
            Some(number) => number.to_string().into(),
            None => cell.into(),
        }
    }
}

/// Those of a kernel's or a step's answer.
pub fn answer_columns() -> Vec<(String, ColumnType)> {
    columns::ANSWER.map(str::to_owned).into_iter().zip(ANSWER_TYPES).collect()
}

pub fn warn_of_rows(summary: &Summary, reader: &Reader) {
    for (line, refusal) in &summary.refusals {
        warn(format_args!("{}: {refusal}", reader.location(*line)));
    }
    for note in summary.notes.values() {
        let others = if note.rows > 1 { format!(" (and {} more rows)", note.rows - 1) } else { String::new() };
        warn(format_args!("{}: {}{others}", reader.location(note.first_line), note.first_note));
    }
    if summary.unanswered > 0 {
        warn(format_args!("{} of {} rows have no answer; each one's note says why", summary.unanswered, summary.rows));
    }
}
