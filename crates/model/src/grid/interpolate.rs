//! Multilinear interpolation of the grid, in log sizes, one size after the other.
//!
//! Between two nodes at distances `near` and `far`, the nearer has the linear weight
//! `w = far / (near + far)`. Residuals also decay with distance, as kriging's weights do under an
//! exponential kernel with inverse length scale `l`. The first terms of their series are used:
//!
//! ```text
//! between two nodes:   w / (1 + l^2 * near * (near + 2 * far) / 6)
//! past the last node:  1 / (1 + l * d + (l * d)^2 / 2)
//! ```

use super::extrapolate::{DOUBLINGS, Growth};
use super::index::{Axis, AxisPosition, Bracket};
use super::residual_grid::{KnotKind, MAX_CORNERS, ResidualGrid};
use kernelcast_features::MAX_REGIMES;
use kernelcast_features::fast_math::{exp, max, min};
use tinyvec::TinyVec;

/// Each regime as a one-hot vector.
const ONE_HOT: [[f32; MAX_REGIMES]; MAX_REGIMES] =
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];

/// What the grid says about one query.
#[derive(Clone, Copy, Debug, Default)]
pub struct GridLookup {
    /// To add to the mean function at the anchor: the nearest point that the grid covers.
    pub residual: f32,
    pub error_scale: f32,
    pub roofline_slack: f32,
    pub repeat_spread: f32,
    /// Its Brownian-bridge variance between measured values: along the size axis, and across the other sizes.
    pub variance_along: f32,
    pub variance_across: f32,
    pub outside: Outside,
    /// Its log distances outside the curves of its own variant, within the ranges of the whole table, summed.
    pub outside_curves: f32,
    /// Its log distance past the last knots of its curves, where the anchor then lies.
    pub past_end: f32,
    pub growth: [Growth; DOUBLINGS],
    /// The weight of its knots in each regime.
    pub regime_weights: [f32; MAX_REGIMES],
    /// Of its knot, if it lies on one.
    pub kind: KnotKind,
}

/// The size along which a query lies furthest outside the measured rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outside {
    /// 0 inside the rows.
    pub log_distance: f32,
    pub size: u16,
}

/// A node next to the query, and how much it counts.
#[derive(Clone, Copy, Debug, Default)]
struct Corner {
    node: u32,
    /// The linear weights, which sum to 1.
    weight: f32,
    /// The same after decay with distance, for a knot's residual and for its nugget.
    residual_weight: f32,
    nugget_weight: f32,
}

/// The corners of one query. The caller keeps it, so that a batch allocates and clears it only once.
#[derive(Default)]
pub struct Corners {
    slots: [Corner; MAX_CORNERS],
    count: usize,
}

/// The walk down the index through the first sizes, which a prepared query fixes.
#[derive(Clone, Debug)]
pub struct GridStart {
    /// How many sizes those are.
    pub sizes: usize,
    corners: TinyVec<[Corner; 1]>,
    is_exact: bool,
    // These are the lookup's so far.
    variance_across: f32,
    outside: Outside,
    outside_curves: f32,
}

/// The magnitudes `(start, end]` that share a query's tile.
#[derive(Clone, Copy)]
struct Tile {
    start: f64,
    end: f64,
}

/// The variance of a unit Brownian motion that is pinned at these distances on both sides.
#[inline(always)]
pub fn brownian_bridge_variance(below: f32, above: f32) -> f32 {
    if below + above > 0.0 { below * above / (below + above) } else { 0.0 }
}

impl Outside {
    /// Keeps the greater distance.
    #[inline(always)]
    pub fn extend_to(&mut self, log_distance: f32, size: usize) {
        if log_distance > self.log_distance {
            *self = Self { log_distance, size: size as u16 };
        }
    }
}

impl Tile {
    /// A `width` of 0 makes one tile of all magnitudes.
    #[inline(always)]
    fn around(magnitude: f64, width: f64) -> Self {
        if width > 0.0 {
            let end = (magnitude / width).ceil() * width;
            Self { start: end - width, end }
        } else {
            Self { start: 0.0, end: f64::INFINITY }
        }
    }
}

impl ResidualGrid {
    /// Walks a variant's index through the `magnitudes` of its first sizes, which lie within their axes' ticks.
    pub fn start(&self, variant: usize, magnitudes: &[f64]) -> GridStart {
        let (mut corners, mut found, mut is_exact) = (Corners::default(), GridLookup::default(), true);
        corners.slots[0] = Corner { node: variant as u32, weight: 1.0, residual_weight: 1.0, nugget_weight: 1.0 };
        corners.count = 1;
        for (size, &magnitude) in magnitudes.iter().enumerate() {
            is_exact &= self.descend(size, magnitude, &mut corners, &mut found);
        }
        let GridLookup { variance_across, outside, outside_curves, .. } = found;
        let corners = corners.slots[..corners.count].into();
        GridStart { sizes: magnitudes.len(), corners, is_exact, variance_across, outside, outside_curves }
    }

