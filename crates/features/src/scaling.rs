//! Ways in which a size that an op doesn't know can change its work.

use crate::expr::Operator;
use crate::graph::{Node, NodeId};
use crate::workload::Workload;

/// What a size multiplies or divides.
#[derive(Clone, Debug)]
pub enum Scaled {
    /// The terms that are marked.
    Terms(Vec<bool>),
    /// Another size, wherever a term reads that.
    Size(usize),
}

impl Workload {
    /// A `size` of 0 counts as 1. The result must be validated again, as its graph grows.
    pub fn scaled_by(&self, size: usize, operator: Operator, what: &Scaled) -> Self {
        let mut scaled = self.clone();
        let graph = &mut scaled.graph;
        let [size, one] = [Node::Size(size as u16), Node::Constant(1.0)].map(|node| graph.add_node(node));
        let factor = graph.add_node(Node::Apply(Operator::Max, size, one));

        // For each node of the op's graph, the one that takes its place in the terms.
        let mut successors: Vec<NodeId> = Vec::new();
        let is_read: Vec<bool> = self.graph.needed_by(self.terms.iter().map(|term| term.count));
        for (id, node) in (0..).zip(&self.graph.nodes) {
            let successor = |operand: &NodeId| successors[usize::from(*operand)];
            let changed = match (node, what) {
                _ if !is_read[usize::from(id)] => node.clone(),
                (Node::Size(index), Scaled::Size(other)) if usize::from(*index) == *other => {
                    Node::Apply(operator, id, factor)
                }
                (Node::Apply(applied, a, b), _) => Node::Apply(*applied, successor(a), successor(b)),
                (Node::LookUp(table, operands), _) => {
                    Node::LookUp(table.clone(), operands.iter().map(successor).collect())
                }
                _ => node.clone(),
            };
            successors.push(graph.add_node(changed));
        }
        for (index, term) in scaled.terms.iter_mut().enumerate() {
            let count = match what {
                Scaled::Terms(is_scaled) if is_scaled[index] => {
                    graph.add_node(Node::Apply(operator, term.count, factor))
                }
                _ => successors[usize::from(term.count)],
            };
            // The rows show the work only up to a constant, so the data sheet no longer bounds it.
            term.essential &= count == term.count;
            term.count = count;
        }
        scaled
    }
}
