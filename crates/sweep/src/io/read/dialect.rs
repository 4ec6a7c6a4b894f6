//! Finds a text table's separator, line ends and header from its first lines.

use super::record::clean;
use crate::columns;
use crate::error::Problem;
use crate::numbers::Numbers;
use kernelcast_features::names::column_name;
use std::cmp::Reverse;
use std::io::{Cursor, SeekFrom};

/// In the order in which they are tried.
const SEPARATORS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
/// The header may come after this many lines of title and comments.
const MAX_TITLE_LINES: usize = 200;
const ROWS_COMPARED: usize = 20;
const ROWS_FOR_DECIMAL_MARK: usize = 2000;

pub(super) struct Dialect {
    pub separator: u8,
    /// Whether some line ends in a carriage return alone.
    pub has_lone_returns: bool,
    /// The lines up to and including the header, and their length.
    pub header_lines: u64,
    pub header_bytes: u64,
    pub headers: Vec<String>,
    pub numbers: Numbers,
}

/// How much a line looks like the header. The best is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    fits_rows: bool,
    uncommented: bool,
    familiar_names: usize,
    names: usize,
    line: Reverse<usize>,
    separator: Reverse<u8>,
}

/// `sample` holds whole lines.
pub(super) fn sniff(sample: &str) -> Result<Dialect, Problem> {
    if sample.trim().is_empty() {
        return Err(Problem::Empty);
    }
    let has_lone_returns = sample.matches('\r').count() > sample.matches("\r\n").count();
    let lines: Vec<&str> = sample.split_inclusive(|c| c == '\n' || (c == '\r' && has_lone_returns)).collect();

    let mut candidates: Vec<Candidate> = Vec::new();
    for separator in SEPARATORS {
        // Titles have spaces too, so spaces count only if nothing else gives rows of several fields.
        if separator == b' ' && candidates.iter().any(|candidate| candidate.names > 1 && candidate.fits_rows) {
            break;
        }
        let rows = split_lines(&lines[..lines.len().min(MAX_TITLE_LINES + ROWS_COMPARED)], separator);
        candidates.extend((0..rows.len().min(MAX_TITLE_LINES)).filter_map(|line| candidate(&rows, line, separator)));
    }
    let best = candidates.into_iter().max().ok_or(Problem::NoHeader)?;
    let (Reverse(header_line), Reverse(separator)) = (best.line, best.separator);

    let rows = split_lines(&lines[header_line..lines.len().min(header_line + 1 + ROWS_FOR_DECIMAL_MARK)], separator);
    let headers = uncommented(rows[0].clone());
    let may_be_number: Vec<bool> = headers.iter().map(|header| !column_name(header).contains("version")).collect();
    let cells = rows[1..].iter().flat_map(|row| row.iter().zip(&may_be_number).filter(|(_, numeric)| **numeric));
    let mut numbers = Numbers::sniff(cells.map(|(cell, _)| cell.as_str()), separator);
    for column in (0..headers.len()).filter(|&column| may_be_number[column]) {
        let cells = rows[1..].iter().filter_map(|row| row.get(column)).map(String::as_str);
        let is_numeric = || cells.clone().filter(|cell| numbers.is_number(cell)).count() * 2 > rows.len();
        if numbers.shown_by(cells.clone()) == Some(Numbers::UNKNOWN) && is_numeric() {
            numbers = Numbers::UNKNOWN;
        }
    }
    Ok(Dialect {
        separator,
        has_lone_returns,
        header_lines: header_line as u64 + 1,
        header_bytes: lines[..=header_line].iter().map(|line| line.len() as u64).sum(),
        numbers,
        headers,
    })
}

fn candidate(rows: &[Vec<String>], line: usize, separator: u8) -> Option<Candidate> {
    let header = uncommented(rows[line].clone());
    let names: Vec<String> = header.iter().filter(|cell| !cell.is_empty()).map(|cell| column_name(cell)).collect();
    if names.is_empty() || has_number(&header) || names.len() * 2 < used_width(&header) {
        return None;
    }
    let (mut below, mut fitting) = (0, 0);
    for row in rows[line + 1..].iter().filter(|row| used_width(row) > 0 && !is_comment(row)).take(ROWS_COMPARED) {
        below += 1;
        fitting += usize::from(row.len() >= used_width(&header) && used_width(row) <= header.len() && has_number(row));
    }
    let familiar_names = names.iter().filter(|name| columns::is_familiar(name)).count();
    let fits_rows = fitting * 2 > below || familiar_names >= 3;
    (fits_rows || familiar_names > 0 || below == 0).then(|| Candidate {
        fits_rows,
        uncommented: !is_comment(&rows[line]),
        familiar_names,
        names: names.len(),
        line: Reverse(line),
        separator: Reverse(separator),
    })
}

fn is_comment(row: &[String]) -> bool {
    row.first().is_some_and(|cell| cell.starts_with('#') && cell.len() > 1)
}

/// A list of numbers counts too.
fn has_number(row: &[String]) -> bool {
    let is_number =
        |text: &str| text.starts_with(|c: char| c.is_ascii_digit() || c == '-') && Numbers::PLAIN.parse(text).is_ok();
    let is_list =
        |cell: &str| cell.trim_matches(['[', ']']).split(' ').all(|item| is_number(item.trim_end_matches(',')));
    row.iter().any(|cell| is_number(cell) || is_list(cell))
}

/// The cells up to the last that is not empty.
fn used_width(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// NumPy writes its header as a comment.
fn uncommented(mut header: Vec<String>) -> Vec<String> {
    if let Some(first) = header.first_mut().filter(|first| first.len() > 1) {
        *first = first.trim_start_matches('#').trim().to_owned();
    }
    header
}

/// Each line is parsed on its own, so that a stray quote in a title cannot swallow the header.
fn split_lines(lines: &[&str], separator: u8) -> Vec<Vec<String>> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(Cursor::new(""));
    let (mut record, mut rows) = (csv::StringRecord::new(), Vec::new());
    for line in lines {
        *reader.get_mut() = Cursor::new(line);
        record.clear();
        // Text in memory always reads.
        let _ =
            reader.seek_raw(SeekFrom::Start(0), csv::Position::new()).and_then(|()| reader.read_record(&mut record));
        let cells = record.iter().filter(|cell| separator != b' ' || !cell.is_empty());
        rows.push(cells.map(|cell| clean(cell).to_owned()).collect());
    }
    if separator == b' ' {
        (0..rows.len().min(MAX_TITLE_LINES)).for_each(|line| split_as_printed_frame(lines[line], &mut rows[line..]));
    }
    rows
}

/// pandas prints no name above its row numbers, and at least two spaces between the names of numeric columns, which
/// may have spaces themselves. Triton prints its results so. This splits the first row again if it is such a header.
fn split_as_printed_frame(line: &str, rows: &mut [Vec<String>]) {
    let [header, first, second, ..] = rows else { return };
    let starts_with = |row: &[String], number: &str| row.first().is_some_and(|cell| cell == number);
    if !(line.starts_with(' ') && starts_with(first, "0") && starts_with(second, "1")) || has_number(header) {
        return;
    }
    let spaced: Vec<String> =
        line.split("  ").map(|name| clean(name).to_owned()).filter(|name| !name.is_empty()).collect();
    if let Some(names) = [spaced, header.clone()].into_iter().find(|names| names.len() + 1 == first.len()) {
        *header = [vec![String::new()], names].concat();
    }
}
