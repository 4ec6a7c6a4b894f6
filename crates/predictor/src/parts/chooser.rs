//! A decision tree over a configuration. It says which kernels a sweep ran for such shapes, and
//! where its rows cost nothing.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chooser {
    /// The root first. Empty if there is nothing to choose.
    pub nodes: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// Goes on to the next node if the size is below `threshold`, and else to `otherwise`.
    SizeBelow {
        size: u16,
        threshold: f64,
        otherwise: u32,
    },
    /// Goes on to the next node if the category has this level.
    LevelIs {
        category: u16,
        level: u16,
        otherwise: u32,
    },
    Labels(Vec<u16>),
}

impl Chooser {
    pub fn labels(&self, levels: &[Option<u16>], sizes: &[f64]) -> &[u16] {
        let mut at = 0;
        while let Some(node) = self.nodes.get(at) {
            let (passes, otherwise) = match *node {
                Choice::Labels(ref labels) => return labels,
                Choice::SizeBelow { size, threshold, otherwise } => (sizes[usize::from(size)] < threshold, otherwise),
                Choice::LevelIs { category, level, otherwise } => {
                    (levels[usize::from(category)] == Some(level), otherwise)
                }
            };
            at = if passes { at + 1 } else { otherwise as usize };
        }
        &[]
    }

    pub(crate) fn is_sound(&self, sizes: usize, categories: usize) -> bool {
        self.nodes.iter().enumerate().all(|(at, node)| match *node {
            Choice::SizeBelow { size, otherwise, .. } => usize::from(size) < sizes && otherwise as usize > at,
            Choice::LevelIs { category, otherwise, .. } => {
                usize::from(category) < categories && otherwise as usize > at
            }
            Choice::Labels(_) => true,
        })
    }
}