    /// Looks a query up into a default `found`, and moves its `magnitudes` to its anchor. It reads none of those that
    /// `start` has. `tile_width` is the workload's.
    #[inline(always)]
    pub fn look_up(
        &self,
        start: &GridStart,
        tile_width: f64,
        magnitudes: &mut [f64],
        corners: &mut Corners,
        found: &mut GridLookup,
    ) {
        let Some((size_axis, outer_axes)) = self.axes.split_last() else { return };
        (found.variance_across, found.outside_curves) = (start.variance_across, start.outside_curves);
        found.outside = start.outside;
        // Most queries start from one corner, for which a call to `memcpy` would be the slower way.
        match start.corners[..] {
            [only] => corners.slots[0] = only,
            ref all => corners.slots[..all.len()].copy_from_slice(all),
        }
        corners.count = start.corners.len();

        // Find the curves around the query.
        let mut is_exact = start.is_exact;
        for size in start.sizes..outer_axes.len() {
            let (axis, magnitude) = (&outer_axes[size], &mut magnitudes[size]);
            let asked = *magnitude;
            *magnitude = min(max(asked, axis.ticks[0]), axis.ticks[axis.ticks.len() - 1]);
            is_exact &= asked == *magnitude;
            is_exact &= self.descend(size, *magnitude, corners, found);
        }
        let curves = &corners.slots[..corners.count];

        // Keep the anchor between the first tick and the curves' end.
        let magnitude = &mut magnitudes[outer_axes.len()];
        is_exact &= *magnitude >= size_axis.ticks[0];
        *magnitude = max(*magnitude, size_axis.ticks[0]);
        let mut position = size_axis.position(*magnitude);
        self.measure_outside(curves, position.log, found);
        if let Some((end, log_end)) = end_before(size_axis, curves, *magnitude, position.log) {
            found.past_end = max(position.log - log_end, 1e-7);
            self.interpolate_growth(curves, found);
            *magnitude = end;
            position = size_axis.position(end);
            is_exact = false;
        }

        let tile = Tile::around(*magnitude, tile_width);
        for &curve in curves {
            self.read_curve(size_axis, curve, position, tile, is_exact, found);
        }
    }

    /// Moves every corner down one axis of the index. Returns whether each found a node at exactly this position.
    #[inline(always)]
    fn descend(&self, size: usize, magnitude: f64, corners: &mut Corners, found: &mut GridLookup) -> bool {
        let axis = &self.axes[size];
        // With one tick, each parent has one child, of its own index.
        if axis.ticks.len() == 1 {
            return true;
        }
        let position = axis.position(magnitude);
        let max_corners = MAX_CORNERS.min(self.interpolation.max_corners as usize);
        let (mut is_exact, mut outside) = (true, 0.0);
        for index in 0..corners.count {
            let parent = corners.slots[index];
            corners.slots[index] = match axis.bracket(parent.node, position) {
                Bracket::At { node } => Corner { node, ..parent },
                Bracket::Outside { node, distance } => {
                    is_exact = false;
                    outside += parent.weight * distance;
                    self.corner_outside(axis, parent, node, distance)
                }
                Bracket::Between { node, below, above } => {
                    is_exact = false;
                    found.variance_across += parent.weight * brownian_bridge_variance(below, above);
                    let lower = self.corner_between(axis, parent, node, below, above);
                    let upper = self.corner_between(axis, parent, node + 1, above, below);
                    if corners.count < max_corners {
                        corners.slots[corners.count] = upper;
                        corners.count += 1;
                        lower
                    } else {
                        Corner { weight: parent.weight, ..if below < above { lower } else { upper } }
                    }
                }
            };
        }
        found.variance_across += outside;
        if self.gridded {
            found.outside.extend_to(outside, size);
            found.outside_curves += outside;
        }
        is_exact
    }

    /// The corner at a node that is `near` away, when the one on the other side is `far` away.
    #[inline(always)]
    fn corner_between(&self, axis: &Axis, parent: Corner, node: u32, near: f32, far: f32) -> Corner {
        let (weight, rate) = (far / (near + far), axis.inverse_length_scale);
        let residual_weight = weight / (1.0 + rate * rate * near * (near + 2.0 * far) * (1.0 / 6.0));
        let nugget_weight = max(1.0 - (1.0 - weight) * (1.0 / self.interpolation.nugget_range), 0.0);
        Corner {
            node,
            weight: parent.weight * weight,
            residual_weight: parent.residual_weight * residual_weight,
            nugget_weight: parent.nugget_weight * nugget_weight,
        }
    }

