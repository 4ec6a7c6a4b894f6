//! Judges a last row that stops in a size or a category, with no line end. `4096` may have been cut to `40`.

use super::target::Target;
use crate::column::Column;

/// Two measurements of like shapes that differ by this factor are not of the shapes that they claim.
const UNLIKE: f64 = 1.25;
/// A sweep's next size is at most this many times its largest so far.
const MAX_GROWTH: f64 = 4.0;

#[derive(PartialEq)]
pub(super) enum Ending {
    Cut,
    /// Nothing shows that it was cut, but it could have been.
    LooksWhole,
    Whole,
}

/// The last of `rows` stops in `column`. `inputs` are the columns of the configuration.
pub(super) fn judge(column: &Column, inputs: &[&Column], rows: &[usize], target: &Target) -> Ending {
    let Some((&last, earlier)) = rows.split_last() else { return Ending::Whole };
    let (cell, counts) = (column.cell(last), column.counts(earlier));
    let latency = |row: usize| target.reading(row).map_or(f64::NAN, |reading| reading.ms);
    let mut curve = earlier.to_vec();
    for other in inputs.iter().filter(|other| other.name != column.name) {
        curve.retain(|&row| other.codes[row] == other.codes[last]);
    }

    // The other curves have a longer value that starts as this cell does, and this curve lacks it.
    let fills_a_hole = counts.iter().any(|&(code, count)| {
        let value = &column.values[code as usize];
        let is_longer = value.len() > cell.len() && value.starts_with(cell);
        is_longer && count >= 2 && curve.iter().all(|&row| column.codes[row] != code)
    });
    let is_new = counts.iter().all(|&(code, _)| code != column.codes[last]);
    let disagrees = |&row: &usize| column.cell(row) == cell && (latency(row) / latency(last)).ln().abs() > UNLIKE.ln();
    if fills_a_hole && (is_new || curve.iter().any(disagrees)) {
        return Ending::Cut;
    }

    let number = |row: usize| column.numbers.parse_count(column.cell(row)).unwrap_or(f64::NAN);
    let sizes = || earlier.iter().map(|&row| number(row)).filter(|&size| size > 0.0);
    // A size that lost a digit was at least ten times as large.
    if !sizes().any(|size| 10.0 * number(last) <= MAX_GROWTH * size) {
        return Ending::Whole;
    }
    curve.retain(|&row| number(row) >= number(last) && latency(row) > 0.0);
    curve.sort_by(|&a, &b| number(a).total_cmp(&number(b)));
    let is_cut = match (curve.first(), curve.last()) {
        // It is slower than a larger size, on a curve that doesn't fall.
        (Some(&next), Some(&end)) => latency(last) > UNLIKE * latency(next) && latency(end) * UNLIKE > latency(next),
        _ => number(last) > 0.0 && sizes().all(|size| size > 2.0 * number(last)),
    };
    if is_cut { Ending::Cut } else { Ending::LooksWhole }
}
