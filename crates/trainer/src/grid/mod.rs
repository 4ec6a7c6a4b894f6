//! Builds the residual grid from the local Gaussian process.

mod growth;
mod index;
mod knots;

use crate::dataset::{Dataset, Points};
use crate::featuriser::Featuriser;
use crate::generic::Ensemble;
use crate::gp::{Estimate, LocalGp};
use crate::params::TrainParams;
use growth::CurveEnd;
use kernelcast_features::Workload;
use kernelcast_features::fast_math::ln_f64;
use kernelcast_model::MeanFunction;
use kernelcast_model::grid::{Curve, Knot, KnotKind, ResidualGrid, brownian_bridge_variance};
use knots::KnotLayout;
use rayon::prelude::*;
use std::ops::Range;

/// `saved` is the mean function that the model keeps, which the knots are relative to.
pub(crate) fn build(
    params: &TrainParams,
    gp: &LocalGp,
    ensemble: &Ensemble,
    saved: &MeanFunction,
    data: &Dataset,
    is_suspect: &[bool],
) -> ResidualGrid {
    let workload = &gp.featuriser.mean.workload;
    let layout = KnotLayout::around(&data.points, workload);
    let points = &layout.knots;
    let mut grid = index::empty_grid(points, workload, layout.gridded);

    let mut holes = Points::new(workload.sizes.len());
    for knot in (0..points.count()).filter(|&knot| layout.rows[knot].is_none()) {
        holes.push(points.variants[knot], points.sizes(knot));
    }
    let mut in_holes = gp.estimates(&holes).into_iter();
    let estimate = |row: &Option<usize>| row.map_or_else(|| in_holes.next(), |row| Some(gp.at_rows[row]));
    let estimates: Vec<Estimate> = layout.rows.iter().filter_map(estimate).collect();
    let saved = Featuriser::new(saved, &data.variants);
    grid.knots.par_iter_mut().enumerate().with_min_len(256).for_each(|(index, knot)| {
        let estimate = &estimates[index];
        let (nugget, kind) = match layout.rows[index] {
            Some(row) if is_suspect[row] => (0.0, KnotKind::Outlier(data.latency_ms[row])),
            Some(row) => (data.log_ms(row) as f32 - estimate.log_ms, KnotKind::Measured(data.latency_ms[row])),
            None => (0.0, KnotKind::Filled),
        };
        let Estimate { log_ms, error_scale, roofline_slack, regime, .. } = *estimate;
        let residual = log_ms - saved.log_mean(points.variant(index), points.sizes(index));
        *knot = Knot { residual, nugget, error_scale, roofline_slack, repeat_spread: 0.0, regime, kind };
    });

    let mut ends = Vec::new();
    for (curve, knots) in grid.curves.iter_mut().zip(points.curves()) {
        let last = knots.end - 1;
        let (variant, sizes) = (points.variants[last], points.sizes(last));
        ends.push(CurveEnd { variant, sizes, estimate: estimates[last], nugget: grid.knots[last].nugget });
        set_measured_start(curve, knots, &layout, workload);
    }
    for (curve, growth) in grid.curves.iter_mut().zip(growth::past_ends(&params.extrapolation, gp, ensemble, &ends)) {
        curve.growth = growth;
    }

    let axis = workload.size_axis();
    grid.tick_variances =
        grid.axes[axis].ticks.iter().map(|&tick| variance_between(&layout.measured_ticks, tick)).collect();
    grid
}

/// Notes where a curve starts to count as measured. Scattered rows speak for their whole bounding box.
fn set_measured_start(curve: &mut Curve, knots: Range<usize>, layout: &KnotLayout, workload: &Workload) {
    let first_measured = knots.into_iter().find(|&knot| layout.rows[knot].is_some()).filter(|_| layout.gridded);
    let first_tick = layout.measured_ticks[0];
    curve.log_first = ln_f64(first_measured.map_or(first_tick, |knot| layout.knots.along_axis(workload, knot)));
}

/// The Brownian-bridge variance at a magnitude, between the two ticks around it.
fn variance_between(ticks: &[f64], magnitude: f64) -> f32 {
    let above = ticks.partition_point(|&tick| tick < magnitude).min(ticks.len() - 1);
    let below = above.saturating_sub(1);
    brownian_bridge_variance((magnitude / ticks[below]).ln() as f32, (ticks[above] / magnitude).ln() as f32)
}
