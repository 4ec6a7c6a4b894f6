//! Writes answers.

use super::explain;
use super::screen::Screen;
use crate::arguments::Predict;
use crate::terminal::print;
use kernelcast_api::predict::{Description, Records, Replies, Reply, Summary};
use kernelcast_predictor::Basis;
use kernelcast_sweep::ColumnType::{Float, Text};
use kernelcast_sweep::{ColumnType, Format, Numbers, Reader, TableError, TableWriter, columns};
use std::borrow::Cow;
use std::io::IsTerminal;

/// Of `columns::ANSWER`.
const ANSWER_TYPES: [ColumnType; 9] = [Float, Float, Float, Text, Float, Text, Text, Text, Text];

/// Where the answers go: to a table, to the screen in columns, to explanations, or to two of these.
pub struct Sink {
    table: Option<TableWriter>,
    screen: Option<Screen>,
    explain: bool,
    header: Vec<String>,
    passed: Vec<PassedColumn>,
}

/// A column of the queries that is written beside the answers.
struct PassedColumn {
    index: usize,
    /// How the input spells its numbers, if they are to be rewritten with a decimal point.
    respell: Option<Numbers>,
}

impl Sink {
    /// The first block decides the columns' types. `few` says that it holds all the queries, typed by hand.
    pub fn open(
        arguments: &Predict,
        reader: &Reader,
        renamed: &[String],
        first: &Records,
        few: bool,
    ) -> Result<Self, TableError> {
        let (mut passed, mut typed) = (Vec::new(), Vec::new());
        // The query's `model_id` gives way to the answer's.
        let is_passed = |name: &String| name != "model_id" || renamed.contains(name);
        for (index, name) in reader.columns.iter().enumerate().filter(|(_, name)| is_passed(name)) {
            let cells = || first.rows().iter().map(|record| &record.cells[index]);
            let needs_respelling = reader.numbers != Numbers::PLAIN
                && !name.contains("version")
                && cells().all(|cell| cell.is_empty() || reader.numbers.parse_count(cell).is_ok());
            let column = PassedColumn { index, respell: needs_respelling.then_some(reader.numbers) };
            let written: Vec<Cow<str>> = cells().map(|cell| column.spell(cell)).collect();
            let header = if renamed.contains(name) { format!("query_{name}") } else { reader.headers[index].clone() };
            typed.push((header, ColumnType::of(name, written.iter().map(AsRef::as_ref))));
            passed.push(column);
        }
        typed.extend(columns::ANSWER.map(str::to_owned).into_iter().zip(ANSWER_TYPES));
        let header = typed.iter().map(|(name, _)| name.clone()).collect();

        let (path, explain) = (arguments.output.as_deref(), arguments.explain);
        let on_screen =
            few && path.is_none() && arguments.format.is_none() && !explain && std::io::stdout().is_terminal();
        let mut table = None;
        if path.is_some() || !(on_screen || explain) {
            table = Some(TableWriter::create(path, arguments.format.unwrap_or(Format::of_path(path)), typed)?);
        }
        Ok(Self { table, screen: on_screen.then(Screen::default), explain, header, passed })
    }

    pub fn write(
        &mut self,
        reader: &Reader,
        block: &Records,
        replies: &Replies,
        summary: &mut Summary,
    ) -> Result<(), TableError> {
        let (mut own, mut text, mut digits) = (Vec::new(), Description::default(), Digits::default());
        for (row, (record, (route, reply))) in block.rows().iter().zip(replies.iter()).enumerate() {
            summary.count(record.line, route, reply);
            own.clear();
            own.extend(self.passed.iter().map(|column| column.spell(&record.cells[column.index])));
            text.set(route, reply);
            let [latency, low, high, distance] = digits.spell(reply);
            let Description { basis, model_id, note, distance_axis, filled_in } = &text;
            let added: [&str; 9] = [latency, low, high, basis, distance, model_id, note, distance_axis, filled_in];
            let cells = || own.iter().map(AsRef::as_ref).chain(added);

            if let Some(table) = &mut self.table {
                table.write(cells())?;
            }
            if let Some(screen) = &mut self.screen {
                screen.add(self.header.iter().map(String::as_str).zip(cells()), route, reply);
            }
            if self.explain {
                self.explain = print(&explain::text(reader, block, row, route, reply))?;
            }
        }
        Ok(())
    }

    /// Whether further answers would go anywhere.
    pub fn is_open(&self) -> bool {
        self.table.is_some() || self.screen.is_some() || self.explain
    }

    pub fn finish(self) -> Result<(), TableError> {
        if let Some(table) = self.table {
            table.finish()?;
        }
        self.screen.map_or(Ok(()), |screen| print(&screen.text()).map(drop))
    }
}

impl PassedColumn {
    fn spell<'a>(&self, cell: &'a str) -> Cow<'a, str> {
        let numbers = self.respell.filter(|_| !cell.bytes().all(|byte| byte.is_ascii_digit()));
        match numbers.and_then(|numbers| numbers.parse_count(cell).ok()) {
            Some(number) => number.to_string().into(),
            None => cell.into(),
        }
    }
}

/// Buffers for the numbers of one answer.
#[derive(Default)]
struct Digits([ryu::Buffer; 4]);

impl Digits {
    /// The latency, the interval's ends and the distance.
    fn spell(&mut self, reply: &Reply) -> [&str; 4] {
        let Ok(answer) = reply else { return [""; 4] };
        let [latency, low, high, distance] = &mut self.0;
        // A prediction is computed in single precision, and more digits would only be noise.
        let latency = match answer.basis {
            Basis::Measured => latency.format(answer.latency_ms),
            _ => latency.format(answer.latency_ms as f32),
        };
        let distance = distance.format(answer.distance).trim_end_matches(".0");
        [latency, low.format(answer.low_ms as f32), high.format(answer.high_ms as f32), distance]
    }
}
