//! Finds the rows that are no measurements: totals and averages, and a line of units below the header.

use super::target::Target;
use crate::column::Column;
use crate::numbers::is_blank;
use crate::table::Table;
use crate::unit::Stated;
use kernelcast_features::names::fold;
use std::collections::BTreeSet;

const LABELS: [&str; 11] =
    ["total", "totals", "grand total", "subtotal", "sum", "overall", "mean", "average", "avg", "median", "geomean"];
/// A total that was rounded, or added up before its rows were, is this close to their sum.
const MAX_RELATIVE_DIFFERENCE: f64 = 2e-3;
/// Among fewer rows, one can be the others' sum by chance.
const MIN_ROWS: usize = 5;

pub(super) fn summary_rows(table: &Table, targets: &[Target]) -> BTreeSet<usize> {
    let Some(target) = targets.iter().flat_map(|target| &target.columns).next() else { return BTreeSet::new() };
    let is_target = |column: &Column| {
        targets.iter().flat_map(|target| &target.columns).any(|measured| measured.name == column.name)
    };
    let numeric: Vec<&Column> =
        table.columns.iter().filter(|column| !is_target(column) && column.is_numeric()).collect();
    let has_no_sizes = |row: usize| numeric.iter().all(|size| is_blank(size.cell(row)) || !size.is_whole());

    let (mut found, mut ambiguous) = (BTreeSet::new(), Vec::new());
    for column in &table.columns {
        let rows = labelled_rows(column);
        // `sum` and `mean` are also ops. Such rows have sizes, and there are several of them.
        if !rows.is_empty() && column.is_numeric() {
            found.extend(rows);
        } else if rows.len() <= LABELS.len() || rows.iter().all(|&row| has_no_sizes(row)) {
            found.extend(rows.iter().filter(|&&row| !numeric.is_empty() && has_no_sizes(row)));
            ambiguous.extend(rows.into_iter().filter(|&row| is_only_one(column, row)));
        }
    }
    if target.values.first().is_some_and(|cell| Stated::in_cell(cell) != Stated::Nothing) {
        found.insert(0);
    }
    let rest = || (0..table.lines.len()).filter(|row| !found.contains(row) && !ambiguous.contains(row));
    let mut more: Vec<usize> = ambiguous.clone();
    more.retain(|&row| sums_up(target, row, rest(), MAX_RELATIVE_DIFFERENCE, true));

    // An unlabelled total comes last. Sizes that double are one short of their sum, so theirs must be exact.
    if let Some(last) = rest().next_back() {
        let above = || rest().take_while(|&row| row < last);
        let fits = |column: &&Column| {
            is_blank(column.cell(last)) || !column.is_whole() || sums_up(column, last, above(), 0.0, false)
        };
        if sums_up(target, last, above(), MAX_RELATIVE_DIFFERENCE, false) && numeric.iter().all(fits) {
            more.push(last);
        }
    }
    found.extend(more);
    found
}

fn labelled_rows(column: &Column) -> Vec<usize> {
    let is_label =
        |cell: &str| cell.starts_with(char::is_alphabetic) && LABELS.contains(&fold(cell).trim_end_matches(':'));
    let are_labels: Vec<bool> = column.values.iter().map(|cell| is_label(cell)).collect();
    if !are_labels.contains(&true) {
        return Vec::new();
    }
    (0..column.codes.len()).filter(|&row| are_labels[column.codes[row] as usize]).collect()
}

fn is_only_one(column: &Column, row: usize) -> bool {
    column.codes.iter().filter(|&&code| code == column.codes[row]).count() == 1
}

/// Whether a row's number is the sum of the others', or with `or_mean` their mean.
fn sums_up(column: &Column, row: usize, others: impl Iterator<Item = usize>, tolerance: f64, or_mean: bool) -> bool {
    let number = |row: usize| column.numbers.parse(column.cell(row)).ok().filter(|number| number.is_finite());
    let Some(total) = number(row).filter(|&total| total > 0.0) else { return false };
    let (mut sum, mut count) = (0.0, 0);
    for other in others.filter_map(number) {
        sum += other;
        count += 1;
    }
    let is_near = |value: f64| (total - value).abs() <= tolerance * total;
    count >= MIN_ROWS && (is_near(sum) || (or_mean && is_near(sum / count as f64)))
}
