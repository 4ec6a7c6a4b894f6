//! Decides where the grid gets knots: at the measured rows, in the holes between them, and at each
//! doubling across a wide step.

use crate::dataset::MIN_ROWS_PER_CURVE;
use crate::dataset::Points;
use kernelcast_features::{Size, Workload, Zero, distinct};
use std::ops::Range;

/// However few the rows are, the grid may have this many knots.
const MIN_KNOT_BUDGET: usize = 16_000;
/// Holes in curves are filled only while that makes no more knots than this for each row.
const KNOTS_PER_ROW: usize = 4;
/// Scattered rows may have more, as their curves are nearly all holes.
const SCATTERED_KNOTS_PER_ROW: usize = 24;
/// Bounds a model's size, unless its rows alone need more.
const MAX_KNOTS: usize = 400_000;
/// A table with that many rows may still have this many knots for each.
const LARGE_TABLE_KNOTS_PER_ROW: f64 = 1.5;
/// A wide step between ticks is cut at each doubling, into this many parts at most.
const MAX_SUBDIVISIONS: f64 = 6.0;
/// Rows count as a thin sample if under this share of their steps along a curve go to the next tick.
const MIN_ADJACENT_SHARE: f64 = 0.3;
/// That test needs this many rows for each tick.
const MIN_ROWS_PER_TICK: usize = 5;

pub(super) struct KnotLayout {
    /// Sorted as the rows are.
    pub knots: Points,
    /// For each knot, the row that measured it.
    pub rows: Vec<Option<usize>>,
    pub gridded: bool,
    /// The measured magnitudes of the size axis.
    pub measured_ticks: Vec<f64>,
}

/// A curve that is to get knots.
struct PlannedCurve {
    variant: u32,
    /// Of all sizes but the size axis.
    magnitudes: Vec<f64>,
    /// Its measured rows.
    rows: Range<usize>,
    /// The magnitude of its last knot.
    end: f64,
}

impl KnotLayout {
    pub fn around(rows: &Points, workload: &Workload) -> Self {
        let axis = workload.size_axis();
        let measured_ticks = rows.ticks(workload, axis);
        let ticks = subdivided(&measured_ticks, &workload.sizes[axis]);
        let mut curves = Vec::new();
        for run in rows.curves() {
            curves.push(PlannedCurve {
                variant: rows.variants[run.start],
                magnitudes: workload.magnitudes(&rows.sizes(run.start)[..axis]),
                end: rows.along_axis(workload, run.end - 1),
                rows: run,
            });
        }
        let gridded = is_gridded(&curves, &measured_ticks, |row| rows.along_axis(workload, row));
        let fills_holes = curves.len() * ticks.len() <= knot_budget(rows.count(), gridded);
        if !gridded && fills_holes {
            extend_to_larger_curves(&mut curves);
        } else if !gridded {
            // Scattered rows speak for their whole bounding box.
            for curve in &mut curves {
                curve.end = ticks[ticks.len() - 1];
            }
        }

        let mut layout = Self { knots: Points::new(axis + 1), rows: Vec::new(), gridded, measured_ticks };
        for curve in &curves {
            layout.add_curve(curve, if fills_holes { &ticks } else { &[] }, rows, workload);
        }
        layout
    }

    /// Adds knots at the curve's rows, at its end, and at those of `ticks` that come before its end.
    fn add_curve(&mut self, curve: &PlannedCurve, ticks: &[f64], rows: &Points, workload: &Workload) {
        let axis = workload.size_axis();
        let mut magnitudes: Vec<f64> = ticks.iter().copied().take_while(|&tick| tick < curve.end).collect();
        magnitudes.extend(curve.rows.clone().map(|row| rows.along_axis(workload, row)));
        magnitudes.push(curve.end);

        let mut sizes: Vec<f64> =
            workload.sizes.iter().zip(&curve.magnitudes).map(|(size, &magnitude)| size.value(magnitude)).collect();
        sizes.push(0.0);
        let mut measured = curve.rows.clone().peekable();
        for magnitude in distinct(magnitudes) {
            sizes[axis] = workload.sizes[axis].value(magnitude);
            self.knots.push(curve.variant, &sizes);
            self.rows.push(measured.next_if(|&row| rows.along_axis(workload, row) == magnitude));
        }
    }
}

fn knot_budget(rows: usize, gridded: bool) -> usize {
    let knots_per_row = if gridded { KNOTS_PER_ROW } else { SCATTERED_KNOTS_PER_ROW };
    let max_knots = MAX_KNOTS.max((LARGE_TABLE_KNOTS_PER_ROW * rows as f64) as usize);
    (knots_per_row * rows).clamp(MIN_KNOT_BUDGET, max_knots)
}

/// The ticks, with about one more for each doubling in the steps that are much wider than that.
fn subdivided(ticks: &[f64], size: &Size) -> Vec<f64> {
    let mut all = ticks.to_vec();
    if matches!(size.zero, Zero::Unlimited { .. }) {
        return all;
    }
    for &[low, high] in ticks.array_windows() {
        let parts = (high / low).log2().round().min(MAX_SUBDIVISIONS);
        for part in 1..parts as usize {
            let tick = low * (high / low).powf(part as f64 / parts);
            all.push(if size.whole { tick.round() } else { tick });
        }
    }
    distinct(all)
}

/// Whether the rows were swept along curves. A thin sample of a grid was not.
fn is_gridded(curves: &[PlannedCurve], ticks: &[f64], along: impl Fn(usize) -> f64) -> bool {
    let rows = curves.last().map_or(0, |curve| curve.rows.end);
    let tick_of = |row: usize| ticks.partition_point(|&tick| tick < along(row));
    let (mut steps, mut adjacent_steps) = (0.0, 0.0);
    for row in curves.iter().flat_map(|curve| curve.rows.clone().skip(1)) {
        steps += 1.0;
        adjacent_steps += f64::from(tick_of(row) == tick_of(row - 1) + 1);
    }
    let is_thin = rows >= MIN_ROWS_PER_TICK * ticks.len() && adjacent_steps < MIN_ADJACENT_SHARE * steps;
    rows as f64 >= MIN_ROWS_PER_CURVE * curves.len() as f64 && !is_thin
}

/// In a thin sample, a curve runs as far as any curve does that is at least as large in every size.
fn extend_to_larger_curves(curves: &mut [PlannedCurve]) {
    let mut longest_first: Vec<&PlannedCurve> = curves.iter().collect();
    longest_first.sort_by(|a, b| b.end.total_cmp(&a.end));
    let mut ends = Vec::new();
    for curve in &*curves {
        let is_larger = |other: &&&PlannedCurve| other.magnitudes.iter().zip(&curve.magnitudes).all(|(a, b)| a >= b);
        ends.push(longest_first.iter().find(is_larger).map_or(curve.end, |larger| larger.end));
    }
    for (curve, end) in curves.iter_mut().zip(ends) {
        curve.end = end;
    }
}
