//! The residual grid: the measured rows, and what the mean function misses around them.

mod extrapolate;
mod index;
mod interpolate;
mod residual_grid;

pub(crate) use extrapolate::extrapolation_variance;
pub use extrapolate::{DOUBLINGS, Growth, extrapolate};
pub use index::Axis;
pub use interpolate::{Corners, GridLookup, GridStart, Outside, brownian_bridge_variance};
pub use residual_grid::{Curve, Interpolation, Knot, KnotKind, MAX_CORNERS, ResidualGrid};
