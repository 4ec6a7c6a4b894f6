//! Whether a column that is no part of a step tells two deployments apart. Like steps then differ with it.

use crate::stats::median;
use crate::sweep::Sweep;
use kernelcast_features::step::Sums;
use std::collections::{BTreeMap, BTreeSet};

/// Steps are alike if the logs of their counts round to the same multiples of this.
const CELL_WIDTH: f64 = 0.2;
/// Cached tokens are counted from here, as a few cost nothing.
const CACHED_OFFSET: f64 = 4096.0;
/// Fewer kinds of step show nothing, as one stall could decide.
const MIN_SHARED_CELLS: usize = 3;
/// Runs of one deployment drift by less.
const MAX_RATIO: f64 = 1.15;

pub(super) enum Effect {
    /// Like steps take as long at every value, or the column only tells prefills from decodes.
    None,
    Unknown,
    /// Like steps are typically this many times apart.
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
    let mut log_ratios: BTreeMap<[u32; 2], Vec<f64>> = BTreeMap::new();
    for by_value in cells.into_values() {
        let medians: Vec<(u32, f64)> = by_value.into_iter().map(|(value, log_ms)| (value, median(log_ms))).collect();
        for (index, &(first, first_log_ms)) in medians.iter().enumerate() {
            for &(second, second_log_ms) in &medians[index + 1..] {
                log_ratios.entry([first, second]).or_default().push(first_log_ms - second_log_ms);
            }
        }
    }
    let telling = log_ratios.into_values().filter(|ratios| ratios.len() >= MIN_SHARED_CELLS);
    match telling.map(|ratios| median(ratios).abs().exp()).reduce(f64::max) {
        Some(ratio) if ratio > MAX_RATIO => Effect::Ratio(ratio),
        None if by_phase.iter().any(|values| values.len() > 1) => Effect::Unknown,
        _ => Effect::None,
    }
}