    /// The corner at a node with none on the other side.
    #[inline(always)]
    fn corner_outside(&self, axis: &Axis, parent: Corner, node: u32, distance: f32) -> Corner {
        let decay = axis.inverse_length_scale * distance;
        let nugget_weight = max(1.0 - distance * (1.0 / self.interpolation.nugget_range_outside), 0.0);
        Corner {
            node,
            weight: parent.weight,
            residual_weight: parent.residual_weight / (1.0 + decay + 0.5 * decay * decay),
            nugget_weight: parent.nugget_weight * nugget_weight,
        }
    }

    /// Notes how far the query, at this log magnitude of the size axis, is outside its curves' measured part.
    #[inline(always)]
    fn measure_outside(&self, curves: &[Corner], log: f32, found: &mut GridLookup) {
        let (mut before, mut after, mut filled) = (0.0, 0.0, Outside::default());
        for corner in curves {
            let curve = &self.curves[corner.node as usize];
            before += corner.weight * (curve.log_first - log);
            after += corner.weight * (log - curve.log_last);
            found.variance_across += corner.weight * curve.variance_across;
            if curve.outside > 0.0 {
                filled.log_distance += corner.weight * curve.outside;
                filled.size = curve.outside_size;
            }
        }
        found.outside_curves += filled.log_distance;
        found.outside.extend_to(filled.log_distance, filled.size.into());
        found.outside.extend_to(max(before, after), self.axes.len() - 1);
    }

    #[inline(always)]
    fn interpolate_growth(&self, curves: &[Corner], found: &mut GridLookup) {
        for corner in curves {
            for (sum, growth) in found.growth.iter_mut().zip(&self.curves[corner.node as usize].growth) {
                sum.formula += corner.weight * growth.formula;
                sum.variance += corner.weight * growth.variance;
                sum.damping += corner.residual_weight * growth.damping;
                sum.extra += corner.residual_weight * growth.extra;
            }
        }
    }

    /// Adds the one or two knots of a curve that are next to the position.
    #[inline(always)]
    fn read_curve(
        &self,
        axis: &Axis,
        curve: Corner,
        position: AxisPosition,
        tile: Tile,
        is_exact: bool,
        found: &mut GridLookup,
    ) {
        match axis.bracket(curve.node, position) {
            Bracket::At { node } => {
                self.read_knot(axis, Corner { node, ..curve }, 0.0, found);
                if is_exact {
                    found.kind = self.knots[node as usize].kind;
                }
            }
            Bracket::Outside { node, distance } => {
                self.read_knot(axis, self.corner_outside(axis, curve, node, distance), distance, found)
            }
            Bracket::Between { node, below, above } => {
                let variance = brownian_bridge_variance(below, above);
                for (node, near, far) in [(node, below, above), (node + 1, above, below)] {
                    let mut corner = self.corner_between(axis, curve, node, near, far);
                    // Across a tile's edge another kernel runs, which shares less with this row.
                    let tick = axis.ticks[axis.tick_of(node as usize)];
                    if tick <= tile.start || tick > tile.end {
                        corner.nugget_weight = 0.0;
                        corner.residual_weight *= self.interpolation.correlation_across_tiles;
                    }
                    self.read_knot(axis, corner, variance, found);
                }
            }
        }
    }

    #[inline(always)]
    fn read_knot(&self, axis: &Axis, corner: Corner, variance: f32, found: &mut GridLookup) {
        let knot = &self.knots[corner.node as usize];
        found.residual += corner.residual_weight * knot.residual + corner.nugget_weight * knot.nugget;
        found.error_scale += corner.weight * knot.error_scale;
        // Indexing the weights by the regime would keep the whole lookup out of registers.
        for (weight, one_hot) in found.regime_weights.iter_mut().zip(ONE_HOT[usize::from(knot.regime) % MAX_REGIMES]) {
            *weight += corner.weight * one_hot;
        }
        found.roofline_slack += corner.weight * knot.roofline_slack;
        found.repeat_spread += corner.weight * knot.repeat_spread;
        found.variance_along += corner.weight * (variance + self.tick_variances[axis.tick_of(corner.node as usize)]);
    }
}

/// The magnitude at which the curves end, interpolated between them, and its logarithm. `None` unless the query's
/// `magnitude`, whose logarithm is `log`, lies past that.
#[inline(always)]
fn end_before(axis: &Axis, curves: &[Corner], magnitude: f64, log: f32) -> Option<(f64, f32)> {
    /// No rounding of the logarithms is as large, and a query this far inside is spared an exponential.
    const CLEARLY_INSIDE: f32 = 1e-3;
    let first_end = axis.last_tick_below(curves[0].node as usize);
    let (mut log_end, mut end_together) = (0.0, true);
    for curve in curves {
        let end = axis.last_tick_below(curve.node as usize);
        log_end += curve.weight * axis.log_ticks[end];
        end_together &= end == first_end;
    }
    if log < log_end - CLEARLY_INSIDE {
        return None;
    }
    let end = if end_together { axis.ticks[first_end] } else { f64::from(exp(log_end)) };
    (magnitude > end).then_some((end, log_end))
}
