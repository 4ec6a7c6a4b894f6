//! The wire types of a step model's section `GRID`. The names of their fields are the format.

use crate::format::packed::Packed;
use crate::format::wire::{Wire, wire_struct};
use crate::steps;

wire_struct!(StepLog for steps::StepLog {
    landmarks: Vec<Landmark>,
    regimes: Vec<RegimeFit>,
    weight_factor: f32,
    width_per_distance: f32,
    min_width: f32,
});
wire_struct!(Landmark for steps::Landmark { sizes: Packed<f64>, latency_ms: f64, position: Packed<f32> });
wire_struct!(RegimeFit for steps::RegimeFit {
    covariance: Packed<f32>,
    noise_below: f32,
    noise_above: f32,
    ranges: Vec<CoveredRange>,
});
wire_struct!(CoveredRange for steps::CoveredRange { size: u16, per: Option<u16>, offset: f64, low: f64, high: f64 });
