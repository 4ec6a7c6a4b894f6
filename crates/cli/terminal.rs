//! Messages, progress and aligned text.

use crate::error::Error;
use indicatif::{ProgressBar, ProgressStyle};
use kernelcast_sweep::{Output, Report};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Writes a line to standard error. There is nowhere to report it if that fails.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&message.to_string()));
}

pub fn warn(message: impl Display) {
    labelled("warning", "33", message);
}

pub fn fail(message: impl Display) {
    labelled("error", "31", message);
}

fn labelled(label: &str, colour: &str, message: impl Display) {
    let coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let label = if coloured { format!("\x1b[1;{colour}m{label}\x1b[0m") } else { label.to_owned() };
    let _ = writeln!(io::stderr(), "{label}: {}", harmless(&message.to_string()));
}

/// Text from a table must not reach the terminal as commands.
fn harmless(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '?' } else { c }).collect()
}

pub fn warn_of(report: &Report) {
    report.messages().iter().for_each(warn);
}

/// Writes a result for a person to standard output.
pub fn print(text: &str) -> Result<(), Error> {
    Ok(Output::save(None, harmless(text).as_bytes())?)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Error::refused(error.to_string()))?;
    Ok(Output::save(None, (text + "\n").as_bytes())?)
}

/// Lines up rows in columns. A column of numbers goes to the right.
pub fn aligned(indent: &str, rows: &[Vec<String>]) -> String {
    let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column));
    let is_number =
        |cell: &String| cell.is_empty() || cell == "-" || cell.trim_end_matches(['%', 'x']).parse::<f64>().is_ok();
    let columns = 0..rows.iter().map(Vec::len).max().unwrap_or(0);
    let shapes: Vec<(usize, bool)> = columns
        .map(|column| {
            (cells(column).map(|cell| cell.chars().count()).max().unwrap_or(0), cells(column).skip(1).all(is_number))
        })
        .collect();
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&shapes)
            .map(|(cell, &(width, right))| if right { format!("{cell:>width$}") } else { format!("{cell:<width$}") });
        format!("{indent}{}\n", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A row for `aligned`.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;

/// Four significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    if value == 0.0 { "0".to_owned() } else { format!("{value:.decimals$}") }
}

pub fn percent(value: f64) -> String {
    if value.is_finite() { format!("{value:.1}%") } else { "-".to_owned() }
}

/// A bar on a terminal, and a line for each finished step either way.
pub struct Progress {
    bar: ProgressBar,
    done: AtomicUsize,
    steps: usize,
}

impl Progress {
    /// `work` is the sum of what the steps will add.
    pub fn new(doing: &'static str, steps: usize, work: u64) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}% {elapsed}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(work).with_style(style).with_message(doing);
        bar.enable_steady_tick(std::time::Duration::from_millis(500));
        Self { bar, done: AtomicUsize::new(0), steps }
    }

    pub fn advance(&self, work: u64) {
        self.bar.inc(work);
    }

    pub fn finish_step(&self, message: impl Display) {
        self.bar.suspend(|| {
            tell(format_args!("[{}/{}] {message}", self.done.fetch_add(1, Ordering::Relaxed) + 1, self.steps))
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
