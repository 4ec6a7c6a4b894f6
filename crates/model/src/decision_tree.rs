//! A classification tree over a configuration. One says which kernels a sweep ran for such shapes,
//! and another where its rows cost nothing.

use kernelcast_features::{FailedCheck, ensure};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DecisionTree {
    /// The root first. Empty if there is nothing to decide.
    pub nodes: Vec<TreeNode>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TreeNode {
    /// Goes on to the next node if the split holds, and else to the node `otherwise`.
    Branching {
        split: Condition,
        otherwise: u32,
    },
    Leaf(Vec<u16>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    SizeBelow { size: u16, threshold: f64 },
    CategoryIs { category: u16, code: u16 },
}

impl Condition {
    pub fn holds(self, codes: &[Option<u16>], sizes: &[f64]) -> bool {
        match self {
            Self::SizeBelow { size, threshold } => sizes[usize::from(size)] < threshold,
            Self::CategoryIs { category, code } => codes[usize::from(category)] == Some(code),
        }
    }
}

impl DecisionTree {
    /// The labels of the leaf that a configuration reaches.
    pub fn labels(&self, codes: &[Option<u16>], sizes: &[f64]) -> &[u16] {
        let mut index = 0;
        while let Some(node) = self.nodes.get(index) {
            index = match node {
                TreeNode::Leaf(labels) => return labels,
                TreeNode::Branching { split, .. } if split.holds(codes, sizes) => index + 1,
                TreeNode::Branching { otherwise, .. } => *otherwise as usize,
            };
        }
        &[]
    }

    /// Whether the labels depend on the configuration at all.
    pub fn has_splits(&self) -> bool {
        !matches!(self.nodes[..], [] | [TreeNode::Leaf(_)])
    }

    pub(crate) fn validate(&self, sizes: usize, categories: usize) -> Result<(), FailedCheck> {
        for (index, node) in self.nodes.iter().enumerate() {
            let TreeNode::Branching { split, otherwise } = *node else { continue };
            let has_column = match split {
                Condition::SizeBelow { size, .. } => usize::from(size) < sizes,
                Condition::CategoryIs { category, .. } => usize::from(category) < categories,
            };
            ensure(has_column, "a decision tree splits on the model's columns")?;
            ensure(otherwise as usize > index, "a decision tree has no loop")?;
        }
        Ok(())
    }
}
