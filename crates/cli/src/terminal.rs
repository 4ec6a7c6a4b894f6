//! Results go to standard output, and messages to standard error.

use console::Style;
use kernelcast_api::json::with_short_numbers;
use kernelcast_api::public::Event;
use kernelcast_sweep::{Output, Report, TableError};
use std::fmt::Display;
use std::io::{ErrorKind, Write};

/// Writes a line to standard error. There is nowhere to report it if that fails.
pub fn tell(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", harmless(message));
}

pub fn warn(message: impl Display) {
    labelled("warning", Style::new().yellow(), message);
}

pub fn fail(message: impl Display) {
    labelled("error", Style::new().red(), message);
}

/// anstream drops the colour where it is not wanted.
fn labelled(label: &str, style: Style, message: impl Display) {
    let label = style.bold().force_styling(true).apply_to(label);
    let _ = writeln!(anstream::stderr(), "{label}: {}", harmless(message));
}

/// Text from a table must not reach the terminal as commands.
fn harmless(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', "?")
}

/// Says what is being fetched or trained for the public models.
pub fn tell_of_public(event: Event) {
    if matches!(event, Event::NotCached(_)) { warn(event) } else { tell(event) }
}

pub fn warn_of(report: &Report) {
    report.messages().iter().for_each(warn);
}

/// Writes a result for a person, and returns whether anyone still reads it. Files must be written even if nobody does.
pub fn print(text: &str) -> Result<bool, TableError> {
    write(&harmless(text))
}

fn write(text: &str) -> Result<bool, TableError> {
    match Output::save(None, text.as_bytes()) {
        Err(error) if error.io_kind() == Some(ErrorKind::BrokenPipe) => Ok(false),
        written => written.map(|()| true),
    }
}

pub fn print_json(value: &serde_json::Value) -> Result<bool, TableError> {
    write(&format!("{:#}\n", with_short_numbers(value.clone())))
}
