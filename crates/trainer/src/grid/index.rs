//! Builds a grid's index.

use crate::dataset::Points;
use kernelcast_features::Workload;
use kernelcast_model::grid::{Axis, Curve, Interpolation, Knot, MAX_CORNERS, ResidualGrid};

/// A measurement's own noise reaches this share of the way to the next knot, so that answers don't jump.
const NUGGET_RANGE: f32 = 0.3;
/// A nugget reaches this far in log size where there is no next knot.
const NUGGET_RANGE_OUTSIDE: f32 = 0.2;
/// Across a tile's edge another kernel runs, which has only this share of a knot's residual.
const CORRELATION_ACROSS_TILES: f32 = 0.7;

/// A grid with an empty knot at each of the sorted points. Its curves count as measured from end to end.
pub(super) fn empty_grid(points: &Points, workload: &Workload, gridded: bool) -> ResidualGrid {
    let axes: Vec<Axis> = (0..workload.sizes.len()).map(|size| axis(points, workload, size)).collect();
    let size_axis = &axes[workload.size_axis()];
    let log_at = |knot: usize| size_axis.log_ticks[size_axis.tick_of(knot)];
    let mut curves = Vec::new();
    for knots in points.curves() {
        curves.push(Curve { log_first: log_at(knots.start), log_last: log_at(knots.end - 1), ..Curve::default() });
    }
    ResidualGrid {
        curves,
        knots: vec![Knot::default(); points.count()],
        tick_variances: vec![0.0; size_axis.ticks.len()],
        axes,
        gridded,
        interpolation: Interpolation {
            max_corners: MAX_CORNERS as u32,
            nugget_range: NUGGET_RANGE,
            nugget_range_outside: NUGGET_RANGE_OUTSIDE,
            correlation_across_tiles: CORRELATION_ACROSS_TILES,
        },
    }
}

/// One size's layer. Points have the same parent if they agree in their variant and in all earlier sizes.
fn axis(points: &Points, workload: &Workload, size: usize) -> Axis {
    let ticks = points.ticks(workload, size);
    let parent_of = |point: usize| (points.variants[point], &points.sizes(point)[..size]);
    let (mut starts, mut nodes) = (Vec::new(), Vec::new());
    for point in 0..points.count() {
        let value = points.sizes(point)[size];
        let has_new_parent = point == 0 || parent_of(point) != parent_of(point - 1);
        if has_new_parent {
            starts.push(nodes.len() as u32);
        }
        if has_new_parent || value != points.sizes(point - 1)[size] {
            nodes.push(ticks.partition_point(|&tick| tick < workload.sizes[size].magnitude(value)) as u32);
        }
    }
    starts.push(nodes.len() as u32);
    Axis::new(ticks, starts, nodes, 0.0)
}
