//! A few answers, laid out for a terminal.

use crate::text::{aligned, rounded, row};

/// A table keeps these names as they are, for programs. A person is told their unit, and needs fewer digits.
const IN_MILLISECONDS: [&str; 3] = ["predicted_latency", "latency_low", "latency_high"];

#[derive(Default)]
pub struct Screen {
    /// Each column's name and its cells.
    columns: Vec<(String, Vec<String>)>,
    /// Each row's note in short, for where a column cannot hold it in full.
    short_notes: Vec<String>,
}

impl Screen {
    /// `cells` are those of the table, with their columns' names.
    pub fn add<'a>(&mut self, cells: impl Iterator<Item = (&'a str, &'a str)>) {
        let (mut short_note, mut filled_in) = (String::new(), "");
        for (column, cell) in cells {
            match column {
                "filled_in" => filled_in = cell,
                _ if IN_MILLISECONDS.contains(&column) => {
                    self.set(&format!("{column} (ms)"), &cell.parse().map(rounded).unwrap_or_default());
                }
                _ => self.set(column, cell),
            }
            if column == "predicted_latency" && cell.is_empty() {
                short_note = "no answer".to_owned();
            } else if column == "note" && short_note.is_empty() {
                let mut codes: Vec<&str> = cell.split("; ").filter_map(|note| Some(note.split_once(':')?.0)).collect();
                codes.dedup();
                short_note = codes.join(" ");
            }
        }
        for (column, value) in filled_in.split("; ").filter_map(|pair| pair.split_once('=')) {
            self.set(&format!("{column} (filled in)"), value);
        }
        self.short_notes.push(short_note);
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
        let (mut constant, mut varying) = (Vec::new(), vec![Vec::new(); self.short_notes.len() + 1]);
        for (name, cells) in &self.columns {
            if cells.iter().any(|cell| *cell != cells[0]) {
                let cells = if name == "note" { &self.short_notes } else { cells };
                for (row, cell) in varying.iter_mut().zip([name].into_iter().chain(cells)) {
                    row.push(cell.clone());
                }
            } else if !cells[0].is_empty() {
                constant.push(row![name, cells[0]]);
            }
        }
        let below = if varying[0].is_empty() { String::new() } else { format!("\n{}", aligned("", &varying)) };
        aligned("", &constant) + &below
    }
}

#[test]
fn latencies_have_their_unit_and_four_digits() {
    let mut screen = Screen::default();
    screen.add([("m", "1"), ("predicted_latency", "0.053214867")].into_iter());
    assert_eq!(screen.text(), "m                             1\npredicted_latency (ms)  0.05321\n");
}
