//! What was left out in reading, and what a user should know.

use crate::error::TableError;
use crate::left_out::{LeftOut, RowFault};
use crate::warning::Warning;
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Report {
    pub left_out: Vec<LeftOut>,
    /// Files, or groups of rows in them, that gave no sweep.
    pub skipped: Vec<TableError>,
    pub warnings: Vec<Warning>,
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

    /// Everything in it, as messages for a person. A file's rows with one kind of fault share a message.
    pub fn messages(&self) -> Vec<String> {
        let mut groups: BTreeMap<(&str, &str), Vec<&LeftOut>> = BTreeMap::new();
        for row in &self.left_out {
            groups.entry((&row.location.file, row.fault.code())).or_default().push(row);
        }
        let mut messages: Vec<String> = self.warnings.iter().map(Warning::to_string).collect();
        messages.extend(groups.into_values().map(describe_group));
        messages.extend(self.skipped.iter().map(|error| format!("skipped {error}")));
        messages
    }
}

/// Counts the rows and lists their lines, then spells the first few out.
fn describe_group(mut rows: Vec<&LeftOut>) -> String {
    const MAX_SPELLED_OUT: usize = 5;
    rows.sort_by_key(|row| row.location.line);
    let (file, fault, count) = (&rows[0].location.file, &rows[0].fault, rows.len());
    let lines = line_ranges(&rows.iter().map(|row| row.location.line).collect::<Vec<_>>());
    let s = if count == 1 { "" } else { "s" };
    let mut message = format!("{file}: left out {count} row{s} with {}: line{s} {lines}", fault.summary());
    if *fault != RowFault::ZeroLatency {
        for row in rows.iter().take(MAX_SPELLED_OUT) {
            message += &format!("\n  {}: {}", row.location, row.fault);
        }
    }
    message
}

fn line_ranges(lines: &[u64]) -> String {
    const MAX_RANGES: usize = 60;
    let runs: Vec<&[u64]> = lines.chunk_by(|a, b| *b <= a + 1).collect();
    let spelled = runs.iter().take(MAX_RANGES).map(|run| match run {
        [first, .., last] if first != last => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let more = if runs.len() > MAX_RANGES { " and more, which `kernelcast audit --json` lists" } else { "" };
    spelled.collect::<Vec<_>>().join(", ") + more
}
