//! Decides where the grid gets knots: at the measured rows, in the holes between them, and at each
//! doubling across a wide step.

use crate::dataset::Points;
use crate::params::GridParams;
use kernelcast_features::{Size, Workload, Zero, distinct};
use std::ops::Range;

pub(super) struct KnotLayout {
    /// Sorted as the rows are.
    pub knots: Points,
    /// For each knot, the row that measured it.
    pub rows: Vec<Option<usize>>,
    pub gridded: bool,
    /// For each size, its measured magnitudes.
    pub measured_ticks: Vec<Vec<f64>>,
}

/// A curve that is to get knots.
#[derive(Clone)]
struct PlannedCurve {
    variant: u32,
    /// Of all sizes but the size axis.
    magnitudes: Vec<f64>,
    /// Its measured rows. There may be none.
    rows: Range<usize>,
    /// The magnitude of its last knot.
    end: f64,
}

impl KnotLayout {
    pub fn around(params: &GridParams, rows: &Points, workload: &Workload) -> Self {
        let axis = workload.size_axis();
        let measured_ticks: Vec<Vec<f64>> = (0..=axis).map(|size| rows.ticks(workload, size)).collect();
        let ticks: Vec<Vec<f64>> =
            measured_ticks.iter().zip(&workload.sizes).map(|(ticks, size)| subdivided(params, ticks, size)).collect();
        let mut curves = Vec::new();
        for run in rows.curves() {
            curves.push(PlannedCurve {
                variant: rows.variants[run.start],
                magnitudes: workload.magnitudes(&rows.sizes(run.start)[..axis]),
                end: rows.along_axis(workload, run.end - 1),
                rows: run,
            });
        }
        let gridded = is_gridded(params, &curves, &measured_ticks[axis], |row| rows.along_axis(workload, row));

        let fills_holes = curves.len() * ticks[axis].len() <= knot_budget(params, rows.count(), gridded);
        if fills_holes {
            curves = completed(params, &curves, &ticks, workload, gridded);
        } else if !gridded {
            // Scattered rows speak for their whole bounding box.
            for curve in &mut curves {
                curve.end = ticks[axis][ticks[axis].len() - 1];
            }
        }

        let mut layout = Self { knots: Points::new(axis + 1), rows: Vec::new(), gridded, measured_ticks };
        for curve in &curves {
            layout.add_curve(curve, if fills_holes { &ticks[axis] } else { &[] }, rows, workload);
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
            workload.sizes.iter().zip(&curve.magnitudes).map(|(size, &own)| size.value(own)).collect();
        sizes.push(0.0);
        let mut measured = curve.rows.clone().peekable();
        for magnitude in distinct(magnitudes) {
            sizes[axis] = workload.sizes[axis].value(magnitude);
            self.knots.push(curve.variant, &sizes);
            self.rows.push(measured.next_if(|&row| rows.along_axis(workload, row) == magnitude));
        }
    }
}

fn knot_budget(params: &GridParams, rows: usize, gridded: bool) -> usize {
    let knots_per_row = if gridded { params.knots_per_row } else { params.scattered_knots_per_row };
    let max_knots = params.max_knots.max((params.min_knots_per_row * rows as f64) as usize);
    (knots_per_row * rows).clamp(params.max_completed_knots, max_knots)
}

/// The ticks, with about one more for each doubling in the steps that are much wider than that.
fn subdivided(params: &GridParams, ticks: &[f64], size: &Size) -> Vec<f64> {
    let mut all = ticks.to_vec();
    if matches!(size.zero, Zero::Unlimited { .. }) {
        return all;
    }
    for &[low, high] in ticks.array_windows() {
        let parts = (high / low).log2().round().min(params.max_subdivisions);
        for part in 1..parts as usize {
            let tick = low * (high / low).powf(part as f64 / parts);
            all.push(if size.whole { tick.round() } else { tick });
        }
    }
    distinct(all)
}

/// Whether the rows were swept along curves. A thin sample of a grid was not.
fn is_gridded(params: &GridParams, curves: &[PlannedCurve], ticks: &[f64], along: impl Fn(usize) -> f64) -> bool {
    let rows = curves.last().map_or(0, |curve| curve.rows.end);
    let tick_of = |row: usize| ticks.partition_point(|&tick| tick < along(row));
    let (mut steps, mut adjacent_steps) = (0.0, 0.0);
    for row in curves.iter().flat_map(|curve| curve.rows.clone().skip(1)) {
        steps += 1.0;
        adjacent_steps += f64::from(tick_of(row) == tick_of(row - 1) + 1);
    }
    let is_thin = rows >= params.min_rows_per_tick * ticks.len() && adjacent_steps < params.min_adjacent_share * steps;
    rows as f64 >= params.min_rows_per_curve * curves.len() as f64 && !is_thin
}

/// The measured curves, and those that a full grid would also have, if that grid is small. In a thin
/// sample, every curve also runs as far as any curve of larger sizes does.
fn completed(
    params: &GridParams,
    measured: &[PlannedCurve],
    ticks: &[Vec<f64>],
    workload: &Workload,
    gridded: bool,
) -> Vec<PlannedCurve> {
    let mut longest_first: Vec<&PlannedCurve> = measured.iter().collect();
    longest_first.sort_by(|a, b| b.end.total_cmp(&a.end));
    let mut curves = measured.to_vec();
    if !gridded {
        for curve in &mut curves {
            curve.end = implied_end(&longest_first, curve.variant, &curve.magnitudes, gridded).unwrap_or(curve.end);
        }
    }
    let variants = measured.last().map_or(0, |curve| curve.variant + 1);
    let full_grid: f64 = ticks.iter().map(|ticks| ticks.len() as f64).product();
    if f64::from(variants) * full_grid > params.max_completed_knots as f64 {
        return curves;
    }

    let combinations = cartesian_product(&ticks[..ticks.len() - 1]);
    let (mut all, mut curves) = (Vec::new(), curves.into_iter().peekable());
    for variant in 0..variants {
        for magnitudes in &combinations {
            if let Some(own) = curves.next_if(|curve| curve.variant == variant && curve.magnitudes == *magnitudes) {
                all.push(own);
            } else if workload.broken_rule(&[magnitudes.as_slice(), &[1.0]].concat()).is_none()
                && let Some(end) = implied_end(&longest_first, variant, magnitudes, gridded)
            {
                all.push(PlannedCurve { variant, magnitudes: magnitudes.clone(), rows: 0..0, end });
            }
        }
    }
    all
}

/// How far a curve may run, going by the measured curves that are at least as large in every size. On a
/// grid it ends where the smallest of its variant's does, and in a thin sample where the longest does.
fn implied_end(longest_first: &[&PlannedCurve], variant: u32, magnitudes: &[f64], gridded: bool) -> Option<f64> {
    let mut larger = longest_first.iter().filter(|curve| curve.magnitudes.iter().zip(magnitudes).all(|(a, b)| a >= b));
    if !gridded {
        return larger.next().map(|curve| curve.end);
    }
    let volume = |curve: &PlannedCurve| curve.magnitudes.iter().product::<f64>();
    let smallest = larger.filter(|curve| curve.variant == variant).min_by(|a, b| volume(a).total_cmp(&volume(b)));
    smallest.map(|curve| curve.end)
}

/// The last list varies fastest.
fn cartesian_product(lists: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut combinations = vec![Vec::new()];
    for list in lists {
        let mut longer = Vec::new();
        for start in &combinations {
            longer.extend(list.iter().map(|&value| [start.as_slice(), &[value]].concat()));
        }
        combinations = longer;
    }
    combinations
}
