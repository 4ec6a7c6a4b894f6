//! Finds a text table's separator and header from its first lines.

use super::Numbers;
use crate::columns;
use crate::error::Problem;
use kernelcast_features::text::column_name;
use std::cmp::Reverse;

const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
/// The header may come after this many lines of title and comments.
const MOST_PREAMBLE: usize = 200;
const ROWS_COMPARED: usize = 20;

pub(super) struct Dialect {
    pub separator: u8,
    /// Lines up to and including the header.
    pub header_lines: usize,
    pub headers: Vec<String>,
    pub numbers: Numbers,
}

/// How much a line looks like the header. The best is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    fits_rows: bool,
    uncommented: bool,
    familiar_names: usize,
    names: usize,
    earliest: Reverse<usize>,
}

pub(super) fn sniff(sample: &str) -> Result<Dialect, Problem> {
    let lines: Vec<&str> = sample.lines().collect();
    if lines.iter().all(|line| line.trim().is_empty()) {
        return Err(Problem::Empty);
    }
    let mut candidates = Vec::new();
    for separator in SEPARATORS {
        // Titles have spaces too, so spaces count only if nothing else gives rows of several fields.
        if separator == b' '
            && candidates.iter().any(|(likeness, _, _): &(Likeness, _, _)| likeness.names > 1 && likeness.fits_rows)
        {
            break;
        }
        let rows: Vec<Vec<String>> =
            lines.iter().take(MOST_PREAMBLE + ROWS_COMPARED).map(|line| split(line, separator)).collect();
        for index in 0..rows.len().min(MOST_PREAMBLE) {
            candidates.extend(likeness(&rows, index).map(|likeness| (likeness, separator, index)));
        }
    }
    let (_, separator, index) =
        candidates.into_iter().max_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1))).ok_or(Problem::NoHeader)?;
    let headers = uncommented(split(lines[index], separator));

    let rows: Vec<Vec<String>> = lines[index + 1..].iter().take(2000).map(|line| split(line, separator)).collect();
    let numeric: Vec<bool> = headers.iter().map(|header| !column_name(header).contains("version")).collect();
    let cells = rows
        .iter()
        .flat_map(|row| row.iter().zip(&numeric).filter(|(_, numeric)| **numeric).map(|(cell, _)| cell.as_str()));
    Ok(Dialect { separator, header_lines: index + 1, headers, numbers: Numbers::sniff(cells, separator) })
}

fn likeness(rows: &[Vec<String>], index: usize) -> Option<Likeness> {
    let is_comment = |row: &[String]| row.first().is_some_and(|cell| cell.starts_with('#') && cell.len() > 1);
    let is_number = |cell: &String| {
        cell.starts_with(|c: char| c.is_ascii_digit() || c == '-') && Numbers::PLAIN.parse(cell).is_ok()
    };
    let used = |row: &[String]| row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    let header = uncommented(rows[index].clone());
    let names: Vec<String> = header.iter().filter(|cell| !cell.is_empty()).map(|cell| column_name(cell)).collect();
    if names.is_empty() || header.iter().any(is_number) || names.len() * 2 < used(&header) {
        return None;
    }
    let below: Vec<&Vec<String>> =
        rows[index + 1..].iter().filter(|row| used(row) > 0 && !is_comment(row)).take(ROWS_COMPARED).collect();
    let fitting =
        below.iter().filter(|row| row.len() >= used(&header) && used(row) <= header.len() && row.iter().any(is_number));
    let familiar_names = names.iter().filter(|name| columns::is_familiar(name)).count();
    let fits_rows = fitting.count() * 2 > below.len() || familiar_names >= 3;
    (fits_rows || familiar_names > 0 || below.is_empty()).then(|| Likeness {
        fits_rows,
        uncommented: !is_comment(&rows[index]),
        familiar_names,
        names: names.len(),
        earliest: Reverse(index),
    })
}

/// NumPy writes its header as a comment.
fn uncommented(mut header: Vec<String>) -> Vec<String> {
    if let Some(first) = header.first_mut().filter(|first| first.len() > 1) {
        *first = first.trim_start_matches('#').trim().to_owned();
    }
    header
}

fn split(line: &str, separator: u8) -> Vec<String> {
    let mut record = csv::StringRecord::new();
    // Building a reader is slow, and only quotes need one.
    if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).from_reader(line.as_bytes());
        let _ = reader.read_record(&mut record);
    } else {
        record.extend(line.split(char::from(separator)));
    }
    record.iter().filter(|cell| separator != b' ' || !cell.is_empty()).map(|cell| clean(cell).to_owned()).collect()
}

/// A cell without the spaces, quotes and guards that tools put around its value.
pub(super) fn clean(cell: &str) -> &str {
    let plain = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    if plain(cell.as_bytes().first()) && plain(cell.as_bytes().last()) {
        return cell;
    }
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}'));
    // Quotes after a space are not the CSV's own, and `="0.5.10"` is how Excel keeps text as text.
    let unquoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let unguarded = cell
        .strip_prefix('\'')
        .filter(|rest| rest.starts_with(|c: char| "=+-@".contains(c) || c.is_ascii_digit()) && !rest.ends_with('\''));
    unquoted.filter(|inner| !inner.contains('"')).or(unguarded).unwrap_or(cell)
}
