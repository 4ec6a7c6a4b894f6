//! The checks of a sweep that need no model: repeats, the roofline, and holes.

use crate::sweep::{Configuration, Sweep};
use kernelcast_features::math::{distinct, median, quantile};
use std::collections::HashMap;

/// Repeats disagree when they differ by this much, and by several times what is usual at their latency.
const SMALLEST_DISAGREEMENT: f64 = 0.1;
const TIMES_THE_USUAL_GAP: f64 = 3.0;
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

pub fn disagreeing_repeats(sweep: &Sweep, configurations: &[Configuration]) -> Vec<Finding> {
    let mut repeated: Vec<(&Configuration, f64)> =
        configurations.iter().filter_map(|c| Some((c, sweep.gap(c)?))).collect();
    repeated.sort_by(|a, b| a.0.latency_ms.total_cmp(&b.0.latency_ms));
    let mut findings = Vec::new();
    for (index, &(configuration, gap)) in repeated.iter().enumerate() {
        // Short kernels are noisier, so a gap is judged beside those of like latency.
        let alike = repeated.iter().enumerate().skip(index.saturating_sub(REPEATS_COMPARED / 2)).take(REPEATS_COMPARED);
        let usual = median(alike.filter(|(other, _)| *other != index).map(|(_, other)| other.1));
        let bar = if repeated.len() < REPEATS_COMPARED {
            SMALLEST_DISAGREEMENT
        } else {
            (TIMES_THE_USUAL_GAP * usual).clamp(SMALLEST_DISAGREEMENT, 0.75)
        };
        if gap <= bar {
            continue;
        }
        let latency = |row: usize| sweep.rows[row].latency_ms;
        match configuration.rows[..] {
            // Of two, either may be the wrong one.
            [fast, slow] => findings.extend([(fast, latency(slow)), (slow, latency(fast))]),
            ref rows => {
                let off = |row: &&usize| (latency(**row) / configuration.latency_ms).ln().abs() >= bar.ln_1p() / 2.0;
                findings.extend(rows.iter().filter(off).map(|&row| (row, configuration.latency_ms)));
            }
        }
    }
    findings.into_iter().map(|(row, expected_ms)| Finding { check: Check::RepeatsDisagree, row, expected_ms }).collect()
}

/// Rows that beat the data sheet. Small ones can be real, out of the L2 cache.
pub fn faster_than_roofline(sweep: &Sweep) -> Vec<Finding> {
    let faster = rooflines_ms(sweep, 1).filter(|&(row, roofline_ms)| sweep.rows[row].latency_ms < roofline_ms);
    faster.map(|(row, expected_ms)| Finding { check: Check::FasterThanRoofline, row, expected_ms }).collect()
}

/// Of every `step`th row that is timed and has a roofline, the least time that the data sheet allows.
fn rooflines_ms(sweep: &Sweep, step: usize) -> impl Iterator<Item = (usize, f64)> {
    let workload = &sweep.workload;
    let compile = |variant: usize| {
        let keys = sweep.keys_of(variant);
        (workload.program(&keys), workload.roofline_weights(sweep.sheet.as_ref(), &keys))
    };
    let compiled: Vec<_> = (0..sweep.variants.len()).map(compile).collect();
    let roofline = move |(index, row): (usize, &crate::Row)| {
        let (program, weights) = &compiled[row.variant as usize];
        let count = program.run_one(sweep.sizes(index));
        let roofline_ms =
            workload.terms.iter().zip(weights).map(|(term, ms)| count(term.count) * ms).fold(0.0, f64::max);
        (row.latency_ms > 0.0 && roofline_ms > 0.0).then_some((index, roofline_ms))
    };
    sweep.rows.iter().enumerate().step_by(step).filter_map(roofline)
}

/// Why the latencies look as if they were in another unit than they were read in, if they do.
pub fn unit_doubt(sweep: &Sweep) -> Option<String> {
    /// No kernel runs in a tenth of a microsecond, and the smallest of a sweep takes well under a millisecond.
    const FLOOR_MS: (f64, f64) = (1e-4, 1.0);
    /// A wrong unit is a factor of 1000, and real sweeps come far closer to their rooflines than this.
    const FURTHEST: f64 = 100.0;
    const MOST_ROWS: usize = 2000;
    let fastest = |values: Vec<f64>| quantile(values, 0.05);
    let floor_ms = fastest(sweep.rows.iter().map(|row| row.latency_ms).filter(|&ms| ms > 0.0).collect());
    let over_roofline = fastest(
        rooflines_ms(sweep, 1 + sweep.rows.len() / MOST_ROWS)
            .map(|(row, ms)| sweep.rows[row].latency_ms / ms)
            .collect(),
    );
    if over_roofline < 1.0 / FURTHEST.sqrt() {
        Some(format!("many rows are over {:.0} times faster than the data sheet allows", (1.0 / over_roofline).floor()))
    } else if over_roofline > FURTHEST && floor_ms > FLOOR_MS.1 {
        Some(format!("nearly all rows take over {:.0} times what the data sheet allows", over_roofline.floor()))
    } else {
        // A table with zeros holds differences of times, which can be as small as they like.
        let has_zeros = sweep.rows.iter().any(|row| row.latency_ms == 0.0);
        (floor_ms < FLOOR_MS.0 && !has_zeros).then(|| "many rows take under a tenth of a microsecond".to_owned())
    }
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
        let mut lines = distinct(rows.iter().map(|&row| along(row)));
        lines.retain(|&line| curves_with[&line.to_bits()] * 2 > passing(line));
        for &[before, after] in curves.iter().flat_map(|curve| curve.array_windows()) {
            let skipped = lines[lines.partition_point(|&line| line <= along(before))..]
                .iter()
                .take_while(|&&line| line < along(after));
            holes.extend(skipped.map(|&line| Hole {
                variant: sweep.rows[before].variant as usize,
                sizes: [&sweep.sizes(before)[..axis], &[line]].concat(),
                after_row: before,
            }));
        }
    }
    holes
}
