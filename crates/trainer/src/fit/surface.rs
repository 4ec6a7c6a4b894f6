//! Builds the surface from a lattice and the teacher's estimates on it.

use super::lattice::Lattice;
use super::teacher::{Estimate, Teacher};
use crate::points::{Points, Shapes};
use kernelcast_features::math::{ln_wide, mean};
use kernelcast_features::{Random, Workload};
use kernelcast_predictor::parts::{Branches, Curve, DOUBLINGS, Evidence, Growth, Knot, Surface, Tier, bridge};
use rayon::prelude::*;
use std::ops::Range;

pub(crate) fn build(teacher: &Teacher, points: &Points, suspect: &[bool]) -> Surface {
    let workload = &teacher.viewer.trend.workload;
    let lattice = Lattice::around(&points.shapes, workload);
    let shapes = &lattice.knots;
    let estimate = |knot: usize| match lattice.rows[knot] {
        Some(row) => teacher.at_rows[row],
        None => teacher.estimate(shapes.variants[knot], shapes.sizes(knot), false),
    };
    let estimates: Vec<Estimate> = (0..shapes.len()).into_par_iter().with_min_len(256).map(estimate).collect();
    let knot = |(row, estimate): (&Option<usize>, &Estimate)| {
        let (own, evidence) = match *row {
            Some(row) if suspect[row] => (0.0, Evidence::Suspect(points.latency_ms[row])),
            Some(row) => (points.log_ms(row) as f32 - estimate.log_ms, Evidence::Measured(points.latency_ms[row])),
            None => (0.0, Evidence::Filled),
        };
        Knot {
            shared: estimate.log_ms - estimate.log_trend,
            own,
            spread: estimate.spread,
            slack: estimate.slack,
            evidence,
        }
    };
    let knots: Vec<Knot> = lattice.rows.iter().zip(&estimates).map(knot).collect();

    let measured = skeleton(&points.shapes, workload, lattice.gridded);
    let mut surface = Surface { knots, ..skeleton(shapes, workload, lattice.gridded) };
    let finish = |(run, curve): (Range<usize>, &Curve)| {
        let last = run.end - 1;
        let growth =
            growth(teacher, shapes.variants[last], shapes.sizes(last), estimates[last], surface.knots[last].own);
        Curve { growth, ..standing(&lattice, &measured, workload, run, curve) }
    };
    surface.curves = shapes.curves().into_par_iter().zip(&surface.curves).with_min_len(64).map(finish).collect();
    let axis = workload.size_axis();
    surface.between =
        surface.tiers[axis].lines.iter().map(|&line| off_the_lines(&lattice.measured_lines[axis], line)).collect();
    for (size, tier) in surface.tiers.iter_mut().enumerate() {
        tier.fading = fading(teacher, &points.shapes, size, &lattice.measured_lines[size]);
    }
    surface
}

/// The tree of sorted shapes, with empty knots, and curves that count as measured from end to end.
pub(crate) fn skeleton(shapes: &Shapes, workload: &Workload, gridded: bool) -> Surface {
    let mut tiers: Vec<Tier> =
        (0..workload.sizes.len()).map(|size| Tier { lines: shapes.lines(workload, size), ..Tier::default() }).collect();
    for index in 0..shapes.len() {
        let mut new_parent = index == 0 || shapes.variants[index] != shapes.variants[index - 1];
        for (size, tier) in tiers.iter_mut().enumerate() {
            if new_parent {
                tier.starts.push(tier.nodes.len() as u32);
            }
            let magnitude = workload.sizes[size].magnitude(shapes.sizes(index)[size]);
            if new_parent || shapes.sizes(index)[size] != shapes.sizes(index - 1)[size] {
                tier.nodes.push(tier.lines.partition_point(|&line| line < magnitude) as u32);
                new_parent = true;
            }
        }
    }
    for tier in &mut tiers {
        tier.starts.push(tier.nodes.len() as u32);
        tier.derive_logs();
    }
    let axis = &tiers[workload.size_axis()];
    let log = |knot: u32| axis.logs[axis.nodes[knot as usize] as usize];
    let curves = axis.starts.array_windows().map(|&[start, end]| Curve {
        log_first: log(start),
        log_last: log(end - 1),
        ..Curve::default()
    });
    Surface {
        curves: curves.collect(),
        knots: vec![Knot::default(); shapes.len()],
        between: vec![0.0; axis.lines.len()],
        tiers,
        gridded,
    }
}

