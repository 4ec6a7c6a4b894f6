//! A few answers, laid out for a terminal.

use crate::text::{aligned, aligned_below, rounded, row};
use console::measure_text_width;
use kernelcast_api::predict::Remarks;
use kernelcast_deployment::KernelGroup;

/// The columns of the terminal that a table must fit in.
const WIDTH: usize = 100;
const FILLED_IN: &str = " (filled in)";
const NO_ANSWER: &str = "no answer";

/// A table keeps these names as they are, for programs. A person is told their unit, and needs fewer digits.
const IN_MILLISECONDS: [&str; 3] = ["predicted_latency", "latency_low", "latency_high"];

#[derive(Default)]
pub struct Screen {
    /// How many of the first columns are the question's. They tell the rows apart.
    asked: usize,
    /// Each column's name and its cells.
    columns: Vec<(String, Vec<String>)>,
    /// Each row's note in short, for where a column cannot hold it in full.
    short_notes: Vec<String>,
}

impl Screen {
    pub fn new(asked: usize) -> Self {
        Self { asked, ..Self::default() }
    }

    /// `cells` are those of the table, with their columns' names.
    pub fn add<'a>(&mut self, cells: impl Iterator<Item = (&'a str, &'a str)>, remarks: &Remarks) {
        for (column, cell) in cells {
            match column {
                "filled_in" => {}
                _ if IN_MILLISECONDS.contains(&column) => {
                    self.set(&format!("{column} (ms)"), &cell.parse().map(rounded).unwrap_or_default());
                }
                _ => self.set(column, cell),
            }
        }
        for (column, value) in &remarks.filled_in {
            self.set(&format!("{column}{FILLED_IN}"), value);
        }
        self.short_notes.push(if remarks.refusal.is_some() { NO_ANSWER.to_owned() } else { remarks.codes().join(" ") });
        for (_, cells) in &mut self.columns {
            cells.resize(self.short_notes.len(), String::new());
        }
    }

    /// Sets a cell of the row that is being added.
    fn set(&mut self, column: &str, cell: &str) {
        let row = self.short_notes.len();
        match self.columns.iter_mut().find(|(name, cells)| name == column && cells.len() == row) {
            Some((_, cells)) => cells.push(cell.to_owned()),
            None => self.columns.push((column.to_owned(), [vec![String::new(); row], row![cell]].concat())),
        }
    }

    /// Columns that are the same in every row are listed once, and the others lined up below them.
    pub fn text(&self) -> String {
        let (mut constant, mut keys, mut answers) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (name, cells)) in self.columns.iter().enumerate() {
            // A row without an answer has nothing filled in, which is no reason to repeat that for the others.
            let counts = |row: &usize| !name.ends_with(FILLED_IN) || self.short_notes[*row] != NO_ANSWER;
            let mut counted = (0..cells.len()).filter(counts).map(|row| &cells[row]);
            let Some(first) = counted.next() else { continue };
            if counted.any(|cell| cell != first) {
                let cells = if name == "note" { &self.short_notes } else { cells };
                if index < self.asked { &mut keys } else { &mut answers }.push(Column { name, cells });
            } else if !first.is_empty() {
                constant.push(row![name, first]);
            }
        }
        let mut text = aligned("", &constant);
        let all = [&keys[..], &answers].concat();
        if fits(&lined_up(&all, false)) {
            return text + &lined_up(&all, false);
        }
        // Headings take a line for each word, and what still doesn't fit goes into further tables.
        answers.sort_by_key(Column::importance);
        let mut block = keys.clone();
        for column in answers {
            let is_breakdown = |column: &Column| column.importance() == Importance::Breakdown;
            let starts_breakdown = is_breakdown(&column) && !block.last().is_some_and(is_breakdown);
            if block.len() > keys.len()
                && (starts_breakdown || !fits(&lined_up(&[&block[..], &[column]].concat(), true)))
            {
                text += &lined_up(&block, true);
                block.clone_from(&keys);
            }
            block.push(column);
        }
        text + &lined_up(&block, true)
    }
}

/// The order of the columns, where they don't fit side by side.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Importance {
    Result,
    Note,
    Background,
    Breakdown,
}

#[derive(Clone, Copy)]
struct Column<'a> {
    name: &'a str,
    cells: &'a [String],
}

impl Column<'_> {
    fn importance(&self) -> Importance {
        match self.name {
            "note" => Importance::Note,
            "basis" | "distance" | "distance_axis" | "model_id" => Importance::Background,
            name if name.ends_with(FILLED_IN) => Importance::Background,
            name if KernelGroup::ALL.iter().any(|group| name.starts_with(group.as_str())) => Importance::Breakdown,
            _ => Importance::Result,
        }
    }
}

fn fits(table: &str) -> bool {
    table.lines().all(|line| measure_text_width(line) <= WIDTH)
}

/// A table after an empty line, or nothing if there are no columns.
fn lined_up(columns: &[Column], stacks_headings: bool) -> String {
    let Some(first) = columns.first() else { return String::new() };
    let heading = |column: &Column<'_>| -> Vec<String> {
        let name =
            column.name.replace("_per_", if stacks_headings { "/" } else { "_per_" }).replace("/s/gpu", "/s_/gpu");
        name.split(|letter| stacks_headings && "_ ".contains(letter)).map(str::to_owned).collect()
    };
    let headings: Vec<Vec<String>> = columns.iter().map(heading).collect();
    let height = headings.iter().map(Vec::len).max().unwrap_or(1);
    let mut rows = vec![Vec::new(); height + first.cells.len()];
    for (column, words) in columns.iter().zip(headings) {
        let cells = [&vec![String::new(); height - words.len()], &words, column.cells].concat();
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }
    format!("\n{}", aligned_below("", &rows, height))
}

#[test]
fn a_wide_table_is_cut_into_several_that_fit() {
    let mut screen = Screen::new(1);
    let names: Vec<String> = (0..30).map(|index| format!("long_answer_{index}")).collect();
    for tp in ["2", "4"] {
        screen.add([("tp", tp)].into_iter().chain(names.iter().map(|name| (name.as_str(), tp))), &Remarks::default());
    }
    let text = screen.text();
    assert!(fits(&text) && text.matches("answer").count() == 30, "{text}");
    assert!(text.split("\n\n").all(|table| table.lines().any(|line| line.starts_with("tp"))), "{text}");
}

#[test]
fn latencies_have_their_unit_and_four_digits() {
    let mut screen = Screen::default();
    screen.add([("m", "1"), ("predicted_latency", "0.053214867")].into_iter(), &Remarks::default());
    assert_eq!(screen.text(), "m                             1\npredicted_latency (ms)  0.05321\n");
}
