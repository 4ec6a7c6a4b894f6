//! An op's expressions as one computation graph: a flat list in which each node reads earlier ones.

use crate::expr::{Expr, Form, Operator, TextMatch};
use crate::lookup_table::LookupTable;
use crate::validation::{FailedCheck, ensure};

pub type NodeId = u16;

/// A program has one register for each node, and names it with a byte.
pub(crate) const MAX_NODES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Constant(f64),
    Size(u16),
    /// The number of the first case that the category's value matches.
    ByCategory {
        category: u16,
        cases: Vec<(TextMatch, f64)>,
        otherwise: f64,
    },
    /// The number that follows `prefix` in the category's value, or 0.
    NumberAfter {
        category: u16,
        prefix: String,
    },
    Apply(Operator, NodeId, NodeId),
    LookUp(LookupTable, Vec<NodeId>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

/// A column's index among `names`. One that is not there gets an index that fails validation.
pub(crate) fn column_index(names: &[&str], name: &str) -> u16 {
    names.iter().position(|known| *known == name).map_or(u16::MAX, |index| index as u16)
}

impl Node {
    pub(crate) fn operands(&self) -> Vec<NodeId> {
        match self {
            Self::Apply(_, a, b) => vec![*a, *b],
            Self::LookUp(_, operands) => operands.clone(),
            _ => Vec::new(),
        }
    }
}

impl Graph {
    /// Adds an expression, sharing the nodes that are there already.
    pub(crate) fn add(&mut self, expr: &Expr, sizes: &[&str], categories: &[&str]) -> NodeId {
        let node = match &*expr.0 {
            Form::Constant(value) => Node::Constant(*value),
            Form::Size(column) => Node::Size(column_index(sizes, column)),
            Form::ByCategory { column, cases, otherwise } => Node::ByCategory {
                category: column_index(categories, column),
                cases: cases.clone(),
                otherwise: *otherwise,
            },
            Form::NumberAfter { column, prefix } => {
                Node::NumberAfter { category: column_index(categories, column), prefix: prefix.clone() }
            }
            Form::Apply(operator, a, b) => {
                Node::Apply(*operator, self.add(a, sizes, categories), self.add(b, sizes, categories))
            }
            Form::LookUp(table, operands) => {
                let operands = operands.iter().map(|operand| self.add(operand, sizes, categories));
                Node::LookUp(table.clone(), operands.collect())
            }
        };
        self.add_node(node)
    }

    pub(crate) fn add_node(&mut self, node: Node) -> NodeId {
        if let Some(index) = self.nodes.iter().position(|known| *known == node) {
            return index as NodeId;
        }
        self.nodes.push(node);
        (self.nodes.len() - 1) as NodeId
    }

    pub(crate) fn validate(&self, sizes: usize, categories: usize) -> Result<(), FailedCheck> {
        ensure(self.nodes.len() <= MAX_NODES, "the expressions have at most 256 nodes")?;
        for (index, node) in self.nodes.iter().enumerate() {
            let reads_backwards = node.operands().iter().all(|&operand| usize::from(operand) < index);
            ensure(reads_backwards, "a node reads only earlier nodes")?;
            match node {
                Node::Size(size) => ensure(usize::from(*size) < sizes, "an expression reads only declared sizes")?,
                Node::ByCategory { category, .. } | Node::NumberAfter { category, .. } => {
                    ensure(usize::from(*category) < categories, "an expression reads only declared categories")?
                }
                Node::LookUp(table, operands) => table.validate(operands.len())?,
                Node::Constant(_) | Node::Apply(..) => {}
            }
        }
        Ok(())
    }

    /// Whether any of `outputs` depends on a size.
    pub(crate) fn reads_size(&self, outputs: impl IntoIterator<Item = NodeId>, size: usize) -> bool {
        self.read_by(outputs).any(|node| *node == Node::Size(size as u16))
    }

    /// The nodes that `outputs` depend on, and themselves.
    pub(crate) fn read_by(&self, outputs: impl IntoIterator<Item = NodeId>) -> impl Iterator<Item = &Node> {
        self.nodes.iter().zip(self.needed_by(outputs)).filter_map(|(node, is_needed)| is_needed.then_some(node))
    }

    /// For each node, whether it is one of those.
    pub(crate) fn needed_by(&self, outputs: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        for output in outputs {
            needed[usize::from(output)] = true;
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if !needed[index] {
                continue;
            }
            for operand in node.operands() {
                needed[usize::from(operand)] = true;
            }
        }
        needed
    }
}
