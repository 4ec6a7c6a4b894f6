//! What the residual grid stores.
//!
//! A curve is a run of configurations that differ only along the size axis. Its knots are the leaves
//! of the index. There is one at each measured row, and the trainer fills the sweep's holes with more.

use super::extrapolate::{DOUBLINGS, Growth};
use super::index::Axis;
use kernelcast_features::{FailedCheck, Size, ensure};

/// A query has room for this many curves around it.
pub const MAX_CORNERS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResidualGrid {
    /// One for each size, in the workload's order. The last one's parents are the curves, and its nodes the knots.
    pub axes: Vec<Axis>,
    pub curves: Vec<Curve>,
    pub knots: Vec<Knot>,
    /// For each tick of the size axis, its Brownian-bridge variance between the measured ticks.
    pub tick_variances: Vec<f32>,
    /// Whether rows lie along curves. Scattered rows have only their bounding box to be outside of.
    pub gridded: bool,
    pub interpolation: Interpolation,
}

/// The constants of interpolation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interpolation {
    /// Once a query has this many curves around it, further sizes take the nearer side.
    pub max_corners: u32,
    /// A knot's nugget reaches this share of the way to the next knot.
    pub nugget_range: f32,
    /// And this far in log size where there is no next knot.
    pub nugget_range_outside: f32,
    /// The share of a knot's residual that holds on the other side of a tile's edge.
    pub correlation_across_tiles: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve {
    /// The log magnitudes between which this curve counts as measured.
    pub log_first: f32,
    pub log_last: f32,
    /// For a filled curve: its log distance outside the measured curves, and along which size.
    pub outside: f32,
    pub outside_size: u16,
    /// For a filled curve: its Brownian-bridge variance between the measured values of the other sizes.
    pub variance_across: f32,
    pub growth: [Growth; DOUBLINGS],
}

/// All its numbers are in log latency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Knot {
    /// The Gaussian process's estimate here, less the mean function.
    pub residual: f32,
    /// The rest of the way to the measurement. It is noise, which its surroundings don't share.
    pub nugget: f32,
    /// The mean absolute leave-one-out error around here.
    pub error_scale: f32,
    /// How far below the roofline the measurements around here go; 0 if they don't.
    pub roofline_slack: f32,
    /// How far its repeats lie from their median, if that is more than noise. No interval here is narrower.
    pub repeat_spread: f32,
    pub regime: u8,
    pub kind: KnotKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KnotKind {
    #[default]
    Filled,
    /// With its latency in milliseconds.
    Measured(f64),
    /// Measured, but far from what the other rows predict. Its neighbours don't follow it.
    Outlier(f64),
}

impl KnotKind {
    pub fn latency_ms(self) -> Option<f64> {
        match self {
            Self::Filled => None,
            Self::Measured(ms) | Self::Outlier(ms) => Some(ms),
        }
    }
}

impl ResidualGrid {
    /// The index of a variant's first knot. One past the last variant gives the number of knots.
    pub fn first_knot(&self, variant: usize) -> usize {
        self.axes.iter().fold(variant, |node, axis| axis.starts[node] as usize)
    }

    /// Calls `visit` with the sizes and the index of each knot of a variant, in order.
    pub fn for_each_knot(&self, columns: &[Size], variant: usize, visit: &mut dyn FnMut(&[f64], usize)) {
        self.walk(columns, variant, &mut Vec::new(), visit);
    }

    fn walk(&self, columns: &[Size], parent: usize, sizes: &mut Vec<f64>, visit: &mut dyn FnMut(&[f64], usize)) {
        let depth = sizes.len();
        let Some(axis) = self.axes.get(depth) else { return visit(sizes, parent) };
        for node in axis.children(parent) {
            sizes.push(columns[depth].value(axis.ticks[axis.tick_of(node)]));
            self.walk(columns, node, sizes, visit);
            sizes.pop();
        }
    }

    /// `sizes` is at least 1.
    pub(crate) fn validate(&self, sizes: usize, variants: usize) -> Result<(), FailedCheck> {
        ensure(self.axes.len() == sizes, "the grid has an axis for each size")?;
        let mut parents = variants;
        for axis in &self.axes {
            axis.validate(parents)?;
            parents = axis.nodes.len();
        }
        let size_axis = &self.axes[sizes - 1];
        ensure(self.curves.len() + 1 == size_axis.starts.len(), "the grid has as many curves as its index")?;
        ensure(self.knots.len() == size_axis.nodes.len(), "the grid has as many knots as its index")?;
        ensure(self.tick_variances.len() == size_axis.ticks.len(), "each tick has a variance")?;
        ensure(self.tick_variances.iter().all(|variance| variance.is_finite()), "the ticks' variances are finite")?;
        for curve in &self.curves {
            let numbers = [curve.log_first, curve.log_last, curve.outside, curve.variance_across];
            ensure(numbers.iter().all(|number| number.is_finite()), "a curve's numbers are finite")?;
            ensure(usize::from(curve.outside_size) < sizes, "a curve lies outside along one of the sizes")?;
            curve.growth.iter().try_for_each(Growth::validate)?;
        }
        for knot in &self.knots {
            let sum = knot.residual + knot.nugget + knot.error_scale + knot.roofline_slack + knot.repeat_spread;
            ensure(sum.is_finite(), "a knot's numbers are finite")?;
            let is_positive = knot.kind.latency_ms().is_none_or(|ms| (1e-30..1e30).contains(&ms));
            ensure(is_positive, "a measured latency is positive")?;
        }
        self.interpolation.validate()
    }
}

impl Interpolation {
    fn validate(&self) -> Result<(), FailedCheck> {
        ensure((1..=MAX_CORNERS).contains(&(self.max_corners as usize)), "a query has 1 to 16 corners")?;
        for range in [self.nugget_range, self.nugget_range_outside] {
            ensure((1e-3..=10.0).contains(&range), "a nugget's range is from 0.001 to 10")?;
        }
        ensure((0.0..=1.0).contains(&self.correlation_across_tiles), "the correlation across tiles is from 0 to 1")
    }
}
