//! One row of a file.

use crate::left_out::RowFault;

/// A trimmed cell for each column.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub cells: csv::StringRecord,
    /// Counted from 1. In a Parquet file the first row is line 2, as it would be under a header.
    pub line: u64,
    /// Why the line is no row, if it is none.
    pub fault: Option<RowFault>,
}

/// A cell without the spaces, quotes and guards that tools put around its value.
#[inline]
pub(super) fn clean(cell: &str) -> &str {
    if is_plain(cell.as_bytes()) { cell } else { unwrapped(cell) }
}

/// Whether it starts and ends with a letter or a digit, so that nothing can be around its value.
#[inline]
pub(super) fn is_plain(cell: &[u8]) -> bool {
    [cell.first(), cell.last()].into_iter().all(|byte| byte.is_some_and(u8::is_ascii_alphanumeric))
}

fn unwrapped(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}'));
    // Quotes after a space are not the CSV's own, and `="0.5.10"` is how Excel keeps text as text.
    let unquoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let unguarded = cell
        .strip_prefix('\'')
        .filter(|rest| rest.starts_with(|c: char| "=+-@".contains(c) || c.is_ascii_digit()) && !rest.ends_with('\''));
    unquoted.filter(|inner| !inner.contains('"')).or(unguarded).unwrap_or(cell)
}
