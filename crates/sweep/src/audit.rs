//! The checks of a sweep that need no model: repeats, the roofline, and holes.

use crate::stats::median;
use crate::sweep::{Configuration, Row, Sweep};
use kernelcast_features::device::DataSheet;
use kernelcast_features::distinct;
use std::collections::HashMap;

/// Repeats disagree when they differ by this much, and by several times the median range at their latency.
const MIN_DISAGREEMENT: f64 = 0.1;
const TIMES_THE_MEDIAN_RANGE: f64 = 3.0;
/// Repeats that differ by more than this disagree, however noisy the table is.
const MAX_AGREEMENT: f64 = 0.75;
const REPEATS_COMPARED: usize = 41;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    RepeatsDisagree,
    FasterThanRoofline,
    Outlier,
}

/// A row that looks wrong.
#[derive(Clone, Debug)]
pub struct Finding {
    pub check: Check,
    pub row: usize,
    /// What it was compared with: another repeat, the roofline, or what the other rows predict.
    pub expected_ms: f64,
}

/// A configuration that is missing from the middle of its curve.
#[derive(Clone, Debug, PartialEq)]
pub struct Hole {
    pub variant: usize,
    pub sizes: Vec<f64>,
    /// The row just before it on the curve.
    pub after_row: usize,
}

impl Check {
    pub fn code(self) -> &'static str {
        match self {
            Self::RepeatsDisagree => "repeats_disagree",
            Self::FasterThanRoofline => "faster_than_roofline",
            Self::Outlier => "outlier",
        }
    }
}

/// `expected_ms` gives what the rest of the table predicts for a row, if that is known.
pub fn disagreeing_repeats(
    sweep: &Sweep,
    configurations: &[Configuration],
    expected_ms: impl Fn(usize) -> Option<f64>,
) -> Vec<Finding> {
    let mut repeated: Vec<(&Configuration, f64)> =
        configurations.iter().filter_map(|c| Some((c, sweep.repeat_range(c)?))).collect();
    repeated.sort_by(|a, b| a.0.latency_ms.total_cmp(&b.0.latency_ms));
    let mut findings = Vec::new();
    for (index, &(configuration, range)) in repeated.iter().enumerate() {
        // Short kernels are noisier, so a range is judged beside those of like latency.
        let alike = repeated.iter().enumerate().skip(index.saturating_sub(REPEATS_COMPARED / 2)).take(REPEATS_COMPARED);
        let median_range = median(alike.filter(|(other, _)| *other != index).map(|(_, other)| other.1));
        let threshold = if repeated.len() < REPEATS_COMPARED {
            MIN_DISAGREEMENT
        } else {
            (TIMES_THE_MEDIAN_RANGE * median_range).clamp(MIN_DISAGREEMENT, MAX_AGREEMENT)
        };
        if range <= threshold {
            continue;
        }
        let latency = |row: usize| sweep.rows[row].latency_ms;
        match configuration.rows[..] {
            // Of two, the one further from the rest is wrong. With nothing to go by it is the slower, as disturbances add time.
            [fast, slow] if expected_ms(fast).is_some_and(|ms| ms * ms > latency(fast) * latency(slow)) => {
                findings.push((fast, latency(slow)))
            }
            [fast, slow] => findings.push((slow, latency(fast))),
            ref rows => {
                let off =
                    |row: &&usize| (latency(**row) / configuration.latency_ms).ln().abs() >= threshold.ln_1p() / 2.0;
                findings.extend(rows.iter().filter(off).map(|&row| (row, configuration.latency_ms)));
            }
        }
    }
    findings.into_iter().map(|(row, expected_ms)| Finding { check: Check::RepeatsDisagree, row, expected_ms }).collect()
}

/// Rows that beat the data sheet. Small ones can be real, out of the L2 cache.
pub fn faster_than_roofline(sweep: &Sweep) -> Vec<Finding> {
    let faster = rooflines_ms(sweep, sweep.sheet.as_ref(), 1)
        .filter(|&(row, roofline_ms)| sweep.rows[row].latency_ms < roofline_ms);
    faster.map(|(row, expected_ms)| Finding { check: Check::FasterThanRoofline, row, expected_ms }).collect()
}

/// Of every `step`th row that is timed and has a roofline, the shortest time that the data sheet allows.
pub(crate) fn rooflines_ms(
    sweep: &Sweep,
    sheet: Option<&DataSheet>,
    step: usize,
) -> impl Iterator<Item = (usize, f64)> {
    let workload = &sweep.workload;
    let compile = |variant: usize| {
        let keys = sweep.keys_of(variant);
        (workload.program(&keys), workload.roofline_weights(sheet, &keys))
    };
    let compiled: Vec<_> = (0..sweep.variants.len()).map(compile).collect();
    let roofline = move |(index, row): (usize, &Row)| {
        let (program, weights) = &compiled[row.variant as usize];
        let count = program.run_one(sweep.sizes(index));
        let roofline_ms =
            workload.terms.iter().zip(weights).map(|(term, ms)| count(term.count) * ms).fold(0.0, f64::max);
        (row.latency_ms > 0.0 && roofline_ms > 0.0).then_some((index, roofline_ms))
    };
    sweep.rows.iter().enumerate().step_by(step).filter_map(roofline)
}

/// Values of the size axis that a curve skips, though most curves that pass them have them.
pub fn holes(sweep: &Sweep) -> Vec<Hole> {
    let axis = sweep.workload.size_axis();
    let along = |row: usize| sweep.sizes(row)[axis];
    let mut rows: Vec<usize> = (0..sweep.rows.len()).collect();
    rows.sort_by(|&a, &b| sweep.compare_rows(a, b));
    rows.dedup_by(|a, b| sweep.compare_rows(*a, *b).is_eq());

    let mut holes = Vec::new();
    for rows in rows.chunk_by(|&a, &b| sweep.rows[a].variant == sweep.rows[b].variant) {
        let mut curves_with: HashMap<u64, usize> = HashMap::new();
        rows.iter().for_each(|&row| *curves_with.entry(along(row).to_bits()).or_default() += 1);
        let curves: Vec<&[usize]> = rows.chunk_by(|&a, &b| sweep.sizes(a)[..axis] == sweep.sizes(b)[..axis]).collect();
        let ends = |pick: fn(&[usize]) -> usize| {
            let mut ends: Vec<f64> = curves.iter().map(|curve| along(pick(curve))).collect();
            ends.sort_by(f64::total_cmp);
            ends
        };
        let (firsts, lasts) = (ends(|curve| curve[0]), ends(|curve| curve[curve.len() - 1]));
        let passing =
            |value: f64| firsts.partition_point(|&first| first <= value) - lasts.partition_point(|&last| last < value);
        let mut ticks = distinct(rows.iter().map(|&row| along(row)));
        ticks.retain(|&tick| curves_with[&tick.to_bits()] * 2 > passing(tick));
        for &[before, after] in curves.iter().flat_map(|curve| curve.array_windows()) {
            let skipped = ticks[ticks.partition_point(|&tick| tick <= along(before))..]
                .iter()
                .take_while(|&&tick| tick < along(after));
            holes.extend(skipped.map(|&tick| Hole {
                variant: sweep.rows[before].variant as usize,
                sizes: [&sweep.sizes(before)[..axis], &[tick]].concat(),
                after_row: before,
            }));
        }
    }
    holes
}
