//! The wire types that formats 1 and 2 share.
//!
//! Format 1 stores fields and variants by position, and format 2 by name, so neither may change. To
//! add a field in format 2, copy the type into `v2/`.

use super::wire::{Wire, wire_enum, wire_struct};
use crate::decision_tree::{self, Condition};
use crate::{domain, metadata, residual};
use kernelcast_features::{self as features, graph};
use serde::{Deserialize, Serialize};

wire_struct!(CategoryValue for features::CategoryValue { key: String, spelling: String });
wire_struct!(SizeRange for metadata::SizeRange { column: String, low: f64, high: f64 });

wire_struct!(Category for features::Category { name: String, default: Option<String> });
wire_struct!(Alias for features::Alias { name: String, size: u16, value: u16 });
wire_struct!(Rule for features::Rule { smaller: u16, larger: u16 });
wire_struct!(Term for features::Term {
    name: String,
    unit: Unit,
    stage: u8,
    count: u16,
    peak: u16,
    essential: bool,
    prior_cost: f64,
});
wire_enum!(Unit for features::Unit { Flops, Bytes, LinkBytes, Steps, NetworkBytes });
wire_enum!(Operator for features::Operator { Add, Sub, Mul, Div, Min, Max, Above, DivCeil, Pow });
wire_enum!(TextMatch for features::TextMatch { Is(text: String), Contains(text: String) });

wire_enum!(Support for domain::Support { Own, OwnAndDonors, Donors });

wire_enum!(Feature for residual::Feature {
    LogSize(size: u16),
    LogDerived(index: u16),
    Share(term: u16),
    FixedShare,
    LogFormula,
    InRegime(regime: u16),
});
wire_struct!(ScaledFeature for residual::ScaledFeature { feature: Feature, low: f32, scale: f32 });
wire_struct!(OneHot for residual::OneHot { category: u16, code: u16, mean: f32 });

/// `Table` is the format's own type for a look-up table.
#[derive(Serialize, Deserialize)]
pub enum Node<Table> {
    Constant(f64),
    Size(u16),
    ByCategory { category: u16, cases: Vec<(TextMatch, f64)>, otherwise: f64 },
    NumberAfter { category: u16, prefix: String },
    Apply(Operator, u16, u16),
    LookUp(Table, Vec<u16>),
}

impl<Table: Wire<Runtime = features::LookupTable>> Wire for Node<Table> {
    type Runtime = graph::Node;

    fn encode(node: &graph::Node) -> Self {
        match node.clone() {
            graph::Node::Constant(value) => Self::Constant(value),
            graph::Node::Size(size) => Self::Size(size),
            graph::Node::ByCategory { category, cases, otherwise } => {
                Self::ByCategory { category, cases: Wire::encode(&cases), otherwise }
            }
            graph::Node::NumberAfter { category, prefix } => Self::NumberAfter { category, prefix },
            graph::Node::Apply(operator, a, b) => Self::Apply(Wire::encode(&operator), a, b),
            graph::Node::LookUp(table, operands) => Self::LookUp(Wire::encode(&table), operands),
        }
    }

    fn decode(self) -> graph::Node {
        match self {
            Self::Constant(value) => graph::Node::Constant(value),
            Self::Size(size) => graph::Node::Size(size),
            Self::ByCategory { category, cases, otherwise } => {
                graph::Node::ByCategory { category, cases: cases.decode(), otherwise }
            }
            Self::NumberAfter { category, prefix } => graph::Node::NumberAfter { category, prefix },
            Self::Apply(operator, a, b) => graph::Node::Apply(operator.decode(), a, b),
            Self::LookUp(table, operands) => graph::Node::LookUp(table.decode(), operands),
        }
    }
}

wire_struct!(DecisionTree for decision_tree::DecisionTree { nodes: Vec<TreeNode> });

#[derive(Serialize, Deserialize)]
pub enum TreeNode {
    SizeBelow { size: u16, threshold: f64, otherwise: u32 },
    CategoryIs { category: u16, code: u16, otherwise: u32 },
    Leaf(Vec<u16>),
}

impl Wire for TreeNode {
    type Runtime = decision_tree::TreeNode;

    fn encode(node: &Self::Runtime) -> Self {
        match *node {
            Self::Runtime::Branching { split: Condition::SizeBelow { size, threshold }, otherwise } => {
                Self::SizeBelow { size, threshold, otherwise }
            }
            Self::Runtime::Branching { split: Condition::CategoryIs { category, code }, otherwise } => {
                Self::CategoryIs { category, code, otherwise }
            }
            Self::Runtime::Leaf(ref labels) => Self::Leaf(labels.clone()),
        }
    }

    fn decode(self) -> Self::Runtime {
        match self {
            Self::SizeBelow { size, threshold, otherwise } => {
                Self::Runtime::Branching { split: Condition::SizeBelow { size, threshold }, otherwise }
            }
            Self::CategoryIs { category, code, otherwise } => {
                Self::Runtime::Branching { split: Condition::CategoryIs { category, code }, otherwise }
            }
            Self::Leaf(labels) => Self::Runtime::Leaf(labels),
        }
    }
}