/// How a curve of the lattice stands to the measured rows.
fn standing(lattice: &Lattice, measured: &Surface, workload: &Workload, run: Range<usize>, whole: &Curve) -> Curve {
    let axis = workload.size_axis();
    let magnitudes = |knot: usize| -> Vec<f64> {
        workload.sizes.iter().zip(lattice.knots.sizes(knot)).map(|(size, &value)| size.magnitude(value)).collect()
    };
    let mut curve = whole.clone();
    curve.across = lattice
        .measured_lines
        .iter()
        .zip(magnitudes(run.start))
        .take(axis)
        .map(|(lines, own)| off_the_lines(lines, own))
        .sum();
    if !lattice.gridded {
        curve.log_first = ln_wide(lattice.measured_lines[axis][0]);
    } else if let Some(first) = run.clone().find(|&knot| lattice.rows[knot].is_some()) {
        curve.log_first = ln_wide(magnitudes(first)[axis]);
    } else {
        let variant = lattice.knots.variants[run.start] as usize;
        let [start, end] = [run.start, run.end - 1]
            .map(|knot| measured.place(variant, 0.0, &mut magnitudes(knot), &mut Branches::default()));
        if usize::from(start.outside_size) == axis {
            curve.log_first += start.outside;
        }
        if usize::from(end.outside_size) != axis {
            (curve.outside, curve.outside_size) = (end.outside, end.outside_size);
        }
    }
    curve
}

fn off_the_lines(lines: &[f64], magnitude: f64) -> f32 {
    let above = lines.partition_point(|&line| line < magnitude).min(lines.len() - 1);
    bridge((magnitude / lines[above.saturating_sub(1)]).ln() as f32, (lines[above] / magnitude).ln() as f32)
}

/// Follows the teacher past a curve's last knot, as far as that never goes down.
fn growth(teacher: &Teacher, variant: u32, last: &[f64], at_end: Estimate, own: f32) -> [Growth; DOUBLINGS] {
    let workload = &teacher.viewer.trend.workload;
    let (axis, mut sizes) = (workload.size_axis(), last.to_vec());
    let (mut reached, mut log_formula) = (at_end.log_ms + own, at_end.log_formula);
    std::array::from_fn(|_| {
        sizes[axis] = workload.sizes[axis].value(2.0 * workload.sizes[axis].magnitude(sizes[axis]));
        let further = teacher.estimate(variant, &sizes, true);
        let formula = further.log_formula - std::mem::replace(&mut log_formula, further.log_formula);
        // A change of regime may lower the formula, and then the answer follows it.
        reached += formula.min(0.0);
        let (formula, step) = (formula.max(0.0), (further.log_ms - reached).max(0.0));
        reached += step;
        Growth {
            formula,
            damping: if step < formula { 1.0 - step / formula } else { 0.0 },
            extra: (step - formula).max(0.0),
        }
    })
}

/// How fast the teacher's correlation falls along one size, for each unit of log distance.
fn fading(teacher: &Teacher, rows: &Shapes, size: usize, lines: &[f64]) -> f32 {
    const PROBES: usize = 64;
    if lines.len() < 2 {
        return 0.0;
    }
    let column = &teacher.viewer.trend.workload.sizes[size];
    let rate = |row: usize| {
        let (mut moved, magnitude) = (rows.sizes(row).to_vec(), column.magnitude(rows.sizes(row)[size]));
        let other =
            if magnitude * magnitude < lines[0] * lines[lines.len() - 1] { magnitude * 1.5 } else { magnitude / 1.5 };
        moved[size] = column.value(other).max(0.0);
        let [from, to] = [rows.sizes(row), &moved].map(|sizes| teacher.viewer.view(rows.variants[row], sizes).columns);
        f64::from(teacher.neighbours.metric.distance(&from, &to)) / 1.5f64.ln()
    };
    mean(Random::new(6).sample(rows.len(), PROBES).into_iter().map(rate)).min(1e3) as f32
}
