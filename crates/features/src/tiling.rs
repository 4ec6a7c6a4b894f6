//! Where a workload's expressions jump along one size.

use crate::expr::Operator;
use crate::graph::{Graph, Node, NodeId};
use crate::workload::Workload;

#[derive(Debug, Default, PartialEq)]
pub struct Tiling {
    /// Of the tiles that the size is rounded up to.
    pub widths: Vec<f64>,
    /// The number that it is tested to be a multiple of, as `size.padded(8).above(size)` does.
    pub alignment: Option<f64>,
}

impl Workload {
    /// Goes by the terms, the regime and those derived features whose indices are given.
    pub fn tiling(&self, size: usize, derived: impl Iterator<Item = usize>) -> Tiling {
        let (graph, mut tiling) = (&self.graph, Tiling::default());
        let counts = self.terms.iter().map(|term| term.count).chain([self.regime]);
        for node in graph.read_by(counts.chain(derived.map(|index| self.derived_features[index]))) {
            tiling.widths.extend(tile_width(graph, node, size));
            tiling.alignment = tiling.alignment.or(alignment(graph, node, size));
        }
        tiling.widths.retain(|&width| Some(width) != tiling.alignment);
        tiling
    }
}

/// Whether a node is that size, or that size raised to some least value.
fn is_size(graph: &Graph, node: NodeId, size: usize) -> bool {
    match graph.nodes[usize::from(node)] {
        Node::Apply(Operator::Max, a, b) => {
            matches!(graph.nodes[usize::from(b)], Node::Constant(_)) && is_size(graph, a, size)
        }
        Node::Size(index) => usize::from(index) == size,
        _ => false,
    }
}

fn tile_width(graph: &Graph, node: &Node, size: usize) -> Option<f64> {
    let &Node::Apply(Operator::DivCeil, divided, width) = node else { return None };
    let Node::Constant(width) = graph.nodes[usize::from(width)] else { return None };
    is_size(graph, divided, size).then_some(width)
}

fn alignment(graph: &Graph, node: &Node, size: usize) -> Option<f64> {
    let &Node::Apply(Operator::Above, padded, plain) = node else { return None };
    let Node::Apply(Operator::Mul, tiles, _) = graph.nodes[usize::from(padded)] else { return None };
    tile_width(graph, &graph.nodes[usize::from(tiles)], size).filter(|_| is_size(graph, plain, size))
}
