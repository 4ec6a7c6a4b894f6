//! Numbers and tables as a person reads them.

use console::{Alignment, measure_text_width, pad_str};

/// Lines up rows in columns. A column of numbers goes to the right.
pub fn aligned(indent: &str, rows: &[Vec<String>]) -> String {
    aligned_below(indent, rows, 1)
}

/// The same where the headings take several of the rows.
pub fn aligned_below(indent: &str, rows: &[Vec<String>], heading_rows: usize) -> String {
    let mut columns: Vec<(usize, Alignment)> = Vec::new();
    for column in 0..rows.iter().map(Vec::len).max().unwrap_or(0) {
        let cells = || rows.iter().filter_map(|row| row.get(column));
        let width = cells().map(|cell| measure_text_width(cell)).max().unwrap_or(0);
        let is_numeric = cells().skip(heading_rows).all(|cell| is_number(cell));
        columns.push((width, if is_numeric { Alignment::Right } else { Alignment::Left }));
    }
    let mut text = String::new();
    for row in rows {
        let padded = row.iter().zip(&columns).map(|(cell, &(width, alignment))| pad_str(cell, width, alignment, None));
        text += &format!("{indent}{}\n", padded.collect::<Vec<_>>().join("  ").trim_end());
    }
    text
}

/// As `aligned`, below a header. Empty if there are no rows.
pub fn table(indent: &str, header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = [header].into_iter().chain(rows).collect();
    if rows.len() > 1 { aligned(indent, &rows) } else { String::new() }
}

fn is_number(cell: &str) -> bool {
    cell.is_empty() || cell == "-" || cell.trim_end_matches(['%', 'x']).parse::<f64>().is_ok()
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

/// From the least to the greatest of some shares, in percent. Empty if there are none.
pub fn percent_range(shares: impl Iterator<Item = f32> + Clone) -> String {
    let ends =
        [f32::min, f32::max].map(|pick| shares.clone().reduce(pick).map(|share| percent(100.0 * f64::from(share))));
    match ends {
        [Some(low), Some(high)] if low != high => format!("{low} to {high}"),
        [only, _] => only.unwrap_or_default(),
    }
}

#[test]
fn columns_line_up_by_their_width_on_screen() {
    assert_eq!(aligned("", &[row!["名前", "ms"], row!["a", 1.5]]), "名前   ms\na     1.5\n");
}
