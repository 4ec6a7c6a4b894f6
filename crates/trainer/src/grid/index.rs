//! Builds a grid's index.

use crate::dataset::Points;
use crate::params::GridParams;
use kernelcast_features::Workload;
use kernelcast_model::grid::{Axis, Curve, Interpolation, Knot, ResidualGrid};

/// A grid with an empty knot at each of the sorted points. Its curves count as measured from end to end.
pub(super) fn empty_grid(params: &GridParams, points: &Points, workload: &Workload, gridded: bool) -> ResidualGrid {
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
            max_corners: params.max_corners,
            nugget_range: params.nugget_range,
            nugget_range_outside: params.nugget_range_outside,
            correlation_across_tiles: params.correlation_across_tiles,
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
