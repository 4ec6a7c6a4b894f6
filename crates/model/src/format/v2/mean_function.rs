//! The wire types of format 2's section `MEAN`. The names of their fields are the format.

use crate::format::common::{Alias, Category, Node, OneHot, Rule, ScaledFeature, Term};
use crate::format::packed::Packed;
use crate::format::wire::{Aligned, Wire, wire_enum, wire_struct};
use crate::{formula, mean_function, residual};
use kernelcast_features as features;
use serde::{Deserialize, Serialize};

wire_struct!(MeanFunction for mean_function::MeanFunction {
    workload: Workload,
    sheet: DataSheet,
    sheet_source: SheetSource,
    formula: Formula,
    residual: ResidualModels,
});

wire_enum!(SheetSource for mean_function::SheetSource { Guessed, Known, Superseded });
wire_struct!(DataSheet for features::device::DataSheet {
    memory_bytes_per_s: f64,
    peak_flops_per_s: [f64; 4],
    link_bytes_per_s: f64,
    network_bytes_per_s: f64,
    multiprocessors: f64,
    gpus_per_node: f64,
    memory_bytes: Option<f64>,
});

wire_struct!(Workload for features::Workload {
    categories: Vec<Category>,
    sizes: Vec<Size>,
    labels: Vec<String>,
    graph: Graph,
    terms: Vec<Term>,
    derived_features: Vec<u16>,
    regime: u16,
    regimes: Vec<String>,
    aliases: Vec<Alias>,
    rules: Vec<Rule>,
    tile: f64,
    generic: bool,
    may_cost_nothing: bool,
});
wire_struct!(Size for features::Size { name: String, kind: SizeKind, default: Option<f64>, zero: Zero, whole: bool });
wire_enum!(SizeKind for features::SizeKind { Batch, Length, Heads, Shape, Gpus });
wire_struct!(Graph for features::graph::Graph { nodes: Vec<Node<LookupTable>> });
wire_struct!(LookupTable for features::LookupTable { log_axes: Vec<Packed<f32>>, log_values: Packed<f32> });

#[derive(Serialize, Deserialize)]
pub enum Zero {
    Impossible,
    Nothing,
    Unlimited { magnitude: f64 },
}

impl Wire for Zero {
    type Runtime = features::Zero;

    fn encode(zero: &features::Zero) -> Self {
        match *zero {
            features::Zero::Impossible => Self::Impossible,
            features::Zero::Nothing => Self::Nothing,
            features::Zero::Unlimited { magnitude } => Self::Unlimited { magnitude },
        }
    }

    fn decode(self) -> features::Zero {
        match self {
            Self::Impossible => features::Zero::Impossible,
            Self::Nothing => features::Zero::Nothing,
            Self::Unlimited { magnitude } => features::Zero::Unlimited { magnitude },
        }
    }
}

wire_struct!(Formula for formula::Formula {
    shared: Packed<f32>,
    by_category: Vec<Vec<Packed<f32>>>,
    by_regime: Vec<Packed<f32>>,
    by_variant: Vec<Vec<Packed<f32>>>,
    covariance: Vec<Vec<Packed<f32>>>,
    max_exponent: f64,
});

wire_struct!(ResidualModels for residual::ResidualModels {
    scaled_features: Vec<ScaledFeature>,
    one_hot_features: Vec<OneHot>,
    trees: ObliviousEnsemble,
    networks: Vec<Network>,
    tree_weight: f32,
});
wire_struct!(Network for residual::Network {
    scaled_weights: Aligned<Packed<f32>>,
    one_hot_weights: Aligned<Packed<f32>>,
    first_bias: Aligned<Packed<f32>>,
    hidden_weights: Aligned<Packed<f32>>,
    second_bias: Aligned<Packed<f32>>,
    output_weights: Aligned<Packed<f32>>,
    output_bias: f32,
});

/// Splits are by block of 32 trees, then by each of 6 depths, then by tree.
#[derive(Serialize, Deserialize)]
pub struct ObliviousEnsemble {
    features: Packed<u8>,
    thresholds: Packed<i8>,
    leaves: Packed<i16>,
    leaf_scale: f32,
}

impl Wire for ObliviousEnsemble {
    type Runtime = residual::ObliviousEnsemble;

    fn encode(trees: &Self::Runtime) -> Self {
        Self {
            features: trees.blocks.iter().flat_map(|block| block.features).flatten().collect(),
            thresholds: trees.blocks.iter().flat_map(|block| block.thresholds).flatten().collect(),
            leaves: Packed::encode(&trees.leaves),
            leaf_scale: trees.leaf_scale,
        }
    }

    fn decode(self) -> Self::Runtime {
        let features = self.features.0.as_chunks::<32>().0.as_chunks::<6>().0;
        let thresholds = self.thresholds.0.as_chunks::<32>().0.as_chunks::<6>().0;
        let blocks = features.iter().zip(thresholds);
        Self::Runtime {
            blocks: blocks.map(|(&features, &thresholds)| residual::TreeBlock { features, thresholds }).collect(),
            leaves: self.leaves.0,
            leaf_scale: self.leaf_scale,
        }
    }
}
