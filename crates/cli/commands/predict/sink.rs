//! Writes answers.

use super::{Block, Tally, explain};
use crate::arguments::Predict;
use crate::error::Error;
use crate::terminal::{aligned, print};
use crate::workflow::{Reply, Route};
use kernelcast_predictor::Basis;
use kernelcast_sweep::{Format, Kind, Numbers, Reader, TableWriter, columns};
use std::io::IsTerminal;

/// Where the answers go: to a table, to the screen in columns, to explanations, or to two of these.
pub struct Sink {
    table: Option<TableWriter>,
    screen: Option<Vec<Vec<String>>>,
    explain: bool,
    /// The query's columns that are written. Its `model_id` gives way to the answer's.
    passed: Vec<usize>,
    /// Whether to write each column's numbers with a decimal point, whatever the input had.
    respell: Vec<bool>,
}

impl Sink {
    pub(super) fn open(arguments: &Predict, reader: &Reader, first: &Block, few: bool) -> Result<Self, Error> {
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

    pub(super) fn write(&mut self, block: &Block, reader: &Reader, tally: &mut Tally) -> Result<(), Error> {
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

    pub(super) fn finish(self) -> Result<(), Error> {
        self.table.map(TableWriter::finish).transpose()?;
        self.screen.map_or(Ok(()), |rows| print(&for_the_screen(&with_filled_in_as_columns(rows))))
    }
}

/// Replaces the last column, `filled_in`, by a column for each thing in it.
fn with_filled_in_as_columns(mut rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    let filled: Vec<String> = rows.iter_mut().filter_map(Vec::pop).collect();
    let own = rows[0].len();
    for (row, filled) in filled.iter().enumerate().skip(1) {
        for (column, value) in filled.split("; ").filter_map(|pair| pair.split_once('=')) {
            let heading = format!("{column} (filled in)");
            let place =
                rows[0].iter().skip(own).position(|known| *known == heading).map_or(rows[0].len(), |place| own + place);
            rows.iter_mut().for_each(|row| row.resize(row.len().max(place + 1), String::new()));
            (rows[0][place], rows[row][place]) = (heading, value.to_owned());
        }
    }
    rows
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
