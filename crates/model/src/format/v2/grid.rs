//! The wire types of format 2's section `GRID`. The names of their fields are the format.
//!
//! Curves and knots are stored by column. Columns that are too short give too few of them, or a
//! latency of NaN, and the model then fails validation.

use crate::format::packed::Packed;
use crate::format::wire::{Wire, wire_struct};
use crate::grid::{self, Curve, Growth, Knot, KnotKind};
use serde::{Deserialize, Serialize};

const FILLED: u8 = 0;
const MEASURED: u8 = 1;
const OUTLIER: u8 = 2;

wire_struct!(ResidualGrid for grid::ResidualGrid {
    axes: Vec<Axis>,
    curves: Curves,
    knots: Knots,
    tick_variances: Packed<f32>,
    gridded: bool,
    interpolation: Interpolation,
});
wire_struct!(Interpolation for grid::Interpolation {
    max_corners: u32,
    nugget_range: f32,
    nugget_range_outside: f32,
    correlation_across_tiles: f32,
});

#[derive(Serialize, Deserialize)]
pub struct Axis {
    ticks: Packed<f64>,
    starts: Packed<u32>,
    nodes: Packed<u32>,
    inverse_length_scale: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Curves {
    log_first: Packed<f32>,
    log_last: Packed<f32>,
    outside: Packed<f32>,
    outside_size: Packed<u16>,
    variance_across: Packed<f32>,
    /// By curve, then by each of 6 doublings: its `formula`, `damping`, `extra` and `variance`.
    growth: Packed<f32>,
}

#[derive(Serialize, Deserialize)]
pub struct Knots {
    residual: Packed<f32>,
    nugget: Packed<f32>,
    error_scale: Packed<f32>,
    roofline_slack: Packed<f32>,
    /// Without the zeros at its end.
    #[serde(default)]
    repeat_spread: Packed<f32>,
    regime: Packed<u8>,
    kind: Packed<u8>,
    /// One for each knot that is not filled.
    latency_ms: Packed<f64>,
}

impl Wire for Axis {
    type Runtime = grid::Axis;

    fn encode(axis: &grid::Axis) -> Self {
        Self {
            ticks: Packed::encode(&axis.ticks),
            starts: Packed::encode(&axis.starts),
            nodes: Packed::encode(&axis.nodes),
            inverse_length_scale: axis.inverse_length_scale,
        }
    }

    fn decode(self) -> grid::Axis {
        grid::Axis::new(self.ticks.0, self.starts.0, self.nodes.0, self.inverse_length_scale)
    }
}

impl Wire for Curves {
    type Runtime = Vec<Curve>;

    fn encode(curves: &Vec<Curve>) -> Self {
        let steps = curves.iter().flat_map(|curve| curve.growth);
        Self {
            log_first: curves.iter().map(|curve| curve.log_first).collect(),
            log_last: curves.iter().map(|curve| curve.log_last).collect(),
            outside: curves.iter().map(|curve| curve.outside).collect(),
            outside_size: curves.iter().map(|curve| curve.outside_size).collect(),
            variance_across: curves.iter().map(|curve| curve.variance_across).collect(),
            growth: steps.flat_map(|step| [step.formula, step.damping, step.extra, step.variance]).collect(),
        }
    }

    fn decode(self) -> Vec<Curve> {
        let growth = self.growth.0.as_chunks::<4>().0.as_chunks::<6>().0;
        let curve = |index: usize| {
            Some(Curve {
                log_first: *self.log_first.0.get(index)?,
                log_last: *self.log_last.0.get(index)?,
                outside: *self.outside.0.get(index)?,
                outside_size: *self.outside_size.0.get(index)?,
                variance_across: *self.variance_across.0.get(index)?,
                growth: growth[index].map(|[formula, damping, extra, variance]| Growth {
                    formula,
                    damping,
                    extra,
                    variance,
                }),
            })
        };
        (0..growth.len()).map_while(curve).collect()
    }
}

impl Wire for Knots {
    type Runtime = Vec<Knot>;

    fn encode(knots: &Vec<Knot>) -> Self {
        let kind = |knot: &Knot| match knot.kind {
            KnotKind::Filled => FILLED,
            KnotKind::Measured(_) => MEASURED,
            KnotKind::Outlier(_) => OUTLIER,
        };
        let with_spread = knots.iter().rposition(|knot| knot.repeat_spread != 0.0).map_or(0, |last| last + 1);
        Self {
            residual: knots.iter().map(|knot| knot.residual).collect(),
            nugget: knots.iter().map(|knot| knot.nugget).collect(),
            error_scale: knots.iter().map(|knot| knot.error_scale).collect(),
            roofline_slack: knots.iter().map(|knot| knot.roofline_slack).collect(),
            repeat_spread: knots[..with_spread].iter().map(|knot| knot.repeat_spread).collect(),
            regime: knots.iter().map(|knot| knot.regime).collect(),
            kind: knots.iter().map(kind).collect(),
            latency_ms: knots.iter().filter_map(|knot| knot.kind.latency_ms()).collect(),
        }
    }

    fn decode(self) -> Vec<Knot> {
        let columns = [self.residual.0, self.nugget.0, self.error_scale.0, self.roofline_slack.0];
        let count = columns.iter().map(Vec::len).fold(self.kind.0.len().min(self.regime.0.len()), usize::min);
        let [residual, nugget, error_scale, roofline_slack] = &columns;
        let mut latencies = self.latency_ms.0.into_iter();
        let mut knots = Vec::with_capacity(count);
        for index in 0..count {
            let kind = match self.kind.0[index] {
                FILLED => KnotKind::Filled,
                MEASURED => KnotKind::Measured(latencies.next().unwrap_or(f64::NAN)),
                OUTLIER => KnotKind::Outlier(latencies.next().unwrap_or(f64::NAN)),
                _ => break,
            };
            knots.push(Knot {
                residual: residual[index],
                nugget: nugget[index],
                error_scale: error_scale[index],
                roofline_slack: roofline_slack[index],
                repeat_spread: self.repeat_spread.0.get(index).copied().unwrap_or(0.0),
                regime: self.regime.0[index],
                kind,
            });
        }
        knots
    }
}
