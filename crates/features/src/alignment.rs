//! The feature that says whether a size is off the multiples of 8, at which many kernels take a slower path.

use crate::expr::Expr;

const ALIGNMENT: f64 = 8.0;
/// A row says what alignment does at sizes up to this many times smaller or larger than its own.
const REACH: f64 = 4.0;
const MIN_UNALIGNED_VALUES: usize = 3;
/// Each range adds nodes to the graph.
const MAX_RANGES: usize = 2;

/// 2 for an unaligned size, and 1 for any other. `values` are those that were measured, ascending.
///
/// It is 2 only at the scales where unaligned values were measured. Otherwise a fit would take whatever sets 1, 2 and
/// 4 tokens apart for the effect of alignment, and apply it to 2,001. `None` if there is no such scale.
pub(crate) fn misalignment(size: &Expr, values: &[f64]) -> Option<Expr> {
    let unaligned: Vec<f64> =
        values.iter().copied().filter(|value| *value > ALIGNMENT && value % ALIGNMENT != 0.0).collect();
    let runs = unaligned.chunk_by(|smaller, larger| *larger <= smaller * REACH * REACH);
    let mut gate: Option<Expr> = None;
    for run in runs.filter(|run| run.len() >= MIN_UNALIGNED_VALUES).take(MAX_RANGES) {
        let (low, high) = (run[0] / REACH, run[run.len() - 1] * REACH);
        // What holds at an end of the data goes on past it.
        let above_low = (low > values[0].max(ALIGNMENT)).then(|| size.above(low));
        let below_high = (high < values[values.len() - 1]).then(|| Expr::from(high).above(size));
        let Some(inside) = above_low.into_iter().chain(below_high).reduce(|a, b| a * b) else {
            return Some(1.0 + size.padded(ALIGNMENT).above(size));
        };
        gate = Some(gate.map_or(inside.clone(), |earlier| earlier + inside));
    }
    Some(1.0 + size.padded(ALIGNMENT).above(size) * gate?)
}
