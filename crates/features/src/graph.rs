//! Expressions as a model file stores them: a flat list in which each node reads earlier ones.

use crate::expr::{Expr, Form};
use crate::grid::Grid;
use crate::math::{greatest, least};
use serde::{Deserialize, Serialize};

pub type NodeId = u16;

/// A program has one register for each node, and names it with a byte.
pub(crate) const MOST_NODES: usize = 256;

// Model files hold these enums by position: add variants only at the end.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Above,
    DivCeil,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Test {
    Is(String),
    Contains(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Node {
    Constant(f64),
    Size(u16),
    Level { category: u16, cases: Vec<(Test, f64)>, otherwise: f64 },
    NumberAfter { category: u16, prefix: String },
    Apply(Operator, NodeId, NodeId),
    LookUp(Grid, Vec<NodeId>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
}

impl Operator {
    #[inline(always)]
    pub(crate) fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Min => least(a, b),
            Self::Max => greatest(a, b),
            Self::Above => f64::from(u8::from(a > b)),
            Self::DivCeil => (a / b).ceil(),
        }
    }
}

impl Test {
    pub(crate) fn passes(&self, level: &str) -> bool {
        match self {
            Self::Is(name) => level == name,
            Self::Contains(word) => level.contains(word),
        }
    }
}

impl Node {
    pub(crate) fn inputs(&self) -> Vec<NodeId> {
        match self {
            Self::Apply(_, a, b) => vec![*a, *b],
            Self::LookUp(_, inputs) => inputs.clone(),
            _ => Vec::new(),
        }
    }
}

impl Graph {
    /// Adds an expression, sharing the nodes that are there already. A column that is in neither
    /// list makes the graph unsound.
    pub(crate) fn add(&mut self, expr: &Expr, sizes: &[&str], categories: &[&str]) -> NodeId {
        let place = |names: &[&str], name: &str| names.iter().position(|n| *n == name).map_or(u16::MAX, |i| i as u16);
        let node = match &*expr.0 {
            Form::Constant(value) => Node::Constant(*value),
            Form::Size(column) => Node::Size(place(sizes, column)),
            Form::Level { column, cases, otherwise } => {
                Node::Level { category: place(categories, column), cases: cases.clone(), otherwise: *otherwise }
            }
            Form::NumberAfter { column, prefix } => {
                Node::NumberAfter { category: place(categories, column), prefix: prefix.clone() }
            }
            Form::Apply(operator, a, b) => {
                Node::Apply(*operator, self.add(a, sizes, categories), self.add(b, sizes, categories))
            }
            Form::LookUp(grid, inputs) => {
                Node::LookUp(grid.clone(), inputs.iter().map(|input| self.add(input, sizes, categories)).collect())
            }
        };
        let index = self.nodes.iter().position(|known| *known == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        });
        index as NodeId
    }

    pub(crate) fn is_sound(&self, sizes: usize, categories: usize) -> bool {
        self.nodes.len() <= MOST_NODES
            && self.nodes.iter().enumerate().all(|(index, node)| {
                node.inputs().iter().all(|&input| usize::from(input) < index)
                    && match node {
                        Node::Size(size) => usize::from(*size) < sizes,
                        Node::Level { category, .. } | Node::NumberAfter { category, .. } => {
                            usize::from(*category) < categories
                        }
                        Node::LookUp(grid, inputs) => grid.is_sound(inputs.len()),
                        Node::Constant(_) | Node::Apply(..) => true,
                    }
            })
    }

    /// For each node, whether any of `outputs` depends on it.
    pub(crate) fn needed_by(&self, outputs: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        outputs.into_iter().for_each(|output| needed[usize::from(output)] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index] {
                node.inputs().into_iter().for_each(|input| needed[usize::from(input)] = true);
            }
        }
        needed
    }

    /// Whether any of `outputs` depends on a size.
    pub fn reads_size(&self, outputs: impl IntoIterator<Item = NodeId>, size: usize) -> bool {
        let needed = self.needed_by(outputs);
        self.nodes.iter().zip(needed).any(|(node, needed)| needed && *node == Node::Size(size as u16))
    }
}
