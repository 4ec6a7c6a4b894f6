//! The wire types of format 1. The order of their fields and variants is the format.

use crate::format::common::{
    Alias, Category, CategoryValue, DecisionTree, Node, OneHot, Rule, ScaledFeature, SizeRange, Support, Term,
};
use crate::format::wire::{Aligned, Wire, wire_enum, wire_struct};
use crate::{grid, residual};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Metadata {
    pub key: Key,
    pub summary: String,
    pub op_names: Vec<String>,
    /// Each column, with its values.
    pub categories: Vec<(String, Vec<CategoryValue>)>,
    pub sizes: Vec<SizeRange>,
    pub aliases: Vec<String>,
    pub rows: u64,
    pub configurations: u64,
    pub fingerprint: u64,
    pub noise: Option<f32>,
    pub cross_validation_errors: Vec<(String, f32)>,
    pub donors: Vec<(String, f32)>,
}

#[derive(Deserialize)]
pub struct Domain {
    pub variants: Vec<Vec<u16>>,
    pub regimes: Vec<u8>,
    pub support: Vec<Support>,
    pub kernels: DecisionTree,
    pub no_cost: DecisionTree,
}

#[derive(Deserialize)]
pub struct MeanFunction {
    pub workload: Workload,
    pub sheet: DataSheet,
    pub sheet_is_known: bool,
    pub formula: Formula,
    pub scaled_features: Vec<ScaledFeature>,
    pub one_hot_features: Vec<OneHot>,
    pub trees: Trees,
    pub networks: Vec<Network>,
    pub tree_weight: f32,
}

#[derive(Deserialize)]
pub struct Workload {
    pub categories: Vec<Category>,
    pub sizes: Vec<Size>,
    pub labels: Vec<String>,
    pub nodes: Vec<Node<LookupTable>>,
    pub terms: Vec<Term>,
    pub derived_features: Vec<u16>,
    pub regime: u16,
    pub regimes: Vec<String>,
    pub aliases: Vec<Alias>,
    pub rules: Vec<Rule>,
    pub tile: f64,
    pub generic: bool,
}

#[derive(Deserialize)]
pub struct Size {
    pub name: String,
    pub default: Option<f64>,
    pub zero: Zero,
    pub whole: bool,
}

#[derive(Deserialize)]
pub enum Zero {
    Impossible,
    Nothing,
    Unlimited,
}

wire_struct!(LookupTable for kernelcast_features::LookupTable { log_axes: Vec<Vec<f32>>, log_values: Vec<f32> });

#[derive(Deserialize)]
pub struct Formula {
    pub shared: Vec<f32>,
    pub by_category: Vec<Vec<Vec<f32>>>,
    pub by_regime: Vec<Vec<f32>>,
    pub by_variant: Vec<Vec<Vec<f32>>>,
}

#[derive(Deserialize)]
pub struct Trees {
    pub blocks: Vec<TreeBlock>,
    pub leaves: Vec<i16>,
    pub leaf_scale: f32,
}

#[derive(Deserialize)]
pub struct TreeBlock {
    pub features: [[u8; 32]; 6],
    pub thresholds: [[i8; 32]; 6],
}

wire_struct!(Network for residual::Network {
    scaled_weights: Aligned<Vec<f32>>,
    one_hot_weights: Aligned<Vec<f32>>,
    first_bias: Aligned<Vec<f32>>,
    hidden_weights: Aligned<Vec<f32>>,
    second_bias: Aligned<Vec<f32>>,
    output_weights: Aligned<Vec<f32>>,
    output_bias: f32,
});

#[derive(Deserialize)]
pub struct Grid {
    pub axes: Vec<Axis>,
    pub curves: Vec<Curve>,
    pub knots: Vec<Knot>,
    pub tick_variances: Vec<f32>,
    pub gridded: bool,
}

#[derive(Deserialize)]
pub struct Axis {
    pub ticks: Vec<f64>,
    pub starts: Vec<u32>,
    pub nodes: Vec<u32>,
    pub inverse_length_scale: f32,
}

#[derive(Deserialize)]
pub struct Curve {
    pub log_first: f32,
    pub log_last: f32,
    pub outside: f32,
    pub outside_size: u16,
    pub variance_across: f32,
    pub growth: [Growth; 3],
}

#[derive(Deserialize)]
pub struct Growth {
    pub formula: f32,
    pub damping: f32,
    pub extra: f32,
}

#[derive(Deserialize)]
pub struct Knot {
    pub residual: f32,
    pub nugget: f32,
    pub error_scale: f32,
    pub roofline_slack: f32,
    pub kind: KnotKind,
}

wire_enum!(KnotKind for grid::KnotKind { Filled, Measured(ms: f64), Outlier(ms: f64) });

#[derive(Deserialize)]
pub struct Calibration {
    pub mean_error_scale: f32,
    pub factors: [f32; 4],
    pub measured_factor: f32,
    pub level_factors: [f32; 9],
}

#[derive(Deserialize)]
pub struct DataSheet {
    pub memory_bytes_per_s: f64,
    /// At 16, 8 and 4 bits.
    pub flops_per_s: [f64; 3],
    pub link_bytes_per_s: f64,
    pub multiprocessors: f64,
}

#[derive(Deserialize)]
pub struct Key {
    pub device: String,
    pub op: String,
    pub framework: String,
    pub version: String,
    pub source: String,
}
