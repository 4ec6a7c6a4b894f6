//! One column of a table in memory. Sweeps repeat few values many times, so each is stored once.

use crate::numbers::{Numbers, is_blank};
use crate::stats::quantile;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    /// As the file spells it.
    pub header: String,
    /// In the order in which they first appear.
    pub values: Vec<Arc<str>>,
    /// Each row's index into `values`.
    pub codes: Vec<u32>,
    pub numbers: Numbers,
}

/// Finds a column's values while it is being filled.
pub(crate) type Codes = HashMap<Arc<str>, u32>;

impl Column {
    pub fn new(name: &str, header: &str, numbers: Numbers) -> Self {
        Self { name: name.to_owned(), header: header.to_owned(), values: Vec::new(), codes: Vec::new(), numbers }
    }

    pub fn push(&mut self, cell: &str, known: &mut Codes) {
        let as_before = self.codes.last().filter(|&&code| *self.values[code as usize] == *cell);
        let code = as_before.or_else(|| known.get(cell)).copied().unwrap_or_else(|| {
            let (value, code) = (Arc::<str>::from(cell), self.values.len() as u32);
            self.values.push(value.clone());
            known.insert(value, code);
            code
        });
        self.codes.push(code);
    }

    pub fn cell(&self, row: usize) -> &str {
        &self.values[self.codes[row] as usize]
    }

    pub fn is_filled(&self) -> bool {
        self.values.iter().any(|cell| !cell.is_empty())
    }

    /// Each code among some rows, ascending, with the number of them that have it.
    pub fn counts(&self, rows: &[usize]) -> Vec<(u32, usize)> {
        let mut codes: Vec<u32> = rows.iter().map(|&row| self.codes[row]).collect();
        codes.sort_unstable();
        codes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect()
    }

    /// A value for each of some rows, from its code. Runs of one code share a call.
    pub fn map_rows(&self, rows: &[usize], value: impl Fn(u32) -> u32) -> Vec<u32> {
        let runs = rows.chunk_by(|&a, &b| self.codes[a] == self.codes[b]);
        runs.flat_map(|run| std::iter::repeat_n(value(self.codes[run[0]]), run.len())).collect()
    }

    /// Whether most of the cells that hold anything pass a test.
    pub fn is_mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        let votes: Vec<i64> = self
            .values
            .iter()
            .map(|cell| {
                if is_blank(cell) {
                    0
                } else if test(cell) {
                    1
                } else {
                    -1
                }
            })
            .collect();
        self.codes.iter().map(|&code| votes[code as usize]).sum::<i64>() > 0
    }

    pub fn is_numeric(&self) -> bool {
        self.is_mostly(|cell| self.numbers.is_number(cell))
    }

    /// Whether most of its cells are whole numbers.
    pub fn is_whole(&self) -> bool {
        self.is_mostly(|cell| self.numbers.parse_count(cell).is_ok_and(|number| number.fract() == 0.0))
    }

    /// The unit of the last digit that its numbers have in some rows: 0.01 for two decimals.
    pub fn step(&self, rows: &[usize]) -> f64 {
        const MAX_DECIMALS: i32 = 12;
        let mut decimals = 0;
        for (code, _) in self.counts(rows) {
            let Ok(number) = self.numbers.parse(&self.values[code as usize]) else { continue };
            let is_round =
                |scaled: f64| !scaled.is_finite() || (scaled - scaled.round()).abs() <= 1e-7 * scaled.abs().min(1e3);
            while decimals < MAX_DECIMALS && !is_round(number * 10f64.powi(decimals)) {
                decimals += 1;
            }
        }
        10f64.powi(-decimals)
    }

    /// Whether a row's number has fewer decimals than nearly all the rows above it.
    pub fn looks_cut(&self, row: usize) -> bool {
        /// This many are as good as the measurement, however many more were lost.
        const ENOUGH_DIGITS: usize = 4;
        let decimals = |row: usize| self.cell(row).rsplit_once(['.', ',']).map_or(0.0, |(_, rest)| rest.len() as f64);
        let digits = self.cell(row).trim_start_matches(['0', '.', ',']).bytes().filter(u8::is_ascii_digit).count();
        let is_precise = digits >= ENOUGH_DIGITS && decimals(row) > 0.0;
        !is_precise && decimals(row) < quantile((0..row).map(decimals), 0.05)
    }
}
