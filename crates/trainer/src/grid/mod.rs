//! Builds the residual grid from the local Gaussian process.

mod growth;
mod index;
mod knots;

use crate::dataset::{Dataset, Points};
use crate::featuriser::Featuriser;
use crate::gp::{Estimate, LocalGp};
use crate::params::TrainParams;
use crate::random::{Stream, sample};
use kernelcast_features::Workload;
use kernelcast_features::fast_math::ln_f64;
use kernelcast_model::MeanFunction;
use kernelcast_model::grid::{Corners, Curve, GridLookup, Knot, KnotKind, ResidualGrid, brownian_bridge_variance};
use kernelcast_sweep::stats::mean;
use knots::KnotLayout;
use rayon::prelude::*;
use std::ops::Range;

/// `saved` is the mean function that the model keeps, which the knots are relative to.
pub(crate) fn build(
    params: &TrainParams,
    gp: &LocalGp,
    saved: &MeanFunction,
    data: &Dataset,
    is_outlier: &[bool],
) -> ResidualGrid {
    let workload = &gp.featuriser.mean.workload;
    let layout = KnotLayout::around(&params.grid, &data.points, workload);
    let points = &layout.knots;
    let mut grid = index::empty_grid(&params.grid, points, workload, layout.gridded);

    let estimate = |knot: usize| match layout.rows[knot] {
        Some(row) => gp.at_rows[row],
        None => gp.estimate(points.variant(knot), points.sizes(knot)),
    };
    let estimates: Vec<Estimate> = (0..points.count()).into_par_iter().with_min_len(256).map(estimate).collect();
    let saved = Featuriser::new(saved, &data.variants);
    grid.knots.par_iter_mut().enumerate().with_min_len(256).for_each(|(index, knot)| {
        let estimate = &estimates[index];
        let (nugget, kind) = match layout.rows[index] {
            Some(row) if is_outlier[row] => (0.0, KnotKind::Outlier(data.latency_ms[row])),
            Some(row) => (data.log_ms(row) as f32 - estimate.log_ms, KnotKind::Measured(data.latency_ms[row])),
            None => (0.0, KnotKind::Filled),
        };
        let Estimate { log_ms, error_scale, roofline_slack, regime, .. } = *estimate;
        let residual = log_ms - saved.log_mean(points.variant(index), points.sizes(index));
        *knot = Knot { residual, nugget, error_scale, roofline_slack, repeat_spread: 0.0, regime, kind };
    });

    let measured = index::empty_grid(&params.grid, &data.points, workload, layout.gridded);
    grid.curves.par_iter_mut().zip(points.curves()).with_min_len(64).for_each(|(curve, knots)| {
        let last = knots.end - 1;
        curve.growth =
            growth::past_end(&params.extrapolation, gp, points, last, &estimates[last], grid.knots[last].nugget);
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
        let root = measured.start(layout.knots.variant(knots.start), &[]);
        let outside = |knot: usize| {
            let mut found = GridLookup::default();
            measured.look_up(&root, 0.0, &mut magnitudes(knot), &mut Corners::default(), &mut found);
            found.outside
        };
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
