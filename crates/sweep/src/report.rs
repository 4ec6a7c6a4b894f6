//! What was left out in reading, and what a user should know.

use crate::error::TableError;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

#[derive(Debug, Default)]
pub struct Report {
    pub left_out: Vec<LeftOut>,
    /// Files, or groups of rows in them, that gave no sweep.
    pub skipped: Vec<TableError>,
    pub warnings: Vec<String>,
}

/// A row that is in no fit.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOut {
    pub file: Arc<str>,
    pub line: u64,
    pub reason: Reason,
    /// The column, what it held and what was expected.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    FieldCount,
    BadLatency,
    BadValue,
    ImpossibleShape,
    CutLine,
    ZeroLatency,
}

impl Reason {
    pub fn code(self) -> &'static str {
        match self {
            Self::FieldCount => "field_count",
            Self::BadLatency => "bad_latency",
            Self::BadValue => "bad_value",
            Self::ImpossibleShape => "impossible_shape",
            Self::CutLine => "cut_line",
            Self::ZeroLatency => "zero_latency",
        }
    }

    fn words(self) -> &'static str {
        match self {
            Self::FieldCount => "the wrong number of fields",
            Self::BadLatency => "no usable latency",
            Self::BadValue => "a bad value",
            Self::ImpossibleShape => "an impossible shape",
            Self::CutLine => "a latency that looks cut off",
            Self::ZeroLatency => "a latency of exactly zero",
        }
    }
}

impl LeftOut {
    pub fn describe(&self) -> String {
        if self.detail.is_empty() { self.reason.words().to_owned() } else { self.detail.clone() }
    }
}

impl Report {
    pub fn absorb(&mut self, other: Self) {
        self.left_out.extend(other.left_out);
        self.skipped.extend(other.skipped);
        self.warnings.extend(other.warnings);
    }

    pub fn is_complete(&self) -> bool {
        self.left_out.is_empty() && self.skipped.is_empty()
    }

    /// Everything in it, as lines for a person. Rows left out for one reason are counted together,
    /// and the first few are spelled out.
    pub fn messages(&self) -> Vec<String> {
        const SPELLED_OUT: usize = 5;
        let mut groups: BTreeMap<(&str, Reason), Vec<&LeftOut>> = BTreeMap::new();
        self.left_out.iter().for_each(|row| groups.entry((&row.file, row.reason)).or_default().push(row));
        let mut messages = self.warnings.clone();
        for ((file, reason), mut rows) in groups {
            rows.sort_by_key(|row| row.line);
            let (count, s) = (rows.len(), if rows.len() == 1 { "" } else { "s" });
            let lines = line_ranges(&rows.iter().map(|row| row.line).collect::<Vec<_>>());
            let mut message = format!("{file}: left out {count} row{s} with {}: line{s} {lines}", reason.words());
            for row in rows.iter().filter(|row| !row.detail.is_empty()).take(SPELLED_OUT) {
                let _ = write!(message, "\n  {file}, line {}: {}", row.line, row.detail);
            }
            messages.push(message);
        }
        messages.extend(self.skipped.iter().map(|error| format!("skipped {error}")));
        messages
    }
}

fn line_ranges(lines: &[u64]) -> String {
    const MOST_RANGES: usize = 60;
    let runs: Vec<&[u64]> = lines.chunk_by(|a, b| *b <= a + 1).collect();
    let spelled = runs.iter().take(MOST_RANGES).map(|run| match run {
        [first, .., last] if first != last => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let more = if runs.len() > MOST_RANGES { " and more, which `kernelcast audit --json` lists" } else { "" };
    spelled.collect::<Vec<_>>().join(", ") + more
}

/// Quotes a cell in a message, cut short and with no control characters.
pub(crate) fn quoted(cell: &str) -> String {
    const LONGEST: usize = 40;
    let shown: String = cell.chars().take(LONGEST).map(|c| if c.is_control() { '?' } else { c }).collect();
    match cell.chars().count() {
        0 => "empty".to_owned(),
        1..=LONGEST => format!("`{shown}`"),
        _ => format!("`{shown}...`"),
    }
}
