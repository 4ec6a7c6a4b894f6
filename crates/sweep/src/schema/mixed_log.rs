//! Whether a column that is no part of a step tells two deployments apart. Like steps then differ with it.

use crate::stats::{mean, median};
use crate::sweep::Sweep;
use kernelcast_features::step::Sums;
use std::collections::{BTreeMap, BTreeSet};

/// Steps are alike if the logs of their counts round to the same multiples of this.
const CELL_WIDTH: f64 = 0.2;
/// Cached tokens are counted from here, as a few cost nothing.
const CACHED_OFFSET: f64 = 4096.0;
/// Fewer kinds of step show nothing, as one stall could decide.
const MIN_SHARED_CELLS: usize = 5;
/// Runs of one deployment drift by less.
const MAX_RATIO: f64 = 1.15;
/// A difference is no accident if it is this many standard errors.
const MIN_STANDARD_ERRORS: f64 = 6.0;
/// A stall counts as if it were only this far from the median, in log latency.
const MAX_DEVIATION: f64 = 0.5;

pub(super) enum Effect {
    /// Like steps take as long at every value, or the column only tells prefills from decodes.
    None,
    Unknown,
    /// At one value, steps are typically this many times off like ones at the others.
    Ratio(f64),
}

/// `values` has a code for each of the log's rows.
pub(super) fn effect(log: &Sweep, values: &[u32]) -> Effect {
    let mut cells: BTreeMap<[i64; 4], BTreeMap<u32, Vec<f64>>> = BTreeMap::new();
    let mut by_phase = [BTreeSet::new(), BTreeSet::new()];
    for (index, (row, &value)) in log.rows.iter().zip(values).enumerate() {
        let sums = Sums::of_sizes(log.sizes(index));
        let [of_prefills, of_decodes] = [sums.prefill_cached, sums.decode_cached].map(|cached| CACHED_OFFSET + cached);
        let counts = [1.0 + sums.prefill_tokens, 1.0 + sums.decodes, of_prefills, of_decodes];
        let cell = counts.map(|count| (count.ln() / CELL_WIDTH).round() as i64);
        cells.entry(cell).or_default().entry(value).or_default().push(row.latency_ms.ln());
        by_phase[usize::from(sums.has_prefill())].insert(value);
    }
    let mut log_ratios: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for by_value in cells.into_values().filter(|by_value| by_value.len() > 1) {
        let medians: Vec<(u32, f64)> = by_value.into_iter().map(|(value, log_ms)| (value, median(log_ms))).collect();
        for &(value, log_ms) in &medians {
            let of_others = mean(medians.iter().filter(|(other, _)| *other != value).map(|(_, log_ms)| *log_ms));
            log_ratios.entry(value).or_default().push(log_ms - of_others);
        }
    }
    log_ratios.retain(|_, ratios| ratios.len() >= MIN_SHARED_CELLS);
    let is_large = |ratios: &&Vec<f64>| median(ratios.iter().copied()).abs() > MAX_RATIO.ln();
    let large: Vec<&Vec<f64>> = log_ratios.values().filter(is_large).collect();
    let is_unshown = log_ratios.is_empty() && by_phase.iter().any(|values| values.len() > 1);
    match large.iter().filter_map(|ratios| clear_ratio(ratios)).reduce(f64::max) {
        Some(ratio) => Effect::Ratio(ratio),
        None if is_unshown || !large.is_empty() => Effect::Unknown,
        None => Effect::None,
    }
}

/// The median ratio, or its inverse, unless the scatter could explain it.
fn clear_ratio(log_ratios: &[f64]) -> Option<f64> {
    let typical = median(log_ratios.iter().copied());
    let variance = mean(log_ratios.iter().map(|ratio| (ratio - typical).abs().min(MAX_DEVIATION).powi(2)));
    let standard_error = (variance / (log_ratios.len() - 1) as f64).sqrt();
    (typical.abs() > MIN_STANDARD_ERRORS * standard_error).then(|| typical.abs().exp())
}
