//! Builds the residual grid from the local Gaussian process.

mod index;
mod knots;

use crate::dataset::{Dataset, Points};
use crate::gp::{Estimate, LocalGp};
use crate::params::TrainParams;
use crate::random::{Stream, sample};
use kernelcast_features::Workload;
use kernelcast_features::fast_math::ln_f64;
use kernelcast_model::grid::{
    Corners, Curve, DOUBLINGS, Growth, Knot, KnotKind, ResidualGrid, brownian_bridge_variance,
};
use kernelcast_sweep::stats::mean;
use knots::KnotLayout;
use rayon::prelude::*;
use std::ops::Range;

pub(crate) fn build(params: &TrainParams, gp: &LocalGp, data: &Dataset, is_outlier: &[bool]) -> ResidualGrid {
    let workload = &gp.featuriser.mean.workload;
    let layout = KnotLayout::around(&params.grid, &data.points, workload);
    let points = &layout.knots;
    let mut grid = index::empty_grid(&params.grid, points, workload, layout.gridded);

    let estimate = |knot: usize| match layout.rows[knot] {
        Some(row) => gp.at_rows[row],
        None => gp.estimate(points.variant(knot), points.sizes(knot)),
    };
    let estimates: Vec<Estimate> = (0..points.count()).into_par_iter().with_min_len(256).map(estimate).collect();
    for ((knot, estimate), row) in grid.knots.iter_mut().zip(&estimates).zip(&layout.rows) {
        let (nugget, kind) = match *row {
            Some(row) if is_outlier[row] => (0.0, KnotKind::Outlier(data.latency_ms[row])),
            Some(row) => (data.log_ms(row) as f32 - estimate.log_ms, KnotKind::Measured(data.latency_ms[row])),
            None => (0.0, KnotKind::Filled),
        };
        let Estimate { log_ms, log_mean_function, error_scale, roofline_slack, .. } = *estimate;
        *knot = Knot { residual: log_ms - log_mean_function, nugget, error_scale, roofline_slack, kind };
    }

    let measured = index::empty_grid(&params.grid, &data.points, workload, layout.gridded);
    grid.curves.par_iter_mut().zip(points.curves()).with_min_len(64).for_each(|(curve, knots)| {
        let last = knots.end - 1;
        let log_end = estimates[last].log_ms + grid.knots[last].nugget;
        curve.growth = growth_past_end(gp, points, last, log_end, estimates[last].log_formula);
        relate_to_measured_rows(curve, knots, &layout, &measured, workload);
    });

    let axis = workload.size_axis();
    grid.tick_variances =
        grid.axes[axis].ticks.iter().map(|&tick| variance_between(&layout.measured_ticks[axis], tick)).collect();
    for (size, axis) in grid.axes.iter_mut().enumerate() {
        axis.inverse_length_scale = inverse_length_scale(params, gp, &data.points, size, &layout.measured_ticks[size]);
    }
    grid
}

/// Notes where a curve counts as measured, and how far it is from the measured curves.
fn relate_to_measured_rows(
    curve: &mut Curve,
    knots: Range<usize>,
    layout: &KnotLayout,
    measured: &ResidualGrid,
    workload: &Workload,
) {
    let axis = workload.size_axis();
    let magnitudes = |knot: usize| workload.magnitudes(layout.knots.sizes(knot));
    let outer = layout.measured_ticks[..axis].iter().zip(magnitudes(knots.start));
    curve.variance_across = outer.map(|(ticks, own)| variance_between(ticks, own)).sum();

    if !layout.gridded {
        curve.log_first = ln_f64(layout.measured_ticks[axis][0]);
    } else if let Some(first) = knots.clone().find(|&knot| layout.rows[knot].is_some()) {
        curve.log_first = ln_f64(magnitudes(first)[axis]);
    } else {
        // A filled curve is as far outside as a query at its ends would be, among the measured rows.
        let variant = layout.knots.variant(knots.start);
        let outside =
            |knot: usize| measured.look_up(variant, 0.0, &mut magnitudes(knot), &mut Corners::default()).outside;
        let (start, end) = (outside(knots.start), outside(knots.end - 1));
        if usize::from(start.size) == axis {
            curve.log_first += start.log_distance;
        }
        if usize::from(end.size) != axis {
            curve.outside = end.log_distance;
            curve.outside_size = end.size;
        }
    }
}

/// The Brownian-bridge variance at a magnitude, between the two ticks around it.
fn variance_between(ticks: &[f64], magnitude: f64) -> f32 {
    let above = ticks.partition_point(|&tick| tick < magnitude).min(ticks.len() - 1);
    let below = above.saturating_sub(1);
    brownian_bridge_variance((magnitude / ticks[below]).ln() as f32, (ticks[above] / magnitude).ln() as f32)
}

/// Follows the Gaussian process past a curve's `last` knot, as far as that never goes down.
fn growth_past_end(
    gp: &LocalGp,
    knots: &Points,
    last: usize,
    mut log_ms: f32,
    mut log_formula: f32,
) -> [Growth; DOUBLINGS] {
    let workload = &gp.featuriser.mean.workload;
    let (axis, mut sizes) = (workload.size_axis(), knots.sizes(last).to_vec());
    let mut steps = [Growth::default(); DOUBLINGS];
    for step in &mut steps {
        sizes[axis] = workload.sizes[axis].value(2.0 * workload.sizes[axis].magnitude(sizes[axis]));
        let further = gp.estimate_past_end(knots.variant(last), &sizes);
        let formula_change = further.log_formula - log_formula;
        log_formula = further.log_formula;
        // A change of regime may lower the formula, and then the answer follows it.
        log_ms += formula_change.min(0.0);
        let (formula, rise) = (formula_change.max(0.0), (further.log_ms - log_ms).max(0.0));
        log_ms += rise;
        let damping = if rise < formula { 1.0 - rise / formula } else { 0.0 };
        *step = Growth { formula, damping, extra: (rise - formula).max(0.0) };
    }
    steps
}

/// The kernel's distance for each unit of log distance along one size, which moves many features at once.
fn inverse_length_scale(params: &TrainParams, gp: &LocalGp, rows: &Points, size: usize, ticks: &[f64]) -> f32 {
    let [first, .., last] = ticks else { return 0.0 };
    let (column, step) = (&gp.featuriser.mean.workload.sizes[size], params.grid.probe_step);
    let mut rates = Vec::new();
    for row in sample(&mut params.rng(Stream::LengthScaleProbes), rows.count(), params.grid.probes) {
        // Each probe moves toward the middle of the range.
        let (mut moved, magnitude) = (rows.sizes(row).to_vec(), column.magnitude(rows.sizes(row)[size]));
        let is_low = magnitude * magnitude < first * last;
        moved[size] = column.value(if is_low { magnitude * step } else { magnitude / step }).max(0.0);
        let features = |sizes: &[f64]| gp.featuriser.row(rows.variant(row), sizes).features;
        rates.push(f64::from(gp.tree.kernel.distance(&features(rows.sizes(row)), &features(&moved))) / step.ln());
    }
    mean(rates).min(1e3) as f32
}
